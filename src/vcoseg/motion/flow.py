"""Dense optical flow: float32 `(H, W, 2)`, each pixel's x and y displacement from one image to another, in pixels."""

import functools
from collections.abc import Iterable

import cv2
import numpy as np

from vcoseg.ops.images import Size, get_size, resize

# DIS builds a pyramid of patches, and fails on an image with too few of them.
_MIN_SIDE_PIXELS = 32


def to_gray(rgb: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)


def compute_optical_flow(source: np.ndarray, target: np.ndarray, *, finest_scale: int = 1) -> np.ndarray:
    """Compute the DIS flow between two uint8 `(H, W)` images, at a resolution of `2 ** finest_scale` pixels."""
    min_side = _MIN_SIDE_PIXELS << finest_scale
    if min(source.shape) < min_side:
        size_wh = max(source.shape[1], min_side), max(source.shape[0], min_side)
        flow = compute_optical_flow(resize(source, size_wh), resize(target, size_wh), finest_scale=finest_scale)
        return resize_flow(flow, get_size(source))
    dis = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    dis.setFinestScale(finest_scale)
    dis.setPatchStride(4)
    dis.setGradientDescentIterations(12)
    dis.setVariationalRefinementIterations(3)
    return dis.calc(source, target, None)  # type: ignore[call-overload]


def resize_flow(flow: np.ndarray, size_wh: Size) -> np.ndarray:
    """Resample a flow to `size_wh`, and scale its vectors to the new pixel size."""
    return resize(flow, size_wh) * np.divide(size_wh, get_size(flow), dtype=np.float32)


@functools.lru_cache(maxsize=16)
def get_pixel_grid(size_wh: Size) -> np.ndarray:
    """Return each pixel's x and y coordinates, as a read-only float32 `(H, W, 2)` array."""
    grid = np.dstack(np.meshgrid(*(np.arange(side, dtype=np.float32) for side in size_wh)))
    grid.flags.writeable = False
    return grid


def warp_backward(image: np.ndarray, flow: np.ndarray) -> np.ndarray:
    """Sample `image`, the flow's target, bilinearly at each displaced pixel."""
    targets = flow + get_pixel_grid(get_size(flow))
    return cv2.remap(image, targets, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def compose_flows(flows: Iterable[np.ndarray]) -> np.ndarray:
    """Return the flow that equals applying `flows` in order."""
    return functools.reduce(lambda total, flow: total + warp_backward(flow, total), flows)
