"""Repeated runs and exports of a single result."""
# ruff: noqa: F401, F811 - `method_calls` is an imported fixture

import errno
import gc
import json
import shutil
import tempfile
from functools import partial

import av
import pytest
from media import raise_if_called
from PIL import Image
from pipeline.color_method import BLUE, GREEN, RED, method_calls, read_files, write_clip

import vcoseg
from vcoseg.export.dataset import create_dataset
from vcoseg.export.options import ExportOptions

run_object = partial(vcoseg.common_object, progress=False)


@pytest.fixture
def videos(tmp_path):
    return [write_clip(tmp_path / f"clips/{name}.mp4", RED) for name in "ab"]


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def test_repeated_run_only_adds_missing_outputs(videos, out, method_calls):
    result = run_object(videos, out=out, report=False)
    result.export("coco", polygons=True)
    before = read_files(out / "coco")
    method_calls.clear()
    videos[0].touch()
    assert run_object(videos, out=out, export=["coco", "csv"], device="cpu", workers=1) == result
    assert not method_calls
    assert read_files(out / "coco") == before
    assert {"csv/tracks.csv", "report.html", "previews/a.mp4"} <= read_files(out).keys()


@pytest.mark.parametrize("options", [{"masks": False}, {"start": 0.03}, {"like": "a:0:4,16,20,32"}, {}])
def test_other_options_or_content_are_refused(videos, out, options):
    run_object(videos, out=out)
    if not options:
        write_clip(videos[0], RED, seed=1)
    with pytest.raises(vcoseg.InputError, match="another run; pass overwrite=True"):
        run_object(videos, out=out, **options)


def test_edited_files_survive_export_save_and_overwrite(videos, out, tmp_path, caplog):
    result = run_object(videos, out=out, export=["yolo", "csv"])
    label = min(out.glob("yolo/labels/*/*.txt")).relative_to(out)
    for file in (label, "csv/tracks.csv"):
        (out / file).write_text("edited")
    for copy in (result, result.save(tmp_path / "copy")):
        copy.export(["yolo", "csv"])
        assert (copy.folder / label).read_text() == (copy.folder / "csv/tracks.csv").read_text() == "edited"
        assert str(copy.folder / label) in caplog.text
    run_object(videos[:1], out=out, overwrite=True)
    assert read_files(out / "edited-files/1") == {label.as_posix(): b"edited", "csv/tracks.csv": b"edited"}
    assert not (out / "yolo").exists()


def test_save_over_the_same_result_keeps_the_exports_there(videos, out, tmp_path):
    result = run_object(videos, out=out)
    result.save(tmp_path / "copy").export("csv")
    result.export("mot")
    assert result.save(tmp_path / "copy") == result
    assert {"csv/tracks.csv", "mot/a.txt"} <= read_files(tmp_path / "copy").keys()


@pytest.mark.parametrize("has_report", [True, False])
@pytest.mark.parametrize("has_fingerprint", [True, False])
@pytest.mark.parametrize("is_directory", [True, False])
def test_export_of_a_replaced_source_is_refused(videos, out, is_directory, has_fingerprint, has_report):
    def write_source(seed):
        path = write_clip(videos[0], RED, seed=seed)
        if is_directory:
            (path := path.with_suffix("")).mkdir(exist_ok=True)
            with av.open(str(videos[0])) as container:
                for index, frame in enumerate(container.decode(video=0)):
                    Image.fromarray(frame.to_ndarray(format="rgb24")).save(path / f"{index}.bmp")
        return path

    run_object(write_source(seed=0), out=out, report=has_report, start=0.03)
    if not has_fingerprint:
        content = json.loads((out / "result.json").read_text())
        del content["videos"][0]["fingerprint"]
        (out / "result.json").write_text(json.dumps(content))
    if has_fingerprint or has_report:
        write_source(seed=0)  # only the modification time changes
    before = read_files(vcoseg.load(out).export("coco")[0])
    write_source(seed=1)
    with pytest.raises(vcoseg.InputError, match="no longer the video that was segmented"):
        vcoseg.load(out).export("coco")
    assert read_files(out / "coco") == before


@pytest.mark.parametrize("has_out", [True, False])
def test_failed_export_keeps_the_result_and_the_other_outputs(videos, tmp_path, monkeypatch, has_out):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr("vcoseg.export.mot.write", raise_if_called)
    with pytest.raises(vcoseg.VcosegError, match="mot was not written: RuntimeError") as caught:
        run_object(videos, out=tmp_path / "vcoseg-out" if has_out else None, export=["mot", "csv"])
    [out] = tmp_path.glob("vcoseg-*")
    assert str(out) in str(caught.value)
    assert vcoseg.load(out).videos[0].status == "found"
    assert [(out / name).exists() for name in ("mot", "csv", "report.html")] == [False, True, True]


def test_full_disk_during_an_export_is_an_os_error(videos, out, monkeypatch):
    def raise_disk_full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("vcoseg.export.mot.write", raise_disk_full)
    with pytest.raises(OSError, match="No space"):
        run_object(videos, out=out, export="mot")
    assert vcoseg.load(out).classes


def test_temporary_result_is_deleted_after_its_last_video(videos):
    result = run_object(videos)
    directory, video = result.folder, result.videos[0]
    del result
    gc.collect()
    assert video.mask(1).any()
    del video
    gc.collect()
    assert not directory.exists()


def test_export_of_a_temporary_result_outlives_it(videos, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    [directory] = run_object(videos).export("csv")
    gc.collect()
    assert len((directory / "tracks.csv").read_text().splitlines()) == 7
    assert list(directory.parent.iterdir()) == [directory]


def test_splits_and_category_ids_are_stable_when_videos_are_added(tmp_path, out):
    def read_dataset(result):
        dataset = create_dataset(result, ExportOptions(), {})
        clip = dataset.clips[0]
        categories = {
            item.box_xyxy[0] // 20: clip.tracks[item.track_id].class_id for item in clip.get_frame(0).instances
        }
        return categories, {clip.name: clip.assigned_split for clip in dataset.clips}

    videos = [write_clip(tmp_path / f"{index}.mp4", RED, GREEN, BLUE) for index in range(3)]
    categories, splits = read_dataset(run_object(videos, out=out, report=False))
    assert (categories, sorted(splits.values())) == ({RED: 1, GREEN: 2, BLUE: 3}, ["train", "train", "val"])
    videos += [write_clip(tmp_path / f"{index}.mp4", *[BLUE, GREEN][: 1 + index % 2]) for index in range(3, 8)]
    result = run_object(videos, out=out, report=False, overwrite=True)
    assert result.categories == (None, 2, 1)
    new_categories, new_splits = read_dataset(result)
    assert new_categories == {GREEN: 2, BLUE: 3}
    assert new_splits.items() >= splits.items()


def test_copy_without_hidden_files_is_exported_and_overwritten(videos, out, tmp_path):
    run_object(videos, out=out, export="yolo")
    copy = shutil.copytree(out, tmp_path / "copy", ignore=shutil.ignore_patterns(".*"))
    assert run_object(videos, out=copy) == vcoseg.load(out)
    vcoseg.load(copy).export("yolo")
    assert not (copy / "edited-files").exists()
    run_object(videos[:1], out=copy, overwrite=True)
    assert [path.name for path in (copy / "masks").iterdir()] == ["a.jsonl"]
