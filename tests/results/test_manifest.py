"""The files of a result, and loading them."""
# ruff: noqa: F401 - `method_calls` is an imported fixture

import json
import sys

import numpy as np
import pytest
from media import stack_masks
from pipeline.color_method import RED, method_calls, read_files, write_clip

import vcoseg


@pytest.fixture
def result(tmp_path):
    videos = [write_clip(tmp_path / f"{name}.mp4", RED) for name in "ab"]
    return vcoseg.common_object(videos, out=tmp_path / "out", export="yolo", progress=False)


def test_saved_result_is_identical_and_loads_after_a_move(result, tmp_path):
    copy = result.save(tmp_path / "copy")
    assert read_files(copy.folder) == read_files(result.folder)
    moved = vcoseg.load(copy.folder.rename(tmp_path / "moved"))
    assert moved == result
    assert np.array_equal(stack_masks(moved.videos[1]), stack_masks(result.videos[1]))


def test_files_are_plain_json(result):
    manifest = json.loads((result.folder / "result.json").read_text())
    assert manifest["format_version"] == 1
    video = manifest["videos"][0]
    assert (video["name"], video["status"], video["frames"], video["width"]) == ("a", "found", 3, 64)
    assert video["spans"] == [{"start_frame": 0, "end_frame": 3, "start_seconds": 0, "end_seconds": 0.12}]
    line = json.loads((result.folder / video["masks"]).read_text().splitlines()[2])
    rows, columns = np.nonzero(result.videos[0].mask(2))
    assert (line["frame"], line["seconds"], line["instances"][0]["mask"]["size"]) == (2, 0.08, [48, 64])
    assert line["instances"][0]["box_xyxy"] == [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems require Unicode file names")
def test_file_name_that_is_not_utf8_survives_a_round_trip(tmp_path):
    path = write_clip(tmp_path / "clips/caf\udce9/a.mp4", RED)
    write_clip(path.with_name("caf\udce9.mp4"), RED)
    for _ in range(2):
        batch = vcoseg.batch("object", tmp_path / "clips", tmp_path / "out", export="mot", progress=False)
    assert batch.result("caf\udce9").classes[0].videos == ("a", "caf\udce9")


def test_missing_frame_or_track_raises(result):
    video = result.videos[0]
    assert video.frame(-1).index == 2
    with pytest.raises(IndexError, match="0 to 2"):
        video.mask(3)
    with pytest.raises(KeyError, match="no track 9"):
        video.mask(0, track_id=9)


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("result.json", '"videos": [', "", "damaged"),
        ("result.json", '"format_version": 1', '"format_version": 99', "upgrade vcoseg"),
        ("result.json", '"name": "a"', '"name": "../a"', "not a valid video name"),
        ("result.json", '"side_files": []', '"side_files": ["../a"]', "outside the result"),
        ("result.json", '"class_id": 1', '"class_id": "car"', r"videos\[0\].tracks\[0\].class_id"),
        ("masks/b.jsonl", "\n", "", "truncated"),
        ("masks/b.jsonl", '"track_id"', '"track"', "b.jsonl is damaged"),
    ],
)
def test_damaged_result_is_refused_with_the_cause(result, file, old, new, message):
    (result.folder / file).write_text((result.folder / file).read_text().replace(old, new))
    with pytest.raises(vcoseg.InputError, match=message):
        vcoseg.load(result.folder).videos[1].frame(0)


def test_unfinished_directory_is_refused(tmp_path):
    with pytest.raises(vcoseg.InputError, match="did the run finish"):
        vcoseg.load(tmp_path)


def test_save_refuses_a_directory_with_foreign_files(result, tmp_path):
    (out := tmp_path / "foreign").joinpath("masks").mkdir(parents=True)
    (out / "masks/a.jsonl").write_text("user's")
    with pytest.raises(vcoseg.InputError, match="already holds masks"):
        result.save(out)
    with pytest.raises(vcoseg.InputError, match="not written by vcoseg"):
        result.save(out, overwrite=True)
    assert read_files(out) == {"masks/a.jsonl": b"user's"}


@pytest.mark.parametrize("file", ["previews/a.mp4", "yolo/images/train"])
def test_input_inside_the_result_is_never_overwritten(result, file):
    with pytest.raises(vcoseg.InputError, match="part of the result"):
        vcoseg.common_object(result.folder / file, out=result.folder, overwrite=True)
