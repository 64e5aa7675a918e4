import cv2
import numpy as np
import pytest
from synthetic import (
    BACKGROUND_FIELDS,
    SUBJECT_FIELDS,
    create_chunk_tracklets,
    create_keyframe,
    create_mask,
    create_region,
    create_shot,
    create_single_chunk_table,
    create_table,
    create_tracklet,
)

from vcoseg.motion.preprocessing import ShotFrames
from vcoseg.ops.boxes import crop, shift_box
from vcoseg.tracking.filtering import ForegroundParameters, compute_foreground_probabilities
from vcoseg.tracking.tracklets import TRACKLET_DTYPE, TrackletParameters, create_tracklet_record

PARAMETERS = ForegroundParameters()
BOXES = {"top": (24, 1, 40, 13), "center": (24, 18, 40, 30), "corner": (47, 35, 63, 47)}
STATIC_FIELDS = {"motion": 0, "temporal_correlation": 1}


def find_foreground(table):
    return (compute_foreground_probabilities(table, PARAMETERS) >= PARAMETERS.min_probability).tolist()


def measure_tracklet(box, *, camera_speed, image_speed, **fields):
    """Return a tracklet whose texture and camera statistics are measured on rendered keyframes.

    The speeds are those of the background and of the object in the image, in mask cells per keyframe.
    """
    rng = np.random.default_rng(0)
    background, texture = (cv2.blur(rng.integers(0, 256, (192, 400, 3), np.uint8), (3, 3)) for _ in range(2))
    boxes, keyframes = [shift_box(box, (-image_speed * index, 0)) for index in range(4)], []
    for index, current_box in enumerate(boxes):
        rgb = background[:, 4 * camera_speed * index :][:, :256].copy()
        crop(rgb, np.multiply(current_box, 4))[:] = texture[:48, :64]
        masks = {"object": create_mask(current_box)}
        is_moving = image_speed != camera_speed
        keyframes.append(create_keyframe(10 * index, masks, is_moving=is_moving, rgb=rgb, flow_xy=(-camera_speed, 0)))
    shot = create_shot(keyframes)
    frames = ShotFrames(0, [keyframes[0].rgb] * 31, [], np.arange(32) / 25, (0, 0, 64, 48))
    regions = {index: create_region(shot, index, create_mask(current_box)) for index, current_box in enumerate(boxes)}
    posterior = create_tracklet("deer")[1]["root_posterior"] ** 2
    record = np.array(create_tracklet_record(frames, shot, regions, posterior, 1, TrackletParameters()), TRACKLET_DTYPE)
    measured = {name: record[name] for name in (*STATIC_FIELDS, "camera_motion")}
    return create_tracklet("deer", box=box, **measured, **fields)


@pytest.mark.parametrize("position", BOXES)
@pytest.mark.parametrize("camera_speed", [0, 3], ids=["fixed_camera", "moving_camera"])
def test_resting_object_is_not_an_overlay_at_any_position(position, camera_speed):
    tracklet = measure_tracklet(BOXES[position], camera_speed=camera_speed, image_speed=camera_speed)
    assert find_foreground(create_single_chunk_table([tracklet])) == [True]


@pytest.mark.parametrize("position", BOXES)
def test_fixed_logo_under_a_moving_camera_is_an_overlay_at_any_position(position):
    logo = measure_tracklet(BOXES[position], camera_speed=3, image_speed=0, mobile_probability=0.02)
    assert compute_foreground_probabilities(create_single_chunk_table([logo]), PARAMETERS).tolist() == [0]


def test_subject_that_the_camera_follows_is_not_an_overlay():
    subject = measure_tracklet(BOXES["center"], camera_speed=3, image_speed=0, mobile_probability=1)
    assert find_foreground(create_single_chunk_table([subject])) == [True]


def test_static_track_that_another_video_has_at_the_same_position_is_background():
    feeder = create_tracklet("bird feeder", **STATIC_FIELDS)
    assert find_foreground(create_single_chunk_table([feeder], [feeder])) == [False, False]
    assert find_foreground(create_single_chunk_table([feeder, feeder])) == [True, True]


@pytest.mark.parametrize(("name", "expected"), [("deer", True), ("heron", True), ("person", True), ("car", False)])
def test_static_duplicate_in_two_videos_is_kept_only_if_it_is_animate(name, expected):
    tracklet = create_tracklet(name, **STATIC_FIELDS)
    assert find_foreground(create_single_chunk_table([tracklet], [tracklet])) == [expected] * 2


@pytest.mark.parametrize(
    "other",
    [
        create_tracklet("car", box=BOXES["corner"], **STATIC_FIELDS),
        create_tracklet("bus", **STATIC_FIELDS),
        create_tracklet("car"),
    ],
    ids=["other_position", "other_appearance", "moving"],
)
def test_static_track_without_a_static_duplicate_is_foreground(other):
    table = create_single_chunk_table([create_tracklet("car", **STATIC_FIELDS)], [other])
    assert find_foreground(table) == [True, True]


def test_duplicate_position_is_relative_to_the_content_box():
    scaled = {"content_box_xyxy": (0, 100, 640, 580), "best_box_xyxy": (80, 180, 240, 340)}
    videos = [[create_tracklet("bird feeder", **STATIC_FIELDS, **fields)] for fields in ({}, scaled)]
    assert find_foreground(create_single_chunk_table(*videos)) == [False, False]


def test_track_that_is_a_subject_in_one_chunk_is_foreground():
    first = create_tracklet("deer", **BACKGROUND_FIELDS | STATIC_FIELDS, camera_motion=0.5)
    second = create_tracklet("deer", frames=(10, 20), shot=(10, 20))
    chunks = create_chunk_tracklets(first, end_frame=10), create_chunk_tracklets(second, shots=[(10, 20)], end_frame=20)
    assert find_foreground(create_table({"video": chunks})) == [True]


def test_background_is_not_foreground_even_if_it_is_the_only_track():
    rock = create_tracklet("rock", **BACKGROUND_FIELDS)
    assert find_foreground(create_single_chunk_table([rock])) == [False]
    assert find_foreground(create_single_chunk_table([rock, create_tracklet("deer")])) == [False, True]


@pytest.mark.parametrize("field", SUBJECT_FIELDS)
def test_probability_does_not_increase_with_weaker_evidence(field):
    table = create_single_chunk_table([create_tracklet("deer"), create_tracklet("deer", **{field: 0.01})])
    strong, weak = compute_foreground_probabilities(table, PARAMETERS)
    assert 0 < weak <= strong < 1


def test_probability_does_not_depend_on_other_videos():
    weak = [create_tracklet("deer", foreground_score=0.02)]
    tables = create_single_chunk_table(weak), create_single_chunk_table(weak, [create_tracklet("car")])
    alone, together = (compute_foreground_probabilities(table, PARAMETERS)[0] for table in tables)
    assert together == pytest.approx(alone)
