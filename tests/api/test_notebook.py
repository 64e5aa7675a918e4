"""The views of a result that a notebook uses."""
# ruff: noqa: F401 - `method_calls` is an imported fixture

import inspect
import os
import pickle
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from pipeline.color_method import GREEN, RED, method_calls, write_clip
from saved_results import VideoSpec, write_result

import vcoseg


@pytest.fixture
def track_ids():
    track_ids = np.zeros((5, 12, 16), np.uint8)
    track_ids[[0, 1, 3], 2:6, 3:8] = 1
    track_ids[1:, 8:10, 10:14] = 2
    return track_ids


@pytest.fixture
def result(tmp_path, track_ids):
    videos = VideoSpec(Path("/park.mp4"), track_ids, (0.9, 0.6)), VideoSpec(Path("/blank.mp4"), 0 * track_ids)
    return write_result(tmp_path / "out", *videos)


@pytest.fixture
def arrays():
    arrays = {name: np.full((3, 48, 64, 3), gray, np.uint8) for name, gray in (("left", 100), ("right", 150))}
    for array in arrays.values():
        array[1:, 16:32, 4:20] = 255, 0, 0
    return arrays


def find_object(videos, out=None, **options):
    return vcoseg.common_object(videos, out=out, progress=False, report=False, **options)


def test_masks_and_labels_load_as_one_array(result, track_ids):
    video = result["park"]
    np.testing.assert_array_equal(video.load_labels(), track_ids, strict=True)
    np.testing.assert_array_equal(video.load_masks(), track_ids > 0, strict=True)
    np.testing.assert_array_equal(video.load_masks(2, frames=slice(1, None, 2)), track_ids[1::2] == 2)
    with pytest.raises(KeyError, match="no track 3"):
        video.load_masks(3)


def test_tables_have_a_row_per_track_and_per_box(result):
    assert result.tabulate_tracks().to_numpy().tolist() == [
        ["park", 1, 1, "object", 0.9, 0, 4, 3, 0.0, 0.16, 0.12],
        ["park", 2, 1, "object", 0.6, 1, 5, 4, 0.04, 0.2, 0.16],
    ]
    boxes = result.tabulate_boxes()
    assert boxes.groupby("track_id").frame.agg(list).to_dict() == {1: [0, 1, 3], 2: [1, 2, 3, 4]}
    assert boxes.iloc[-1].tolist() == ["park", 2, 1, "object", 4, 0.16, 10, 8, 14, 10, 8, 0.6]
    assert boxes.equals(result["park"].tabulate_boxes())
    assert result["blank"].tabulate_boxes().dtypes.equals(boxes.dtypes)


def test_table_without_pandas_names_the_extra(result, monkeypatch):
    monkeypatch.setitem(sys.modules, "pandas", None)
    with pytest.raises(ModuleNotFoundError, match="extra `notebook`"):
        result.tabulate_tracks()


def test_lookup_by_name_and_short_repr(result):
    assert (list(result), "park" in result, result["blank"]) == (["park", "blank"], True, result.videos[1])
    with pytest.raises(KeyError, match="did you mean 'park'"):
        result["park.mp4"]
    assert repr(result["park"]) == "<VideoResult 'park': found, tracks=2, frames=5, size=16x12>"
    assert repr(result) == f"<Result object: classes=[None], found in 1 of 2 videos, folder={str(result.folder)!r}>"
    assert isinstance(result["park"], vcoseg.VideoResult)
    assert pickle.loads(pickle.dumps(result))["park"].mask(0).sum() == 20


def test_named_arrays_are_exported_and_drawn_after_the_run(arrays, tmp_path):
    result = find_object(arrays).save(tmp_path / "out")
    [directory] = result.export("yolo")
    [image] = directory.glob("images/*/right_00000.jpg")
    assert np.asarray(Image.open(image)).mean() == pytest.approx(150, abs=1)
    video = result["right"]
    np.testing.assert_array_equal(video.draw_overlay(0), arrays["right"][0])
    overlay = np.asarray(video.draw_overlay(-1))
    assert (overlay[0, 0].tolist(), overlay[24, 12].tolist()) == ([90, 90, 90], [204, 47, 51])
    assert video.detections(1)["class_name"].tolist() == ["red"]
    assert all("data:image/jpeg" in item._repr_html_() and "red" in item._repr_html_() for item in (result, video))


def test_loaded_result_takes_only_the_videos_that_were_segmented(arrays, tmp_path):
    loaded = vcoseg.load(find_object(arrays, tmp_path / "out").folder)
    with pytest.raises(vcoseg.InputError, match=r"was an array.*with_videos"):
        loaded.export("yolo")
    assert loaded.with_videos(arrays).export("yolo")
    with pytest.raises(vcoseg.InputError, match="the array left is no longer the video"):
        loaded.with_videos({"left": arrays["right"]})["left"].draw_overlay(0)
    with pytest.raises(KeyError, match="no video 'middle'"):
        loaded.with_videos({"middle": arrays["left"]})


def test_moved_file_is_read_from_its_new_path(tmp_path):
    clip = write_clip(tmp_path / "a.mp4", RED)
    result, moved = find_object(clip), clip.rename(tmp_path / "b.mp4")
    with pytest.raises(vcoseg.InputError, match=r"a\.mp4: no such file"):
        result["a"].draw_overlay(2)
    assert result.with_videos({"a": moved})["a"].read_image(2)[24, 12] == pytest.approx([255, 0, 0], abs=20)


@pytest.mark.parametrize("change", ["other masks", "other videos", "deleted"])
def test_result_whose_directory_was_overwritten_says_so(tmp_path, change):
    clip, out = write_clip(tmp_path / "a.mp4", RED, GREEN), tmp_path / "out"
    result = find_object(clip, out, find="red square")
    video = result["a"]
    os.utime(video.file.path, (1e9, 1e9))
    assert video.mask(1).any()
    if change == "deleted":
        shutil.rmtree(out)
    else:
        find_object({"a" if change == "other masks" else "b": clip}, out, find="green square", overwrite=True)
    uses = video.load_masks, result.tabulate_boxes, lambda: result.export("mot"), lambda: result.save(tmp_path / "copy")
    for use in uses:
        with pytest.raises(vcoseg.InputError, match="was overwritten or deleted after this result was loaded"):
            use()
    assert all("was overwritten" in item._repr_html_() for item in (result, video))


@pytest.mark.parametrize("result_type", [vcoseg.Result, vcoseg.VideoResult, vcoseg.Batch])
def test_signatures_can_be_inspected_for_help(result_type):
    methods = [member for name, member in inspect.getmembers(result_type, inspect.isfunction) if name[0] != "_"]
    assert all("self" in inspect.signature(method).parameters for method in methods)
