"""Directories that vcoseg 0.1.0 wrote. The batch is stored without its report, and with its clips under `/clips`."""
# ruff: noqa: F401, F811 - `method_calls` is an imported fixture

import os
import shutil
from pathlib import Path

import pytest
from media import compute_iou, encode_video, make_car, render_clip, stack_masks
from pipeline.color_method import RED, method_calls, read_files, write_clip

import vcoseg

FIXTURES = Path(__file__).parents[1] / "result"


def render_car(landscape):
    return render_clip(landscape, make_car((0, 0.3, 0.6), (1, 0.5, 0.6)), frames=6, size_wh=(256, 144))


@pytest.fixture
def out(tmp_path):
    """The batch and its clips, with modification times in the order that they were written."""
    (tmp_path / "clips/car").mkdir(parents=True)
    for name in ("meadow", "desert"):
        os.utime(encode_video(tmp_path / f"clips/car/{name}.mp4", render_car(name)[0]), (1e9, 1e9))
    out = shutil.copytree(FIXTURES / "format-1-batch", tmp_path / "out")
    for file, content in read_files(out).items():
        (out / file).write_bytes(content.replace(b"/clips/", f"{tmp_path.as_posix()}/clips/".encode()))
        os.utime(out / file, (1.1e9, 1.1e9))
    return out


def run_batch(out):
    return vcoseg.batch("object", out.parent / "clips", out, report=False, progress=False)


def test_result_loads():
    result = vcoseg.load(FIXTURES / "format-1")
    assert [(video.name, video.status, video.frames) for video in result.videos] == [
        ("video0", "found", 6),
        ("video1", "found", 6),
        ("video2", "holds_something_else", 6),
    ]
    assert (result.classes[0].videos, result.classes[0].name) == (("video0", "video1"), None)
    assert (result.label, result.label_is_query) == (None, False)
    assert result.videos[0].spans[0].end_seconds == 0.24
    assert result.videos[2].passed_over[0].box_xyxy == (76, 50, 104, 124)
    assert compute_iou(stack_masks(result.videos[0]), render_car("meadow")[1] == 1) > 0.85


def test_result_is_saved_and_exported(tmp_path):
    [directory] = vcoseg.load(FIXTURES / "format-1").save(tmp_path).export("davis")
    assert len(list(directory.glob("*/*.png"))) == 18


def test_same_command_neither_refuses_nor_recomputes(out, method_calls):
    batch, before = vcoseg.load_batch(out), read_files(out)
    assert run_batch(out) == batch
    assert vcoseg.common_object(out.parent / "clips/car", out=out / "car", report=False) == batch.result("car")
    assert not method_calls
    assert {file for file, content in read_files(out).items() if before.get(file) != content} == {".written.json"}


def test_export_keeps_the_splits_and_an_edited_label(out, caplog):
    labels = set(out.glob("yolo/labels/*/*"))
    min(labels).write_text("edited")
    vcoseg.load_batch(out).export("yolo")
    assert set(out.glob("yolo/labels/*/*")) == labels
    assert len(list(out.glob("yolo/images/*/*"))) == 12
    assert min(labels).read_text() == "edited"
    assert f"kept edited files: {min(labels)}" in caplog.text


def test_update_keeps_splits_and_class_ids_and_deletes_no_file_without_a_hash(out):
    before = read_files(out)
    for name in "ab":
        write_clip(out.parent / f"clips/ball/{name}.mp4", RED)
    assert run_batch(out).categories == ("car", "ball")
    after = read_files(out)
    assert before.keys() <= after.keys()
    assert {content for file, content in before.items() if file != ".written.json"} <= set(after.values())
