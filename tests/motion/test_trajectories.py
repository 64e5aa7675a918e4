import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from vcoseg.motion import mbh, mbh_points
from vcoseg.motion.trajectories import PointTracker, TrackingParameters, advance_points, seed_points

TEXTURE = np.random.default_rng(0).integers(0, 255, (40, 60), np.uint8)


def make_uniform_flow(x, y=0):
    return np.full((40, 60, 2), (x, y), np.float32)


def test_seed_points_fills_empty_textured_cells():
    gray = TEXTURE.copy()
    gray[:, 30:] = 128
    seeds = {tuple(point) for point in seed_points(gray, np.array([[9.2, 5]], np.float32), 4, 0.1)}
    assert seeds >= {(x, y) for x in range(2, 28, 4) for y in range(2, 40, 4)} - {(10, 6)}
    assert (10, 6) not in seeds
    assert max(x for x, _ in seeds) < 34


def test_advance_points_invalidates_occlusions_motion_boundaries_and_exits():
    forward, backward = make_uniform_flow(2), make_uniform_flow(-2)
    backward[:10] = 0
    forward[30:, :, 0] = 2.6
    points = np.array([[20, 20], [20, 5], [20, 29.5], [58, 20]], np.float32)
    moved, is_valid = advance_points(points, forward, backward, TrackingParameters())
    assert moved[0].tolist() == [22, 20]
    assert is_valid.tolist() == [True, False, False, False]


@pytest.mark.parametrize("max_frames", [0, 12])
def test_point_tracker_follows_flow_reseeds_and_ends_at_shot_boundary(max_frames):
    steps = [(TEXTURE, make_uniform_flow(1.5, 0.25), make_uniform_flow(-1.5, -0.25))] * 30
    steps[19] = None
    tracker = PointTracker(TrackingParameters(max_frames=max_frames))
    for step in steps:
        tracker.advance_frame(step)
    tracked = tracker.collect_trajectories()
    assert (tracked.lengths.min(), tracked.lengths.max()) == (8, max_frames or 20)
    assert all(np.allclose(np.diff(tracked.points(index), axis=0), (1.5, 0.25)) for index in range(len(tracked)))
    assert not len(tracked.find_active(19, until_frame=20)[0])
    assert tracked.points_xy[tracked.find_active(12)[1], 0].min() < 6


def compute_reference_mbh(flow, x, y, cell):
    histogram = np.zeros((2, 2, 2, 16))
    for row in range(max(int(y) + 1 - cell, 0), min(int(y) + 1 + cell, flow.shape[0])):
        for column in range(max(int(x) + 1 - cell, 0), min(int(x) + 1 + cell, flow.shape[1])):
            along_x = flow[row, column + 1] - flow[row, column - 1] if 0 < column < flow.shape[1] - 1 else (0, 0)
            along_y = flow[row + 1, column] - flow[row - 1, column] if 0 < row < flow.shape[0] - 1 else (0, 0)
            for component, gradient in enumerate(np.add(along_x, np.multiply(along_y, 1j))):
                bin_distances = np.abs((np.angle(gradient) * 8 / np.pi - np.arange(16) + 8) % 16 - 8)
                histogram[component, int(row > y), int(column > x)] += abs(gradient) * (1 - bin_distances).clip(0)
    return histogram.ravel() / np.linalg.norm(histogram)


@given(st.integers(0, 99), st.floats(0.1, 18.9), st.floats(0.1, 14.9))
def test_mbh_matches_reference_and_commutes_with_mirroring(seed, x, y):
    flow = np.random.default_rng(seed).normal(size=(16, 20, 2)).astype(np.float32)
    x, y = int(x) + 0.5, int(y) + 0.5
    actual = mbh_points.compute_mbh(flow, np.array([[x, y]]), 5)
    assert actual[0] == pytest.approx(compute_reference_mbh(flow, x, y, 5), abs=0.003)
    mirrored = mbh_points.compute_mbh(flow[:, ::-1] * np.float32([-1, 1]), np.array([[19 - x, y]]), 5)
    assert mbh.mirror_histograms(actual, 2) == pytest.approx(mirrored, abs=0.003)
