"""A tracklet is the part of a track that lies in one chunk: a record of statistics, and its keyframe masks."""

from collections.abc import Mapping
from dataclasses import dataclass, fields

import cv2
import numpy as np

from vcoseg.detection.objectness import Regions, Shot, compute_mean_objectness
from vcoseg.models.vocabulary import load_vocabulary
from vcoseg.motion.camera import compute_flow_magnitude
from vcoseg.motion.flow import to_gray
from vcoseg.motion.preprocessing import ShotFrames
from vcoseg.ops.boxes import Box, get_box_size, rescale_box, shift_box
from vcoseg.ops.images import get_size, resize
from vcoseg.ops.masks import mask_to_box
from vcoseg.ops.vectors import l2_normalize
from vcoseg.tracking.box_interpolation import interpolate_boxes

TRACKLET_DTYPE = np.dtype(
    [
        # Half-open frame ranges: its shot within the chunk, and the keyframes in which it is visible.
        *((name, np.int64) for name in ("shot_start_frame", "shot_end_frame", "start_frame", "end_frame")),
        ("content_box_xyxy", np.int64, 4),  # the image inside any letterbox, in the video's pixels
        ("best_frame", np.int64),
        ("best_box_xyxy", np.int64, 4),
        ("visible_seconds", float),
        ("objectness", float),  # mean over its regions, weighted down if it is visible only briefly
        ("foreground_score", float),  # likewise
        ("motion", float),  # the motion probability that it sustains for `moving_seconds`
        ("temporal_correlation", float),  # of the texture at fixed pixels inside its first mask
        ("detection_score", float),
        ("mobile_probability", float),  # the class posterior of people, animals and vehicles
        ("animate_probability", float),  # of people and animals
        ("part_count", np.int64),  # of the tracks that were merged into it
        ("camera_motion", float),  # the background's displacement while it is visible, in image widths
        ("area", float),  # as a fraction of the image
    ]
)

_INVISIBLE_LOGIT = -8.0
_STEPS_PER_LOGIT = 16


@dataclass(frozen=True)
class TrackletParameters:
    full_weight_seconds: float = 1.5
    """An object that is visible for less than this, in a longer shot, is weighted down."""
    moving_seconds: float = 0.7
    """Briefer motion may be the flow of a passing object."""


@dataclass(frozen=True, eq=False)
class TrackletMasks:
    keyframes: np.ndarray
    """`(K,)`: the frame indices of its shot's keyframes."""
    logits: np.ndarray
    """`(K, h, w)` over the content box; all negative where it is not visible."""
    predicted_ious: np.ndarray
    boxes: np.ndarray
    """`(T, 4)` from the first keyframe to the last, as fractions of the content box."""

    @property
    def is_visible(self) -> np.ndarray:
        """`(K,)`."""
        return self.logits.max(axis=(1, 2)) > 0

    def compute_frame_visibility(self) -> np.ndarray:
        """Return, for each of the T frames, whether it is visible in the nearest keyframe."""
        return np.interp(np.arange(len(self.boxes)) + self.keyframes[0], self.keyframes, self.is_visible) >= 0.5

    def compute_pixel_boxes(self, content_box_xyxy: Box) -> dict[int, Box]:
        """Return its box in the video's pixels, by the index of each frame in which it is visible."""
        boxes = self.boxes.clip(0, 1) * np.tile(get_box_size(content_box_xyxy), 2) + np.tile(content_box_xyxy[:2], 2)
        rounded, start_frame = boxes.round().astype(int).tolist(), int(self.keyframes[0])
        return {start_frame + i: tuple(rounded[i]) for i in np.flatnonzero(self.compute_frame_visibility()).tolist()}

    def to_arrays(self) -> dict[str, np.ndarray]:
        """Quantize the logits to int8, preserving their signs."""
        return vars(self) | {"logits": np.ceil(self.logits * _STEPS_PER_LOGIT).clip(-127, 127).astype(np.int8)}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> TrackletMasks:
        keyframes, steps, predicted_ious, boxes = (arrays[field.name] for field in fields(cls))
        return cls(keyframes, (steps.astype(np.float32) - 0.5) / _STEPS_PER_LOGIT, predicted_ious, boxes)


def create_tracklet_masks(frames: ShotFrames, shot: Shot, regions: Regions) -> TrackletMasks:
    offsets, grid_wh = [keyframe.frame_offset for keyframe in shot.keyframes], shot.keyframes[0].sam.mask_size_wh
    logits = np.full((len(offsets), *grid_wh[::-1]), _INVISIBLE_LOGIT, np.float32)
    predicted_ious = np.zeros(len(offsets), np.float32)
    for index, region in regions.items():
        logits[index], predicted_ious[index] = region.logits, region.predicted_iou
    boxes = {offsets[index]: np.divide(mask_to_box(region.mask), grid_wh * 2) for index, region in regions.items()}
    path = interpolate_boxes(offsets, boxes, frames.flows)
    return TrackletMasks(np.add(offsets, frames.start_frame), logits, predicted_ious, path)


def create_tracklet_record(
    frames: ShotFrames,
    shot: Shot,
    regions: Regions,
    posterior: np.ndarray,
    part_count: int,
    parameters: TrackletParameters,
) -> tuple:
    """Return the values of one `TRACKLET_DTYPE` record. `posterior` is over the classes of objects."""
    frame_indices = {index: frames.start_frame + shot.keyframes[index].frame_offset for index in regions}
    shot_seconds, content_box = frames.seconds[-1] - frames.seconds[0], frames.content_box_xyxy
    visible_seconds = shot_seconds * len(regions) / len(shot.keyframes)
    visibility_weight = float(min(visible_seconds / min(parameters.full_weight_seconds, shot_seconds), 1))
    moving_count = max(round(parameters.moving_seconds * (len(shot.keyframes) - 1) / max(shot_seconds, 1e-3)), 1)
    best = max(regions, key=lambda index: regions[index].foreground_score)
    best_box = rescale_box(mask_to_box(regions[best].mask), get_size(regions[best].logits), get_box_size(content_box))
    flows = [keyframe.forward_flow for keyframe in shot.keyframes[min(regions) : max(regions)]]
    return (
        *(frames.start_frame, frames.start_frame + len(frames.frames)),
        *(min(frame_indices.values()), max(frame_indices.values()) + 1),
        *(content_box, frame_indices[best], shift_box(best_box, content_box[:2]), visible_seconds),
        visibility_weight * compute_mean_objectness(regions),
        visibility_weight * float(np.mean([region.foreground_score for region in regions.values()])),
        sorted(region.motion for region in regions.values())[-moving_count:][0],
        _compute_temporal_correlation(shot, regions),
        np.mean([region.detection_score for region in regions.values()]),
        *(posterior @ load_vocabulary().is_mobile, posterior @ load_vocabulary().is_animate, part_count),
        sum(np.median(compute_flow_magnitude(flow)) / flow.shape[1] for flow in flows),
        np.mean([region.patch_coverage.mean() for region in regions.values()]),
    )


def _compute_temporal_correlation(shot: Shot, regions: Regions) -> float:
    first, *later = sorted(regions)
    mask = resize(regions[first].mask, get_size(shot.keyframes[first].rgb)) > 0

    def extract_texture(index: int) -> np.ndarray:
        gray = to_gray(shot.keyframes[index].rgb).astype(np.float32)
        return (cv2.GaussianBlur(gray, (0, 0), 1) - cv2.GaussianBlur(gray, (0, 0), 3))[mask]

    start, *others = (l2_normalize(extract_texture(index), 1e-3) for index in [first, *later[:: len(later) // 4 + 1]])
    return float(np.clip(np.mean([other @ start for other in others] or [0]), 0, 1))
