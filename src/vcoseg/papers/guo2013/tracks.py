"""Connected groups of trajectories, which become the actors' tracks."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial import KDTree

from vcoseg.motion.trajectories import Trajectories
from vcoseg.papers.graphs import label_components
from vcoseg.papers.guo2013.clustering import compute_intra_distances
from vcoseg.papers.guo2013.foreground import ChunkRef

_PSEUDOCOUNT_POINTS = 2000


def group_trajectories(
    trajectories: Trajectories, neighbors: np.ndarray, is_member: np.ndarray, radius: float
) -> np.ndarray:
    """Return `(n,)` group indices. Two neighbors are connected if both are members and stay within `radius` pixels."""
    pairs = neighbors[is_member[neighbors].all(axis=1)]
    return label_components(len(trajectories), pairs[compute_intra_distances(trajectories, pairs)[1] < radius])


def group_across_chunks(refs: Sequence[ChunkRef], member_masks: Sequence[np.ndarray], radius: float) -> np.ndarray:
    """Apply `group_trajectories` to each chunk of a video, and merge groups that meet in a frame that chunks share."""
    groups, links, offset = [], [np.zeros((0, 2), int)], 0
    previous_xy, previous_groups = np.zeros((0, 2)), np.zeros(0, int)
    for ref, is_member in zip(refs, member_masks, strict=True):
        foreground, neighbors = ref.load_graph()
        groups.append(offset + group_trajectories(foreground, neighbors, is_member, radius))
        offset += len(foreground)
        members, member_groups = foreground.select(is_member), groups[-1][is_member]
        indices, rows = members.find_active(0)
        if len(previous_xy) and len(rows):
            distances, nearest = KDTree(previous_xy).query(members.points_xy[rows])
            pairs = np.column_stack([previous_groups[nearest], member_groups[indices]])
            links.append(np.unique(pairs[distances < radius], axis=0))
        indices, rows = members.find_active(ref.frame_count)
        previous_xy, previous_groups = members.points_xy[rows], member_groups[indices]
    return label_components(offset, np.concatenate(links))[np.concatenate(groups)]


def smooth_co_saliency(co_saliency: np.ndarray, weights: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """A departure: replace each trajectory's co-saliency with the mean over the points of its group. All are `(n,)`.

    `weights` are point counts, and 0 for auxiliary trajectories.
    Equation 7 is quadratic in a cluster's matches, so a few clusters of an actor dominate its others. A pseudocount
    of zero-valued points prevents one spuriously matched cluster from outranking an actor.
    """
    return (np.bincount(groups, co_saliency * weights) / (np.bincount(groups, weights) + _PSEUDOCOUNT_POINTS))[groups]
