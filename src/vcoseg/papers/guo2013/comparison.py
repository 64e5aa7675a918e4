"""Section 4: the co-saliency of one set of trajectories with respect to another."""

from typing import NamedTuple

import numpy as np

from vcoseg.execution.mapping import MapFunction, serial_map
from vcoseg.motion.mbh_points import LENGTH
from vcoseg.papers.guo2013.candidates import find_correspondence_candidates
from vcoseg.papers.guo2013.descriptors import HistogramSets, compute_pca_axes, project_histograms, unpack_histograms
from vcoseg.papers.guo2013.foreground import Foreground, concatenate_foregrounds
from vcoseg.papers.guo2013.graph_matching import compute_co_saliency, compute_matching_scores
from vcoseg.papers.guo2013.parameters import GuoParameters

_AXES_SAMPLE_ROWS = 8000
_CHUNK_CANDIDATE_MULTIPLE = 4  # a chunk that shows the action holds a disproportionate number of the candidates


class Comparison(NamedTuple):
    co_saliency_a: np.ndarray
    co_saliency_b: np.ndarray
    max_distance: float
    """The distance threshold of the correspondence candidates."""


def compare_foregrounds(
    a: Foreground,
    b: Foreground,
    parameters: GuoParameters,
    parallel_map: MapFunction = serial_map,
    max_distance: float | None = None,
) -> Comparison:
    """Equations 3, 4, 7 and 8: the co-saliency of `a`'s trajectories with respect to `b`, and the reverse.

    If `a` is one chunk of a long video, pass the whole video's `max_distance`: a fixed fraction of each chunk's pairs
    would produce matches in chunks that lack the action.
    """
    if not len(a) or not len(b):
        return Comparison(np.zeros(len(a)), np.zeros(len(b)), 0)
    other = concatenate_foregrounds([b, b.mirror()]) if parameters.mirror else b
    root, axes = parameters.root_histograms, np.eye(LENGTH, dtype=np.float32)
    if parameters.histogram_dimensions < LENGTH:
        # Fitted to `b` alone, so that distances are comparable between the chunks of a video.
        sample = other.histograms[:: len(other.histograms) // _AXES_SAMPLE_ROWS + 1]
        axes = compute_pca_axes(unpack_histograms(sample, root=root), parameters.histogram_dimensions)
    sets_a, sets_b = (
        HistogramSets.from_trajectories(side.trajectories, project_histograms(side.histograms, axes, root=root))
        for side in (a, other)
    )

    fraction = parameters.candidate_share * (1 if max_distance is None else _CHUNK_CANDIDATE_MULTIPLE)
    candidates, distances = find_correspondence_candidates(sets_a, sets_b, fraction)
    limit = float(distances[-1]) if max_distance is None else max_distance

    min_stds = parameters.least_distance_deviation, parameters.least_angle_deviation
    clusters, candidates = (a.clusters, other.clusters), candidates[distances <= limit]
    scores = compute_matching_scores(a.trajectories, other.trajectories, clusters, candidates, min_stds, parallel_map)
    co_saliency_b = compute_co_saliency(scores.T, other.clusters).reshape(-1, len(b)).max(axis=0)
    return Comparison(compute_co_saliency(scores, a.clusters), co_saliency_b, limit)
