"""Sections 4.3 and 4.4: score pairs of clusters by the geometric coherence of their trajectories' matches."""

import math

import numba
import numpy as np

from vcoseg.execution.mapping import MapFunction, serial_map
from vcoseg.motion.trajectories import Trajectories
from vcoseg.papers.guo2013.clustering import find_shared_rows

_MAX_CANDIDATES = 400  # per pair of clusters; a matching is no larger than the smaller cluster
_POWER_ITERATIONS = 30


def compute_polar_statistics(trajectories: Trajectories, indices: np.ndarray) -> np.ndarray:
    """Fit Gaussians to the distance and the direction between each pair of `indices`, over their shared frames.

    Returns float32 `(n, n, 4)`: the mean and variance of the distance in pixels, then the circular mean and variance
    of the angle in radians. They are NaN for a pair that shares no frame.
    """
    return _compute_polar_statistics(trajectories.start_frames, trajectories.offsets, trajectories.points_xy, indices)


@numba.njit(cache=True, nogil=True)
def compute_bhattacharyya_distance(gap: float, variance_a: float, variance_b: float) -> float:
    """Return the Bhattacharyya distance between two Gaussians whose means differ by `gap`."""
    total = variance_a + variance_b
    return gap * gap / (4 * total) + math.log(total * total / (4 * variance_a * variance_b)) / 4


def compute_coherence_matrix(
    a: Trajectories, b: Trajectories, candidates: np.ndarray, min_stds: tuple[float, float]
) -> np.ndarray:
    """M of equation 7, float32 `(c, c)`, for `(c, 2)` candidate correspondences between `a` and `b`.

    It is 0 on the diagonal, for candidates that share a trajectory, and where two trajectories share no frame.
    `min_stds` bounds the standard deviations of distance and of angle, which are 0 for points on one rigid part.
    """
    (unique_a, i), (unique_b, j) = (np.unique(column, return_inverse=True) for column in candidates.T)
    minimums = np.array([-np.inf, min_stds[0] ** 2, -np.inf, min_stds[1] ** 2], np.float32)
    statistics_a = np.maximum(compute_polar_statistics(a, unique_a), minimums)
    statistics_b = np.maximum(compute_polar_statistics(b, unique_b), minimums)
    return _compute_coherence(statistics_a, statistics_b, i, j)


def match_spectrally(coherence: np.ndarray, candidates: np.ndarray) -> np.ndarray:
    """Solve equation 7 by Leordeanu and Hebert's spectral matching. Return the boolean `(c,)` one-to-one selection.

    Candidates are accepted greedily, in the order of the coherence matrix's principal eigenvector. The paper
    prescribes this method; `linear_sum_assignment` would select other candidates.
    """
    eigenvector = np.ones(len(candidates), np.float32)
    for _ in range(_POWER_ITERATIONS):
        eigenvector += coherence @ eigenvector  # the shift prevents oscillation on a bipartite graph
        eigenvector /= eigenvector.max()
    return _select_greedily(np.argsort(-eigenvector, kind="stable"), candidates)


def compute_matching_scores(
    a: Trajectories,
    b: Trajectories,
    clusters: tuple[np.ndarray, np.ndarray],
    candidates: np.ndarray,
    min_stds: tuple[float, float],
    parallel_map: MapFunction = serial_map,
) -> np.ndarray:
    """Equation 7: the matrix S between the clusters of `a` and of `b`; 0 where they have fewer than two candidates."""
    sizes_a, sizes_b = map(np.bincount, clusters)
    cells = clusters[0][candidates[:, 0]] * len(sizes_b) + clusters[1][candidates[:, 1]]
    occupied, counts = np.unique(cells, return_counts=True)
    groups = np.split(candidates[np.argsort(cells, kind="stable")], np.cumsum(counts))[:-1]

    def compute_objective(group: np.ndarray) -> float:
        if len(group) < 2:
            return 0
        closest = group[:_MAX_CANDIDATES]
        coherence = compute_coherence_matrix(a, b, closest, min_stds)
        kept = match_spectrally(coherence, closest)
        return float(coherence[np.ix_(kept, kept)].sum())

    scores = np.zeros((len(sizes_a), len(sizes_b)))
    scores.flat[occupied] = parallel_map(compute_objective, groups)
    return scores / np.add.outer(sizes_a, sizes_b).clip(1)


def compute_co_saliency(scores: np.ndarray, clusters: np.ndarray) -> np.ndarray:
    """Equation 8: the maximum matching score of each trajectory's cluster, `(n,)`."""
    return scores.max(axis=1)[clusters]


@numba.njit(cache=True, nogil=True, fastmath={"contract", "afn", "reassoc", "arcp"})
def _compute_polar_statistics(
    starts: np.ndarray, offsets: np.ndarray, points: np.ndarray, indices: np.ndarray
) -> np.ndarray:
    statistics = np.full((len(indices), len(indices), 4), np.nan, np.float32)
    for p in range(len(indices)):
        for q in range(p):
            a, b, count = find_shared_rows(starts, offsets, indices[p], indices[q])
            if count < 1:
                continue
            total = squares = cosines = sines = 0.0
            for step in range(count):
                x, y = points[b + step, 0] - points[a + step, 0], points[b + step, 1] - points[a + step, 1]
                distance = math.sqrt(x * x + y * y) + 1e-9
                total, squares = total + distance, squares + distance * distance
                cosines, sines = cosines + x / distance, sines + y / distance
            mean, angle = total / count, math.atan2(sines, cosines)
            # The variance of the wrapped Gaussian with the same mean resultant length, which is continuous at pi.
            angle_variance = -math.log(max(cosines**2 + sines**2, 1e-6) / count**2)
            statistics[p, q] = (mean, squares / count - mean * mean, angle, angle_variance)
            statistics[q, p] = statistics[p, q]
            statistics[q, p, 2] -= math.copysign(math.pi, angle)
    return statistics


@numba.njit(cache=True, nogil=True)
def _compute_coherence(statistics_a: np.ndarray, statistics_b: np.ndarray, i: np.ndarray, j: np.ndarray) -> np.ndarray:
    coherence = np.zeros((len(i), len(i)), np.float32)
    for p in range(len(i)):
        for q in range(p):
            a, b = statistics_a[i[p], i[q]], statistics_b[j[p], j[q]]
            if not (math.isnan(a[0]) or math.isnan(b[0])):
                angle_gap = math.pi - abs(math.pi - abs(a[2] - b[2]))
                distance = compute_bhattacharyya_distance(a[0] - b[0], a[1], b[1])
                distance += compute_bhattacharyya_distance(angle_gap, a[3], b[3])
                coherence[p, q] = coherence[q, p] = math.exp(-min(distance, 40) / 2)  # denormal floats are slow
    return coherence


@numba.njit(cache=True, nogil=True)
def _select_greedily(order: np.ndarray, candidates: np.ndarray) -> np.ndarray:
    kept = np.zeros(len(candidates), np.bool_)
    used = np.zeros((2, candidates.max() + 1), np.bool_)
    for candidate in order:
        i, j = candidates[candidate]
        if not (used[0, i] or used[1, j]):
            kept[candidate] = used[0, i] = used[1, j] = True
    return kept
