"""Sampling, class selection, destinations, and the layouts that CVAT and TrackEval read."""

import configparser
import json

import numpy as np
import pytest
import supervision
import yaml
from export_results import write_class_result, write_source
from media import encode_video
from pycocotools.coco import COCO

import vcoseg
from vcoseg.cli import run

ODD_NAME = 'a\x7f\x85\u2028: "é" #\U0001f98a'


@pytest.fixture(scope="module")
def tracks(tmp_path_factory):
    directory = tmp_path_factory.mktemp("sources")
    return {
        write_source(directory / "a.mp4", 6, seed=1): [("dog", 0, 6), ("car", 1, 2)],
        write_source(directory / "b.mp4", 6, seed=2): [("dog", 2, 5), (ODD_NAME, 0, 1)],
    }


@pytest.fixture
def result(tracks, tmp_path):
    return write_class_result(tmp_path / "out", tracks)


def read_config(directory):
    return yaml.safe_load((directory / "data.yaml").read_text(encoding="utf-8"))


def list_frame_indices(directory):
    return sorted(int(path.stem[-5:]) for path in directory.rglob("*.jpg"))


def test_yolo_boxes_needs_no_masks_and_has_only_the_keys_that_cvat_knows(tracks, tmp_path):
    [directory] = write_class_result(tmp_path / "out", tracks, masks=False).export("yolo-boxes")
    assert read_config(directory) == {"train": "images/train", "val": "images/val", "names": ["dog", "car", ODD_NAME]}
    [label_path] = directory.glob("labels/*/a_00001.txt")
    paths = directory / "images" / label_path.parent.name, label_path.parent, directory / "data.yaml"
    dataset = supervision.DetectionDataset.from_yolo(*map(str, paths))
    [detections] = (detections for path, _, detections in dataset if path.endswith("a_00001.jpg"))
    assert detections.xyxy == pytest.approx(np.array([[0, 8, 8, 24], [10, 8, 18, 24]]), abs=1e-3)
    assert detections.class_id.tolist() == [0, 1]


def test_every_keeps_multiples_and_drops_tracks_without_frames(result):
    directories = result.export(["ytvis", "coco", "yolo"], every=4)
    assert list(map(list_frame_indices, directories)) == [[0, 0, 4, 4]] * 3
    annotations = json.loads((directories[0] / "annotations.json").read_text())["annotations"]
    expected = [(1, [128, 128]), (1, [None, 128]), (3, [128, None])]
    assert [(item["category_id"], item["areas"]) for item in annotations] == expected


def test_max_frames_selects_one_frame_of_each_appearance(tmp_path):
    frames = np.full((20, 64, 96, 3), 90, np.uint8)
    frames[3, 8:24, :8], frames[18:] = (250, 0, 0), 10
    result = write_class_result(tmp_path / "out", {encode_video(tmp_path / "a.mp4", frames): [("dog", 0, 20)]})
    first, second = map(list_frame_indices, result.export(["coco", "yolo-boxes"], max_frames=3))
    assert first == second
    assert first in ([0, 3, 18], [0, 3, 19])


def test_classes_select_and_order_the_ids_and_keep_the_splits(result, caplog):
    [directory] = result.export("yolo")
    [label_path] = directory.glob("labels/*/a_00001.txt")
    assert run(["export", str(result.folder), "yolo", "--classes", "cat,car", "--classes", "dog"]) == 0
    assert read_config(directory)["names"] == ["cat", "car", "dog"]
    assert [line[0] for line in label_path.read_text().splitlines()] == ["2", "1"]
    assert [path.read_text() for path in directory.glob("labels/*/b_00000.txt")] == [""]
    result.export("yolo", classes=["car", "cow"])
    assert "['cow'] will have no annotations" in caplog.text
    assert {path.name[0] for path in directory.glob("labels/*/*")} == {"a"}


def test_classes_follow_a_rename_by_a_review(result):
    review = {"task": "object", "classes": [{"class": "dog", "name": "wolf"}]}
    (result.folder / "corrections.json").write_text(json.dumps(review))
    [directory] = vcoseg.load(result.folder).export("yolo", classes=["car", "dog"], images=False)
    assert read_config(directory)["names"] == ["car", "wolf"]
    assert [path.read_text()[0] for path in directory.glob("labels/*/b_00002.txt")] == ["1"]


def test_edited_label_is_not_reused_under_another_class_order(result):
    [label_path] = result.export("yolo", classes=["dog", "car"])[0].glob("labels/*/a_00001.txt")
    label_path.write_text("edited")
    result.export("yolo", classes=["car", "dog"])
    assert label_path.read_text().startswith("1 ")
    assert [path.read_text() for path in result.folder.glob("edited-files/**/*.txt")] == ["edited"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"classes": "cow"}, "names no class.*'dog', 'car'"),
        ({"classes": [1]}, "takes class names"),
        ({"every": 0}, "every must be"),
        ({"max_frames": 1.5}, "max_frames must be"),
        ({"merge_gap": float("nan")}, "merge_gap must be"),
        ({"simplify": -1}, "simplify must be at least 0 pixels"),
        ({"destination": ""}, "destination is an empty string"),
    ],
)
def test_invalid_option_is_refused(result, options, message):
    with pytest.raises(vcoseg.InputError, match=message):
        result.export("coco", **options)


def test_destination_keeps_edits_and_refuses_to_replace_another_result(result, tracks, tmp_path):
    destination = tmp_path / "datasets/first"
    assert result.export("yolo", destination=destination) == [destination / "yolo"]
    assert not (result.folder / "yolo").exists()
    [label_path] = destination.glob("yolo/labels/*/a_00000.txt")
    label_path.write_text("edited")
    result.export("yolo", destination=destination, every=2)
    assert (label_path.read_text(), list_frame_indices(destination)) == ("edited", [0, 0, 2, 2, 4, 4])
    other = write_class_result(tmp_path / "other", tracks)
    for path in (destination, result.folder):
        with pytest.raises(vcoseg.InputError, match="another result"):
            other.export("yolo", destination=path)


def test_coco_per_split_has_disjoint_videos_and_unique_cvat_tracks(result):
    [directory] = result.export("coco", per_split=True, simplify=1)
    splits = [COCO(directory / f"annotations/instances_{split}.json") for split in ("train", "val")]
    assert sorted(sorted({image["video"] for image in coco.imgs.values()}) for coco in splits) == [["a"], ["b"]]
    assert all((directory / "images" / image["file_name"]).is_file() for coco in splits for image in coco.imgs.values())
    annotations = [item for coco in splits for item in coco.anns.values()]
    ids = {(item["track_id"], item["attributes"]["track_id"], item["attributes"]["keyframe"]) for item in annotations}
    assert ids == {(1, 1, True), (2, 2, True), (1, 3, True), (2, 4, True)}
    assert {len(item["segmentation"][0]) for item in annotations} == {8}


def test_mot_has_a_ground_truth_sequence(result):
    directory = result.export("mot")[0] / "a"
    assert (directory / "gt/gt.txt").read_text().splitlines()[1:3] == ["2,1,1,9,8,16,1,1,1", "2,2,11,9,8,16,1,2,1"]
    labels = (directory / "gt/labels.txt").read_text(encoding="utf-8").splitlines()
    assert (labels[:2], len(labels)) == (["dog", "car"], 3)
    info = configparser.ConfigParser()
    info.read(directory / "seqinfo.ini")
    assert [info["Sequence"][key] for key in ("frameRate", "seqLength", "imWidth")] == ["25", "6", "96"]


def test_ytvis_has_aligned_files_in_separate_directories_for_trackeval(result):
    directory = result.export("ytvis", every=2, images=False)[0] / "trackeval"
    [annotations], [results] = (
        [json.loads(path.read_text()) for path in directory.glob(f"{pattern}/*.json")]
        for pattern in ("gt/youtube_vis_val", "trackers/youtube_vis_val/vcoseg/data")
    )
    for annotation, prediction in zip(annotations["annotations"], results, strict=True):
        assert list(map(bool, annotation["segmentations"])) == list(map(bool, prediction["segmentations"]))
