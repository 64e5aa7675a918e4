"""Camera motion estimation, which separates object motion from the flow."""

import functools

import cv2
import numpy as np

from vcoseg.motion.flow import get_pixel_grid, warp_backward
from vcoseg.ops.images import Size, get_size

_SAMPLE_COUNT = 1200
_ITERATIONS = 8
_MIN_NOISE_PIXELS = 0.05


@functools.lru_cache(maxsize=8)
def _compute_quadratic_terms(size_wh: Size) -> np.ndarray:
    x, y = np.moveaxis(get_pixel_grid(size_wh) / np.array(size_wh, np.float32) * 2 - 1, 2, 0)
    return np.dstack([np.ones_like(x), x, y, x * x, x * y, y * y])


def estimate_camera_flow(flow: np.ndarray) -> np.ndarray:
    """Robustly fit a quadratic `(H, W, 2)` flow, which models a pan, a zoom, or translation past a planar scene."""
    terms = _compute_quadratic_terms(get_size(flow))
    step = max(round((flow.size / 2 / _SAMPLE_COUNT) ** 0.5), 1)
    sample = np.s_[step // 2 :: step, step // 2 :: step]
    inputs, observed = terms[sample].reshape(-1, 6).astype(float), flow[sample].reshape(-1, 2)
    residuals = np.hypot(*(observed - np.median(observed, axis=0)).T)
    for iteration in range(_ITERATIONS):
        # Geman-McClure weights. The fit starts affine, since a quadratic would overfit a large object.
        weights = 1 / (1 + (residuals / (1.5 * max(np.median(residuals), _MIN_NOISE_PIXELS))) ** 2) ** 2
        design = inputs[:, :3] if iteration < _ITERATIONS // 2 else inputs
        weighted = design.T * weights
        coefficients = np.linalg.solve(weighted @ design + 1e-6 * np.eye(design.shape[1]), weighted @ observed)
        residuals = np.hypot(*(observed - design @ coefficients).T)
    return terms @ coefficients.astype(np.float32)


def compute_gain_over_camera(
    gray: np.ndarray, next_gray: np.ndarray, flow: np.ndarray, camera_flow: np.ndarray
) -> np.ndarray:
    """Return the `(H, W)` drop in photometric error from `camera_flow` to `flow`, in standard deviations of `gray`.

    It is near 0 where flow is unreliable: in textureless areas, along straight edges and at occlusions.
    """
    camera_error, flow_error = (cv2.absdiff(warp_backward(next_gray, field), gray) for field in (camera_flow, flow))
    return (camera_error.astype(np.float32) - flow_error) / max(float(cv2.meanStdDev(gray)[1][0, 0]), 1)


def compute_flow_magnitude(flow: np.ndarray) -> np.ndarray:
    """Return the `(H, W)` length of the flow's vectors, in pixels."""
    return cv2.magnitude(*cv2.split(flow))
