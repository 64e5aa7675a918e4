import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from media import make_car, make_walker, render_clip

from vcoseg.detection.keyframes import KeyframeParameters, extract_keyframes, sample_keyframes
from vcoseg.models.sam2 import MAX_SIDE_PIXELS
from vcoseg.motion.preprocessing import ShotFrames


@given(st.integers(1, 300), st.sampled_from([1, 10, 25, 60]), st.floats(0.2, 2))
def test_keyframes_are_evenly_spaced_and_include_both_ends(frame_count, fps, interval_seconds):
    offsets = sample_keyframes(7 + np.arange(frame_count) / fps, interval_seconds)
    assert (offsets[0], offsets[-1]) == (0, frame_count - 1)
    if frame_count > 1:
        gaps, interval_frames = np.diff(offsets), interval_seconds * fps
        assert 1 <= gaps.min() <= gaps.max() <= min(interval_frames + 1.01, gaps.min() + 1)
        assert len(gaps) < (frame_count - 1) / interval_frames + 1


def test_keyframes_are_spaced_by_time_at_a_variable_frame_rate():
    assert sample_keyframes(np.cumsum([0] + [0.1] * 20 + [0.5] * 4), 1) == [0, 10, 20, 22, 24]


def test_frame_that_is_shown_for_an_hour_counts_as_one_interval():
    assert sample_keyframes(np.cumsum([0] + [0.1] * 10 + [3600] + [0.1] * 10), 1) == [0, 10, 11, 21]


@given(st.integers(1, 8000), st.integers(1, 8000))
def test_model_input_sizes_are_valid_for_any_frame_size(width, height):
    parameters = KeyframeParameters()
    assert all(0 < side <= MAX_SIDE_PIXELS and side % 32 == 0 for side in parameters.get_sam_size((width, height)))
    assert all(side > 0 and side % 14 == 0 for side in parameters.get_dino_size((width, height)))


@pytest.mark.parametrize(
    ("image_names", "required_offsets", "expected"),
    [(("car", "car"), [], [0, 19]), (("car", "walker"), [], [0, 9, 14, 19]), (("gray", "gray"), [3], [0, 3, 19])],
    ids=["static", "changing", "blank_with_required_frame"],
)
def test_keyframes_are_added_where_the_image_changes_or_on_request(models, image_names, required_offsets, expected):
    actors = {"car": make_car((0, 0.5, 0.6)), "walker": make_walker((240, 200, 40), [(0, 0.5, 0.6)])}
    images = {name: render_clip("meadow", actor, frames=1, size_wh=(224, 128))[0][0] for name, actor in actors.items()}
    images["gray"] = np.full((128, 224, 3), 90, np.uint8)
    frames = [images[name] for name in image_names for _ in range(10)]
    shot = ShotFrames(0, frames, list(np.zeros((19, 16, 16, 2), np.float32)), np.arange(21) / 25, (0, 0, 224, 128))
    parameters = KeyframeParameters(interval_seconds=1, min_similarity=0.7, min_interval_seconds=0.16, patch_count=144)
    keyframes = extract_keyframes(shot, required_offsets, models, parameters)
    assert [keyframe.frame_offset for keyframe in keyframes] == expected
    assert {keyframe.is_blank for keyframe in keyframes} == {"gray" in image_names}
