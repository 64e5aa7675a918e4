"""The image crops from which CLIP describes a track."""

import cv2
import numpy as np

from vcoseg.detection.objectness import Regions
from vcoseg.ops.boxes import rescale_box
from vcoseg.ops.images import get_size, resize
from vcoseg.ops.masks import dilate_mask, mask_to_box

_IMAGENET_MEAN_RGB = (124, 116, 104)


def select_crop_keyframes(regions: Regions, count: int) -> list[int]:
    """Return the keyframe of highest objectness in each of up to `count` equal parts of a track."""
    groups = np.array_split(sorted(regions), min(count, len(regions)))
    return [max(group.tolist(), key=lambda index: regions[index].objectness) for group in groups]


def crop_object(rgb: np.ndarray, logits: np.ndarray, side: int) -> np.ndarray:
    """Return a square crop with the background blurred. A hard cutout would make all silhouettes similar."""
    mask = resize(logits, get_size(rgb)) > min(0, logits.max() / 2)
    x0, y0, x1, y1 = mask_to_box(mask)
    scale = side / (1.15 * max(x1 - x0, y1 - y0, 8))
    transform = np.array([[scale, 0, (side - scale * (x0 + x1)) / 2], [0, scale, (side - scale * (y0 + y1)) / 2]])
    source = cv2.GaussianBlur(rgb, (0, 0), 0.4 / scale) if scale < 0.7 else rgb  # prevents aliasing
    sharp = cv2.warpAffine(source, transform, (side, side), flags=cv2.INTER_CUBIC, borderValue=_IMAGENET_MEAN_RGB)
    blurred = resize(cv2.GaussianBlur(resize(sharp, (side // 4, side // 4)), (0, 0), 2.6), (side, side))
    foreground = dilate_mask(cv2.warpAffine(mask.view(np.uint8), transform, (side, side)) > 0, 3)
    alpha = cv2.GaussianBlur(foreground.astype(np.float32), (0, 0), 2)
    return cv2.blendLinear(sharp, blurred, alpha, 1 - alpha)


def crop_context(rgb: np.ndarray, mask: np.ndarray, scale: float, side: int) -> np.ndarray:
    """Return a square of `scale` times the mask's longer side, limited to the image and stretched to `side` pixels."""
    size, corners = get_size(rgb), np.reshape(rescale_box(mask_to_box(mask), get_size(mask), get_size(rgb)), (2, 2))
    window = np.minimum(scale * np.ptp(corners, axis=0).max(), size).clip(1).astype(int)
    x, y = (corners.mean(axis=0) - window / 2).clip(0, size - window).astype(int)
    return resize(rgb[y : y + window[1], x : x + window[0]], (side, side))
