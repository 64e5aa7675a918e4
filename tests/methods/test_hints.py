"""Hints on objects, with the real models."""

import shutil

import numpy as np
import pytest
from media import compute_iou, make_car, raise_if_called, render_clip, stack_masks

import vcoseg
from vcoseg.demo.run import SCENES
from vcoseg.demo.scenes import Actor
from vcoseg.methods.tubes import Tubes
from vcoseg.ops.masks import mask_to_box


def test_changed_hint_reuses_the_cached_analysis(pair, clips, tmp_path, monkeypatch):
    scene, output_directory = SCENES["meadow"], shutil.copytree(pair.folder, tmp_path / "out")
    _, labels = render_clip(scene.landscape, *scene.actors, pan=scene.pan, seed=scene.seed)
    car_hint, duck_hint = (f"meadow.mp4:9:{','.join(map(str, mask_to_box(labels[9] == label)))}" for label in (1, 2))
    monkeypatch.setattr(Tubes, "analyze", raise_if_called)

    def run_with_hints(like):
        return vcoseg.common_object(
            [clips["meadow"], clips["desert"]], out=output_directory, overwrite=True, like=like, progress=False
        )

    duck_result = run_with_hints(duck_hint)
    assert compute_iou(stack_masks(duck_result.videos[0]), labels == 2) > 0.85
    assert duck_result.videos[1].status == "holds_something_else"
    assert [common_class.videos for common_class in run_with_hints([duck_hint, car_hint, car_hint]).classes] == [
        ("meadow",),
        ("meadow", "desert"),
    ]
    with pytest.raises(vcoseg.InputError, match="frames 0 to 35"):
        run_with_hints("meadow:36:0,0,50,50")


def test_hint_on_a_small_static_object_finds_it_in_other_shots(find_object):
    parked = Actor("ball", (225, 45, 45), 0.13, [(0, 0.08, 0.9), (1, 0.08, 0.9)])
    moved = Actor("ball", (225, 45, 45), 0.15, [(0, 0.9, 0.5), (1, 0.9, 0.5)])
    shots = [
        render_clip(landscape, ball, make_car((0, 0.4, 0.5), (1, 0.55, 0.5)), frames=8, pan=0, seed=seed)
        for seed, (landscape, ball) in enumerate((("meadow", parked), ("desert", moved)))
    ]
    frames, labels = map(np.concatenate, zip(*shots, strict=True))
    hint = vcoseg.Hint("video0", 2, mask_to_box(labels[2] == 1))
    predicted = stack_masks(find_object(frames, like=hint).videos[0])
    assert min(compute_iou(predicted[shot], labels[shot] == 1) for shot in (slice(8), slice(8, 16))) > 0.7


def test_hint_finds_an_object_that_is_visible_only_between_keyframes(find_object):
    frames, _ = render_clip("meadow", make_car((0, 0.3, 0.6), (1, 0.35, 0.6), size=0.4), frames=13, pan=0)
    ball = Actor("ball", (225, 45, 45), 0.2, [(0, 0.8, 0.4), (1, 0.8, 0.4)])
    ball_frames, labels = render_clip(
        "meadow", make_car((0, 0.3, 0.6), (1, 0.35, 0.6), size=0.4), ball, frames=13, pan=0
    )
    frames[2:5], labels[:2], labels[5:] = ball_frames[2:5], 0, 0
    hint = vcoseg.Hint("video0", 3, mask_to_box(labels[3] == 2))
    predicted = stack_masks(find_object(frames, like=hint).videos[0])
    assert compute_iou(predicted, labels == 2) > 0.8


def test_hint_parse_accepts_colons_in_the_video_name():
    assert vcoseg.Hint.parse("cam1:a:12:1,2.5,30,40.5") == vcoseg.Hint("cam1:a", 12, (1, 2, 30, 41))
