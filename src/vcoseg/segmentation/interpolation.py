"""Masks between two of SAM's, warped from both sides by the optical flow between crops."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import cv2
import numpy as np

from vcoseg.motion.flow import compute_optical_flow, warp_backward
from vcoseg.ops.masks import compute_mask_iou
from vcoseg.segmentation.crops import Crop, SoftMask
from vcoseg.segmentation.refinement import (
    RefinementParameters,
    apply_color_model,
    count_boundary_colors,
)


@dataclass(frozen=True)
class InterpolationParameters:
    finest_scale: int = 2
    """Flow is resolved to `2 ** finest_scale` pixels."""
    max_warp_error: int = 50
    """In 8-bit levels. A pixel with a larger error in both directions shows something else."""
    refinement: RefinementParameters = field(default_factory=RefinementParameters)


def compute_warp_iou(before: SoftMask, crop: Crop, after: SoftMask, parameters: InterpolationParameters) -> float:
    """Return the IoU of two masks warped directly to a crop between them, excluding pixels that match neither."""
    warped, errors = [], []
    for mask in (before, after):
        flow = compute_optical_flow(crop.gray, mask.crop.gray, finest_scale=parameters.finest_scale)
        warped.append(warp_backward(mask.probabilities, flow) > 0.5)
        difference = cv2.blur(cv2.absdiff(warp_backward(mask.crop.rgb, flow), crop.rgb), (5, 5))
        errors.append(np.max(cv2.split(difference), axis=0))
    return compute_mask_iou(
        warped[0] & warped[1] & (np.minimum(*errors) < parameters.max_warp_error), warped[0] | warped[1]
    )


def interpolate_masks(
    before: SoftMask, crops: Sequence[Crop], after: SoftMask, parameters: InterpolationParameters
) -> list[SoftMask]:
    """Return a mask for each of `crops`, which cover all frames between the two masks."""
    histograms = [count_boundary_colors(m.crop.rgb, m.probabilities, parameters.refinement) for m in (before, after)]
    forwards, backwards = _warp_along(before, crops, parameters), list(_warp_along(after, crops[::-1], parameters))
    masks = []
    for crop, forward, backward in zip(crops, forwards, backwards[::-1], strict=True):
        t = (crop.frame - before.frame) / (after.frame - before.frame)
        quality = (
            ((1 - t) * before.quality + t * after.quality) * (1 + compute_mask_iou(forward > 0.5, backward > 0.5)) / 2
        )
        masks.append(refine_boundary(SoftMask(crop, (1 - t) * forward + t * backward, quality), parameters, histograms))
    return masks


def refine_boundary(
    mask: SoftMask, parameters: InterpolationParameters, histograms: Sequence[np.ndarray] = ()
) -> SoftMask:
    """Align a mask with its crop's edges, using the color `histograms` or else its own colors."""
    rgb, refinement = mask.crop.rgb, parameters.refinement
    histograms = histograms or [count_boundary_colors(rgb, mask.probabilities, refinement)]
    return mask._replace(probabilities=apply_color_model(mask.probabilities, rgb, histograms, refinement))


def _warp_along(mask: SoftMask, crops: Sequence[Crop], parameters: InterpolationParameters) -> Iterator[np.ndarray]:
    previous, total = mask.crop, None
    for crop in crops:
        flow = compute_optical_flow(crop.gray, previous.gray, finest_scale=parameters.finest_scale)
        previous, total = crop, flow if total is None else flow + warp_backward(total, flow)
        yield warp_backward(mask.probabilities, total)
