"""Section 4.3, first step: the closest pairs of trajectories across two videos."""

import math

import numpy as np

from vcoseg.papers.guo2013.descriptors import HistogramSets, compute_descriptors, compute_distances, compute_pca_axes

_SKETCH_DIMENSIONS = 96
_SAMPLE_TRAJECTORIES = 300
_SHORTLIST_MULTIPLE = 3
_MIN_CANDIDATES = 50
_BATCH_SIZE = 512
_BATCH_PAIRS = 2_000_000


def find_correspondence_candidates(
    a: HistogramSets, b: HistogramSets, fraction: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return the closest `fraction` of all pairs by equation 4, as `(m, 2)`, and their ascending distances.

    Pairs are shortlisted by their distance along a few principal axes, and the shortlist is ranked exactly.
    At least 50 pairs are returned, since `fraction` of a small video is too few to match.
    """
    count = max(math.ceil(fraction * len(a) * len(b)), _MIN_CANDIDATES)
    sketches_a, sketches_b = _compute_sketches(a, b)
    shortlist = _find_closest_pairs(sketches_a, sketches_b, _SHORTLIST_MULTIPLE * count)
    distances = compute_distances(a, b, shortlist)
    closest = np.argsort(distances, kind="stable")[:count]
    return shortlist[closest], distances[closest]


def _compute_sketches(*videos: HistogramSets) -> list[np.ndarray]:
    """Return low-dimensional vectors whose distances approximate those of the descriptors.

    The last element is the norm of the projection's residual, without which atypical trajectories would seem close.
    """
    indices = [np.arange(0, len(sets), len(sets) // _SAMPLE_TRAJECTORIES + 1) for sets in videos]
    sample = np.concatenate([*map(compute_descriptors, videos, indices, strict=True)])
    mean = sample.mean(axis=0)
    axes = compute_pca_axes(sample - mean, _SKETCH_DIMENSIONS)

    def sketch_batch(sets: HistogramSets, start: int) -> np.ndarray:
        descriptors = compute_descriptors(sets, np.arange(start, min(start + _BATCH_SIZE, len(sets)))) - mean
        projections = descriptors @ axes
        total, explained = (np.einsum("ij,ij->i", rows, rows) for rows in (descriptors, projections))
        return np.column_stack([projections, np.sqrt((total - explained).clip(0))])

    return [np.concatenate([sketch_batch(sets, i) for i in range(0, len(sets), _BATCH_SIZE)]) for sets in videos]


def _find_closest_pairs(a: np.ndarray, b: np.ndarray, count: int) -> np.ndarray:
    """Return the `count` closest pairs of sketches, assuming that their residuals are orthogonal."""
    # Augmented so that one matrix product gives the squared distances.
    left = np.column_stack([-2 * a[:, :-1], (a**2).sum(axis=1), np.ones(len(a))]).astype(np.float32)
    right = np.column_stack([b[:, :-1], np.ones(len(b)), (b**2).sum(axis=1)]).astype(np.float32)
    best, codes, limit = np.zeros(0, np.float32), np.zeros(0, np.int64), np.inf
    row_count = max(_BATCH_PAIRS // len(b), 1)
    for start in range(0, len(a), row_count):
        squares = (left[start : start + row_count] @ right.T).ravel()
        near = np.flatnonzero(squares < limit)
        best, codes = np.append(best, squares[near]), np.append(codes, near + start * len(b))
        if len(best) > count and (len(best) > 1.25 * count or start + row_count >= len(a)):
            keep = np.argpartition(best, count)[:count]
            best, codes, limit = best[keep], codes[keep], float(best[keep].max())
    return np.column_stack(np.divmod(np.sort(codes), len(b)))
