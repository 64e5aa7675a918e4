"""Each step of Chen et al., against a naive reference implementation."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage, stats

from vcoseg import ChenParameters
from vcoseg.papers.chen2012 import candidates, features, labeling, mixtures, relative_motion, supervoxels
from vcoseg.papers.chen2012.candidates import BACKGROUND
from vcoseg.papers.chen2012.tracks import CandidateTracks

seeds = st.integers(0, 10_000)


def make_volume(seed, shape=(3, 4, 5)):
    rng = np.random.default_rng(seed)
    flows = rng.normal(0, 1.5, (2, shape[0] - 1, *shape[1:], 2))
    return rng.integers(0, 40, (*shape, 3)).astype(np.float32), *flows


def to_partition(labels):
    return {frozenset(np.flatnonzero(labels == label).tolist()) for label in set(labels.tolist())}


@given(seeds)
def test_space_time_graph_links_spatial_neighbors_and_flow_targets(seed):
    colors, forward, backward = make_volume(seed)
    voxels = list(np.ndindex(colors.shape[:3]))

    def has_edge(a, b):
        if abs(a[0] - b[0]) > 1:
            return False
        step = (0, 0) if a[0] == b[0] else forward[a] if b[0] > a[0] else backward[b[0], a[1], a[2]]
        return max(abs(a[2] + round(step[0]) - b[2]), abs(a[1] + round(step[1]) - b[1])) <= 1

    pairs = itertools.combinations(enumerate(voxels), 2)
    edges, weights = supervoxels.build_space_time_graph(colors, forward, backward)
    assert sorted(map(sorted, edges.tolist())) == [
        [i, j] for (i, a), (j, b) in pairs if has_edge(a, b) or has_edge(b, a)
    ]
    distances = np.linalg.norm(np.diff(colors.reshape(-1, 3)[edges], axis=1)[:, 0], axis=1)
    assert weights / supervoxels.WEIGHT_STEPS == pytest.approx(distances, abs=0.04)


@given(seeds)
def test_supervoxels_match_naive_felzenszwalb_and_are_nested(seed):
    edges, weights = supervoxels.build_space_time_graph(*make_volume(seed))
    levels = [supervoxels.Granularity(8, 2), supervoxels.Granularity(30, 6)]
    labels, variations = np.arange(60), np.zeros(60)
    regions_by_level = supervoxels.segment_supervoxels(60, edges, weights, levels)
    for (scale, min_voxels), actual in zip(levels, regions_by_level, strict=True):
        for is_size_pass, edge in itertools.product((False, True), np.argsort(weights, kind="stable")):
            pair, weight = labels[edges[edge]], weights[edge] / supervoxels.WEIGHT_STEPS
            sizes = np.bincount(labels)[pair]
            if pair[0] != pair[1] and (
                sizes.min() < min_voxels if is_size_pass else weight <= min(variations[pair] + scale / sizes)
            ):
                variations[pair[0]] = (
                    variations[pair[sizes.argmax()]] if is_size_pass else max(weight, *variations[pair])
                )
                labels[labels == pair[1]] = pair[0]
        assert to_partition(actual) == to_partition(labels)
        assert set(actual.tolist()) == set(range(actual.max() + 1))
    assert len(set(zip(*regions_by_level, strict=True))) == regions_by_level[0].max() + 1


def test_mrs4_matches_direct_convolution_and_is_rotation_equivariant():
    channel = np.random.default_rng(0).normal(0, 10, (20, 26))
    responses = np.array(
        [ndimage.convolve(channel, kernel, mode="mirror") for kernel in features.create_mrs4_filters(0.5)]
    )
    expected = np.dstack([np.abs(responses[:18]).max(axis=0), np.abs(responses[18:36]).max(axis=0), *responses[36:]])
    assert features.compute_mrs4(channel, 0.5) == pytest.approx(expected, abs=1e-4)
    assert features.compute_mrs4(np.rot90(channel), 0.5) == pytest.approx(np.rot90(expected), abs=1e-4)
    assert features.compute_mrs4(np.full((9, 9), 7.0), 0.5)[4, 4] == pytest.approx([0, 0, 7, 0], abs=1e-4)


def test_supervoxel_features_combine_fine_color_and_coarse_texture():
    fine = np.array([[[0, 0, 1, 2]]])
    values = np.array([1.0, 3, 8, 5]).reshape(1, 1, 4, 1)
    assert features.compute_supervoxel_features(fine, np.array([0, 0, 1]), values, 10 * values).tolist() == [
        [2, 40],
        [8, 40],
        [5, 50],
    ]


@given(seeds)
def test_relative_motion_matches_equation_1(seed):
    rng = np.random.default_rng(seed)
    regions, flows = np.append(rng.integers(0, 7, 11), 6).reshape(3, 2, 2), rng.normal(size=(3, 2, 2, 2))
    matrix = relative_motion.compute_relative_motion(relative_motion.compute_mean_flows(regions, flows))
    for u, v in np.ndindex(7, 7):
        terms = [
            np.linalg.norm(flow[ids == u].mean(axis=0) - flow[ids == v].mean(axis=0))
            for ids, flow in zip(regions, flows, strict=True)
            if u in ids and v in ids
        ]
        assert matrix[u, v] == pytest.approx(np.mean(terms) if terms else np.inf, abs=1e-5)


def test_motion_clustering_selects_small_moving_objects_as_foreground():
    ground_truth = np.repeat([0, 1, 2], [400, 12, 20])
    noise = np.random.default_rng(0).normal(0, 0.03, (len(ground_truth), 5, 2))
    flows = (np.array([[3, 0], [4, 1], [1, 0]])[ground_truth, None] + noise).astype(np.float32)
    clusters = relative_motion.cluster_by_motion(relative_motion.compute_relative_motion(flows), 3, 0.15)
    assert to_partition(clusters) == to_partition(ground_truth)
    speeds = candidates.compute_relative_speeds(flows, clusters, np.ones(len(ground_truth)))
    assert speeds == pytest.approx(np.array([0, 2**0.5, 2])[ground_truth], abs=0.1)
    assert np.array_equal(candidates.select_foreground(clusters, speeds, 3, 0.15) != BACKGROUND, ground_truth > 0)


def test_merge_adjacent_returns_foreground_components():
    merged = candidates.merge_adjacent(np.array([3, 5, BACKGROUND, 5]), np.array([[0, 1], [1, 2], [2, 3]]))
    assert (to_partition(merged), merged[2]) == ({frozenset({0, 1}), frozenset({2}), frozenset({3})}, BACKGROUND)


def test_link_candidates_requires_mutually_best_overlap():
    before, after = (
        np.array([[0, 0, 0, 0, BACKGROUND, 1, BACKGROUND]]),
        np.array([[7, 8, 8, 8, BACKGROUND, BACKGROUND, 9]]),
    )
    assert candidates.link_candidates(before, after).tolist() == [[0, 8]]


def test_select_candidates_outside_track_excludes_concurrent_tracks():
    tracks = CandidateTracks([np.array([0, 1]), np.array([1, 2])], np.ones(3))
    assert tracks.select_candidates(0) == [(0,), (1,)]


@given(seeds)
def test_best_match_of_two_videos_minimizes_chi_squared(seed):
    rng = np.random.default_rng(seed)
    videos = [
        np.array([candidates.compute_feature_histograms(rng.normal(size=(9, 2)), np.ones(9)) for _ in range(n)])
        for n in (3, 4)
    ]
    assert videos[0].sum(axis=2) == pytest.approx(9)

    def compute_distance(pair):
        p, q = (video[index].ravel() / 9 for video, index in zip(videos, pair, strict=True))
        return sum((x - y) ** 2 / (x + y) for x, y in zip(p, q, strict=True) if x + y) / 2

    assert candidates.compute_chi_squared(*videos)[1, 2].sum() == pytest.approx(compute_distance((1, 2)))
    best = candidates.find_best_match(videos, np.ones(2), [np.zeros(3), np.zeros(4)])
    assert tuple(best) == min(np.ndindex(3, 4), key=compute_distance)


def test_log_aspect_ratio_of_rectangle_matches_its_sides():
    assert candidates.compute_log_aspect_ratio(np.pad(np.ones((12, 3)), 5)) == pytest.approx(np.log(4))


def test_initial_supervoxels_are_inside_mask_or_outside_box():
    fine = np.array([[0, 1, 2], [3, 4, 2], [5, 5, 5]])
    covered, outside = mixtures.select_initial_supervoxels(fine, np.isin(fine, [0, 4]))
    assert (covered.tolist(), outside.tolist()) == ([0, 4], [2, 5])


def test_mixture_recovers_components_and_matches_equations_2_and_3():
    rng = np.random.default_rng(0)
    rows = np.vstack([rng.normal(0, 1, (600, 2)), rng.normal(10, 0.5, (200, 2))])
    mixture = mixtures.fit_mixture(rows, 2, 0.01)
    assert mixture.weights.tolist() == [0.75, 0.25]
    assert mixture.means == pytest.approx(np.array([[0, 0], [10, 10]]), abs=0.15)
    assert mixture.covariances == pytest.approx(np.array([np.eye(2), np.eye(2) / 4]), abs=0.15)
    expected = [
        -np.log(pi) - stats.multivariate_normal(mu, sigma).logpdf(rows) for pi, mu, sigma in zip(*mixture, strict=True)
    ]
    assert mixtures.compute_data_costs(rows, mixture) == pytest.approx(np.min(expected, axis=0) - np.log(2 * np.pi))


@given(seeds, st.floats(0, 10))
def test_label_frame_minimizes_equations_2_to_4(seed, smoothness):
    rng = np.random.default_rng(seed)
    fine = np.append(np.arange(7), rng.integers(0, 7, 5)).reshape(3, 4)
    adjacent = (pair for image in (fine, fine.T) for row in image.tolist() for pair in itertools.pairwise(row))
    neighbors = labeling.find_frame_neighbors(fine)
    assert neighbors.tolist() == sorted(map(list, {tuple(sorted(pair)) for pair in adjacent if pair[0] != pair[1]}))
    f, r = rng.normal(size=(7, 2)), rng.uniform(size=len(neighbors))
    models = tuple(mixtures.fit_mixture(rng.normal(size=(30, 2)), 2, 0.1) for _ in range(2))
    data = np.column_stack([mixtures.compute_data_costs(f, model) for model in models])
    d = np.array([np.sum((f[i] - f[j]) ** 2) for i, j in neighbors])
    v = np.exp(-0.5 * d / d.mean()) * np.exp(-0.3 * r / r.mean())

    def compute_energy(labels):
        is_cut = [labels[i] != labels[j] for i, j in neighbors]
        return sum(data[node, int(label)] for node, label in enumerate(labels)) + smoothness * v[is_cut].sum()

    parameters = ChenParameters(motion_weight=0, smoothness=smoothness, beta=0.5, gamma=0.3)
    actual, _ = labeling.label_frame(labeling.FrameMrf(np.arange(7), f, np.zeros(7), neighbors, r), models, parameters)
    assert compute_energy(actual) == pytest.approx(
        min(map(compute_energy, itertools.product((False, True), repeat=7))), abs=1e-3
    )
