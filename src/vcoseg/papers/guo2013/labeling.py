"""Section 5: label the foreground trajectories as the common action or as action outliers."""

import numpy as np
from scipy.spatial import Delaunay

from vcoseg.execution.mapping import MapFunction, serial_map
from vcoseg.motion.trajectories import Trajectories
from vcoseg.papers.guo2013.clustering import compute_intra_distances
from vcoseg.papers.mincut import minimize_energy


def find_delaunay_neighbors(trajectories: Trajectories, parallel_map: MapFunction = serial_map) -> np.ndarray:
    """The set N of equation 9: the `(m, 2)` edges of all frames' Delaunay triangulations, the lower index first."""

    def encode_edges(frame: int) -> np.ndarray:
        indices, rows = trajectories.find_active(frame)
        if len(indices) <= 3:
            edges = indices[np.column_stack(np.triu_indices(len(indices), 1))]
        else:
            # New grid points are collinear and cocircular; Qhull's joggle option resolves the degeneracy.
            triangles = Delaunay(trajectories.points_xy[rows], qhull_options="QJ").simplices
            edges = np.sort(indices[triangles[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2)], axis=1)
        return np.unique(edges[:, 0] * len(trajectories) + edges[:, 1])

    codes = [np.zeros(0, np.int64), *parallel_map(encode_edges, np.unique(trajectories.frames).tolist())]
    return np.column_stack(np.divmod(np.unique(np.concatenate(codes)), max(len(trajectories), 1)))


def normalize_co_saliency(co_saliency: np.ndarray) -> np.ndarray:
    """The normalization of equation 11: divide one video's co-saliency by its maximum.

    Min-max scaling would make some cluster an outlier even where all clusters match.
    """
    return co_saliency / max(co_saliency.max(initial=0), 1e-12)


def compute_data_costs(co_saliency: np.ndarray, gamma: float) -> np.ndarray:
    """Equations 10 and 11: the `(n, 2)` costs D of outlier and of common action, from normalized co-saliency."""
    is_co_salient = co_saliency > gamma if gamma else np.ones(len(co_saliency), bool)
    return np.column_stack([is_co_salient, ~is_co_salient]).astype(float)


def compute_smoothness_costs(trajectories: Trajectories, neighbors: np.ndarray) -> np.ndarray:
    """Equation 12: the `(m,)` costs V of giving each pair of neighbors different labels."""
    return np.exp(-compute_intra_distances(trajectories, neighbors)[0])


def label_common_action(
    trajectories: Trajectories, co_saliency: np.ndarray, neighbors: np.ndarray, gamma: float, smoothness: float
) -> np.ndarray:
    """Minimize equation 9 exactly, and return boolean `(n,)` common-action labels. No term couples two videos."""
    costs = compute_data_costs(co_saliency, gamma)
    return minimize_energy(costs, neighbors, smoothness * compute_smoothness_costs(trajectories, neighbors))


def find_active_frames(point_counts: np.ndarray, eta: float) -> np.ndarray:
    """Section 6.2: return whether each frame's count of common-action points exceeds `eta` times the maximum."""
    return point_counts > eta * point_counts.max(initial=0)
