"""Section 2.5: label one frame's fine super-voxels as the common object or as background."""

from dataclasses import dataclass

import numpy as np

from vcoseg.papers.chen2012.mixtures import Mixture, compute_data_costs
from vcoseg.papers.chen2012.parameters import ChenParameters
from vcoseg.papers.mincut import minimize_energy

_MIN_PROBABILITY = 0.02


@dataclass(frozen=True, eq=False)
class FrameMrf:
    """The Markov random field of one frame, with n nodes and m edges."""

    supervoxels: np.ndarray
    """`(n,)`: each node's index in its block."""
    features: np.ndarray
    motion_prior: np.ndarray
    edges: np.ndarray
    relative_motion: np.ndarray
    """`(m,)`: R for each edge."""


def find_frame_neighbors(fine: np.ndarray) -> np.ndarray:
    """Return the sorted `(m, 2)` pairs of 4-adjacent super-voxels in a `(H, W)` label map, the lower index first."""
    a = np.concatenate([fine[:, 1:].ravel(), fine[1:].ravel()]).astype(np.int64)
    b = np.concatenate([fine[:, :-1].ravel(), fine[:-1].ravel()]).astype(np.int64)
    a, b, count = a[a != b], b[a != b], int(fine.max()) + 1
    return np.column_stack(np.divmod(np.unique(np.minimum(a, b) * count + np.maximum(a, b)), count))


def compute_smoothness_costs(mrf: FrameMrf, beta: float, gamma: float) -> np.ndarray:
    """Equation 4: the `(m,)` costs of cutting each edge. Each distance is divided by its mean."""
    squares = np.square(mrf.features[mrf.edges[:, 0]] - mrf.features[mrf.edges[:, 1]]).sum(axis=1)
    appearance, motion = (values * len(values) / max(values.sum(), 1e-9) for values in (squares, mrf.relative_motion))
    return np.exp(-beta * appearance) * np.exp(-gamma * motion)


def compute_motion_costs(motion_prior: np.ndarray) -> np.ndarray:
    """A departure: the `(n, 2)` costs of background and of object, from an `(n,)` prior in [0, 1]."""
    probabilities = motion_prior.clip(_MIN_PROBABILITY, 1 - _MIN_PROBABILITY)
    return -np.log(np.column_stack([1 - probabilities, probabilities]))


def label_frame(
    mrf: FrameMrf, mixtures: tuple[Mixture, Mixture], parameters: ChenParameters
) -> tuple[np.ndarray, float]:
    """Minimize equations 2 to 4 exactly, given the video's background model and the co-feature model.

    Returns boolean `(n,)` object labels, and a confidence: the fraction of the object's nodes that have the lower
    cost under the co-feature model.
    """
    costs = np.column_stack([compute_data_costs(mrf.features, mixture) for mixture in mixtures])
    motion_costs = parameters.motion_weight * compute_motion_costs(mrf.motion_prior)
    weights = parameters.smoothness * compute_smoothness_costs(mrf, parameters.beta, parameters.gamma)
    labels = minimize_energy(costs + motion_costs, mrf.edges, weights)
    return labels, float((costs[labels, 1] < costs[labels, 0]).sum() / max(labels.sum(), 1))
