import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from synthetic import create_embedding

from vcoseg.matching.clustering import ClusteringParameters, cluster_rows
from vcoseg.ops.vectors import l2_normalize

PARAMETERS = ClusteringParameters()


def create_rows(classes, seed=0):
    noise = np.random.default_rng(seed).normal(0, 0.03, (len(classes), 384))
    appearances = l2_normalize(np.array([create_embedding(str(item)) for item in classes]) + noise)
    return {"root_posterior": np.eye(12)[classes], "appearance": appearances}


def get_partition(labels):
    return {frozenset(np.flatnonzero(np.equal(labels, label)).tolist()) for label in labels}


def cluster(rows):
    return cluster_rows(rows, np.ones(len(rows["appearance"])), PARAMETERS)[0]


@given(st.lists(st.integers(0, 11), min_size=1, max_size=60), st.sampled_from([8, 2048]))
def test_clusters_are_the_classes_for_any_block_size(classes, block_rows):
    rows = create_rows(classes)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("vcoseg.matching.clustering.BLOCK_ROWS", block_rows)
        labels, means = cluster_rows(rows, np.ones(len(classes)), PARAMETERS)
    assert get_partition(labels) == get_partition(classes)
    for label, mean in enumerate(means["appearance"]):
        assert mean == pytest.approx(rows["appearance"][labels == label].mean(axis=0), abs=1e-5)


@given(st.integers(0, 1000))
def test_clusters_equal_those_of_naive_average_linkage(seed):
    random = np.random.default_rng(seed)
    rows = {
        "root_posterior": random.dirichlet([0.4] * 5, 9) ** 0.5,
        "appearance": l2_normalize(random.random((9, 3)) - 0.3),
    }
    margins, clusters = PARAMETERS.compute_margins(rows, rows), [[index] for index in range(9)]
    while len(clusters) > 1:
        margin, a, b = max((margins[np.ix_(a, b)].mean(), a, b) for a, b in itertools.combinations(clusters, 2))
        if margin < 0:
            break
        clusters = [a + b, *(other for other in clusters if other not in (a, b))]
    assert get_partition(cluster(rows)) == set(map(frozenset, clusters))


@pytest.mark.parametrize(("posterior", "cluster_count"), [(0.9, 2), (0.6, 1)])
def test_similar_tracks_are_separated_only_if_they_are_confidently_of_different_classes(posterior, cluster_count):
    posteriors = np.array([[posterior, 1 - posterior], [1 - posterior, posterior]])
    rows = {"root_posterior": posteriors**0.5, "appearance": np.array([[1, 0], [0.8, 0.6]])}
    assert len(set(cluster(rows))) == cluster_count
