"""Common actions, on rendered actors that walk or hop."""

import numpy as np
import pytest
from media import compute_iou, make_hop_path, make_walker, raise_if_called, render_clip, stack_masks

import vcoseg
from vcoseg.demo.scenes import Actor
from vcoseg.methods.tubes import Tubes
from vcoseg.ops.masks import mask_to_box

PINK, YELLOW = (200, 60, 130), (240, 200, 40)
SMALL_SCENE_OPTIONS = {"size_wh": (320, 180), "pan": 0.02}


@pytest.fixture(scope="module")
def hopping_clip():
    return render_clip("shore", make_walker(YELLOW, make_hop_path(0.4, 3)), frames=36, seed=1, **SMALL_SCENE_OPTIONS)[0]


@pytest.fixture(scope="module")
def walking_clip():
    return render_clip(
        "shore", make_walker(YELLOW, [(0, 0.3, 0.64), (1, 0.6, 0.64)]), frames=36, seed=1, **SMALL_SCENE_OPTIONS
    )[0]


@pytest.fixture(scope="module")
def two_action_clip():
    return render_clip(
        "desert",
        make_walker(PINK, [(0, 0.2, 0.66), *make_hop_path(0.6, 4, start=0.5)]),
        frames=96,
        **SMALL_SCENE_OPTIONS,
    )


def test_same_actor_with_different_actions_does_not_match(find_action, hopping_clip, walking_clip):
    result = find_action([hopping_clip, walking_clip])
    assert [video.status for video in result.videos] == ["holds_something_else"] * 2
    assert result.closest_match.likeness < result.closest_match.needed_likeness


def test_different_actors_with_the_same_action_match(find_action, hopping_clip):
    duck_frames, labels = render_clip(
        "meadow", Actor("duck", (250, 250, 250), 0.45, make_hop_path(0.7, 3)), frames=30, seed=2, **SMALL_SCENE_OPTIONS
    )
    assert compute_iou(stack_masks(find_action([hopping_clip, duck_frames]).videos[1]), labels == 1) > 0.8


def test_span_within_a_shot_covers_the_action_of_the_other_video(
    find_action, two_action_clip, hopping_clip, walking_clip
):
    frames, labels = two_action_clip
    for other_clip, (start, end) in ((hopping_clip, (48, 96)), (walking_clip[:, :, ::-1], (0, 48))):
        video = find_action([frames, other_clip]).videos[0]
        [span] = video.spans
        assert (span.start_frame, span.end_frame) == pytest.approx((start, end), abs=9)
        span_frames = slice(span.start_frame, span.end_frame)
        assert compute_iou(stack_masks(video)[span_frames], labels[span_frames] == 1) > 0.75


def test_two_common_actions_are_two_classes(find_action, two_action_clip, hopping_clip, walking_clip):
    result = find_action([two_action_clip[0], np.concatenate([hopping_clip, walking_clip[:, :, ::-1]])])
    first, second = ([track.class_id for track in video.tracks] for video in result.videos)
    assert sorted(first) == [1, 2]
    assert second == first[::-1]


def test_video_without_the_action_does_not_affect_the_others(find_action, two_action_clip, hopping_clip):
    empty_clip = render_clip("meadow", frames=12, **SMALL_SCENE_OPTIONS)[0]
    assert [video.status for video in find_action([hopping_clip, empty_clip, two_action_clip[0]]).videos] == [
        "found",
        "empty",
        "found",
    ]


def test_single_video_requires_a_hint_which_selects_its_action(
    find_action, two_action_clip, hopping_clip, walking_clip, monkeypatch
):
    frames, labels = two_action_clip
    with pytest.raises(vcoseg.InputError, match="two or more, or mark an actor"):
        find_action([frames])
    find_action([frames, hopping_clip, walking_clip], masks=False)
    monkeypatch.setattr(Tubes, "analyze", raise_if_called)
    [span] = find_action([frames], like=vcoseg.Hint("video0", 75, mask_to_box(labels[75] == 1))).videos[0].spans
    assert (span.start_frame, span.end_frame) == pytest.approx((48, 96), abs=9)
    result = find_action(
        [frames, hopping_clip, walking_clip], like=vcoseg.Hint("video0", 20, mask_to_box(labels[20] == 1)), masks=False
    )
    assert [video.status for video in result.videos] == ["found", "holds_something_else", "found"]
