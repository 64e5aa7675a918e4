"""From keyframe masks to a mask in every frame. SAM 2's memory segments the frames in which flow would fail."""

import itertools
import math
import threading
from collections.abc import Sequence
from dataclasses import dataclass, field

import cv2
import numpy as np

from vcoseg.detection.prompting import WITH_MASK, PromptParameters, segment_coarse_mask
from vcoseg.execution.mapping import MapFunction, serial_map
from vcoseg.models.sam2 import Sam2, SamImageFeatures
from vcoseg.motion.flow import compute_optical_flow
from vcoseg.ops import boxes
from vcoseg.ops.images import Size, get_size, resize
from vcoseg.ops.vectors import sigmoid
from vcoseg.segmentation.crops import Crop, FrameBuffer, SoftMask
from vcoseg.segmentation.interpolation import (
    InterpolationParameters,
    compute_warp_iou,
    interpolate_masks,
    refine_boundary,
)
from vcoseg.tracking.tracklets import TrackletMasks


@dataclass(frozen=True)
class PropagationParameters:
    max_warp_disagreement: float = 0.18
    """Of 1 - IoU at a gap's midpoint, times the root of its seconds. Above this, SAM segments the midpoint."""
    step_seconds: float = 0.16
    """The step by which a mask is extrapolated beyond the last keyframe that shows the object."""
    max_growth: float = 2.5
    """A mask whose area grows more than this in one step has leaked into the background."""
    resegment_keyframes: bool = True
    """Whether SAM refines each keyframe mask in its crop, where the object has more pixels."""
    prompting: PromptParameters = field(
        default_factory=lambda: PromptParameters(mask_prompt_logit=10.0, stability_weight=0)
    )
    interpolation: InterpolationParameters = field(default_factory=InterpolationParameters)


class AnchorMask:
    """A mask from SAM, whose memory is encoded when another frame first needs it."""

    def __init__(self, mask: SoftMask, features: SamImageFeatures | None = None) -> None:
        self.mask, self._features = mask, features
        self._memory: np.ndarray | None = None
        self._lock = threading.Lock()

    def get_memory(self, sam: Sam2) -> np.ndarray:
        with self._lock:
            if self._memory is None:
                features = self._features or sam.encode_images([self.mask.crop.rgb])[0]
                [self._memory], self._features = sam.encode_memories([features], [self.mask.probabilities > 0.5]), None
            return self._memory


@dataclass(frozen=True, eq=False)
class MaskPropagator:
    buffer: FrameBuffer
    tracklet: TrackletMasks
    requested_frames: range
    sam: Sam2
    parameters: PropagationParameters
    parallel_map: MapFunction = serial_map

    def compute_masks(self) -> list[SoftMask]:
        """Return a mask for each requested frame that shows the object, in any order."""
        indices = [index for index, frame in enumerate(self.tracklet.keyframes) if frame in self.buffer.frames]
        anchors = {i: a for i, a in zip(indices, self.parallel_map(self._create_anchor, indices), strict=True) if a}

        def fill_gap(ends: tuple[int, int]) -> list[SoftMask]:
            before, after = map(anchors.get, ends)
            if before and after and ends[1] == ends[0] + 1:
                return self._interpolate_gap(before, after, self._get_boxes(before.mask.frame, after.mask.frame))
            return self._fill_lost_interval(before, after)

        gaps = self.parallel_map(fill_gap, itertools.pairwise([-1, *anchors, -1]))
        masks = [refine_boundary(anchor.mask, self.parameters.interpolation) for anchor in anchors.values()]
        return [mask for mask in itertools.chain(masks, *gaps) if mask.frame in self.requested_frames]

    def _create_anchor(self, index: int) -> AnchorMask | None:
        if self.tracklet.logits[index].max() <= 0:
            return None
        frame, size_wh = int(self.tracklet.keyframes[index]), self.buffer.size_wh
        crop = self.buffer.crop_around_box(frame, self._get_boxes(frame, frame)[0])
        logits = boxes.crop(_upsample(self.tracklet.logits[index], size_wh), crop.window_xyxy)
        mask = _create_soft_mask(crop, resize(logits, get_size(crop.rgb)), float(self.tracklet.predicted_ious[index]))
        if not mask or not self.parameters.resegment_keyframes:
            return AnchorMask(mask) if mask else None
        [features] = self.sam.encode_images([crop.rgb])
        coarse_mask = resize(mask.probabilities, features.mask_size_wh)
        refined = segment_coarse_mask(self.sam, features, coarse_mask, WITH_MASK, self.parameters.prompting)
        return AnchorMask((refined and _create_soft_mask(crop, *refined)) or mask, features)

    def _get_boxes(self, first_frame: int, last_frame: int) -> np.ndarray:
        origin = self.tracklet.keyframes[0]
        return self.tracklet.boxes[first_frame - origin : last_frame - origin + 1] * (self.buffer.size_wh * 2)

    def _interpolate_gap(self, before: AnchorMask, after: AnchorMask, path: np.ndarray) -> list[SoftMask]:
        """`path` has an approximate box for each frame from `before` to `after`, inclusive."""
        first, last, parameters = before.mask, after.mask, self.parameters
        inner = range(first.frame + 1, last.frame)
        if not range(max(inner.start, self.requested_frames.start), min(inner.stop, self.requested_frames.stop)):
            return []
        corrected = path + np.linspace(first.box_xyxy - path[0], last.box_xyxy - path[-1], len(path))
        half = (len(path) - 1) // 2
        midpoint = self.buffer.crop_around_box(first.frame + half, corrected[half])
        disagreement = 1 - compute_warp_iou(first, midpoint, last, parameters.interpolation)
        if disagreement * math.sqrt(len(inner) / self.buffer.fps) <= parameters.max_warp_disagreement:
            crops = [self.buffer.crop_around_box(frame, corrected[frame - first.frame]) for frame in inner]
            return interpolate_masks(first, crops, last, parameters.interpolation)
        if not (anchor := self._predict_from_memory(midpoint, [before, after])):
            return self._fill_lost_interval(before, after)
        gaps = (before, anchor, path[: half + 1]), (anchor, after, path[half:])
        earlier, later = self.parallel_map(lambda gap: self._interpolate_gap(*gap), gaps)
        return [*earlier, refine_boundary(anchor.mask, parameters.interpolation), *later]

    def _fill_lost_interval(self, before: AnchorMask | None, after: AnchorMask | None) -> list[SoftMask]:
        requested = self.requested_frames
        start, end = before.mask.frame + 1 if before else requested.start, after.mask.frame if after else requested.stop
        # Beyond its first and last anchors, the object is known to be absent from the adjacent keyframe on.
        keyframes = self.tracklet.keyframes
        if after and not before:
            start = int(keyframes[keyframes < end].max(initial=start - 1)) + 1
        elif before and not after:
            end = int(keyframes[keyframes >= start].min(initial=end))
        if start >= requested.stop or end <= requested.start:
            return []
        masks = self._extrapolate_masks(before, range(start, min(end, requested.stop))) if before else []
        start = max(start, requested.start, *(mask.frame + 1 for mask in masks))
        return masks + (self._extrapolate_masks(after, range(start, end)[::-1]) if after else [])

    def _extrapolate_masks(self, origin: AnchorMask, frames: range) -> list[SoftMask]:
        """Segment `frames`, which lead away from `origin`, for as long as SAM finds the object."""
        masks: list[SoftMask] = []
        last, step = origin, max(round(self.parameters.step_seconds * self.buffer.fps), 1)
        while step := min(step, len(frames)):
            mask, window = last.mask, last.mask.crop.window_xyxy
            flow = compute_optical_flow(mask.crop.gray, self.buffer.crop_window(frames[0], window).gray)
            shift = np.median(flow[mask.probabilities > 0.5], axis=0) * boxes.get_box_size(window) / len(flow)
            crop = self.buffer.crop_around_box(frames[step - 1], mask.box_xyxy + step * np.tile(shift, 2))
            anchor = self._predict_from_memory(crop, [origin] if last is origin else [origin, last])
            if anchor and anchor.mask.area <= self.parameters.max_growth * mask.area:
                before, after = (last, anchor) if frames.step > 0 else (anchor, last)
                masks += self._interpolate_gap(before, after, np.zeros((step + 1, 4)))
                masks.append(refine_boundary(anchor.mask, self.parameters.interpolation))
                last, frames = anchor, frames[step:]
            else:
                step //= 2
        return masks

    def _predict_from_memory(
        self, crop: Crop, anchors: Sequence[AnchorMask], *, may_recrop: bool = True
    ) -> AnchorMask | None:
        """Segment the object in `crop`, or in a better crop if that truncates it. `None` if it is not visible."""
        features = self.sam.encode_images([crop.rgb])
        [prediction] = self.sam.predict_from_memories(features, [[anchor.get_memory(self.sam) for anchor in anchors]])
        mask = _create_soft_mask(crop, prediction.logits, prediction.predicted_iou)
        if prediction.object_score_logit < 0 or not mask:
            return None
        if may_recrop and self.buffer.is_truncated(mask):
            recropped = self.buffer.crop_around_box(crop.frame, mask.box_xyxy)
            return self._predict_from_memory(recropped, anchors, may_recrop=False) or AnchorMask(mask, features[0])
        return AnchorMask(mask, features[0])


def _upsample(logits: np.ndarray, size_wh: Size) -> np.ndarray:
    return cv2.resize(logits, size_wh, interpolation=cv2.INTER_CUBIC)


def _create_soft_mask(crop: Crop, logits: np.ndarray, quality: float) -> SoftMask | None:
    probabilities = sigmoid(_upsample(logits, get_size(crop.rgb)))
    return SoftMask(crop, probabilities, quality) if probabilities.max() > 0.5 else None
