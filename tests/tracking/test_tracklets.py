import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from synthetic import create_keyframe, create_mask, create_region, create_shot, create_tracklet

from vcoseg.motion.preprocessing import ShotFrames
from vcoseg.tracking.box_interpolation import interpolate_boxes
from vcoseg.tracking.tracklets import (
    TRACKLET_DTYPE,
    TrackletMasks,
    TrackletParameters,
    create_tracklet_masks,
    create_tracklet_record,
)

BOX = np.array([0.3, 0.3, 0.5, 0.6])


def create_flows(shifts):
    """Return a uniform flow on a 40x20 grid for each x and y shift, given as fractions of the image."""
    return [np.tile(np.multiply(shift, (40, 20)), (20, 40, 1)) for shift in shifts]


@given(st.integers(0, 10_000), st.sampled_from([(0, 4, 9), (0, 4), (4, 9), (4,), (0, 9)]))
def test_boxes_follow_exact_flow_forwards_and_backwards(seed, visible_keyframes):
    shifts = np.random.default_rng(seed).uniform(-0.05, 0.05, (9, 2))
    expected = BOX + np.tile(np.cumsum([(0, 0), *shifts], axis=0), 2)
    path = interpolate_boxes([0, 4, 9], {frame: expected[frame] for frame in visible_keyframes}, create_flows(shifts))
    frames = [frame for frame in range(10) if frame != 4 or 4 in visible_keyframes]
    np.testing.assert_allclose(path[frames], expected[frames], atol=1e-5)


def test_flow_bias_is_corrected_linearly_towards_the_next_box():
    last = BOX + np.array([0.1, 0, 0.3, 0.1])
    path = interpolate_boxes([0, 5], {0: BOX, 5: last}, create_flows([(-0.02, 0.01)] * 5))
    np.testing.assert_allclose(path, np.linspace(BOX, last, 6), atol=1e-6)


def test_box_follows_the_flow_inside_it_and_may_leave_the_image():
    flow = np.zeros((20, 40, 2))
    flow[6:12, 12:] = 8, 0
    path = interpolate_boxes([0, 6], {0: BOX}, [flow] * 6)
    np.testing.assert_allclose(path[-1], BOX + np.array([1.2, 0, 1.2, 0]), atol=1e-6)


def test_single_frame_shot_has_one_box():
    np.testing.assert_allclose(interpolate_boxes([0], {0: BOX}, []), [BOX])


@given(st.integers(0, 10_000), st.sampled_from([1e-4, 1, 30]))
def test_array_round_trip_preserves_masks_and_approximates_logits(seed, scale):
    rng = np.random.default_rng(seed)
    logits = (scale * rng.normal(size=(2, 6, 8)) * rng.integers(0, 2, (2, 6, 8))).astype(np.float32)
    original = TrackletMasks(np.array([5, 8]), logits, rng.random(2), rng.random((4, 4)))
    restored = TrackletMasks.from_arrays(original.to_arrays())
    np.testing.assert_array_equal(restored.logits > 0, logits > 0)
    np.testing.assert_allclose(restored.logits.clip(-6, 6), logits.clip(-6, 6), atol=0.05)
    np.testing.assert_equal(vars(restored) | {"logits": None}, vars(original) | {"logits": None})
    np.testing.assert_equal(restored.to_arrays(), original.to_arrays())


@pytest.fixture(scope="module")
def letterboxed_track():
    """A shot of frames 100 to 127, whose object is visible in the first two of four keyframes."""
    masks = [create_mask((8 + 9 * index, 12, 24 + 9 * index, 36)) for index in range(2)]
    shot = create_shot([create_keyframe(9 * i, {"car": masks[i]} if i < 2 else {}) for i in range(4)])
    flows = [np.tile(np.float32([1, 0]), (48, 64, 1))] * 27
    frames = ShotFrames(100, [shot.keyframes[0].rgb] * 28, flows, np.arange(100, 129) / 25, (0, 30, 640, 510))
    return frames, shot, {index: create_region(shot, index, mask) for index, mask in enumerate(masks)}


def test_pixel_boxes_are_in_video_coordinates_and_end_halfway_to_an_invisible_keyframe(letterboxed_track):
    masks = create_tracklet_masks(*letterboxed_track)
    assert (masks.keyframes.tolist(), masks.is_visible.tolist()) == ([100, 109, 118, 127], [True, True, False, False])
    expected = {100 + offset: (80 + 10 * offset, 150, 240 + 10 * offset, 390) for offset in range(14)}
    assert masks.compute_pixel_boxes((0, 30, 640, 510)) == expected


def test_record_has_the_frames_box_and_area_of_its_track(letterboxed_track):
    posterior = create_tracklet("dog|cat|car|rock")[1]["root_posterior"] ** 2
    record = np.array(create_tracklet_record(*letterboxed_track, posterior, 2, TrackletParameters()), TRACKLET_DTYPE)
    assert record[["shot_start_frame", "shot_end_frame", "start_frame", "end_frame"]].item() == (100, 128, 100, 110)
    offset = record["best_frame"] - 100
    assert record["best_box_xyxy"].tolist() == [80 + 10 * offset, 150, 240 + 10 * offset, 390]
    names = ["visible_seconds", "area", "mobile_probability", "animate_probability", "part_count", "camera_motion"]
    assert record[names].item() == pytest.approx((0.56, 0.125, 0.75, 0.5, 2, 0))
    assert record["motion"] > 0.8
