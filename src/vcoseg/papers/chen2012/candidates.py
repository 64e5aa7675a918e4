"""Section 2.4, first step: the candidates for the common object, and their best match across videos."""

from collections.abc import Sequence

import cv2
import numpy as np

from vcoseg.papers.chen2012.features import compute_region_means
from vcoseg.papers.graphs import label_components

BACKGROUND = -1
"""The candidate index of a background super-voxel."""

_BINS = 12
_HISTOGRAM_RANGE_STDS = 3
_MAX_ANCHOR_VIDEOS = 8
_MIN_LINK_IOU = 0.1


def compute_relative_speeds(flows: np.ndarray, clusters: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Equation 1 between each super-voxel and the largest cluster, `(n,)`. `flows` is from `compute_mean_flows`."""
    background = np.ma.masked_invalid(flows[clusters == np.bincount(clusters, sizes).argmax()])
    return np.nanmean(np.linalg.norm(flows - np.ma.median(background, axis=0).filled(0), axis=2), axis=1)


def select_foreground(clusters: np.ndarray, speeds: np.ndarray, speed_ratio: float, min_speed: float) -> np.ndarray:
    """Return each super-voxel's cluster if that is foreground, and otherwise `BACKGROUND`.

    A foreground cluster reaches `min_speed`, and is the fastest or has `speed_ratio` times the median speed.
    Without this filter, the two backgrounds would often be the best match.
    """
    means = compute_region_means(clusters, speeds, clusters.max() + 1)[:, 0]
    is_foreground = means >= max(min(speed_ratio * np.median(speeds), means.max()), min_speed)
    return np.where(is_foreground[clusters], clusters, BACKGROUND)


def merge_adjacent(candidates: np.ndarray, neighbors: np.ndarray) -> np.ndarray:
    """A departure: candidates are the foreground's connected components, since limbs do not move with the torso."""
    is_foreground = candidates != BACKGROUND
    components = label_components(len(candidates), neighbors[is_foreground[neighbors].all(axis=1)])
    return np.where(is_foreground, components, BACKGROUND)


def link_candidates(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """Return the `(m, 2)` pairs of candidates with mutually best IoU, in the `(H, W)` label maps of adjacent frames."""
    (ids_a, index_a), (ids_b, index_b) = (np.unique(labels, return_inverse=True) for labels in (before, after))
    shape = len(ids_a), len(ids_b)
    overlaps = np.bincount((index_a * len(ids_b) + index_b).ravel(), minlength=shape[0] * shape[1]).reshape(shape)
    ious = overlaps / (overlaps.sum(axis=1, keepdims=True) + overlaps.sum(axis=0) - overlaps)
    ious[ids_a == BACKGROUND] = ious[:, ids_b == BACKGROUND] = 0
    is_best = (ious == ious.max(axis=0)) & (ious == ious.max(axis=1, keepdims=True))
    rows, columns = np.nonzero(is_best & (ious >= _MIN_LINK_IOU))
    return np.column_stack([ids_a[rows], ids_b[columns]])


def compute_feature_histograms(standardized: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return `(d, bins)` histograms of `(n, d)` features with `(n,)` weights, interpolated linearly between bins."""
    positions = (standardized / _HISTOGRAM_RANGE_STDS + 1).clip(0, 2) * (_BINS - 1) / 2
    return np.einsum("n,ndb->db", weights, (1 - np.abs(positions[..., None] - np.arange(_BINS))).clip(0))


def compute_log_aspect_ratio(weights: np.ndarray) -> float:
    """A departure: `log(height / width)` of a `(H, W)` weight map, from its second moments."""
    moments = cv2.moments(weights.astype(np.float32))
    pixel_moment = moments["m00"] / 12 + 1e-9
    return float(np.log((moments["mu02"] + pixel_moment) / (moments["mu20"] + pixel_moment)) / 2)


def compute_chi_squared(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Return `(m, n, d)` distances in [0, 1] between `(m, d, bins)` and `(n, d, bins)` histograms."""
    p, q = (counts / counts.sum(axis=-1, keepdims=True).clip(1e-12) for counts in (a[:, None], b[None]))
    return ((p - q) ** 2 / (p + q).clip(1e-12)).sum(axis=-1) / 2


def find_best_match(
    histograms: Sequence[np.ndarray], weights: np.ndarray, penalties: Sequence[np.ndarray]
) -> list[int]:
    """Return one candidate per video, minimizing the sum of their penalties and of their distances to one of them.

    For two videos that is the closest pair. Each video has `(n, d, bins)` histograms; `weights` is `(d,)`.
    """
    best, min_cost = [], np.inf
    for anchor in range(0, len(histograms), -(-len(histograms) // _MAX_ANCHOR_VIDEOS)):
        costs = [
            compute_chi_squared(histograms[anchor], other) @ weights + penalty
            for other, penalty in zip(histograms, penalties, strict=True)
        ]
        costs[anchor][~np.eye(len(costs[anchor]), dtype=bool)] = np.inf
        totals = np.sum([matrix.min(axis=1) for matrix in costs], axis=0)
        if totals.min() < min_cost:
            best, min_cost = [int(matrix[totals.argmin()].argmin()) for matrix in costs], totals.min()
    return best
