"""Section 2.4's Gaussian mixture models, and the data costs of equations 2 and 3."""

from typing import NamedTuple

import numpy as np

from vcoseg.ops.boxes import crop
from vcoseg.ops.masks import mask_to_box
from vcoseg.papers.spectral import cluster_k_means

_MIN_ROWS_PER_COMPONENT = 12
_EM_ITERATIONS = 5


class Mixture(NamedTuple):
    """Shapes `(k,)`, `(k, d)` and `(k, d, d)`."""

    weights: np.ndarray
    means: np.ndarray
    covariances: np.ndarray


def select_initial_supervoxels(fine: np.ndarray, mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the super-voxels that a `(H, W)` mask covers, and those entirely outside its bounding box."""
    return np.unique(fine[mask]), np.setdiff1d(fine, crop(fine, mask_to_box(mask)))


def compute_data_costs(features: np.ndarray, mixture: Mixture) -> np.ndarray:
    """Equations 2 and 3: the `(n,)` costs of `(n, d)` features, each under its most likely component k."""
    return _compute_component_costs(features, mixture).min(axis=0)


def _compute_component_costs(features: np.ndarray, mixture: Mixture) -> np.ndarray:
    offsets = features[None] - mixture.means[:, None]
    distances = np.einsum("knd,knd->kn", offsets @ np.linalg.inv(mixture.covariances), offsets)
    constants = np.linalg.slogdet(mixture.covariances)[1] / 2 - np.log(mixture.weights)
    return constants[:, None] + distances / 2


def fit_mixture(features: np.ndarray, component_count: int, min_std: float) -> Mixture:
    """Fit `(n, d)` features by hard-assignment EM, as GrabCut does. Few rows get fewer than `component_count`.

    scikit-learn's `GaussianMixture` takes 1.7 times as long for the same iterations, plus its import, and its soft
    assignments do not minimize the cost of `compute_data_costs`.
    """
    assignments = cluster_k_means(features, min(component_count, len(features) // _MIN_ROWS_PER_COMPONENT + 1))
    regularizer = min_std**2 * np.eye(features.shape[1])
    for _ in range(_EM_ITERATIONS):
        groups = [features[assignments == component] for component in np.unique(assignments)]
        mixture = Mixture(
            np.array([len(group) for group in groups]) / len(features),
            np.array([group.mean(axis=0) for group in groups]),
            np.array([np.cov(group, rowvar=False, bias=True) + regularizer for group in groups]),
        )
        assignments = _compute_component_costs(features, mixture).argmin(axis=0)
    return mixture
