"""Section 2.3: cluster super-voxels by relative motion."""

import numba
import numpy as np

from vcoseg.papers.chen2012.features import compute_region_means
from vcoseg.papers.spectral import cluster_spectrally

_REGULARIZATION = 0.01  # a higher value loses an object of a dozen super-voxels among a thousand


def compute_mean_flows(regions: np.ndarray, flows: np.ndarray) -> np.ndarray:
    """F-bar of equation 1, `(n, T, 2)`: each super-voxel's mean flow in each frame, and NaN where it is absent."""
    count = regions.max() + 1
    means = np.stack([compute_region_means(ids, flow, count) for ids, flow in zip(regions, flows, strict=True)], axis=1)
    means[np.stack([np.bincount(ids.ravel(), minlength=count) for ids in regions], axis=1) == 0] = np.nan
    return means


@numba.njit(cache=True, nogil=True)
def compute_relative_motion(flows: np.ndarray) -> np.ndarray:
    """Equation 1, float32 `(n, n)`, as a mean over the frames that each pair shares; infinite if it shares none.

    With the paper's sum, super-voxels that share few frames would have a small distance.
    """
    count, frame_count, _ = flows.shape
    matrix = np.empty((count, count), np.float32)
    for u in range(count):
        for v in range(u, count):
            total, shared_count = 0.0, 0
            for t in range(frame_count):
                square = (flows[u, t, 0] - flows[v, t, 0]) ** 2 + (flows[u, t, 1] - flows[v, t, 1]) ** 2
                if not np.isnan(square):
                    total += np.sqrt(square)
                    shared_count += 1
            matrix[u, v] = matrix[v, u] = total / shared_count if shared_count else np.inf
    return matrix


def cluster_by_motion(relative_motion: np.ndarray, count: int, min_bandwidth: float) -> np.ndarray:
    """Return each super-voxel's cluster index, `(n,)`, by spectral clustering of `exp(-R / bandwidth)`.

    The bandwidth is twice the median of R, which mostly measures the background, or at least `min_bandwidth`.
    """
    bandwidth = max(2 * float(np.median(relative_motion[np.isfinite(relative_motion)])), min_bandwidth)
    return cluster_spectrally(np.exp(-relative_motion / bandwidth), min(count, len(relative_motion)), _REGULARIZATION)
