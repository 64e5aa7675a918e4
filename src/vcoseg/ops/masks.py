"""Operations on `(H, W)` masks."""

from collections.abc import Sequence

import cv2
import numpy as np

from vcoseg.ops.boxes import Box, crop
from vcoseg.ops.images import Size, get_size, resize

_MAX_SPECK_AREA_RATIO = 0.03


def mask_to_box(mask: np.ndarray) -> Box:
    """Return the bounding box of a boolean mask, or zeros if it is empty."""
    x, y, width, height = cv2.boundingRect(mask.view(np.uint8))
    return x, y, x + width, y + height


def compute_mask_iou(a: np.ndarray, b: np.ndarray) -> float:
    """Return the intersection over union of two masks, boolean or in [0, 1], or 0 if both are empty."""
    return float(np.minimum(a, b).sum() / max(np.maximum(a, b).sum(), 1e-9))


def dilate_mask(mask: np.ndarray, radius: int) -> np.ndarray:
    """Dilate a boolean mask with a square kernel of `2 * radius + 1` pixels."""
    return cv2.dilate(mask.view(np.uint8), np.ones((2 * radius + 1, 2 * radius + 1), np.uint8)).view(bool)


def find_components(mask: np.ndarray) -> list[np.ndarray]:
    """Return a boolean mask for each 8-connected component."""
    count, labels = cv2.connectedComponents(mask.view(np.uint8))
    return [labels == label for label in range(1, count)]


def resolve_instance_masks(layers: Sequence[tuple[Box, np.ndarray]], size_wh: Size) -> list[np.ndarray]:
    """Convert probability maps in [0, 1], each covering a box, to disjoint boolean masks of `size_wh`.

    Each pixel goes to the layer with the highest probability, if that exceeds 0.5. Specks are removed.
    """
    max_probability = np.full(size_wh[::-1], 127, np.uint8)
    labels = np.zeros(size_wh[::-1], np.uint16)
    for label, (box_xyxy, probabilities) in enumerate(layers, start=1):
        current = crop(max_probability, box_xyxy)
        resized = resize((probabilities.clip(0, 1) * 255).astype(np.uint8), get_size(current))
        crop(labels, box_xyxy)[resized > current] = label
        np.maximum(current, resized, out=current)
    masks = [labels == label for label in range(1, len(layers) + 1)]
    for mask, (box_xyxy, _) in zip(masks, layers, strict=True):
        crop(mask, box_xyxy)[:] = remove_specks(np.ascontiguousarray(crop(mask, box_xyxy)))
    return masks


def remove_specks(mask: np.ndarray) -> np.ndarray:
    """Remove the tiny components that lie farther from the rest's bounding box than their own size.

    A part that an occluder separates from its body is larger, or nearer, and is kept.
    """
    if len(cv2.findContours(mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]) <= 1:
        return mask  # the usual case, found 30 times faster than by labeling
    _, labels, statistics, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8))
    starts, sizes, areas = statistics[1:, :2], statistics[1:, 2:4], statistics[1:, 4]
    is_tiny, ends = areas < _MAX_SPECK_AREA_RATIO * areas.max(), starts + sizes
    gaps = np.maximum(starts[~is_tiny].min(axis=0) - ends, starts - ends[~is_tiny].max(axis=0)).max(axis=1)
    is_speck = is_tiny & (gaps > np.sqrt(areas))
    return np.append(False, ~is_speck)[np.asarray(labels, np.int32)] if is_speck.any() else mask


def compute_centroid(mask: np.ndarray) -> np.ndarray:
    """Return the mean x and y of a non-empty boolean mask."""
    return np.argwhere(mask).mean(axis=0)[::-1]
