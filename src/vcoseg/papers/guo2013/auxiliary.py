"""A departure: short, loosely checked trajectories where fast motion ends the primary ones.

They are too inaccurate to be matched, and take the co-saliency of the primary trajectories that they connect to.
"""

import dataclasses

import numpy as np
from scipy.spatial import KDTree

from vcoseg.motion.trajectories import TrackingParameters, Trajectories
from vcoseg.papers.guo2013.figure_ground import separate_foreground
from vcoseg.papers.guo2013.parameters import GuoParameters


def relax_tracking(tracking: TrackingParameters, parameters: GuoParameters) -> TrackingParameters:
    return dataclasses.replace(
        tracking,
        min_frames=parameters.auxiliary_frames,
        consistency_tolerance=tracking.consistency_tolerance * parameters.auxiliary_tolerance,
        boundary_tolerance=tracking.boundary_tolerance * parameters.auxiliary_tolerance,
        boundary_growth=tracking.boundary_growth * parameters.auxiliary_tolerance,
    )


def select_auxiliary(candidates: Trajectories, primary: Trajectories, parameters: GuoParameters) -> Trajectories:
    """Return the foreground `candidates` that have no primary point within one grid step in most of their frames."""
    window_frames = parameters.auxiliary_frames - 1
    moving = candidates.select(
        separate_foreground(candidates, window_frames, parameters.rho, parameters.foreground_vote)
    )
    is_uncovered = np.zeros(len(moving.points_xy), bool)
    for frame in np.unique(moving.frames).tolist():
        rows, tree = moving.find_active(frame)[1], KDTree(primary.points_xy[primary.find_active(frame)[1]])
        is_uncovered[rows] = np.isinf(tree.query(moving.points_xy[rows], distance_upper_bound=parameters.grid_step)[0])
    return moving.select(2 * np.bincount(moving.trajectory_indices, is_uncovered, len(moving)) > moving.lengths)
