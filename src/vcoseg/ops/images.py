"""Image sizes and resampling. A size is `(width, height)` in pixels."""

import math

import cv2
import numpy as np

Size = tuple[int, int]


def get_size(image: np.ndarray) -> Size:
    """Return the size of an `(H, W, ...)` array."""
    return image.shape[1], image.shape[0]


def scale_to_area(size_wh: Size, area: float, multiple: int = 1) -> Size:
    """Return the size of about `area` pixels, with the same aspect ratio, whose sides are multiples of `multiple`."""
    scale = math.sqrt(area / (size_wh[0] * size_wh[1])) / multiple
    return max(round(size_wh[0] * scale), 1) * multiple, max(round(size_wh[1] * scale), 1) * multiple


def limit_to_area(size_wh: Size, area: float) -> Size:
    """Return `size_wh`, scaled down if it has more than `area` pixels."""
    return size_wh if size_wh[0] * size_wh[1] <= area else scale_to_area(size_wh, area)


def resize(image: np.ndarray, size_wh: Size) -> np.ndarray:
    """Downsample by area averaging, or upsample bilinearly. A boolean mask gives float32 coverage in [0, 1]."""
    if image.dtype == bool:
        image = image.astype(np.float32)
    is_downsampling = size_wh[0] <= image.shape[1] and size_wh[1] <= image.shape[0]
    return cv2.resize(image, size_wh, interpolation=cv2.INTER_AREA if is_downsampling else cv2.INTER_LINEAR)
