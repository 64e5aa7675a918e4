"""Caching, copies, progress and the frame cache."""
# ruff: noqa: F401, F811 - `method_calls` is an imported fixture

import errno
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from media import raise_if_called, read_frames_files
from pipeline.color_method import BLUE, RED, ColorMethod, method_calls, write_clip

import vcoseg
from vcoseg import cli
from vcoseg.pipeline.runner import Job, Pipeline, Scheduler
from vcoseg.results.output_directory import lock_output_directory
from vcoseg.video.frame_cache import FrameCache
from vcoseg.video.inputs import open_inputs

HINT = "a:0:4,16,20,32"


@pytest.fixture
def videos(tmp_path):
    return [write_clip(tmp_path / f"{name}.mp4", RED) for name in "ab"]


@pytest.mark.parametrize("kept_fraction", [0, 0.5, 1])
def test_interrupted_run_resumes_from_valid_cache_files_and_rebuilds_truncated_ones(
    videos, tmp_path, monkeypatch, method_calls, kept_fraction
):
    out, options = tmp_path / "out", {"like": HINT, "report": False, "progress": False}
    expected = read_frames_files(vcoseg.common_object(videos, **options))
    with monkeypatch.context() as patch, pytest.raises(RuntimeError):
        patch.setattr("vcoseg.pipeline.runner.assemble_video", raise_if_called)
        vcoseg.common_object(videos, out=out, **options)
    assert [path.name for path in out.iterdir()] == [".cache"]
    paths = list(out.rglob("*.npz"))
    assert {path.suffixes[0] for path in paths} == {".timeline", ".analysis", ".query", ".segmentation"}
    for path in paths:
        path.write_bytes(path.read_bytes()[: int(path.stat().st_size * kept_fraction)])
    method_calls.clear()
    assert read_frames_files(vcoseg.common_object(videos, out=out, **options)) == expected
    recomputed = {} if kept_fraction == 1 else {"analyze": 2, "extend_analysis": 2, "segment": 2}
    assert method_calls == {"match": 1} | recomputed


def test_only_a_changed_input_is_analyzed_again(videos, tmp_path, method_calls):
    vcoseg.common_object(videos, out=tmp_path / "out", progress=False)
    write_clip(videos[1], BLUE)
    result = vcoseg.common_object(videos, out=tmp_path / "out", overwrite=True, progress=False)
    assert result.videos[1].frame(0).instances[0].box_xyxy == pytest.approx((44, 16, 60, 32), abs=1)
    assert method_calls["analyze"] == 3


def test_copy_is_not_computed_and_gets_the_result_of_its_original(videos, tmp_path, method_calls):
    copy = shutil.copy(videos[0], tmp_path / "copy.mp4")
    result = vcoseg.common_object([copy, *videos], like="copy:0:4,16,20,32", progress=False)
    assert (method_calls["analyze"], method_calls["segment"]) == (2, 2)
    assert read_frames_files(result)["copy"] == read_frames_files(result)["a"]
    assert result.classes[0].videos == ("copy", "a", "b")
    assert result.videos[0].warnings == ("it is a copy of a, and the two count as one video",)


def test_inputs_that_are_all_copies_are_matched_with_each_other(videos, tmp_path):
    result = vcoseg.common_action([videos[0], shutil.copy(videos[0], tmp_path / "copy.mp4")], progress=False)
    assert [(video.status, video.warnings) for video in result.videos] == [("found", ())] * 2


def test_progress_advances_for_each_chunk_of_the_query_stage(videos, tmp_path):
    job, steps = Job("object", open_inputs(videos, 25), {"like": [HINT], "masks": True}), []
    with lock_output_directory(tmp_path / "out") as directory, ThreadPoolExecutor(1) as executor:
        scheduler = Scheduler(executor, lambda amount, title=None: steps.append((title or steps[-1][0], amount)))
        Pipeline(job, directory, scheduler, FrameCache()).compute_result(ColorMethod(job.distinct_hints), {}, tmp_path)
    assert [amount for title, amount in steps if title == "Searching" and amount] == [0.06, 0.06]
    assert sum(amount for _, amount in steps) == pytest.approx(0.92)


def test_report_and_exports_read_the_frame_cache_which_is_then_freed(videos, tmp_path, monkeypatch):
    frame_cache, match = FrameCache(), ColorMethod.match
    monkeypatch.setattr("vcoseg.api.session.FrameCache", lambda: frame_cache)
    key = open_inputs(videos[:1], 25)["a"].key

    def delete_video_and_match(self, analyses):
        assert frame_cache.get_frames(key)
        videos[0].unlink()
        return match(self, analyses)

    monkeypatch.setattr(ColorMethod, "match", delete_video_and_match)
    vcoseg.common_object(videos, out=tmp_path / "out", export="coco", progress=False)
    assert (tmp_path / "out/previews/a.mp4").is_file()
    assert (tmp_path / "out/coco/images/a/00002.jpg").is_file()
    assert frame_cache.get_frames(key) is None


def test_full_disk_is_reported_and_keeps_the_previous_result(videos, tmp_path, capsys, monkeypatch):
    def raise_disk_full(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    previous = vcoseg.common_object(videos[0], out=tmp_path / "out", progress=False)
    monkeypatch.setattr(np, "savez_compressed", raise_disk_full)
    assert cli.run(["object", str(videos[1]), "-o", str(tmp_path / "out"), "--overwrite"]) == 1
    assert "no space" in capsys.readouterr().err
    assert vcoseg.load(tmp_path / "out") == previous
