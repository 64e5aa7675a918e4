"""The probability that a track is a subject of its video, rather than background or an overlay."""

from dataclasses import dataclass

import numpy as np

from vcoseg.ops.boxes import compute_pairwise_iou
from vcoseg.ops.vectors import sigmoid
from vcoseg.tracking.table import TrackTable

_MAX_COMPARED_TRACKS = 256


@dataclass(frozen=True)
class ForegroundParameters:
    coefficients: tuple[float, ...] = (2.63, 1.02, 1.06, 2.29, 1.15, 3.7)
    """For `compute_foreground_features`, fitted by `benchmarks/calibrate.py`."""
    min_probability: float = 0.5
    min_static_correlation: float = 0.75
    exact_correlation: float = 0.98
    min_camera_motion: float = 0.02
    """A track whose texture stays on the same pixels while the camera moves is an overlay."""
    max_static_motion: float = 0.25
    duplicate_similarity: float = 0.85
    """A static track is shared background if another video has one this similar, at the same position."""


def compute_area_weighted_scores(tracklets: np.ndarray) -> np.ndarray:
    return tracklets["foreground_score"] * tracklets["area"] ** 0.5


def compute_foreground_features(table: TrackTable) -> np.ndarray:
    """Return the `(M, 6)` inputs of the logistic model, for each tracklet."""
    tracklets = table.tracklets
    shot_keys = np.column_stack([table.videos[table.tracklet_tracks], tracklets["shot_start_frame"]])
    shots = np.unique(shot_keys, axis=0, return_inverse=True)[1]
    scores, best = compute_area_weighted_scores(tracklets) + 1e-6, np.zeros(len(tracklets))
    np.maximum.at(best, shots, scores)
    return np.column_stack(
        [
            np.ones(len(tracklets)),
            np.log(tracklets["objectness"] + 0.01),
            np.log(scores / best[shots]),
            tracklets["motion"],
            np.log(tracklets["detection_score"] + 0.05),
            tracklets["mobile_probability"],
        ]
    )


def compute_foreground_probabilities(table: TrackTable, parameters: ForegroundParameters) -> np.ndarray:
    """Return `(N,)` probabilities: the highest of each track's chunks, or 0 for a static overlay."""
    logits = table.reduce_tracklets(np.maximum, compute_foreground_features(table) @ parameters.coefficients)
    return sigmoid(logits) * ~_find_static_overlays(table, parameters)


def _find_static_overlays(table: TrackTable, parameters: ForegroundParameters) -> np.ndarray:
    """Logos, timestamps, and background that videos from one fixed camera share."""
    tracklets, best = table.tracklets, table.best
    correlation = table.reduce_tracklets(np.minimum, tracklets["temporal_correlation"])
    has_camera_motion = table.reduce_tracklets(np.maximum, tracklets["camera_motion"]) >= parameters.min_camera_motion
    is_static = correlation >= parameters.min_static_correlation
    # The camera may follow an animal or a vehicle, but never to the pixel.
    is_overlay = (
        has_camera_motion
        & is_static
        & ((best["mobile_probability"] < 0.5) | (correlation >= parameters.exact_correlation))
    )

    # An animal may rest in one place through several clips.
    is_animate = best["animate_probability"] >= 0.5
    static = np.flatnonzero(is_overlay | (is_static & ~is_animate & (best["motion"] < parameters.max_static_motion)))
    compared = static[:: len(static) // _MAX_COMPARED_TRACKS + 1]
    origin, end = np.hsplit(best["content_box_xyxy"], 2)
    boxes, appearance = (
        (best["best_box_xyxy"] - np.tile(origin, 2)) / np.tile(end - origin, 2),
        table.embeddings["appearance"],
    )
    is_duplicate = appearance[static] @ appearance[compared].T >= parameters.duplicate_similarity
    is_duplicate &= compute_pairwise_iou(boxes[static], boxes[compared]) > 0.5
    is_overlay[static] |= (is_duplicate & (table.videos[static, None] != table.videos[compared])).any(axis=1)
    return is_overlay
