"""A fixed camera, in whose 14 seconds a car arrives, parks and leaves."""

import av
import numpy as np
import pytest
from media import compute_iou, encode_video, make_car, render_clip

import vcoseg
from vcoseg.demo.scenes import Actor
from vcoseg.ops.masks import mask_to_box

PATH = (0, -0.3, 0.65), (0.25, -0.3, 0.65), (0.3, 0.45, 0.65), (0.7, 0.45, 0.65), (0.75, 1.3, 0.65), (1, 1.3, 0.65)
BALL = Actor("ball", (225, 45, 45), 0.16, [(0, 0.85, 0.25)])
BALL_LABEL, CAR_LABEL = 1, 2


@pytest.fixture(scope="module")
def footage(tmp_path_factory):
    frames, labels = render_clip("desert", BALL, make_car(*PATH, size=0.5), frames=350, pan=0, size_wh=(320, 180))
    return encode_video(tmp_path_factory.mktemp("still") / "camera.mp4", frames), labels


@pytest.fixture(scope="module")
def result(footage):
    return vcoseg.common_object(footage[0], out=footage[0].parent / "out", progress=False)


def test_parked_subject_keeps_its_track_and_its_mask_through_a_still_range(footage, result):
    [video], expected = result.videos, footage[1] == CAR_LABEL
    assert [any(start <= frame < end for start, end in video.still_ranges) for frame in (40, 100, 180, 250, 320)] == [
        True, False, True, False, True
    ]  # fmt: skip
    assert [track.id for track in video.tracks] == [1]
    assert compute_iou(video.load_masks()[110:240], expected[110:240]) > 0.88
    assert not video.load_masks()[np.r_[:85, 265:350]].any()


def test_preview_omits_still_frames_and_keeps_the_duration(result):
    with av.open(result.folder / "previews/camera.mp4") as container:
        assert container.duration / av.time_base == pytest.approx(14, abs=0.05)
        assert container.streams.video[0].frames < 120


def test_hint_within_a_still_range_finds_its_object(footage, result):
    path, labels = footage
    hint = vcoseg.Hint("camera", 40, mask_to_box(labels[40] == BALL_LABEL))
    [video] = vcoseg.common_object(path, out=result.folder, like=hint, overwrite=True, progress=False).videos
    assert min(compute_iou(video.mask(frame), labels[frame] == BALL_LABEL) for frame in (0, 40, 180, 349)) > 0.7
