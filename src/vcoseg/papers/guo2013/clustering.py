"""Section 4.2: over-segment the foreground trajectories into clusters."""

import math

import numba
import numpy as np
from scipy.sparse import csr_array

from vcoseg.motion.trajectories import Trajectories
from vcoseg.papers.spectral import cluster_spectrally


def compute_intra_distances(trajectories: Trajectories, pairs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Equation 5 for `(m, 2)` pairs of one video's trajectories, and each pair's maximum separation in pixels.

    Both are infinite for a pair that shares fewer than two frames, and so no velocity.
    """
    return _compute_intra_distances(trajectories.start_frames, trajectories.offsets, trajectories.points_xy, pairs)


def compute_affinity_matrix(trajectories: Trajectories, radius: float) -> csr_array:
    """Equation 6, sparse `(n, n)`: `exp(-d_intra)` for the pairs that always stay within `radius` pixels."""
    pair_batches = [np.zeros((0, 2), np.int32)]
    # Such a pair is within `radius` in the start frame of its later trajectory.
    for frame in np.unique(trajectories.start_frames).tolist():
        indices, rows = trajectories.find_active(frame, until_frame=frame + 1)
        x, y = trajectories.points_xy[rows].T
        is_new = trajectories.start_frames[indices] == frame
        is_close = (x[is_new, None] - x) ** 2 + (y[is_new, None] - y) ** 2 < radius**2
        new, other = np.nonzero(is_close & (~is_new | (indices < indices[is_new, None])))
        pair_batches.append(np.column_stack([indices[is_new][new], indices[other]]).astype(np.int32))
    pairs = np.concatenate(pair_batches)
    distances, separations = compute_intra_distances(trajectories, pairs)
    keep = separations < radius
    triangle = csr_array((np.exp(-distances[keep]), tuple(pairs[keep].T)), shape=(len(trajectories),) * 2)
    return triangle + triangle.T


def cluster_trajectories(trajectories: Trajectories, radius: float, cluster_size: int) -> np.ndarray:
    """Return `(n,)` cluster indices, from spectral clustering of equation 6 into `ceil(n / cluster_size)` clusters."""
    if not len(trajectories):
        return np.zeros(0, np.int32)
    cluster_count = math.ceil(len(trajectories) / cluster_size)
    return cluster_spectrally(compute_affinity_matrix(trajectories, radius), cluster_count)


@numba.njit(cache=True, nogil=True)
def find_shared_rows(starts: np.ndarray, offsets: np.ndarray, i: int, j: int) -> tuple[int, int, int]:
    """Return the rows of trajectories `i` and `j` in their first shared frame, and the number of shared frames."""
    first = max(starts[i], starts[j])
    row_i, row_j = offsets[i] + first - starts[i], offsets[j] + first - starts[j]
    return row_i, row_j, min(offsets[i + 1] - row_i, offsets[j + 1] - row_j)


@numba.njit(cache=True, nogil=True)
def _compute_intra_distances(
    starts: np.ndarray, offsets: np.ndarray, points: np.ndarray, pairs: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    distances = np.full(len(pairs), np.inf, np.float32)
    separations = distances.copy()
    for pair in range(len(pairs)):
        a, b, count = find_shared_rows(starts, offsets, pairs[pair, 0], pairs[pair, 1])
        if count < 2:
            continue
        x, y = points[a, 0] - points[b, 0], points[a, 1] - points[b, 1]
        max_square, velocity_gaps = x * x + y * y, 0.0
        for step in range(1, count):
            next_x, next_y = points[a + step, 0] - points[b + step, 0], points[a + step, 1] - points[b + step, 1]
            velocity_gaps += math.sqrt((next_x - x) ** 2 + (next_y - y) ** 2)  # the difference of their velocities
            x, y = next_x, next_y
            max_square = max(max_square, x * x + y * y)
        separations[pair] = math.sqrt(max_square)
        distances[pair] = separations[pair] * velocity_gaps / (count - 1)
    return distances, separations
