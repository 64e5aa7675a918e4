"""Open-vocabulary object boxes in keyframes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from vcoseg.models.owlvit import MAX_GRID_SIDE, PATCH_PIXELS, BoxPredictions, OwlVit
from vcoseg.models.vocabulary import load_vocabulary
from vcoseg.ops.boxes import compute_pairwise_iou
from vcoseg.ops.images import Size, get_size, resize, scale_to_area
from vcoseg.ops.masks import mask_to_box
from vcoseg.ops.vectors import sigmoid


@dataclass(frozen=True)
class DetectorParameters:
    patch_count: int = 98
    min_score: float = 0.08
    trusted_score: float = 1.0
    """A box with this score replaces a saliency blob of its extent, whose mask may keep a margin of background."""
    max_boxes: int = 10
    is_animate_only: bool = False
    match_iou: float = 0.6
    """Two boxes with this IoU are of the same object."""

    def get_input_size(self, size_wh: Size) -> Size:
        width, height = scale_to_area(size_wh, self.patch_count * PATCH_PIXELS**2, PATCH_PIXELS)
        return min(width, MAX_GRID_SIDE * PATCH_PIXELS), min(height, MAX_GRID_SIDE * PATCH_PIXELS)


class ScoredBoxes(NamedTuple):
    """All N predictions of an image, before non-maximum suppression."""

    predictions: BoxPredictions
    scores: np.ndarray
    """`(N,)` in [0, 1]: for the best term of the vocabulary that names a whole object."""

    def compute_ious(self, mask: np.ndarray) -> np.ndarray:
        """Return the `(N,)` IoUs with the box of a boolean mask of any resolution."""
        return compute_pairwise_iou(np.divide([mask_to_box(mask)], get_size(mask) * 2), self.predictions.boxes)[0]


def detect_boxes(images: Sequence[np.ndarray], model: OwlVit, parameters: DetectorParameters) -> list[ScoredBoxes]:
    size_wh = parameters.get_input_size(get_size(images[0]))
    predictions, vocabulary = model.predict_boxes([resize(rgb, size_wh) for rgb in images]), load_vocabulary()
    is_target = vocabulary.is_animate if parameters.is_animate_only else vocabulary.is_object
    terms = model.load_term_embeddings()[vocabulary.expand_to_terms(is_target)]
    return [ScoredBoxes(found, sigmoid(found.compute_logits(terms).max(axis=1))) for found in predictions]


def suppress_boxes(boxes: np.ndarray, scores: np.ndarray, parameters: DetectorParameters) -> list[int]:
    """Return the indices that greedy non-maximum suppression keeps, the best first."""
    ious = compute_pairwise_iou(boxes, boxes)
    kept: list[int] = []
    for index in np.argsort(-scores, kind="stable").tolist():
        if scores[index] >= parameters.min_score and ious[index, kept].max(initial=0) < parameters.match_iou:
            kept.append(index)
    return kept[: parameters.max_boxes]
