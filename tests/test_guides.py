"""Run every command and Python example of the three task guides, in order, on short clips."""

import dataclasses
import json
import re
import shlex
from pathlib import Path

import av
import pytest
import yaml
from export_results import read_rows
from media import compute_iou, render_clip

import vcoseg
from vcoseg.cli import run
from vcoseg.demo.run import ACTION_SCENES, SCENES, write_clip

GUIDES = Path(__file__).parents[1] / "docs/guides"


@pytest.fixture(autouse=True)
def use_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run_guide(name, task, correction):
    """Run the guide with a review file of one correction, and return its commands that are not vcoseg's."""
    Path("review.json").write_text(json.dumps({"task": task, "corrections": [correction]}))
    other_commands = []
    for language, code in re.findall(r"```(\w+)\n(.*?)```", (GUIDES / name).read_text(encoding="utf-8"), re.DOTALL):
        if language == "python":
            exec(code, {})
        for program, *arguments in map(shlex.split, code.splitlines() if language == "sh" else ()):
            if program == "vcoseg":
                assert run(arguments) == 0, arguments
            else:
                other_commands.append([program, *arguments])
    return other_commands


def test_cut_out_guide_gives_the_matte_of_the_car():
    scene = dataclasses.replace(SCENES["meadow"], frames=3, pan=0.02)
    car = dataclasses.replace(scene.actors[0], path=[(0, 0.44, 0.5), (1, 0.46, 0.5)])
    write_clip(dataclasses.replace(scene, actors=[car]), Path("a.mp4"))
    run_guide("cut-out.md", "object", {"clip": "a", "track": 1, "frames": [0, 1], "decision": "reject"})
    with av.open("mattes/cutout/a.mov") as container:
        first, _, last = (frame.to_ndarray(format="rgba")[..., 3] > 127 for frame in container.decode(video=0))
    assert not first.any()
    assert compute_iou(last, render_clip("meadow", car, frames=3, pan=0.02, seed=scene.seed)[1][-1] > 0) > 0.8


def test_long_footage_guide_lists_the_finds_that_were_not_rejected():
    for name, scene in zip(("footage.mp4", "example.mp4"), ACTION_SCENES.values(), strict=True):
        write_clip(dataclasses.replace(scene, frames=scene.frames * 5 // 8, size_wh=(256, 144)), Path(name))
    run_guide("long-footage.md", "action", {"clip": "example", "decision": "reject"})
    tables = [read_rows(Path("found", file)) for file in ("visits/visits.csv", "clips/index.csv", "reel/index.csv")]
    assert [[row["video"] for row in rows] for rows in tables] == [["footage"]] * 3
    files = re.findall(r"^\| `(.*?)` \|", (GUIDES / "long-footage.md").read_text(encoding="utf-8"), re.MULTILINE)
    assert [Path("found", file).exists() for file in files] == [True] * 5


def test_training_guide_ends_with_a_dataset_that_the_trainer_finds():
    car, duck = SCENES["meadow"].actors
    for name, actor, seed in (("car/a", car, 1), ("car/b", car, 2), ("duck/c", duck, 3)):
        actor = dataclasses.replace(actor, size=0.6, path=[(0, 0.45, 0.55), (1, 0.5, 0.55)])
        scene = dataclasses.replace(SCENES["meadow"], actors=[actor], frames=3, size_wh=(256, 144), pan=0.02, seed=seed)
        write_clip(scene, Path(f"clips/{name}.mp4"))
    correction = {"label": "duck", "clip": "c", "frames": [0, 1], "decision": "reject"}
    [[program, *arguments]] = run_guide("training-set.md", "object", correction)
    config_path = Path(dict(argument.split("=") for argument in arguments[2:])["data"])
    config = yaml.safe_load(config_path.read_text())
    assert (program, config["names"]) == ("yolo", ["duck", "car"])
    assert all(any((config_path.parent / config[split]).glob("*.jpg")) for split in ("train", "val"))
    labels = {path.stem: path.read_text()[:1] for path in config_path.parent.glob("labels/*/*.txt")}
    expected = {f"{name}_{index:05d}": "1" for name in "ab" for index in range(3)}
    assert labels == expected | {"c_00001": "0", "c_00002": "0"}
    assert Path("release/coco/annotations/instances_val.json").is_file()
    assert not vcoseg.load_batch("dataset").failures
