"""Linking across chunks of 10 frames, each of which also has the first frame of the next."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from synthetic import create_chunk_tracklets, create_embedding, create_single_chunk_table, create_table, create_tracklet

from vcoseg.ops.vectors import l2_normalize
from vcoseg.tracking.linking import LinkingParameters, link_tracklets
from vcoseg.tracking.tracklets import TrackletMasks

LEFT, RIGHT = (4, 8, 20, 24), (40, 8, 56, 24)


def create_continued_chunk(chunk_index, *tracks):
    """Return a chunk of one shot. A track is a class name, a box, and optionally fields of `create_tracklet`."""
    shot = 10 * chunk_index, 10 * chunk_index + 11
    tracklets = [
        create_tracklet(name, **{"box": box, "shot": shot, "frames": shot, **dict(*fields)})
        for name, box, *fields in tracks
    ]
    return create_chunk_tracklets(*tracklets, shots=[shot], end_frame=shot[1] - 1)


def link_chunks(*chunks, **parameters):
    return [numbers.tolist() for numbers in link_tracklets(chunks, LinkingParameters(**parameters))]


@given(st.lists(st.permutations(range(4)), min_size=2, max_size=4))
def test_identical_instances_are_linked_by_position_in_any_order(orders):
    chunks = [
        create_continued_chunk(index, *(("dog", (15 * i + index, 8, 15 * i + index + 14, 24)) for i in order))
        for index, order in enumerate(orders)
    ]
    assert link_chunks(*chunks) == [[orders[0].index(i) for i in order] for order in orders]


def test_overlap_in_the_shared_frame_overrides_appearance():
    first = create_continued_chunk(0, ("dog", LEFT))
    assert link_chunks(first, create_continued_chunk(1, ("dog", RIGHT), ("cat", LEFT))) == [[0], [1, 0]]
    assert link_chunks(first, create_continued_chunk(1, ("dog", RIGHT))) == [[0], [1]]


def test_track_continues_in_only_one_tracklet():
    second = create_continued_chunk(1, ("dog", (6, 8, 22, 24)), ("dog", LEFT))
    assert link_chunks(create_continued_chunk(0, ("dog", LEFT)), second) == [[0], [1, 0]]


def test_occluded_track_is_reidentified_by_appearance_after_an_empty_chunk():
    chunks = [
        create_continued_chunk(0, ("dog", LEFT, {"frames": (0, 5)})),
        create_continued_chunk(1),
        create_continued_chunk(2, ("cat", LEFT), ("dog", RIGHT)),
    ]
    assert link_chunks(*chunks) == [[0], [], [1, 0]]


def test_only_the_most_recent_tracks_are_reidentified():
    names = ["dog", "cat", "cow"]
    chunks = [
        create_continued_chunk(i, (name, LEFT, {"frames": (10 * i + 2, 10 * i + 5)})) for i, name in enumerate(names)
    ]
    last = create_continued_chunk(3, *((name, LEFT) for name in names))
    assert link_chunks(*chunks, last, max_active_tracks=2)[-1] == [3, 1, 2]


def test_cut_at_the_chunk_boundary_ends_every_track():
    first = create_chunk_tracklets(create_tracklet("dog", frames=(0, 10), shot=(0, 10)), shots=[(0, 10)], end_frame=10)
    assert link_chunks(first, create_continued_chunk(1, ("dog", LEFT))) == [[0], [1]]


def test_cut_within_a_chunk_ends_every_track():
    shots = [(10, 15), (15, 21)]
    tracklets = [create_tracklet("dog", box=LEFT, frames=shot, shot=shot) for shot in shots]
    chunks = [
        create_continued_chunk(0, ("dog", LEFT), ("cat", RIGHT)),
        create_chunk_tracklets(*tracklets, shots=shots, end_frame=20),
        create_continued_chunk(2, ("dog", LEFT), ("cat", RIGHT)),
    ]
    assert link_chunks(*chunks) == [[0, 1], [0, 2], [2, 3]]


@pytest.fixture(scope="module")
def table():
    """Video `long` has a dog, whose second tracklet resembles a wolf, and a cat."""
    chunks = [
        create_continued_chunk(0, ("dog", LEFT, {"foreground_score": 0.2}), ("cat", RIGHT)),
        create_continued_chunk(1, ("cat", RIGHT, {"foreground_score": 0.1}), ("wolf", LEFT, {"foreground_score": 0.6})),
    ]
    videos = {"short": [create_continued_chunk(0, ("cow", LEFT))], "long": chunks, "empty": [create_continued_chunk(0)]}
    return create_table(videos)


def test_table_groups_tracklets_by_track_in_order_of_time(table):
    assert [table.video_names[video] for video in table.videos] == ["long", "long", "short"]
    locations = [table.tracklet_locations[table.get_tracklet_indices(track)].tolist() for track in range(len(table))]
    assert locations == [[[0, 0], [1, 1]], [[0, 1], [1, 0]], [[0, 0]]]
    assert table.reduce_tracklets(np.maximum, table.tracklets["end_frame"]).tolist() == [21, 21, 11]
    assert table.best[["start_frame", "foreground_score"]].tolist() == [(10, 0.6), (0, 0.5), (0, 0.5)]


def test_table_loads_each_tracklet_from_its_chunk(table):
    for index, record in enumerate(table.tracklets):
        boxes = TrackletMasks.from_arrays(table.load_tracklet(index)).compute_pixel_boxes(record["content_box_xyxy"])
        assert boxes[record["start_frame"]] == tuple(record["best_box_xyxy"])


def test_track_embedding_is_the_mean_weighted_by_foreground_score(table):
    mean = 0.25 * create_embedding("dog") + 0.75 * create_embedding("wolf")
    np.testing.assert_allclose(table.embeddings["appearance"][0], l2_normalize(mean), atol=1e-6)
    np.testing.assert_allclose(table.embeddings["semantic"][0], 3 * mean, atol=1e-6)  # its norm scales the logits
    np.testing.assert_allclose((table.embeddings["root_posterior"] ** 2).sum(axis=1), 1, atol=1e-6)


def test_table_without_tracklets_is_empty():
    table = create_single_chunk_table([], [])
    assert (len(table), len(table.best), len(table.video_names)) == (0, 0, 2)
