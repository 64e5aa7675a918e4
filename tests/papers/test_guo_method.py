"""Guo et al.'s method end to end, on rendered clips in which similar actors either walk or hop."""

import subprocess
import sys

import av
import numpy as np
import pytest
from media import compute_iou, encode_video, make_hop_path, render_clip, stack_masks

import vcoseg
from vcoseg import cli
from vcoseg.demo.scenes import Actor
from vcoseg.papers.guo2013.masks import densify_labels
from vcoseg.results.trajectories import Label

SMALL = {"size_wh": (256, 144), "frames": 40}


def make_walking_actor(color, x=0.1):
    return Actor("walker", color, 0.55, [(0, x, 0.62), (1, x + 0.3, 0.62)])


def make_hopping_actor(color, x=0.8, start=0, end=1):
    return Actor("walker", color, 0.55, make_hop_path(x, 4, start, end))


def run_method(*videos, **options):
    return vcoseg.common_action(videos, method="paper", progress=False, **options)


@pytest.fixture(scope="module")
def walker_and_hopper():
    return render_clip(
        "desert", make_walking_actor((200, 60, 130)), make_hopping_actor((200, 60, 130)), pan=0.06, **SMALL
    )


@pytest.fixture(scope="module")
def hopper():
    return render_clip("shore", make_hopping_actor((240, 200, 40), x=0.4), pan=0, seed=1, **SMALL)[0]


@pytest.fixture(scope="module")
def result(walker_and_hopper, hopper):
    return run_method(walker_and_hopper[0], hopper)


def test_selected_action_depends_on_other_video_even_if_mirrored(walker_and_hopper, result):
    walker = render_clip("shore", make_walking_actor((240, 200, 40), x=0.3), pan=0, seed=2, **SMALL)[0][:, :, ::-1]
    for video, label in ((result.videos[0], 2), (run_method(walker_and_hopper[0], walker).videos[0], 1)):
        assert compute_iou(stack_masks(video), walker_and_hopper[1] == label) > 0.5
        assert not (stack_masks(video) & (walker_and_hopper[1] == 3 - label)).any()


def test_saved_trajectories_have_correct_labels(walker_and_hopper, result, tmp_path):
    [tracks] = result.save(tmp_path / "out").videos[0].iter_trajectories()
    x, y = tracks.points_xy.round().astype(int).T
    ground_truth, labels = walker_and_hopper[1][tracks.frames, y, x], tracks.labels[tracks.trajectory_indices]
    assert tracks.lengths.min() >= vcoseg.GuoParameters().auxiliary_frames
    for actor, label in enumerate((Label.BACKGROUND, Label.ACTION_OUTLIER, Label.COMMON_ACTION)):
        assert (labels[ground_truth == actor] == label).mean() > 0.75


def test_preview_colors_trajectories_by_label(result):
    with av.open(str(result.folder / "previews" / "video0.mp4")) as preview:
        rgb = [frame.to_ndarray(format="rgb24") for frame in preview.decode()][20].astype(int)
    red, green, blue = (np.nonzero(rgb[..., c] > np.delete(rgb, c, axis=2).max(axis=2) + 50)[1] for c in range(3))
    assert np.median(green) < 100 < 170 < np.median(red)
    assert len(blue) > 500


def test_masks_are_independent_of_input_order_and_worker_count(walker_and_hopper, hopper, result):
    assert np.array_equal(
        stack_masks(run_method(hopper, walker_and_hopper[0], workers=1).videos[1]), stack_masks(result.videos[0])
    )


def test_action_across_chunks_has_one_track_and_correct_span(hopper):
    options = SMALL | {"frames": 100}
    frames, _ = render_clip("meadow", make_hopping_actor((200, 60, 130), x=0.5, start=0.3, end=0.7), pan=0, **options)
    third = render_clip("desert", make_hopping_actor((40, 60, 200), x=0.3), pan=0, seed=3, **SMALL)[0]
    video = run_method(frames, hopper, third, fps=10).videos[0]
    assert len(video.side_files) == 2
    assert len(video.tracks) == 1
    [span] = video.spans
    tolerance = vcoseg.GuoParameters().most_frames // 2  # a trajectory has one label, including its static frames
    assert 30 - tolerance <= span.start_frame <= 30
    assert 70 <= span.end_frame <= 70 + tolerance


@pytest.mark.parametrize("bank_trajectories", [20_000, 400])
def test_chunks_without_action_get_no_masks(hopper, bank_trajectories):
    walks = [
        render_clip("desert", make_walking_actor((200, 60, 130), x), pan=0, seed=seed, **SMALL)[0]
        for seed, x in enumerate((0.2, 0.5))
    ]
    hop = render_clip("meadow", make_hopping_actor((200, 60, 130)), pan=0, **SMALL)[0]
    parameters = vcoseg.GuoParameters(bank_trajectories=bank_trajectories)
    video = run_method(np.concatenate([walks[0], hop, walks[1]]), hopper, fps=5, parameters=parameters).videos[0]
    assert len(video.side_files) == 3
    assert [(span.start_frame, span.end_frame) for span in video.spans] == [(40, 80)]


def test_downscaled_video_gets_full_size_masks_and_trajectories(walker_and_hopper, hopper):
    small = vcoseg.GuoParameters(working_pixels=256 * 144)
    video = run_method(walker_and_hopper[0].repeat(3, axis=1).repeat(3, axis=2), hopper, parameters=small).videos[0]
    assert compute_iou(stack_masks(video)[:, 1::3, 1::3], walker_and_hopper[1] == 2) > 0.5
    assert 740 < next(video.iter_trajectories()).points_xy[:, 0].max() < 768


def test_too_few_usable_videos_raise_with_reasons(walker_and_hopper, hopper):
    static = np.repeat(hopper[:1], 12, axis=0)
    with pytest.raises(
        vcoseg.InputError, match=r"(?s)0 of 2 videos.*video0: .*too few frames \(5\).*video1: nothing in it moves"
    ):
        run_method(hopper[:5], static)
    with pytest.raises(vcoseg.InputError, match="two or more"):
        run_method(hopper)


def test_unusable_video_among_usable_ones_gets_warning(walker_and_hopper, hopper):
    videos = run_method(walker_and_hopper[0], np.zeros_like(hopper[:12]), hopper).videos
    assert [video.status for video in videos] == ["found", "empty", "found"]
    assert videos[1].warnings == ("nothing in it moves relative to the background",)


def test_densify_labels_stops_at_image_edges_between_points():
    rgb = np.full((60, 60, 3), 40, np.uint8)
    rgb[17:41, 19:45] = 200
    points = np.mgrid[2:60:4, 2:60:4].reshape(2, -1).T.astype(np.float32)
    x, y = points.astype(int).T
    [(track, (x0, y0, x1, y1), soft)] = densify_labels(rgb, points, 7 * (rgb[y, x, 0] == 200), 6)
    assert track == 7
    assert compute_iou(soft > 0.5, rgb[y0:y1, x0:x1, 0] == 200) > 0.93


def test_cli_applies_preset_and_settings_without_importing_model_runtimes(walker_and_hopper, hopper, tmp_path):
    videos = encode_video(tmp_path / "a.mp4", walker_and_hopper[0][:16]), encode_video(tmp_path / "b.mp4", hopper[:16])
    code = "import sys, vcoseg.cli as c; print(c.run(sys.argv[1:]), {'torch', 'onnxruntime'} & set(sys.modules))"
    options = "--method", "paper", "--preset", "published", "--set", "gamma=0.1", "--set", "mirror=True"
    command = [sys.executable, "-c", code, "action", *videos, "-o", tmp_path / "out", *options]
    assert subprocess.run(command, capture_output=True, text=True).stdout.endswith("0 set()\n")
    recorded = vcoseg.load(tmp_path / "out").options["parameters"]
    assert [recorded[name] for name in ("gamma", "mirror", "smoothness", "grid_step", "eta")] == [0.1, True, 50, 4, 0.2]


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ("gama=1", "choose from"),
        ("gamma=2", "gamma must be a finite number in [0, 1], got 2"),
        ("grid_step=2.5", "integer"),
        ("most_frames=3", "most_frames must be 0 or at least 8"),
        ("mirror=maybe", "true or false"),
    ],
)
def test_cli_rejects_invalid_settings(tmp_path, capsys, setting, cause):
    assert cli.run(["action", "a.mp4", "b.mp4", "-o", str(tmp_path), "--method", "paper", "--set", setting]) == 2
    assert cause in capsys.readouterr().err
