"""Section 2.2: the color and texture features of a super-voxel."""

import functools

import numpy as np
from scipy import fft

_ORIENTATIONS = 6
_SIGMAS = (1, 2, 4)  # across an edge or a bar; three times that along it
_ISOTROPIC_SIGMA = 10
_RADIUS = 24


def create_mrs4_filters(scale: float) -> np.ndarray:
    """Return the `(38, s, s)` maximum response filter bank: 18 edges, 18 bars, a Gaussian and its Laplacian.

    Each has an L1 norm of 1, and all but the Gaussian sum to 0. At `scale` 1, s is the standard 49 pixels.
    """
    radius = round(_RADIUS * scale)
    y, x = np.mgrid[-radius : radius + 1, -radius : radius + 1] / scale
    edges, bars = [], []
    for sigma in _SIGMAS:
        for angle in np.arange(_ORIENTATIONS) * np.pi / _ORIENTATIONS:
            along = (x * np.cos(angle) + y * np.sin(angle)) / sigma
            across = (y * np.cos(angle) - x * np.sin(angle)) / sigma
            envelope = np.exp(-((along / 3) ** 2 + across**2) / 2)
            edges.append(across * envelope)
            bars.append((across**2 - 1) * envelope)
    squares = (x**2 + y**2) / _ISOTROPIC_SIGMA**2
    filters = np.array([*edges, *bars, np.exp(-squares / 2), (squares - 2) * np.exp(-squares / 2)])
    filters -= filters.mean(axis=(1, 2), keepdims=True) * (np.arange(len(filters)) != 36)[:, None, None]
    return filters / np.abs(filters).sum(axis=(1, 2), keepdims=True)


@functools.lru_cache(maxsize=4)
def _compute_filter_spectra(scale: float, shape: tuple[int, ...]) -> np.ndarray:
    return fft.rfft2(create_mrs4_filters(scale).astype(np.float32), shape)


def compute_mrs4(channel: np.ndarray, scale: float) -> np.ndarray:
    """Return float32 `(H, W, 4)`: the maximum edge response, the maximum bar response, the Gaussian, its Laplacian."""
    radius = round(_RADIUS * scale)
    padded = np.pad(channel.astype(np.float32), radius, mode="reflect")
    shape = tuple(fft.next_fast_len(side, real=True) for side in padded.shape)
    responses = fft.irfft2(fft.rfft2(padded, shape) * _compute_filter_spectra(scale, shape), shape, overwrite_x=True)
    responses = responses[:, 2 * radius : padded.shape[0], 2 * radius : padded.shape[1]]
    return np.dstack([np.abs(responses[:18]).max(axis=0), np.abs(responses[18:36]).max(axis=0), *responses[36:]])


def compute_region_means(regions: np.ndarray, values: np.ndarray, count: int) -> np.ndarray:
    """Return the float32 `(count, d)` means of `(..., d)` values over `(...)` region labels; 0 for an empty region."""
    flat = regions.ravel().astype(np.intp)
    sums = [np.bincount(flat, column, count) for column in values.reshape(len(flat), -1).T]
    return (np.column_stack(sums) / np.bincount(flat, minlength=count).clip(1)[:, None]).astype(np.float32)


def compute_supervoxel_features(
    fine: np.ndarray, parents: np.ndarray, colors: np.ndarray, textures: np.ndarray
) -> np.ndarray:
    """Return the vector f of each fine super-voxel: its mean color, then the mean texture of its coarse parent.

    `fine` is `(T, H, W)`, `parents` is `(n,)`, and `colors` and `textures` are `(T, H, W, channels)`.
    """
    mean_textures = compute_region_means(parents[fine], textures, parents.max() + 1)
    return np.hstack([compute_region_means(fine, colors, len(parents)), mean_textures[parents]])
