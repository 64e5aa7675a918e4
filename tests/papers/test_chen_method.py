"""Chen et al.'s method end to end, on rendered clips."""

import subprocess
import sys

import av
import numpy as np
import pytest
from media import compute_iou, encode_video, make_car, render_clip, stack_masks

import vcoseg
from vcoseg.demo.scenes import Actor
from vcoseg.results.supervoxels import Role

SMALL = {"size_wh": (256, 144), "frames": 20, "pan": 0.04}
LEFT, RIGHT = ((0, 0.2, 0.55), (1, 0.35, 0.6)), ((0, 0.85, 0.65), (1, 0.72, 0.6))


def make_duck(path):
    return Actor("duck", (60, 90, 230), 0.5, path)


def run_method(*videos, **options):
    return vcoseg.common_object(videos, method="paper", progress=False, **options)


@pytest.fixture(scope="module")
def car_and_duck():
    return render_clip("meadow", make_car(*LEFT), make_duck(RIGHT), **SMALL)


@pytest.fixture(scope="module")
def car_and_walker():
    return render_clip("shore", make_car(*RIGHT), Actor("walker", (240, 200, 40), 0.55, LEFT), seed=1, **SMALL)


@pytest.fixture(scope="module")
def result(car_and_duck, car_and_walker):
    return run_method(car_and_duck[0], car_and_walker[0])


def test_selected_object_depends_on_other_video(car_and_duck, car_and_walker, result):
    assert compute_iou(stack_masks(result.videos[0]), car_and_duck[1] == 1) > 0.8
    assert compute_iou(stack_masks(result.videos[1]), car_and_walker[1] == 1) > 0.8
    duck_only = render_clip("desert", make_duck(LEFT), seed=2, **SMALL)[0]
    assert compute_iou(stack_masks(run_method(car_and_duck[0], duck_only).videos[0]), car_and_duck[1] == 2) > 0.8


def test_cross_video_false_equals_single_video_run(car_and_duck, car_and_walker):
    independent = run_method(car_and_duck[0], car_and_walker[0], parameters=vcoseg.ChenParameters(cross_video=False))
    alone = stack_masks(run_method(car_and_walker[0]).videos[0])
    assert alone.any()
    assert np.array_equal(stack_masks(independent.videos[1]), alone)


def test_masks_are_independent_of_input_order_and_worker_count(car_and_duck, car_and_walker, result):
    assert np.array_equal(
        stack_masks(run_method(car_and_walker[0], car_and_duck[0], workers=1).videos[1]), stack_masks(result.videos[0])
    )


def test_three_videos_with_chunks_shots_letterbox_and_downscaling_are_segmented(car_and_duck, car_and_walker):
    other = render_clip("desert", make_duck(LEFT), make_car(*RIGHT), seed=2, **SMALL)
    edited = np.concatenate([other[0], car_and_walker[0][:1], other[0][::-1]])
    letterboxed = np.pad(car_and_duck[0], ((0, 0), (16, 16), (0, 0), (0, 0))).repeat(2, axis=1).repeat(2, axis=2)
    videos = run_method(edited, letterboxed, car_and_walker[0], fps=5).videos
    assert len(videos[0].side_files) == 3
    assert (
        compute_iou(np.delete(stack_masks(videos[0]), 20, axis=0), np.concatenate([other[1], other[1][::-1]]) == 2)
        > 0.8
    )
    assert compute_iou(stack_masks(videos[1])[:, 32:-32:2, ::2], car_and_duck[1] == 1) > 0.8


def test_supervoxels_are_saved_and_previewed(car_and_duck, result, tmp_path):
    saved = result.save(tmp_path / "out")
    [voxels] = saved.videos[0].iter_supervoxels()
    assert (voxels.start_frame, voxels.box_xyxy, voxels.fine.shape) == (0, (0, 0, 256, 144), car_and_duck[1].shape)
    assert voxels.fine.max() > 2 * voxels.coarse.max() > 4 * voxels.clusters.max()
    for actor, role in enumerate((Role.BACKGROUND, Role.MATCHED, Role.CANDIDATE)):
        assert (voxels.roles[voxels.fine][car_and_duck[1] == actor] == role).mean() > 0.8
    with av.open(str(saved.folder / "previews" / "video0.mp4")) as preview:
        images = np.array([frame.to_ndarray(format="rgb24") for frame in preview.decode()])
    assert compute_iou(images[:, 144:, 512:, 0] > 127, stack_masks(saved.videos[0])) > 0.95


def test_too_few_usable_videos_raise_with_reasons(car_and_duck, car_and_walker):
    gray, static = car_and_duck[0][..., 1:2].repeat(3, axis=3), car_and_duck[0][:1].repeat(5, axis=0)
    with pytest.raises(
        vcoseg.InputError,
        match=r"(?s)0 of 3 videos.*video0: it is grayscale.*video1: nothing in it moves.*video2: nothing",
    ):
        run_method(gray, static, static[:1])


def test_unusable_video_among_usable_ones_gets_warning(car_and_duck, car_and_walker):
    videos = run_method(car_and_duck[0], np.zeros_like(car_and_duck[0][:5]), car_and_walker[0]).videos
    assert [video.status for video in videos] == ["found", "empty", "found"]
    assert "grayscale" in videos[1].warnings[0]


def test_paper_parameters_with_default_method_are_rejected(car_and_walker):
    with pytest.raises(vcoseg.InputError, match="paper"):
        vcoseg.common_object(car_and_walker[0], parameters=vcoseg.ChenParameters())


def test_cli_applies_preset_and_settings_without_importing_model_runtimes(car_and_duck, car_and_walker, tmp_path):
    videos = (
        encode_video(tmp_path / "a.mp4", car_and_duck[0][:10]),
        encode_video(tmp_path / "b.mp4", car_and_walker[0][:10]),
    )
    code = "import sys, vcoseg.cli as c; print(c.run(sys.argv[1:]), {'torch', 'onnxruntime'} & set(sys.modules))"
    options = "--method", "paper", "--preset", "published", "--set", "rounds=1"
    command = [sys.executable, "-c", code, "object", *videos, "-o", tmp_path / "out", *options]
    assert subprocess.run(command, capture_output=True, text=True).stdout.endswith("0 set()\n")
    recorded = vcoseg.load(tmp_path / "out").options["parameters"]
    assert [recorded[name] for name in ("rounds", "luma", "start_frames")] == [1, False, 1]
