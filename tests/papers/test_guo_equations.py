"""Each of Guo et al.'s equations against a naive reference implementation."""

import itertools
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from media import make_random_walks, make_trajectories
from scipy.stats import norm

from vcoseg.motion.trajectories import lengths_to_offsets
from vcoseg.papers.guo2013 import clustering, descriptors, figure_ground, graph_matching, labeling
from vcoseg.papers.guo2013.candidates import find_correspondence_candidates
from vcoseg.papers.guo2013.references import select_reference_videos
from vcoseg.papers.guo2013.tracks import group_trajectories, smooth_co_saliency

seeds = st.integers(0, 999)
MIN_STDS = 2.0, 0.2


@given(seeds, st.integers(2, 64))
def test_motion_saliency_matches_equation_1(seed, count):
    motions = np.random.default_rng(seed).normal(size=(count, 2))
    expected = [np.median([((a - b) ** 2).sum() / 5 for b in np.delete(motions, i, 0)]) for i, a in enumerate(motions)]
    assert figure_ground.compute_motion_saliency(motions, 5) == pytest.approx(expected)


@pytest.mark.parametrize(("upper", "psi"), [(21, 11), (3, 2.5)])
def test_saliency_threshold_matches_equation_2(upper, psi):
    rng = np.random.default_rng(0)
    saliencies = np.append(rng.normal(1, 0.1, 3000), rng.normal(upper, 0.3, 400))
    assert figure_ground.compute_saliency_threshold(saliencies, rho=3) == pytest.approx(psi, abs=0.05)


def test_separate_foreground_finds_slow_objects_and_voting_rejects_brief_motion():
    rng = np.random.default_rng(0)

    def make_group(count, speeds):
        return [
            (0, np.cumsum([(1 + speed, 0) for speed in speeds] + rng.normal(0, 0.02, (40, 2)), 0)) for _ in range(count)
        ]

    tracks = make_trajectories(
        *make_group(150, [0] * 40),
        *make_group(15, [9] * 40),
        *make_group(15, [1.2] * 40),
        *make_group(5, [0] * 36 + [3] * 4),
    )
    assert figure_ground.separate_foreground(tracks, 5, 3, min_vote_fraction=0).tolist() == [False] * 150 + [True] * 35
    assert (
        figure_ground.separate_foreground(tracks, 5, 3, min_vote_fraction=0.3).tolist()
        == [False] * 150 + [True] * 30 + [False] * 5
    )


def make_histogram_sets(seed, count, size):
    rng = np.random.default_rng(seed)
    lengths = rng.integers(2, 9, count)
    rows = rng.random((lengths.sum(), 4)) ** 3 @ np.random.default_rng(0).random((4, size)) / size**0.5
    sets = descriptors.HistogramSets(rows.astype(np.float32), lengths_to_offsets(lengths))
    return sets, np.array([(h.T @ h / len(h))[np.triu_indices(size)] for h in np.split(rows, lengths.cumsum()[:-1])])


@given(seeds, st.sampled_from([3, 32, 128]))
def test_descriptors_and_inter_distances_match_equations_3_and_4(seed, size):
    (a, reference_a), (b, reference_b) = make_histogram_sets(seed, 4, size), make_histogram_sets(seed + 1, 3, size)
    np.testing.assert_allclose(descriptors.compute_descriptors(a, np.arange(4)), reference_a, atol=1e-6)
    pairs = np.array(list(itertools.product(range(4), range(3))))
    expected = [np.linalg.norm(reference_a[i] - reference_b[j]) for i, j in pairs]
    assert descriptors.compute_distances(a, b, pairs) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("size", [32, 128])
def test_correspondence_candidates_match_exhaustive_search(size):
    (a, reference_a), (b, reference_b) = make_histogram_sets(1, 600, size), make_histogram_sets(2, 200, size)
    squares = (reference_a**2).sum(axis=1)[:, None] + (reference_b**2).sum(axis=1) - 2 * reference_a @ reference_b.T
    candidates, _ = find_correspondence_candidates(a, b, fraction=0.001)
    assert squares[tuple(candidates.T)] == pytest.approx(np.sort(squares, axis=None)[:120], abs=1e-6)


def compute_reference_intra_distance(a, b):
    shared = sorted(a.keys() & b.keys())
    if len(shared) < 2:
        return np.inf, np.inf
    separation = max(np.linalg.norm(a[t] - b[t]) for t in shared)
    return separation * np.mean(
        [np.linalg.norm((a[t + 1] - a[t]) - (b[t + 1] - b[t])) for t in shared[:-1]]
    ), separation


@given(seeds)
def test_affinity_matrix_matches_equations_5_and_6(seed):
    tracks, walks = make_random_walks(12, seed)
    distances, separation = np.moveaxis([[compute_reference_intra_distance(a, b) for b in walks] for a in walks], 2, 0)
    expected = np.exp(-distances) * (separation < 30) * (1 - np.eye(12))
    np.testing.assert_allclose(
        clustering.compute_affinity_matrix(tracks, 30).toarray(), expected, rtol=1e-3, atol=1e-20
    )


def test_cluster_trajectories_separates_different_velocities():
    origins = np.random.default_rng(0).uniform(0, 20, (60, 2))
    tracks = make_trajectories(
        *((0, origin + np.outer(range(9), (index % 2, 0))) for index, origin in enumerate(origins))
    )
    clusters = clustering.cluster_trajectories(tracks, 30, cluster_size=35)
    assert clusters.tolist() == [clusters[0], 1 - clusters[0]] * 30


@given(st.floats(-5, 5), st.floats(0.1, 9), st.floats(0.1, 9))
def test_bhattacharyya_distance_matches_numerical_integration(gap, variance_a, variance_b):
    x = np.linspace(-30, 30, 6001)
    coefficient = np.trapezoid(np.sqrt(norm.pdf(x, 0, variance_a**0.5) * norm.pdf(x, gap, variance_b**0.5)), x)
    assert graph_matching.compute_bhattacharyya_distance(gap, variance_a, variance_b) == pytest.approx(
        -np.log(coefficient), abs=1e-4
    )


def compute_reference_coherence(first, second):
    gaussians = []
    for a, b in (first, second):
        offsets = np.array([complex(*(b[t] - a[t])) for t in a.keys() & b.keys()])
        if a is b or not len(offsets):
            return 0
        direction = np.mean(offsets / abs(offsets))
        variances = max(abs(offsets).var(), MIN_STDS[0] ** 2), max(-2 * np.log(abs(direction)), MIN_STDS[1] ** 2)
        gaussians.append((abs(offsets).mean(), direction, *variances))
    (d, theta, d_var, theta_var), (e, phi, e_var, phi_var) = gaussians
    distance = graph_matching.compute_bhattacharyya_distance
    return np.exp(-(distance(d - e, d_var, e_var) + distance(np.angle(theta / phi), theta_var, phi_var)) / 2)


@given(seeds)
def test_coherence_matrix_matches_reference(seed):
    (a, reference_a), (b, reference_b) = make_random_walks(3, seed, spread=8), make_random_walks(3, seed + 1, spread=8)
    candidates = np.array(list(itertools.product(range(3), repeat=2)))
    expected = [
        [
            compute_reference_coherence((reference_a[i], reference_a[j]), (reference_b[k], reference_b[r]))
            for j, r in candidates
        ]
        for i, k in candidates
    ]
    np.testing.assert_allclose(graph_matching.compute_coherence_matrix(a, b, candidates, MIN_STDS), expected, atol=2e-3)


@given(seeds)
def test_matching_scores_of_translated_copy_match_brute_force_equations_7_and_8(seed):
    a, walks = make_random_walks(6, seed, spread=100, latest_start=0)
    b = make_trajectories(*((7, np.array(list(points.values())) + 50) for points in walks))
    candidates = np.array([(0, 1), (0, 0), (1, 1), (2, 2), (3, 0), (3, 3), (4, 4), (2, 4), (5, 5)])
    coherence = graph_matching.compute_coherence_matrix(a, b, candidates[:-1], MIN_STDS)
    selections = (np.array(x, bool) for x in itertools.product((0, 1), repeat=8))
    best = max(
        x @ coherence @ x for x in selections if all(len(set(side)) == len(side) for side in candidates[:-1][x].T)
    )

    clusters = np.array([0, 0, 0, 0, 0, 1])
    scores = graph_matching.compute_matching_scores(a, b, (clusters, clusters), candidates, MIN_STDS)
    assert scores == pytest.approx(np.array([[best / 10, 0], [0, 0]]), rel=1e-4)
    assert graph_matching.compute_co_saliency(scores, clusters) == pytest.approx([best / 10] * 5 + [0], rel=1e-4)


@given(seeds)
def test_delaunay_neighbors_are_edges_of_triangles_with_empty_circumcircles(seed):
    tracks, walks = make_random_walks(7, seed)
    expected = set()
    for frame in range(20):
        points = {index: complex(*walk[frame]) for index, walk in enumerate(walks) if frame in walk}
        expected |= {tuple(points)} if len(points) == 2 else set()
        for corners in itertools.combinations(points, 3):
            a, b, c = (points[corner] for corner in corners)
            w = (c - a) / (b - a)
            center = a + (b - a) * (w - abs(w) ** 2) / (2j * w.imag)
            if all(abs(point - center) > abs(a - center) for index, point in points.items() if index not in corners):
                expected |= set(itertools.combinations(corners, 2))
    assert set(map(tuple, labeling.find_delaunay_neighbors(tracks).tolist())) == expected


@given(seeds, st.sampled_from([0.5, 5, 50]))
def test_label_common_action_minimizes_equations_9_to_12(seed, smoothness):
    tracks, walks = make_random_walks(7, seed, spread=6)
    raw = np.random.default_rng(seed).random(7) ** 3
    f = raw / raw.max() > 0.2
    neighbors = labeling.find_delaunay_neighbors(tracks)
    v = {(i, j): np.exp(-compute_reference_intra_distance(walks[i], walks[j])[0]) for i, j in neighbors}

    def compute_energy(labels):
        return (f != labels).sum() + smoothness * sum(cost for (i, j), cost in v.items() if labels[i] != labels[j])

    actual = labeling.label_common_action(tracks, labeling.normalize_co_saliency(raw), neighbors, 0.2, smoothness)
    assert compute_energy(actual) == pytest.approx(
        min(map(compute_energy, itertools.product((False, True), repeat=7))), abs=1e-3
    )


def test_smooth_co_saliency_averages_over_connected_members():
    tracks = make_trajectories(*((0, [(x, 0)] * 3) for x in (0, 5, 10, 15, 20, 50)))
    edges = np.array(list(itertools.pairwise(range(6))))
    co_saliency = np.array([1, 0.1, 0.2, 0, 0.3, 0.4])
    smoothed = smooth_co_saliency(
        co_saliency, np.full(6, 2000), group_trajectories(tracks, edges, co_saliency > 0, radius=14)
    )
    assert smoothed == pytest.approx([1.3 / 4] * 3 + [0, 0.3 / 2, 0.4 / 2])


def test_active_frames_exceed_eta_times_maximum_count():
    assert labeling.find_active_frames(np.array([0, 20, 21, 100]), 0.2).tolist() == [False, False, True, True]


@given(st.integers(2, 500), st.integers(1, 6))
def test_reference_videos_are_distinct_and_exclude_query_video(count, max_count):
    assert len(set(select_reference_videos(1, count, max_count)) - {1}) == min(max_count, count - 1)


def test_project_histograms_allocates_less_than_its_input():
    rng = np.random.default_rng(0)
    packed = rng.integers(256, size=(100_000, 128), dtype=np.uint8)
    axes = rng.normal(size=(128, 8)).astype(np.float32)
    tracemalloc.start()
    rows = descriptors.project_histograms(packed, axes, root=True)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < packed.nbytes
    np.testing.assert_allclose(rows, packed / np.linalg.norm(packed, axis=1, keepdims=True) @ axes, atol=1e-4)
