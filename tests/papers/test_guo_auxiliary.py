"""The departures for fast actors and for logos."""

import numpy as np
import pytest
from media import make_trajectories

from vcoseg import GuoParameters
from vcoseg.papers.guo2013.auxiliary import select_auxiliary
from vcoseg.papers.guo2013.figure_ground import compute_mean_speeds
from vcoseg.papers.guo2013.foreground import ChunkRef
from vcoseg.papers.guo2013.labeling import find_delaunay_neighbors
from vcoseg.papers.guo2013.matching import OUTLIER, _label_video


def make_patch(start_frame, frame_count, y, speed=5):
    """Sixteen points whose x coordinate is `speed` times the frame index, plus their offset."""
    frames = np.arange(start_frame, start_frame + frame_count)
    path = np.column_stack([speed * frames, np.full(frame_count, y)])
    return [(start_frame, path + offset) for offset in 3 * np.indices((4, 4)).reshape(2, -1).T]


def test_mean_speed_is_zero_only_for_a_static_point():
    trajectories = make_trajectories((0, [(9, 9)] * 3), (1, [(0, 0), (3, 4), (0, 0)]), (0, [(50, 0), (51, 0)]))
    assert compute_mean_speeds(trajectories) == pytest.approx([0, 5, 1])


def test_auxiliary_trajectories_are_moving_and_not_covered_by_primary_ones():
    background = [track for y in range(100, 200, 20) for track in make_patch(0, 4, y, speed=0)]
    candidates = make_trajectories(*make_patch(0, 4, y=0), *make_patch(0, 4, y=50), *background)
    auxiliary = select_auxiliary(candidates, make_trajectories(*make_patch(0, 8, y=0)), GuoParameters())
    assert np.array_equal(auxiliary.points_xy, make_trajectories(*make_patch(0, 4, y=50)).points_xy)


def test_auxiliary_trajectories_extend_only_the_action_that_they_connect_to():
    primary = make_patch(0, 8, y=0)
    connected, separate = make_patch(6, 4, y=1) + make_patch(8, 4, y=2), make_patch(6, 6, y=80, speed=2)
    foreground = make_trajectories(*primary, *connected, *separate)
    ref = ChunkRef(14, np.zeros(16, int), 48, None, lambda: (foreground, find_delaunay_neighbors(foreground)))
    [selection] = _label_video([ref], np.ones(16), GuoParameters()).selections.values()
    assert (selection.track_ids != OUTLIER).tolist() == [True] * 48 + [False] * 16
    assert selection.is_active.tolist() == [True] * 12 + [False] * 2
