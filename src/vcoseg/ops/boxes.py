"""Bounding boxes, as half-open `(x0, y0, x1, y1)` in pixels."""

from collections.abc import Sequence

import numpy as np

from vcoseg.ops.images import Size

Box = tuple[int, int, int, int]


def get_box_size(box_xyxy: Box) -> Size:
    return box_xyxy[2] - box_xyxy[0], box_xyxy[3] - box_xyxy[1]


def crop(image: np.ndarray, box_xyxy: Box) -> np.ndarray:
    """Return a view of the part of an `(H, W, ...)` array that is inside the box."""
    return image[box_xyxy[1] : box_xyxy[3], box_xyxy[0] : box_xyxy[2]]


def shift_box(box_xyxy: Box, offset_xy: tuple[int, int]) -> Box:
    x, y = offset_xy
    return box_xyxy[0] + x, box_xyxy[1] + y, box_xyxy[2] + x, box_xyxy[3] + y


def rescale_box(box_xyxy: Box, size_wh: Size, new_size_wh: Size) -> Box:
    """Convert a box from an image of `size_wh` to one of `new_size_wh`, rounding outwards."""
    scaled = (np.reshape(box_xyxy, (2, 2)) * np.divide(new_size_wh, size_wh)).round(6)
    (x0, y0), (x1, y1) = np.floor(scaled[0]).astype(int).tolist(), np.ceil(scaled[1]).astype(int).tolist()
    return x0, y0, x1, y1


def compute_box_iou(a: Sequence[float], b: Sequence[float]) -> float:
    """Return the intersection over union of two boxes, or 0 if both are empty."""
    return float(compute_pairwise_iou(np.array([a]), np.array([b]))[0, 0])


def compute_pairwise_iou(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Return the `(A, B)` IoUs of `(A, 4)` and `(B, 4)` boxes."""
    intersection = (np.minimum(a[:, None, 2:], b[:, 2:]) - np.maximum(a[:, None, :2], b[:, :2])).clip(0).prod(axis=2)
    area_a, area_b = ((boxes[:, 2:] - boxes[:, :2]).prod(axis=1) for boxes in (a, b))
    return intersection / (area_a[:, None] + area_b - intersection).clip(1e-9)
