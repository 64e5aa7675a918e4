"""`common_object` with the real models, on rendered clips."""

import numpy as np
import pytest
from media import compute_iou, make_car, raise_if_called, render_clip, stack_masks

import vcoseg
from vcoseg.demo.scenes import Actor
from vcoseg.methods.tubes import Tubes
from vcoseg.ops.masks import mask_to_box

YELLOW = (240, 185, 30)
CAR = make_car((0, 0.25, 0.48), (1, 0.5, 0.5))
DUCK = Actor("duck", (250, 225, 70), 0.4, [(0, 0.88, 0.77), (1, 0.72, 0.78)])
WALKER = Actor("walker", (200, 60, 130), 0.6, [(0, 0.3, 0.6), (1, 0.5, 0.62)])


def get_frame_ranges(record):
    return [(span.start_frame, span.end_frame) for span in record.spans]


def test_other_video_decides_the_object_and_the_distractor_is_a_rejected_candidate(find_object, car_clip):
    frames, labels = render_clip("meadow", CAR, DUCK, frames=19)
    white_duck = Actor("duck", (240, 240, 235), 0.5, [(0, 0.3, 0.6), (1, 0.55, 0.65)])
    for other, label in ((car_clip, 1), (render_clip("shore", white_duck, frames=13, seed=2)[0], 2)):
        video = find_object([frames, other]).videos[0]
        assert compute_iou(stack_masks(video), labels == label) > 0.85
        candidate = video.passed_over[0]
        x0, y0, x1, y1 = candidate.box_xyxy
        distractor_mask = labels[candidate.frame] == 3 - label
        assert distractor_mask[y0:y1, x0:x1].sum() > 0.9 * distractor_mask.sum()


def test_two_common_objects_are_two_classes(find_object):
    first, labels = render_clip("meadow", CAR, DUCK, frames=19)
    second = render_clip("desert", CAR, DUCK, frames=19, seed=3)[0][:, :, ::-1]
    result = find_object([first, second])
    assert [common_class.videos for common_class in result.classes] == [("video0", "video1")] * 2
    car_classes = [
        [
            track.class_id
            for track in video.tracks
            if compute_iou(stack_masks(video, track.id), ground_truth == 1) > 0.85
        ]
        for video, ground_truth in zip(result.videos, (labels, labels[:, :, ::-1]), strict=True)
    ]
    assert car_classes in ([[1], [1]], [[2], [2]])
    names = {common_class.id: common_class.name for common_class in result.classes}
    assert names.pop(car_classes[0][0]) in ("car", "toy car")  # the sprites are cartoons
    assert [name.split()[-1] for name in names.values()] == ["duck"]


def test_outlier_videos_have_no_masks_and_do_not_affect_the_others(find_object, car_clip):
    frames, labels = render_clip("meadow", CAR, frames=13)
    result = find_object(
        [render_clip("shore", WALKER, frames=13)[0], frames, np.zeros((5, 64, 64, 3), np.uint8), car_clip], report=True
    )
    assert [video.status for video in result.videos] == ["holds_something_else", "found", "empty", "found"]
    assert compute_iou(stack_masks(result.videos[1]), labels == 1) > 0.9


def test_single_video_selects_the_moving_object_and_not_a_static_one_of_its_class(find_object):
    parked = make_car((0, 0.8, 0.45), color=YELLOW, size=0.5)
    frames, labels = render_clip("shore", parked, make_car((0, 0.2, 0.75), (1, 0.55, 0.75)), frames=25)
    video = find_object([frames]).videos[0]
    assert compute_iou(stack_masks(video), labels == 2) > 0.9


def test_instances_that_pass_each_other_have_one_track_each(find_object, car_clip):
    cars = (
        make_car((0, 0.2, 0.45), (1, 0.7, 0.45), size=0.5),
        make_car((0, 0.8, 0.8), (1, 0.3, 0.8), color=YELLOW, size=0.5),
    )
    frames, labels = render_clip("meadow", *cars, frames=31)
    video = find_object([frames, car_clip]).videos[0]
    assert [track.class_id for track in video.tracks] == [1, 1]
    for label in (1, 2):
        assert max(compute_iou(stack_masks(video, track.id), labels == label) for track in video.tracks) > 0.88


def test_identical_instances_side_by_side_have_one_track_each(find_object, car_clip):
    cars = (make_car((0, x, 0.6), (1, x + 0.06, 0.6), size=0.5) for x in (0.32, 0.6))
    frames, labels = render_clip("meadow", *cars, frames=4, pan=0)
    video = find_object([frames, car_clip]).videos[0]
    assert [track.class_id for track in video.tracks] == [1, 1]
    for label in (1, 2):
        assert max(compute_iou(stack_masks(video, track.id), labels == label) for track in video.tracks) > 0.85


@pytest.fixture(scope="module")
def rider_clip():
    """A duck, with label 2, on the roof of a car."""
    rider = Actor("duck", (250, 225, 70), 0.35, [(0, 0.25, 0.45), (1, 0.65, 0.45)])
    return render_clip("shore", make_car((0, 0.25, 0.68), (1, 0.65, 0.68)), rider, frames=19)


def test_parts_with_the_same_motion_are_one_track(find_object, rider_clip):
    frames, labels = rider_clip
    video = find_object([frames]).videos[0]
    assert len(video.tracks) == 1
    assert compute_iou(stack_masks(video), labels > 0) > 0.88


@pytest.mark.parametrize("option", ["like", "find"])
def test_query_for_an_untracked_object_reuses_analysis_and_extends_only_its_video(
    find_object, rider_clip, car_clip, monkeypatch, option
):
    frames, labels = rider_clip  # analysis merges the duck with the car
    find_object([frames, car_clip], masks=False)
    extended_frame_counts, extend_analysis = [], Tubes.extend_analysis

    def record_extension(self, analysis, request):
        extended_frame_counts.append(analysis.chunk.frame_count)
        return extend_analysis(self, analysis, request)

    monkeypatch.setattr(Tubes, "analyze", raise_if_called)
    monkeypatch.setattr(Tubes, "extend_analysis", record_extension)
    query = "duck" if option == "find" else vcoseg.Hint("video0", 0, mask_to_box(labels[0] == 2))
    result = find_object([frames, car_clip], **{option: query})
    assert [video.status for video in result.videos] == ["found", "holds_something_else"]
    assert compute_iou(stack_masks(result.videos[0]), labels == 2) > 0.7
    assert extended_frame_counts == [len(frames)]


def test_objects_that_touch_temporarily_are_not_merged(find_object, car_clip):
    duck = Actor("duck", (250, 225, 70), 0.4, [(0, 0.5, 0.72), (0.6, 0.65, 0.72), (1, 0.92, 0.72)])
    frames, labels = render_clip(
        "shore", make_car((0, 0.27, 0.65), (0.6, 0.42, 0.65), (1, 0.35, 0.6)), duck, frames=49, pan=0.05
    )
    assert compute_iou(stack_masks(find_object([frames, car_clip]).videos[0]), labels == 1) > 0.88


def test_instance_keeps_its_id_across_a_pause_an_absence_and_chunks(find_object, car_clip):
    path = [(0, 0.25), (0.1, 0.5), (0.45, 0.5), (0.58, 1.35), (0.72, 1.35), (1, 0.4)]
    frames, labels = render_clip("meadow", make_car(*((time, x, 0.65) for time, x in path)), frames=150, pan=0.05)
    video = find_object([frames, car_clip], fps=12.5).videos[0]
    predicted, ground_truth = stack_masks(video), labels == 1
    assert len(video.tracks) == 1
    assert len(video.spans) == 2
    assert compute_iou(predicted, ground_truth) > 0.9
    assert (predicted.any(axis=(1, 2)) != ground_truth.any(axis=(1, 2))).sum() <= 5
    assert np.flatnonzero(predicted.any(axis=(1, 2))).tolist() == [
        index for span in get_frame_ranges(video) for index in range(*span)
    ]


def test_masks_end_at_shot_boundaries_and_each_shot_has_its_own_track(find_object, car_clip):
    shots = (
        render_clip("meadow", CAR, frames=15),
        render_clip("shore", WALKER, frames=11, seed=1),
        render_clip("desert", CAR, frames=14, seed=2),
    )
    video = find_object([np.concatenate([frames for frames, _ in shots]), car_clip]).videos[0]
    assert [get_frame_ranges(track) for track in video.tracks] == [[(0, 15)], [(26, 40)]]
    assert (video.spans[1].start_seconds, video.spans[1].end_seconds) == (1.04, 1.6)


def test_letterboxed_video_has_masks_in_full_frame_coordinates(find_object, car_clip):
    frames, labels = render_clip("meadow", CAR, frames=13)
    padding = ((0, 0), (50, 46), (30, 30))
    video = find_object([np.pad(frames, (*padding, (0, 0))), car_clip]).videos[0]
    assert compute_iou(stack_masks(video), np.pad(labels == 1, padding)) > 0.9


def test_single_frame_video_has_a_mask_and_a_warning(find_object, car_clip):
    frames, labels = render_clip("meadow", make_car((0, 0.5, 0.6)), frames=1)
    video = find_object([frames, car_clip], report=True).videos[0]
    assert compute_iou(stack_masks(video), labels == 1) > 0.9
    assert "motion cannot be measured" in video.warnings[0]


def test_common_background_is_not_an_object(find_object):
    result = find_object([render_clip("meadow", frames=13)[0], render_clip("meadow", frames=13, seed=4)[0]])
    assert [video.spans for video in result.videos] == [(), ()]
