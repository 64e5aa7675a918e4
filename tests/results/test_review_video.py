"""Corrected tracks and frames, against a per-frame reference."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from saved_results import VideoSpec, write_result

from vcoseg.results.review import apply_corrections, get_rejected_frames
from vcoseg.results.review_anchors import create_anchor, match_anchor
from vcoseg.results.review_file import Correction, Review
from vcoseg.results.review_merge import merge_result_reviews

FRAME_COUNT = 8
RANGES = st.lists(st.integers(0, FRAME_COUNT), min_size=2, max_size=2, unique=True).map(sorted).map(tuple)
OUTCOMES = st.sampled_from([("reject", None), ("restore", None), (None, "fox"), (None, "object"), ("accept", None)])
CORRECTIONS = st.builds(
    lambda track, frames, outcome: Correction("a", track, frames, *outcome),
    st.sampled_from([None, 1, 2]),
    st.none() | RANGES,
    OUTCOMES,
)


@pytest.fixture(scope="module")
def prediction(tmp_path_factory):
    directory, track_ids = tmp_path_factory.mktemp("review"), np.zeros((FRAME_COUNT, 4, 8), np.uint8)
    track_ids[:, :, :3], track_ids[[1, 2, 5, 6, 7], :, 5:] = 1, 2
    return write_result(directory, VideoSpec(directory / "a.mp4", track_ids, (0.9, 0.6)))


def decide_instance(corrections, track_id, index):
    """Return the instance's class, or `None` if it is rejected, by the rules of docs/review.md."""
    latest = {}
    for item in corrections:
        latest.pop((item.track, item.frames), None)
        if item.decision != "restore":
            latest[item.track, item.frames] = item
    is_track_rejected = (own := latest.get((track_id, None))) and own.decision == "reject"
    ranges = [item for item in latest.values() if item.frames and index in range(*item.frames)]
    name, is_rejected = "object", False
    for item in filter(None, [latest.get((None, None)), own, *ranges]):
        if item.track == track_id or (item.track is None and (item.decision == "reject" or not is_track_rejected)):
            name, is_rejected = item.class_key or name, item.decision == "reject"
    return None if is_rejected else name


@given(st.lists(CORRECTIONS, max_size=4), st.lists(CORRECTIONS, max_size=3))
def test_two_reviews_give_the_reference_classes_and_spans_that_match_the_frames(prediction, first, second):
    stored = Review()
    for corrections in (first, second):
        stored = merge_result_reviews(stored, Review(corrections=tuple(corrections)), prediction)
    result = apply_corrections(prediction, stored)
    [video], names = result.videos, {item.id: item.name or "object" for item in result.classes}
    tracks = {track.id: track for track in video.tracks}
    for frame, predicted in zip(video.iter_frames(), prediction.videos[0].iter_frames(), strict=True):
        expected = {i.box_xyxy: decide_instance(first + second, i.track_id, frame.index) for i in predicted.instances}
        actual = {item.box_xyxy: names[tracks[item.track_id].class_id] for item in frame.instances}
        assert actual == {box: name for box, name in expected.items() if name}
        assert None not in expected.values() or frame.index in get_rejected_frames(video)
        visible = [i for i in tracks if any(s.start_frame <= frame.index < s.end_frame for s in tracks[i].spans)]
        assert [item.track_id for item in frame.instances] == visible


def test_anchor_matches_each_part_of_a_shifted_track_that_a_rerun_split(prediction, tmp_path):
    track_ids = np.zeros((FRAME_COUNT, 4, 8), np.uint8)
    track_ids[:, :, 5:], track_ids[:4, :, :4], track_ids[4:, :, :4] = 1, 2, 3
    [rerun] = write_result(tmp_path, VideoSpec(tmp_path / "a.mp4", track_ids, (0.9, 0.9, 0.9))).videos
    [video] = prediction.videos
    assert match_anchor(rerun, create_anchor(video, video.tracks[0])) == [2, 3]
