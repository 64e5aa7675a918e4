"""Per-frame metrics. `prediction` and `target` are boolean `(H, W)` masks."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from vcoseg.ops.boxes import Box, crop, get_box_size
from vcoseg.ops.masks import mask_to_box

_BOUNDARY_TOLERANCE = 0.008  # of the frame's diagonal, as in DAVIS


def compute_region_similarity(prediction: np.ndarray, target: np.ndarray) -> float:
    """DAVIS's J: the IoU, or 1 if both masks are empty."""
    union = np.count_nonzero(prediction | target)
    return np.count_nonzero(prediction & target) / union if union else 1.0


def compute_boundary_accuracy(prediction: np.ndarray, target: np.ndarray) -> float:
    """DAVIS's F: the harmonic mean of the precision and the recall of the boundary pixels."""
    boundaries = _extract_boundary(prediction), _extract_boundary(target)
    if not (boundaries[0].any() and boundaries[1].any()):
        return float(boundaries[0].any() == boundaries[1].any())
    radius = math.ceil(_BOUNDARY_TOLERANCE * math.hypot(*prediction.shape))
    y, x = np.ogrid[-radius : radius + 1, -radius : radius + 1]
    disk, window = (x**2 + y**2 <= radius**2).view(np.uint8), mask_to_box(boundaries[0] | boundaries[1])
    crops = [crop(boundary, window) for boundary in boundaries]
    precision, recall = (cv2.dilate(b.astype(np.uint8), disk)[a].mean() for a, b in (crops, crops[::-1]))
    return float(2 * precision * recall / (precision + recall)) if precision + recall else 0.0


def _extract_boundary(mask: np.ndarray) -> np.ndarray:
    """Mark the pixels that differ from their right, lower or lower-right neighbor."""
    padded = np.pad(mask, ((0, 1), (0, 1)), mode="edge")
    return (mask != padded[:-1, 1:]) | (mask != padded[1:, :-1]) | (mask != padded[1:, 1:])


def compute_precision(prediction: np.ndarray, target: np.ndarray) -> float:
    """The fraction of the predicted pixels that are in `target`, which Guo et al.'s LOC compares with alpha."""
    return float(target[prediction].mean()) if prediction.any() else 0.0


def compute_coverage(prediction: np.ndarray, target_boxes: Sequence[Box]) -> float:
    """Guo et al.'s COV: the mean fraction of each target box that the bounding box of the prediction in it covers."""
    boxes = [(mask_to_box(np.ascontiguousarray(crop(prediction, box))), box) for box in target_boxes]
    return float(np.mean([math.prod(get_box_size(inner)) / math.prod(get_box_size(outer)) for inner, outer in boxes]))
