"""Spectral clustering, after Ng, Jordan and Weiss (NIPS 2001)."""

import warnings

import numpy as np
from scipy.cluster.vq import kmeans2
from scipy.sparse import diags_array, sparray

from vcoseg.ops.vectors import l2_normalize

_QR_ITERATIONS = 8
_POWER_STEPS_PER_QR = 5
_OVERSAMPLING = 8


def compute_spectral_embedding(affinity: sparray | np.ndarray, count: int, regularization: float = 0.1) -> np.ndarray:
    """Return the float32 `(n, count)` leading eigenvectors of the normalized `(n, n)` affinity.

    Every degree is raised by `regularization` times the mean degree. Otherwise each isolated node, of which dense
    trajectories have many, would occupy one eigenvector.
    """
    degrees = affinity.sum(axis=1)
    scale = diags_array((degrees + regularization * degrees.mean() + 1e-12) ** -0.5)
    normalized = (scale @ affinity @ scale).astype(np.float32)
    # Subspace iteration: Lanczos solvers stall on the near-equal eigenvalues of nearly disconnected clusters.
    width = min(count + _OVERSAMPLING, len(degrees))
    basis = np.random.default_rng(0).standard_normal((len(degrees), width), np.float32)
    for _ in range(_QR_ITERATIONS):
        for _ in range(_POWER_STEPS_PER_QR):
            basis = normalized @ basis + basis / 4  # the shift favors positive eigenvalues
        basis = np.linalg.qr(basis)[0]
    return basis @ np.linalg.eigh(basis.T @ (normalized @ basis))[1][:, -count:]


def cluster_spectrally(affinity: sparray | np.ndarray, count: int, regularization: float = 0.1) -> np.ndarray:
    """Return each node's cluster index, int32 `(n,)` below `count`, given a symmetric `(n, n)` affinity."""
    if count <= 1:
        return np.zeros(affinity.shape[0], np.int32)
    return cluster_k_means(l2_normalize(compute_spectral_embedding(affinity, count, regularization), 1e-12), count)


def cluster_k_means(rows: np.ndarray, count: int) -> np.ndarray:
    """Return a deterministic cluster index, int32 `(n,)`, for `(n, d)` rows, by SciPy's k-means.

    Only the k-means++ seeding is local. SciPy's is quadratic in `count` (over 20 times slower at 144 clusters), and
    importing scikit-learn takes longer than all of a short run's clustering.
    """
    seeds, distances = [0], np.full(len(rows), np.inf)
    rng = np.random.default_rng(0)
    while len(seeds) < count:
        distances = np.minimum(distances, ((rows - rows[seeds[-1]]) ** 2).sum(axis=1))
        if not distances.any():
            break
        seeds.append(int(rng.choice(len(rows), p=distances / distances.sum())))
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # empty clusters are harmless
        return kmeans2(rows, rows[seeds], minit="matrix")[1]
