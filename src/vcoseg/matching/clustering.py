"""Average-linkage clustering of tracks, without a class count, in memory that is linear in their number."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from vcoseg.index.store import Embeddings, concatenate_rows, select_rows

BLOCK_ROWS = 2048
"""The most rows that are compared with each other at once."""


@dataclass(frozen=True, eq=False)
class MatchModel:
    """The logit that two tracks are of one class: `bias`, plus each embedding's weight times its dot product."""

    bias: float
    weights: Mapping[str, float]

    def compute_logits(self, a: Embeddings, b: Embeddings) -> np.ndarray:
        """Return `(len(a), len(b))` logits. That of two mean embeddings is the mean over their pairs of tracks."""
        products = (w * np.matmul(a[name], b[name].T, dtype=np.float32) for name, w in self.weights.items())
        return sum(products, np.array(self.bias, np.float32))


OBJECT_MATCH_MODEL = MatchModel(-6.51, {"root_posterior": 10.05, "appearance": 6.08})
"""Fitted by `benchmarks/calibrate.py`. The dot product of two root posteriors is their Bhattacharyya coefficient."""


@dataclass(frozen=True)
class ClusteringParameters:
    match_model: MatchModel = OBJECT_MATCH_MODEL
    min_logit: float = 2.0
    """The model is fitted at even odds, whereas about one pair in eight of a collection shares a class."""
    conflict_penalty: float = 4.0
    """Times the posteriors of two different most probable classes. It separates species that look alike."""

    def compute_margins(self, a: Embeddings, b: Embeddings) -> np.ndarray:
        """Return `(len(a), len(b))` values that are at least 0 for rows of one class."""
        (classes_a, posteriors_a), (classes_b, posteriors_b) = map(_find_top_classes, (a, b))
        conflicts = np.outer(posteriors_a, posteriors_b) * (classes_a[:, None] != classes_b)
        return self.match_model.compute_logits(a, b) - self.min_logit - self.conflict_penalty * conflicts


def cluster_rows(
    embeddings: Embeddings, track_counts: np.ndarray, parameters: ClusteringParameters
) -> tuple[np.ndarray, Embeddings]:
    """Return the `(N,)` cluster of each row, and each cluster's mean. A row is the mean of `track_counts` tracks.

    Rows are sorted by their most probable class and clustered in blocks. The clusters are then the rows of the next
    pass, until they fit in one block or no longer merge.
    """
    labels = np.arange(len(track_counts))
    for pass_index in itertools.count():
        if (row_count := len(track_counts)) < 2:
            break
        order = np.argsort(_find_top_classes(embeddings)[0], kind="stable")
        order = np.roll(order, pass_index % 2 * BLOCK_ROWS // 2 * (row_count > BLOCK_ROWS))  # moves the block borders
        clusters, means, cluster_count = np.zeros(row_count, int), [], 0
        for rows in np.array_split(order, -(-row_count // BLOCK_ROWS)):
            block = select_rows(embeddings, rows)
            block_labels = _cluster_block(block, parameters)
            means.append(average_rows(block, block_labels, track_counts[rows]))
            clusters[rows], cluster_count = block_labels + cluster_count, cluster_count + block_labels.max() + 1
        labels, embeddings, track_counts = (
            clusters[labels],
            concatenate_rows(means),
            np.bincount(clusters, track_counts),
        )
        if row_count <= BLOCK_ROWS or (pass_index and cluster_count == row_count):
            break
    return labels, embeddings


def average_rows(embeddings: Embeddings, labels: np.ndarray, weights: np.ndarray) -> Embeddings:
    """Return the weighted mean of the rows of each label. The labels count from 0, without gaps."""
    matrix = ((labels == np.arange(labels.max() + 1)[:, None]) * weights).astype(np.float32)
    matrix /= matrix.sum(axis=1, keepdims=True)
    return {name: matrix @ rows for name, rows in embeddings.items()}


def _cluster_block(embeddings: Embeddings, parameters: ClusteringParameters) -> np.ndarray:
    from scipy.cluster.hierarchy import fcluster, linkage  # slow to import
    from scipy.spatial.distance import squareform

    margins = parameters.compute_margins(embeddings, embeddings)
    threshold = max(margins.max(), 0)
    return fcluster(linkage(squareform(threshold - margins, checks=False), "average"), threshold, "distance") - 1


def _find_top_classes(embeddings: Embeddings) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's most probable class of the vocabulary, and its posterior."""
    roots = embeddings["root_posterior"]
    classes = roots.argmax(axis=1) if roots.size else np.zeros(len(roots), int)
    return classes, roots.max(axis=1, initial=0).astype(np.float32) ** 2
