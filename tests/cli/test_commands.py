import dataclasses
import logging
import os
import re
import shutil
import subprocess
import sys

import numpy as np
import pytest
from media import compute_iou, encode_video, make_car, render_clip, stack_masks
from PIL import Image
from saved_results import VideoSpec, write_result

import vcoseg
from vcoseg import cli
from vcoseg.api.config import RunConfig
from vcoseg.cli.commands import app
from vcoseg.cli.options import flags_to_options
from vcoseg.cli.output import print_batch
from vcoseg.demo.run import ACTION_SCENES, SCENES
from vcoseg.demo.scenes import Actor
from vcoseg.models.status import describe_models
from vcoseg.results.batch_table import Group, Row


def run_cli(*arguments):
    return cli.run(list(map(str, arguments)))


def test_demo_finds_the_cars_and_the_hopping_actors(tmp_path, capsys):
    assert run_cli("demo", "-o", tmp_path) == 0
    output = capsys.readouterr()
    assert re.search("vcoseg: Analy[sz]ing", output.err)
    assert "Found a common object in 3 of 3 videos" in output.out
    assert f"Look at {tmp_path / 'demo.png'}" in output.out
    with Image.open(tmp_path / "demo.png") as image:
        assert image.width > 3 * 512
    for video, scene in zip(vcoseg.load(tmp_path / "object").videos, SCENES.values(), strict=True):
        _, labels = render_clip(scene.landscape, *scene.actors, pan=scene.pan, seed=scene.seed)
        label = [actor.sprite for actor in scene.actors].index("car") + 1
        assert compute_iou(stack_masks(video), labels == label) > 0.9
        assert f"{video.name} found 0:00.00-0:01.44 car 1 {video.confidence:.2f}" in " ".join(output.out.split())
    scene = ACTION_SCENES["three-walkers"]
    _, labels = render_clip(scene.landscape, *scene.actors, frames=scene.frames, pan=scene.pan, seed=scene.seed)
    hoppers = vcoseg.load(tmp_path / "action").videos[0]
    assert len(hoppers.tracks) == 2
    assert compute_iou(stack_masks(hoppers), labels % 2 == 1) > 0.75
    assert not stack_masks(hoppers)[labels == 2].any()
    assert run_cli("demo", "-o", tmp_path) == 0


def test_object_with_nothing_in_common_exits_with_0_and_names_the_closest_pair(tmp_path, capsys):
    cars = encode_video(
        tmp_path / "car.mp4", render_clip("meadow", make_car((0, 0.3, 0.6), (1, 0.6, 0.6)), frames=13)[0]
    )
    walker = Actor("walker", (200, 60, 130), 0.6, [(0, 0.3, 0.6), (1, 0.5, 0.6)])
    walkers = encode_video(tmp_path / "walker.mp4", render_clip("desert", walker, frames=13, seed=1)[0])
    assert run_cli("object", cars, walkers, "-o", tmp_path / "out", "--export", "davis") == 0
    assert "Nothing in common. The closest were car (frame" in capsys.readouterr().out
    result = vcoseg.load(tmp_path / "out")
    assert result.classes == ()
    assert result.closest_match.likeness < result.closest_match.needed_likeness
    assert [(video.status, video.spans) for video in result.videos] == [("holds_something_else", ())] * 2
    assert len(list((tmp_path / "out" / "davis" / "car").iterdir())) == 13


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["missing.mp4"], "missing.mp4: no such file"),
        (["--export", "gif"], "'gif'; choose from: davis"),
        (["--workers", "0"], "--workers must be at least 1, got 0"),
        (["--fps", "nan"], "--fps must be from 0.0001 to 10000, got nan"),
        (["--fps", "1e9"], "--fps must be from 0.0001 to 10000, got 1000000000.0"),
        (["--models", ""], "an argument is empty"),
        (["--models", "nowhere"], "hf download"),
        (["--start", "2", "--end", "1"], "--start must be at least 0 and less than --end, got 2.0 and 1.0"),
        (["--no-masks", "--export", "davis"], "'davis' needs masks, which --no-masks omits"),
        (["--min-confidence", "2"], "confidence must be"),
        (["--like", "meadow:1"], "NAME:FRAME"),
        (["--like", "other:1:0,0,9,9"], "such as: meadow"),
        (["--like", "meadow:1:9,9,5,5"], "x0 < x1"),
        (["--like", "meadow:1:600,0,700,9"], "512x288"),
        (["--like", "meadow:1:0,0,9,9", "--method", "paper"], "--method paper does not support hints"),
        (["--set", "rounds=1"], "pass --method paper"),
        (["--method", "paper", "--quality", "best"], "does not support --quality best; use --preset or --set"),
        (["--frobnicate"], "--frobnicate"),
    ],
)
def test_invalid_input_exits_with_2_before_anything_is_written(clips, tmp_path, capsys, options, cause):
    assert run_cli("object", clips["meadow"], *options, "-o", tmp_path / "out") == 2
    assert cause in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


@pytest.mark.skipif(sys.platform == "win32", reason="Windows forbids these names")
def test_summary_escapes_markup_and_control_characters_in_file_names(clips, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    name = '[bold]cam1:猫\x1b[2J "a", %d.mp4'
    shutil.copy(clips["meadow"], name)
    assert run_cli("object", name, "-o", "out:1", "--export", "davis", "--end", 0.2) == 0
    assert '[bold]cam1:猫\\x1b[2J "a", %d ' in capsys.readouterr().out
    assert (tmp_path / "out:1" / "davis" / name[:-4] / "00004.png").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"workers": 0}, "^workers must be at least 1, got 0"),
        ({"start": 2, "end": 1}, "^start must be at least 0 and less than end, got 2 and 1"),
        ({"method": "paper", "quality": "best"}, "^method='paper' does not support quality='best'; use parameters"),
        ({"device": "tpu"}, "^unknown device 'tpu'; choose from: auto"),
        ({"like": 3}, "^like takes a vcoseg.Hint, .* got 3"),
        ({"masks": False, "export": "davis"}, "masks=False omits"),
    ],
)
def test_errors_in_python_name_arguments_instead_of_flags(clips, options, message):
    with pytest.raises(vcoseg.InputError, match=message):
        vcoseg.common_object(clips["meadow"], **options)


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("", {}),
        ("--no-masks --no-report --overwrite", {"masks": False, "report": False, "overwrite": True}),
        ("--export csv --export vtt --min-confidence 0.5", {"export": ["csv", "vtt"], "min_confidence": 0.5}),
        ("--like a:1:0,0,9,9 --like b:2:1,1,5,5", {"like": ["a:1:0,0,9,9", vcoseg.Hint("b", 2, (1, 1, 5, 5))]}),
        ("--start 1 --end 2.5 --workers 3 --quality fast", {"start": 1, "end": 2.5, "workers": 3, "quality": "fast"}),
        (
            "--method paper --preset published --set gamma=0.1",
            {"method": "paper", "parameters": dataclasses.replace(vcoseg.GuoParameters.published(), gamma=0.1)},
        ),
    ],
)
def test_flags_give_the_same_config_as_keyword_arguments(flags, expected):
    _, bound, _ = app.parse_args(["action", *flags.split(), "a.mp4", "-o", "out"], exit_on_error=False)
    options = flags_to_options(bound.kwargs["flags"], "action")
    assert (bound.args, options.pop("out").name) == ((["a.mp4"],), "out")
    assert RunConfig.from_options("action", options) == RunConfig.from_options("action", expected)


def write_square_result(directory):
    track_ids = np.zeros((2, 32, 32), np.uint8)
    track_ids[:, 4:8, 4:8] = 1
    return write_result(directory, VideoSpec(directory.parent / "square.mp4", track_ids)).folder


def test_output_escapes_characters_that_stdout_cannot_encode(tmp_path):
    command = [sys.executable, "-m", "vcoseg", "export", write_square_result(tmp_path / "猫"), "davis"]
    assert b"\\u732b" in subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "cp1252"})


def test_export_passes_its_flags_to_the_writers(tmp_path, capsys):
    directory = write_square_result(tmp_path / "out")
    assert run_cli("export", directory, "coco", "mot", "--polygons", "--no-images") == 0
    assert capsys.readouterr().out == f"Wrote {directory / 'coco'}\nWrote {directory / 'mot'}\n"
    assert '"segmentation":[[4,4,4,8,8,8,8,4]]' in (directory / "coco/annotations.json").read_text()
    assert run_cli("export", directory, "vtt", "--min-confidence", 0.95) == 0
    assert (directory / "vtt/square.vtt").read_text() == "WEBVTT\n"


def test_library_warnings_are_printed_once_per_command(tmp_path, capsys):
    for name in ("first", "second"):
        assert run_cli("export", write_square_result(tmp_path / name), "yolo", "--no-images") == 0
        assert capsys.readouterr().err.count("vcoseg: warning: yolo: images/val is empty") == 1
    assert not logging.getLogger("vcoseg").handlers


def test_warning_is_escaped_and_printed_above_a_live_progress_bar():
    code = """
import logging
from vcoseg import cli
from vcoseg.execution.progress import show_progress_bar

@cli.app.command
def warn():
    with show_progress_bar("Working", 1, show=True):
        logging.getLogger("vcoseg.module").warning("%s", "[bold]a\\x1b[2J\\nb")

cli.run(["warn"])
"""
    environment = os.environ | {"TTY_COMPATIBLE": "1", "TERM": "xterm", "COLUMNS": "80"}
    stderr = subprocess.run([sys.executable, "-c", code], capture_output=True, env=environment, check=True).stderr
    before, after = stderr.split(
        b"\r\x1b[2K" + rb"vcoseg: warning: [bold]a\x1b[2J\nb"
    )  # the bar's line is erased first
    assert b"Working" in before
    assert b"Working" in after


@pytest.mark.parametrize(
    ("outcomes", "expected"),
    [
        ([("unchecked", None)], "No clip could be checked. 1 clip unchecked: a label needs 2 distinct readable clips."),
        ([("empty", 0.9), ("found", 0.1)], "1 of 2 checked clips may be mislabeled.\n"),
        (
            [("found", 0.1), ("found", 0.1), ("unchecked", None), ("unreadable", None)],
            "0 of 2 checked clips may be mislabeled. 1 clip unchecked: a label needs 2 distinct readable clips. "
            "1 clip unreadable or in a failed group.",
        ),
    ],
)
def test_batch_summary_counts_only_checked_clips(tmp_path, capsys, outcomes, expected):
    rows = tuple(
        Row("car", "clip", "clip.mp4", None, status, doubt, 0, None, None, 0, "") for status, doubt in outcomes
    )
    print_batch(vcoseg.Batch("object", "", (Group("car", "car"),), rows, folder=tmp_path))
    assert expected in capsys.readouterr().out


def test_info_prints_the_version_and_the_status_of_the_models(capsys):
    assert run_cli("info") == 0
    output = capsys.readouterr().out
    assert output.startswith(f"vcoseg {vcoseg.__version__} on Python 3.")
    assert set(describe_models()) < set(output.splitlines())
