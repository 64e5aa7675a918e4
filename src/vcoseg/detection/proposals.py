"""Object proposals in single keyframes, from the peaks of saliency maps."""

from dataclasses import dataclass

import cv2
import numpy as np

from vcoseg.detection.objectness import Region, Shot
from vcoseg.detection.prompting import BOTH_MODES, WITH_MASK, SamMask
from vcoseg.models.sam2 import BoxPrompt
from vcoseg.ops.masks import compute_mask_iou, dilate_mask, find_components


@dataclass(frozen=True)
class ProposalParameters:
    max_blobs: int = 3
    """For each saliency map."""
    blob_threshold: float = 0.55
    """A blob extends while the map exceeds this fraction of its peak."""
    min_peak_ratio: float = 0.3
    """Relative to the map's maximum."""
    duplicate_iou: float = 0.7
    query_floor: float = 0.3
    min_query_similarity: float = 0.45
    """The cosines with a query above which a patch is salient, and a region is accepted."""
    max_area: float = 0.7
    """As a fraction of the image."""


def propose_salient(shot: Shot, keyframe_index: int, parameters: ProposalParameters) -> list[Region]:
    saliency = shot.saliency
    appearance = saliency.boundary_contrast[keyframe_index] * saliency.attention[keyframe_index]
    blobs: list[np.ndarray] = []
    for saliency_map in (saliency.compute_motion_saliency(keyframe_index), appearance):
        for blob in find_blobs(saliency_map, parameters):
            is_new = all(compute_mask_iou(blob > 0.5, other > 0.5) <= parameters.duplicate_iou for other in blobs)
            if is_new and (blob > 0.5).mean() <= parameters.max_area:
                blobs.append(blob)
    return [region for blob in blobs if (region := shot.segment_region(keyframe_index, blob, WITH_MASK))]


def propose_similar(shot: Shot, keyframe_index: int, query: np.ndarray, parameters: ProposalParameters) -> list[Region]:
    """Propose the regions whose embedding is similar to the patch embedding `query`."""
    saliency_map = (shot.keyframes[keyframe_index].dino.patch_tokens @ query - parameters.query_floor).clip(0)
    regions = (shot.segment_region(keyframe_index, blob, BOTH_MODES) for blob in find_blobs(saliency_map, parameters))
    return [region for region in regions if region and region.embedding @ query >= parameters.min_query_similarity]


def propose_boxes(shot: Shot, keyframe_index: int, boxes: np.ndarray) -> list[Region]:
    """Segment `(n, 4)` boxes, given as fractions of the image."""
    keyframe, regions = shot.keyframes[keyframe_index], []
    prompts = [
        BoxPrompt(keyframe.sam, tuple(box * (keyframe.sam.mask_size_wh * 2))) for box in boxes if not keyframe.is_blank
    ]
    for logits, predicted_ious in shot.sam.predict_masks(prompts):
        if logits[0].max() > 0:
            regions.append(shot.score_region(keyframe_index, SamMask(logits[0], float(predicted_ious[0].clip(0, 1)))))
    return regions


def find_blobs(saliency: np.ndarray, parameters: ProposalParameters) -> list[np.ndarray]:
    """Return a coarse mask for each disjoint peak of a `(rows, columns)` map, the highest first."""
    smoothed = cv2.GaussianBlur(saliency, (0, 0), 0.7)  # suppresses single-patch peaks
    is_peak = smoothed == cv2.dilate(smoothed, np.ones((3, 3), np.uint8))
    is_peak &= smoothed > parameters.min_peak_ratio * smoothed.max()
    blobs: list[np.ndarray] = []
    is_assigned = np.zeros(saliency.shape, bool)
    for peak in sorted(zip(*np.nonzero(is_peak), strict=True), key=lambda peak: -smoothed[peak]):
        threshold = parameters.blob_threshold * smoothed[peak]
        blob = next((component for component in find_components(saliency > threshold) if component[peak]), None)
        if blob is not None and not (blob & is_assigned).any():
            is_assigned |= blob
            blobs.append(_to_coarse_mask(saliency, threshold, blob))
            if len(blobs) == parameters.max_blobs:
                break
    return blobs


def _to_coarse_mask(saliency: np.ndarray, threshold: float, blob: np.ndarray) -> np.ndarray:
    """Scale the map to 0.5 at `threshold`, and zero it beyond one patch from the blob."""
    return (saliency / (2 * threshold)).clip(0, 1) * dilate_mask(blob, 1)
