"""Overlays and backgrounds that clips share, and unusual timing and frame sizes."""

import cv2
import numpy as np
import pytest
from media import compute_iou, encode_video, make_car, render_clip, stack_masks

from vcoseg.demo.scenes import Actor
from vcoseg.demo.sprites import draw_sprite

FRAME_COUNT = 14
LEFT_PATH, RIGHT_PATH = ((0, 0.3, 0.6), (1, 0.42, 0.62)), ((0, 0.7, 0.62), (1, 0.58, 0.6))


def draw_logo(frames):
    logo = cv2.resize(draw_sprite("ball", (225, 45, 45), 0), (84, 84), interpolation=cv2.INTER_AREA)
    frames[:, 2:86, -90:-6] = np.where(logo[..., 3:] > 127, logo[..., :3], frames[:, 2:86, -90:-6])


def draw_timestamp(frames):
    for index, rgb in enumerate(frames):
        cv2.rectangle(rgb, (8, 240), (290, 280), (0, 0, 0), -1)
        cv2.putText(rgb, f"CAM1 12:04:{index:02d}", (16, 272), cv2.FONT_HERSHEY_SIMPLEX, 1, (255, 255, 255), 3)


def draw_letterbox(frames):
    frames[:, :36] = frames[:, -36:] = 0


def render_pair(confounder, first, second):
    """Return a clip for each of two actors, which share `confounder`, and the actors' ground-truth label."""
    if confounder == "background":
        parked = Actor("ball", (225, 45, 45), 0.6, [(0, 0.82, 0.45), (1, 0.82, 0.45)])
        return [render_clip("meadow", parked, actor, pan=0, frames=FRAME_COUNT) for actor in (first, second)], 2
    clips = [
        render_clip("meadow", first, pan=0.08, frames=FRAME_COUNT),
        render_clip("desert", second, pan=0, seed=1, frames=FRAME_COUNT),
    ]
    for frames, _ in clips:
        confounder(frames)
    return clips, 1


@pytest.mark.parametrize("confounder", [draw_logo, draw_timestamp, draw_letterbox, "background"])
def test_shared_overlay_or_background_is_never_a_class(find_object, confounder):
    clips, label = render_pair(
        confounder, make_car(*LEFT_PATH), make_car((0, 0.45, 0.6), (1, 0.3, 0.6), color=(40, 95, 200))
    )
    result = find_object([clips[0][0], clips[1][0]])
    assert len(result.classes) == 1
    assert all(
        compute_iou(stack_masks(video), labels == label) > 0.8
        for video, (_, labels) in zip(result.videos, clips, strict=True)
    )

    clips, _ = render_pair(confounder, make_car(*LEFT_PATH), Actor("walker", (200, 60, 130), 0.4, LEFT_PATH))
    assert not find_object([clips[0][0], clips[1][0]]).classes


def test_scene_with_only_a_logo_is_empty(find_object):
    frames, _ = render_clip("meadow", pan=0.08, frames=FRAME_COUNT)
    draw_logo(frames)
    assert find_object([frames]).videos[0].status == "empty"


def test_masks_are_correct_with_black_faded_and_repeated_frames(find_object):
    frames, labels = render_clip("meadow", make_car(*LEFT_PATH), frames=24)
    gains = np.concatenate([np.zeros(8), np.linspace(0, 1, 8), np.ones(32)])
    faded = (frames.repeat(2, axis=0) * gains[:, None, None, None]).astype(np.uint8)
    static, static_labels = (
        array.repeat(8, axis=0) for array in render_clip("desert", make_car(*RIGHT_PATH), frames=1)
    )
    videos = find_object([faded, static]).videos
    assert not stack_masks(videos[0])[:8].any()
    assert compute_iou(stack_masks(videos[0])[16:], labels.repeat(2, axis=0)[16:] == 1) > 0.85
    assert compute_iou(stack_masks(videos[1]), static_labels == 1) > 0.85


def test_masks_have_the_size_of_each_video_at_odd_sizes_and_different_frame_rates(find_object, tmp_path):
    landscape, landscape_labels = render_clip("meadow", make_car(*LEFT_PATH), frames=6, size_wh=(1921, 1081))
    portrait, portrait_labels = render_clip("desert", make_car(*RIGHT_PATH, size=0.3), frames=48, size_wh=(241, 427))
    videos = find_object(
        [encode_video(tmp_path / "slow.mp4", landscape, pix_fmt="yuv444p", ticks=range(0, 12, 2)), portrait],
        fps=120,
        report=True,
    ).videos
    assert compute_iou(stack_masks(videos[0]), landscape_labels == 1) > 0.88
    assert compute_iou(stack_masks(videos[1]), portrait_labels == 1) > 0.88
