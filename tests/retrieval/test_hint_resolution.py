import numpy as np
import pytest
from synthetic import (
    create_chunk_tracklets,
    create_embedding,
    create_keyframe,
    create_mask,
    create_region,
    create_shot,
    create_table,
    create_tracklet,
)

from vcoseg import Hint, InputError
from vcoseg.retrieval.hints import (
    HintParameters,
    find_candidate_shots,
    find_hinted_track,
    resolve_hint,
    sample_background_tokens,
)

LEFT, RIGHT = (4, 8, 20, 24), (40, 8, 56, 24)


@pytest.fixture(scope="module")
def table():
    """Video `a` has tracks 0 and 1 in its first shot, and track 2 in its second. Video `b` has track 3."""
    tracklets = [
        create_tracklet("dog", box=LEFT),
        create_tracklet("cat", box=RIGHT, frames=(0, 4)),
        create_tracklet("fox", box=LEFT, frames=(11, 20), shot=(11, 20)),
    ]
    first = create_chunk_tracklets(*tracklets, shots=[(0, 11), (11, 20)], end_frame=20)
    return create_table(
        {"a": [first], "b": [create_chunk_tracklets(create_tracklet("cow", box=LEFT, foreground_score=1))]}
    )


@pytest.mark.parametrize(
    ("hint", "expected"),
    [
        (Hint("a", 2, LEFT), (0, 1)),
        (Hint("a", 2, (40, 8, 48, 24)), (1, 0.5)),
        (Hint("a", 10, RIGHT), (-1, 0)),
        (Hint("a", 11, LEFT), (2, 1)),
        (Hint("b", 2, LEFT), (3, 1)),
        (Hint("b", 2, RIGHT), (-1, 0)),
    ],
    ids=["exact", "partial", "invisible", "next_shot", "other_video", "no_overlap"],
)
def test_find_hinted_track_uses_the_video_frame_and_box(table, hint, expected):
    assert find_hinted_track(table, hint) == expected


def test_resolve_hint_gives_a_query_or_raises_input_error(table):
    assert resolve_hint(table, Hint("a", 2, RIGHT), HintParameters())[:2] == (1, 2)
    with pytest.raises(InputError, match="no object was found in the box of the hint"):
        resolve_hint(table, Hint("a", 2, (0, 40, 8, 48)), HintParameters())


def test_only_shots_with_an_untracked_match_are_candidates():
    car, ball = create_mask((8, 8, 32, 32)), create_mask((48, 24, 52, 28))  # the ball is one patch

    def sample_tokens(masks, tracked_names):
        shot = create_shot([create_keyframe(0, {"car": car}), create_keyframe(10, masks)])
        tracks = [{1: create_region(shot, 1, masks[name])} for name in tracked_names]
        return sample_background_tokens(shot, [{0: create_region(shot, 0, car)}, *tracks], HintParameters())

    both = {"car": car, "ball": ball}
    samples = np.array(
        [sample_tokens({"car": car}, ["car"]), sample_tokens(both, ["car"]), sample_tokens(both, ["car", "ball"])]
    )
    assert samples.dtype == np.int8
    assert find_candidate_shots(samples, create_embedding("ball"), HintParameters()) == [1]
    assert find_candidate_shots(samples, create_embedding("car"), HintParameters()) == []


def test_shot_that_is_covered_by_a_track_still_has_a_full_sample():
    mask, parameters = create_mask((0, 0, 64, 48)), HintParameters(sample_size=500)
    shot = create_shot([create_keyframe(0, {"car": mask})])
    assert sample_background_tokens(shot, [{0: create_region(shot, 0, mask)}], parameters).shape == (500, 384)
