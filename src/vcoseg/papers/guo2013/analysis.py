"""The `analyze` step: sections 3, 4.1 and 4.2, and the neighbors of section 5, for one chunk."""

import itertools
from collections.abc import Iterator

import numpy as np

from vcoseg.execution.mapping import MapFunction, serial_map
from vcoseg.motion.flow import compute_optical_flow
from vcoseg.motion.preprocessing import PreprocessedChunk
from vcoseg.motion.trajectories import PointTracker, TrackingParameters, TrackingStep, concatenate_trajectories
from vcoseg.papers.guo2013.auxiliary import relax_tracking, select_auxiliary
from vcoseg.papers.guo2013.camera_gain import compute_trajectory_gains
from vcoseg.papers.guo2013.clustering import cluster_trajectories
from vcoseg.papers.guo2013.descriptors import compute_packed_histograms
from vcoseg.papers.guo2013.figure_ground import compute_mean_speeds, separate_foreground
from vcoseg.papers.guo2013.labeling import find_delaunay_neighbors
from vcoseg.papers.guo2013.parameters import GuoParameters

_BATCH_FRAMES = 32  # bounds the memory of the backward flows


def analyze_trajectories(
    chunk: PreprocessedChunk, parameters: GuoParameters, parallel_map: MapFunction = serial_map
) -> dict[str, np.ndarray]:
    """Return all trajectories, in working pixels and frame offsets, and the arrays that describe the foreground.

    Auxiliary trajectories follow the primary ones, and have neighbors but no histograms or clusters.
    """
    grays, flows, last_frames = chunk.grays, chunk.flows, {end - 1 for _, end in chunk.shots}

    def create_step(frame: int) -> TrackingStep | None:
        if frame in last_frames:
            return None
        backward = compute_optical_flow(grays[frame + 1], grays[frame], finest_scale=parameters.flow_scale)
        return grays[frame], flows[frame], backward

    def iter_steps() -> Iterator[TrackingStep | None]:
        for frames in itertools.batched(range(len(flows)), _BATCH_FRAMES, strict=False):
            yield from parallel_map(create_step, frames)

    tracking = TrackingParameters(
        grid_step=parameters.grid_step,
        min_frames=parameters.least_frames,
        max_frames=parameters.most_frames,
        min_cornerness=parameters.least_structure,
        consistency_tolerance=parameters.return_tolerance,
        boundary_tolerance=parameters.boundary_tolerance,
        boundary_growth=parameters.boundary_growth,
    )
    trackers = [PointTracker(tracking)]
    trackers += [PointTracker(relax_tracking(tracking, parameters))] if parameters.auxiliary_tolerance else []
    for step in iter_steps():
        for tracker in trackers:
            tracker.advance_frame(step)
    primary, *candidates = (tracker.collect_trajectories() for tracker in trackers)
    tracked = concatenate_trajectories([primary, *(select_auxiliary(part, primary, parameters) for part in candidates)])
    is_primary, is_foreground = np.arange(len(tracked)) < len(primary), np.ones(len(tracked), bool)
    is_foreground[is_primary] = separate_foreground(
        primary, parameters.window_frames, parameters.rho, parameters.foreground_vote
    )
    is_foreground &= compute_mean_speeds(tracked) >= parameters.min_speed
    if parameters.least_gain:
        is_foreground &= compute_trajectory_gains(tracked, grays, flows, parallel_map) >= parameters.least_gain

    foreground = tracked.select(is_foreground & is_primary)
    return {
        "start_frames": tracked.start_frames,
        "offsets": tracked.offsets,
        "points_xy": tracked.points_xy + np.array(chunk.content_box_xyxy[:2], np.float32),
        "is_foreground": is_foreground,
        "histograms": compute_packed_histograms(foreground, flows, parameters.cell_pixels, parallel_map),
        "clusters": cluster_trajectories(foreground, parameters.affinity_radius, parameters.cluster_size),
        "neighbors": find_delaunay_neighbors(tracked.select(is_foreground), parallel_map),
    }
