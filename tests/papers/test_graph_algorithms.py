import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array

from vcoseg.papers.mincut import minimize_energy
from vcoseg.papers.spectral import cluster_spectrally, compute_spectral_embedding


@given(st.integers(0, 999), st.integers(1, 9), st.sampled_from([0, 0.3, 50]), st.sampled_from([1e-6, 1, 1e12]))
def test_minimize_energy_matches_brute_force(seed, count, smoothness, scale):
    rng = np.random.default_rng(seed)
    pairs = np.column_stack(np.triu_indices(count, 1))
    pairs = pairs[rng.random(len(pairs)) < 0.5]
    costs, weights = scale * rng.random((count, 2)), scale * smoothness * rng.random(len(pairs))

    def compute_energy(labels):
        labels = np.array(labels, int)
        return costs[range(count), labels].sum() + weights[labels[pairs[:, 0]] != labels[pairs[:, 1]]].sum()

    expected = min(map(compute_energy, itertools.product((0, 1), repeat=count)))
    assert compute_energy(minimize_energy(costs, pairs, weights)) == pytest.approx(expected, rel=1e-5)


def make_cliques(seed, count):
    """Return an affinity of weakly connected cliques and three isolated nodes, and each clique node's group."""
    rng = np.random.default_rng(seed)
    groups = rng.permutation(np.repeat(np.arange(count), 20))
    affinity = np.triu(np.where(groups[:, None] == groups, 1, 0.01) * rng.uniform(0.5, 1, (len(groups),) * 2), 1)
    return np.pad(affinity + affinity.T, (0, 3)), groups


@given(st.integers(0, 999), st.integers(2, 6))
def test_spectral_clustering_spans_leading_eigenvectors_and_recovers_cliques(seed, count):
    affinity, groups = make_cliques(seed, count)
    degrees = affinity.sum(axis=1) + 0.1 * affinity.sum(axis=1).mean()
    exact = np.linalg.eigh(affinity / np.sqrt(np.outer(degrees, degrees)))[1][:, -count:]
    actual = compute_spectral_embedding(csr_array(affinity), count)
    assert np.linalg.svd(exact.T @ actual)[1] == pytest.approx(1, abs=1e-3)
    clusters = cluster_spectrally(csr_array(affinity), count)[:-3]
    assert np.array_equal(clusters[:, None] == clusters, groups[:, None] == groups)
