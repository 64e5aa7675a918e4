"""From a coarse mask to SAM's mask of the same object."""

from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from vcoseg.models.sam2 import BoxPrompt, Sam2, SamImageFeatures
from vcoseg.ops.images import get_size, resize
from vcoseg.ops.masks import compute_mask_iou, mask_to_box

type PromptModes = tuple[bool, ...]
"""One SAM call for each: with the coarse mask as a mask prompt, or with its box alone."""

BOX_ONLY, WITH_MASK, BOTH_MODES = (False,), (True,), (True, False)


@dataclass(frozen=True)
class PromptParameters:
    mask_prompt_logit: float = 6.0
    box_threshold: float = 0.3
    """The box covers the coarse mask above this value, because a limb fills little of a patch."""
    predicted_iou_weight: float = 0.3
    stability_weight: float = 0.5
    """Weights in the choice among SAM's masks, relative to IoU with the coarse mask."""
    reliable_patch_count: int = 25
    """IoU with a smaller coarse mask is weighted down in proportion."""
    min_component_ratio: float = 0.02
    """Components smaller than this, relative to the largest, are removed."""


class SamMask(NamedTuple):
    logits: np.ndarray
    """`(h, w)` on SAM's mask grid, positive inside, and not empty."""
    predicted_iou: float


def segment_coarse_mask(
    sam: Sam2, features: SamImageFeatures, coarse_mask: np.ndarray, modes: PromptModes, parameters: PromptParameters
) -> SamMask | None:
    """Return the SAM mask that best matches a map in [0, 1] of any resolution, averaged over `modes`.

    A box alone gives better edges but may select the wrong extent; a mask prompt does the reverse.
    """
    upsampled = resize(coarse_mask, features.mask_size_wh)
    if upsampled.max() <= 0.5:
        return None
    box = x0, y0, x1, y1 = mask_to_box(upsampled > parameters.box_threshold)
    iou_weight = min((coarse_mask > 0.5).sum() / parameters.reliable_patch_count, 1)
    mask_prompt = (2 * upsampled - 1) * parameters.mask_prompt_logit
    selected = []
    for masks, predicted_ious in sam.predict_masks(
        [BoxPrompt(features, box, mask_prompt if m else None) for m in modes]
    ):
        ious = np.array([compute_mask_iou(resize(mask > 0, get_size(coarse_mask)), coarse_mask) for mask in masks])
        stability = (masks > 1).sum(axis=(1, 2)) / (masks > -1).sum(axis=(1, 2)).clip(1)
        scores = iou_weight * ious + parameters.predicted_iou_weight * predicted_ious
        best = (scores + parameters.stability_weight * stability).argmax()
        selected.append(SamMask(masks[best], predicted_ious[best]))
    logits = np.mean([mask.logits for mask in selected], axis=0)

    count, components = cv2.connectedComponents((logits > 0).view(np.uint8))
    if count == 1:
        return None
    labels = np.asarray(components, np.int32)
    areas = np.bincount(labels.ravel())[1:]
    is_outside = np.bincount(labels[y0:y1, x0:x1].ravel(), minlength=count)[1:] < areas / 2
    is_spurious = (areas < areas.max()) & (is_outside | (areas < parameters.min_component_ratio * areas.max()))
    logits[np.append(False, is_spurious)[labels]] = -parameters.mask_prompt_logit
    return SamMask(logits, float(np.clip(np.mean([mask.predicted_iou for mask in selected]), 0, 1)))
