"""Corrections: their effect on results and exports, and their survival of reruns."""

import csv
import json
from collections import Counter

import pytest
import yaml
from pipeline.color_method import BLUE, GREEN, RED, method_calls, read_files, write_clip

import vcoseg
from vcoseg import review

__all__ = ["method_calls"]


def run(tmp_path, **options):
    return vcoseg.common_object(sorted(tmp_path.glob("*.mp4")), out=tmp_path / "out", progress=False, **options)


def list_classes(result):
    return {video.name: [video.class_names[track.class_id] for track in video.tracks] for video in result.videos}


def count_coco_annotations(directory):
    """Return the category names, and the number of annotations of each video and category."""
    coco = json.loads((directory / "coco" / "annotations.json").read_text())
    names = {item["id"]: item["name"] for item in coco["categories"]}
    videos = {item["id"]: item["file_name"].split("/")[-2] for item in coco["images"]}
    counts = Counter((videos[item["image_id"]], names[item["category_id"]]) for item in coco["annotations"])
    return list(names.values()), dict(counts)


@pytest.fixture
def out(tmp_path):
    for name, colors in {"a": (RED, GREEN), "b": (RED, GREEN), "c": (RED,)}.items():
        write_clip(tmp_path / f"{name}.mp4", *colors)
    return run(tmp_path, export=["coco", "yolo"]).folder


def test_corrections_reach_exports_and_restore_gives_the_original_files(out):
    original = read_files(out)
    corrections = [
        {"clip": "a", "track": 1, "frames": [1, 2], "class": "fox"},
        {"clip": "a", "track": 2, "decision": "reject"},
        {"clip": "b", "frames": [0, 2], "decision": "reject"},
        {"clip": "c", "decision": "reject"},
    ]
    result = review(out, {"classes": [{"class": "red", "name": "dog"}], "corrections": corrections})
    expected = ["dog", "green", "fox"], {("a", "dog"): 2, ("a", "fox"): 1, ("b", "dog"): 1, ("b", "green"): 1}
    assert count_coco_annotations(out) == expected
    assert yaml.safe_load((out / "yolo/data.yaml").read_text())["names"] == expected[0]
    assert [path.stem for path in out.glob("yolo/labels/*/[bc]_*")] == ["b_00002"]  # not background either
    assert [(track.id, track.confidence) for track in result["a"].tracks] == [(1, 0.9), (3, 1.0)]
    assert [(span.start_seconds, span.end_seconds) for span in result["a"].tracks[1].spans] == [(0.04, 0.08)]
    assert result["c"].status == "empty"
    assert list_classes(result.save(out.parent / "copy")) == list_classes(result)

    review(out, restore=True)
    assert {file: data for file, data in read_files(out).items() if "edited-files" not in file} == original
    review(out, out / "edited-files/1/corrections.json")
    assert count_coco_annotations(out) == expected


def test_corrections_follow_content_when_a_rerun_renumbers_classes_and_renames_clips(out, tmp_path, caplog):
    corrections = [{"clip": "a", "track": 2, "decision": "reject"}, {"clip": "c", "class": "green "}]
    review(out, {"classes": [{"class": "red", "name": "dog"}], "corrections": corrections})
    (tmp_path / "a.mp4").rename(tmp_path / "z.mp4")
    for name in "de":
        write_clip(tmp_path / f"{name}.mp4", GREEN)
    result = run(tmp_path, overwrite=True)
    assert [item.name for item in result.classes] == ["green", "dog"]
    assert list_classes(result) == {"b": ["green", "dog"], "c": ["green"], "d": ["green"], "e": ["green"], "z": ["dog"]}

    write_clip(tmp_path / "c.mp4", RED, seed=1)
    assert list_classes(run(tmp_path, overwrite=True))["c"] == ["dog"]
    assert "have no effect, because their tracks are not in the result: c" in caplog.text


def test_later_reviews_add_to_earlier_ones_and_merged_classes_follow_a_rename(out):
    review(out, {"classes": [{"class": "green", "name": "red"}], "corrections": [{"clip": "c", "decision": "reject"}]})
    review(out, {"classes": [{"class": "red", "name": "square"}]})
    assert count_coco_annotations(out) == (["square"], {("a", "square"): 6, ("b", "square"): 6})
    changes = {"classes": [{"class": "green", "merge_into": None}, {"class": "square", "name": "box"}]}
    result = review(out, changes | {"corrections": [{"clip": "c", "decision": "restore"}]})
    assert list_classes(result) == {"a": ["box", "green"], "b": ["box", "green"], "c": ["box"]}
    result = review(out, {"classes": [{"class": "red", "name": "green"}, {"class": "green", "name": "red"}]})
    assert list_classes(result)["a"] == ["green", "red"]


def test_accepted_track_passes_min_confidence(out):
    review(out, {"corrections": [{"clip": "c", "decision": "accept"}]}).export("coco", min_confidence=0.95)
    assert count_coco_annotations(out)[1] == {("c", "red"): 3}


def test_invalid_review_names_the_cause_and_changes_nothing(out):
    original = read_files(out)
    for content, message in [
        ({"corrections": [{"clip": "x", "decision": "reject"}]}, "there is no clip 'x'"),
        ({"corrections": [{"clip": "c", "track": 2, "decision": "reject"}]}, r"no predicted track 2; .* \[1\]"),
        ({"corrections": [{"clip": "c", "frames": [1, 4], "decision": "reject"}]}, "must end by 3"),
        ({"corrections": [{"clip": "c", "frames": [1, 1], "decision": "reject"}]}, "start < end"),
        ({"corrections": [{"clip": "c", "desicion": "reject"}]}, "unknown field `desicion`"),
        ({"corrections": [{"clip": "c", "decision": "reject", "fingerprint": "0", "anchors": []}]}, "another result"),
        ({"classes": [{"class": "cat", "name": "dog"}]}, "there is no class 'cat'"),
        ({"classes": [{"class": "red", "merge_into": "green"}, {"class": "green", "merge_into": "red"}]}, "cycle"),
        ({"task": "action"}, "of the task action"),
        (out / "report.html", "not JSON"),
        (None, "give a review file"),
    ]:
        with pytest.raises(vcoseg.InputError, match=message):
            review(out, content)
    assert read_files(out) == original


def test_batch_review_covers_other_labels_and_survives_added_clips(tmp_path):
    root, out = tmp_path / "clips", tmp_path / "out"
    clips = {"red square/a": (RED, BLUE), "red square/b": (RED, BLUE), "red square/c": (RED,), "blue square/d": (BLUE,)}
    for name, colors in clips.items():
        write_clip(root / f"{name}.mp4", *colors)
    vcoseg.batch("object", root, out, export="coco", progress=False)
    original, original_files = count_coco_annotations(out), read_files(out)
    review(out, {"corrections": [{"clip": "a", "decision": "reject"}]})
    review(out, {"corrections": [{"clip": "a", "decision": "restore"}]})
    assert read_files(out) == original_files
    corrections = [{"clip": "a", "decision": "reject"}, {"clip": "b", "label": "red square", "class": "fox"}]
    review(out, {"corrections": corrections})
    review(out, {"classes": [{"class": "blue square", "name": "sky"}]})
    assert not (out / "edited-files").exists()
    counts = {("b", "fox"): 3, ("b", "sky"): 3, ("c", "red square"): 3, ("d", "sky"): 3}
    assert count_coco_annotations(out) == (["sky", "red square", "fox"], counts)

    write_clip(root / "red square/e.mp4", RED)
    vcoseg.batch("object", root, out, progress=False)
    review(out / "red square", {"corrections": [{"clip": "c", "frames": [0, 1], "decision": "reject"}]})
    assert count_coco_annotations(out)[1] == counts | {("c", "red square"): 2, ("e", "red square"): 3}
    with (out / "clips.csv").open(encoding="utf-8-sig") as file:
        reviews = {row["name"]: row["review"] for row in csv.DictReader(file)}
    assert reviews == {"a": "rejected", "b": "moved to fox", "c": "corrected", "d": "", "e": ""}

    reviewed = count_coco_annotations(out)
    assert not any(row.review for row in review(out, restore=True).rows)
    assert count_coco_annotations(out) == (original[0], original[1] | {("e", "red square"): 3})
    review(out, out / "edited-files/1/corrections.json")
    assert count_coco_annotations(out) == reviewed


def test_damaged_corrections_stop_a_run_instead_of_being_ignored(out, tmp_path):
    (out / "corrections.json").write_text("{")
    with pytest.raises(vcoseg.VcosegError, match=r"corrections\.json is not a valid review.*repair or delete"):
        run(tmp_path, overwrite=True)
