"""Keyframe sampling and feature extraction."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from vcoseg.execution.mapping import MapFunction, serial_map
from vcoseg.models.dinov2 import PATCH_PIXELS, DinoEncoder, DinoFeatures
from vcoseg.models.loader import Models
from vcoseg.models.sam2 import MAX_SIDE_PIXELS, SIZE_MULTIPLE_PIXELS, SamImageFeatures
from vcoseg.motion.camera import compute_flow_magnitude, estimate_camera_flow
from vcoseg.motion.flow import compose_flows, compute_optical_flow, resize_flow, to_gray, warp_backward
from vcoseg.motion.preprocessing import ShotFrames
from vcoseg.ops.images import Size, get_size, resize, scale_to_area


@dataclass(frozen=True)
class KeyframeParameters:
    interval_seconds: float = 1.0
    min_similarity: float = 0.66
    min_interval_seconds: float = 0.16
    """A keyframe is inserted between two that are less similar than `min_similarity`, down to this interval."""
    patch_count: int = 180
    sam_pixels: int = 384 * 224
    flow_pixels: int = 320 * 180
    motion_seconds: float = 0.08
    """Residual motion is measured to the frames this long before and after a keyframe."""
    min_motion_pixels: float = 0.5
    noise_multiple: float = 3.0
    """Motion probability is 0.5 at the larger of `min_motion_pixels` and this multiple of the median residual."""
    blank_range: float = 12.0
    """A frame whose downsampled 8-bit values span less than this is blank."""

    def get_sam_size(self, size_wh: Size) -> Size:
        width, height = scale_to_area(size_wh, self.sam_pixels, SIZE_MULTIPLE_PIXELS)
        return min(width, MAX_SIDE_PIXELS), min(height, MAX_SIDE_PIXELS)

    def get_dino_size(self, size_wh: Size) -> Size:
        return scale_to_area(size_wh, self.patch_count * PATCH_PIXELS**2, PATCH_PIXELS)


@dataclass(frozen=True, eq=False)
class Keyframe:
    frame_offset: int
    """From the start of the shot."""
    rgb: np.ndarray
    dino: DinoFeatures
    sam: SamImageFeatures
    motion: np.ndarray
    """`(rows, columns)`: the probability that each patch moves relative to the background."""
    forward_flow: np.ndarray
    """`(h, w, 2)` on SAM's mask grid: the flow to the next keyframe, or zeros in the last."""
    velocity: np.ndarray
    """`(h, w, 2)` on that grid: the flow per frame."""
    is_blank: bool
    """Whether it is one flat color, in which the models would still find objects."""


def sample_keyframes(seconds: np.ndarray, interval_seconds: float) -> list[int]:
    """Return evenly spaced indices into the frame times `seconds`, including the first and the last."""
    intervals = np.cumsum([0, *(np.diff(seconds) / interval_seconds).clip(max=1)])  # a long frame is one interval
    sample_times = np.linspace(0, intervals[-1], math.ceil(round(intervals[-1], 3)) + 1)
    offsets = np.interp(sample_times, intervals, np.arange(len(seconds))).round().astype(int).tolist()
    return sorted({0, *offsets, len(seconds) - 1})


def extract_keyframes(
    shot: ShotFrames,
    required_offsets: Sequence[int],
    models: Models,
    parameters: KeyframeParameters,
    parallel_map: MapFunction = serial_map,
) -> list[Keyframe]:
    """Sample keyframes from a shot decoded at SAM's input size, including those at `required_offsets`."""
    frames, seconds = shot.frames, shot.seconds[:-1]
    initial = sorted({*sample_keyframes(seconds, parameters.interval_seconds), *required_offsets})
    features = _extract_adaptively(frames, seconds, initial, models.dinov2, parameters)
    offsets = sorted(features)
    sam_features = models.sam2.encode_images([frames[offset] for offset in offsets])
    flow_size = scale_to_area(get_size(frames[0]), parameters.flow_pixels)

    def create_keyframe(index: int) -> Keyframe:
        offset, dino, sam = offsets[index], features[offsets[index]], sam_features[index]
        neighbors = _find_neighbor_frames(seconds, offset, parameters.motion_seconds)
        gray, *others = (resize(to_gray(frames[other]), flow_size) for other in (offset, *neighbors))
        motion = resize(_compute_residual_motion(gray, others, parameters), get_size(dino.attention))
        flow = np.zeros((*sam.mask_size_wh[::-1], 2), np.float32)
        if offset != offsets[-1]:
            flow = resize_flow(compose_flows(shot.flows[offset : offsets[index + 1]]), sam.mask_size_wh)
        velocity = resize_flow(np.mean(shot.flows[max(offset - 2, 0) : offset + 2] or [flow], axis=0), sam.mask_size_wh)
        is_blank = np.ptp(resize(frames[offset], sam.mask_size_wh), axis=(0, 1)).max() < parameters.blank_range
        return Keyframe(offset, frames[offset], dino, sam, motion, flow, velocity, bool(is_blank))

    return parallel_map(create_keyframe, range(len(offsets)))


def _extract_adaptively(
    frames: Sequence[np.ndarray],
    seconds: np.ndarray,
    pending: list[int],
    encoder: DinoEncoder,
    parameters: KeyframeParameters,
) -> dict[int, DinoFeatures]:
    """Encode the `pending` frames, and bisect each interval whose ends are dissimilar."""
    size_wh = parameters.get_dino_size(get_size(frames[0]))
    features: dict[int, DinoFeatures] = {}
    while pending:
        features |= zip(pending, encoder.extract_features([resize(frames[i], size_wh) for i in pending]), strict=True)
        pending = [
            (a + b) // 2
            for a, b in itertools.pairwise(sorted(features))
            if (a in pending or b in pending)
            and b - a > 1
            and seconds[b] - seconds[a] >= 2 * parameters.min_interval_seconds
            and _compute_keyframe_similarity(features[a], features[b]) < parameters.min_similarity
        ]
    return features


def _compute_keyframe_similarity(a: DinoFeatures, b: DinoFeatures) -> float:
    """The attention-weighted mean cosine of each patch with its best match, in the worse direction."""
    cosines = a.patch_tokens.reshape(a.attention.size, -1) @ b.patch_tokens.reshape(b.attention.size, -1).T
    return min(float(np.mean(cosines.max(axis) * side.attention.ravel())) for axis, side in ((1, a), (0, b)))


def _find_neighbor_frames(seconds: np.ndarray, offset: int, radius_seconds: float) -> list[int]:
    before, after = (int(np.abs(seconds - seconds[offset] - s).argmin()) for s in (-radius_seconds, radius_seconds))
    return [other for other in (min(before, offset - 1), max(after, offset + 1)) if 0 <= other < len(seconds)]


def _compute_residual_motion(
    gray: np.ndarray, neighbors: Sequence[np.ndarray], parameters: KeyframeParameters
) -> np.ndarray:
    probabilities = []
    for other in neighbors:
        # After camera compensation, textureless ground has zero flow instead of an arbitrary one.
        aligned = warp_backward(other, estimate_camera_flow(compute_optical_flow(gray, other, finest_scale=2)))
        flow = compute_optical_flow(gray, aligned)
        residual = compute_flow_magnitude(flow - estimate_camera_flow(flow))
        noise = parameters.noise_multiple * float(np.median(residual[::4, ::4]))
        probabilities.append(residual**2 / (residual**2 + max(noise, parameters.min_motion_pixels) ** 2))
    # Flow bleeds into occluded pixels, which are on opposite sides of an object in the two directions.
    return np.min(probabilities, axis=0) if probabilities else np.zeros(gray.shape, np.float32)
