"""Every label of a batch in every clip, and the time ranges of a label list."""
# ruff: noqa: F401, F811 - `method_calls` is an imported fixture

import csv
import json
import shutil

import pytest
from pipeline.color_method import BLUE, FRAME_COUNT, GREEN, RED, method_calls, read_files, write_clip

import vcoseg


@pytest.fixture
def root(tmp_path):
    clips = {"red square/red": [RED], "red square/both": [RED, GREEN], "red square/wrong": [GREEN]}
    for name, colors in (clips | {"green square/green": [GREEN, BLUE]}).items():
        write_clip(tmp_path / "clips" / f"{name}.mp4", *colors)
    return tmp_path / "clips"


def run_batch(root, task="object", **options):
    return vcoseg.batch(task, root, root.parent / "out", **{"progress": False, "report": False} | options)


def read_annotations(batch):
    """Return the sorted (category name, box's left edge) pairs of each image, by video name and frame."""
    coco = json.loads((batch.folder / "coco/annotations.json").read_text())
    names = {category["id"]: category["name"] for category in coco["categories"]}
    return {
        (image["video"], image["frame"]): sorted(
            (names[item["category_id"]], item["bbox"][0])
            for item in coco["annotations"]
            if item["image_id"] == image["id"]
        )
        for image in coco["images"]
    }


@pytest.mark.parametrize("task", ["object", "action"])
def test_every_label_is_exported_in_every_clip_from_one_analysis(root, method_calls, task):
    batch = run_batch(root, task, export="coco", report=True)
    red, green = ("red square", 4), ("green square", 24)
    expected = {"red": [red], "both": [green, red], "wrong": [green], "green": [green]}
    assert read_annotations(batch) == {(name, i): expected[name] for name in expected for i in range(FRAME_COUNT)}
    assert method_calls["analyze"] == 4
    assert len(batch.result("red square")["both"].tracks) == 1
    assert {path.stem for path in batch.folder.glob("other-labels/*/previews/*")} == {"both", "wrong"}
    method_calls.clear()
    assert run_batch(root, task, report=True) == batch
    assert not method_calls


def test_row_of_a_wrong_label_says_what_the_clip_holds(root):
    with (run_batch(root).folder / "clips.csv").open(newline="") as file:
        rows = {row["name"]: (float(row["doubt"]) > 0.5, row["holds"], row["note"]) for row in csv.DictReader(file)}
    assert rows == {
        "wrong": (True, "green square", "it holds green square"),
        "both": (False, "green square", ""),
        "red": (False, "", ""),
        "green": (False, "", ""),
    }


def test_instance_that_several_labels_match_is_exported_once_per_listed_label(root):
    lines = ["red square/both.mp4,red square", "red square/both.mp4,green square", "red square/red.mp4,a red square"]
    (root / "list.csv").write_text("\n".join(["path,label", *lines]))
    annotations = read_annotations(run_batch(root / "list.csv", export="coco"))
    assert annotations["both", 0] == [("green square", 24), ("red square", 4)]
    assert annotations["red", 0] == [("a red square", 4)]


def test_added_and_removed_labels_update_the_other_clips_and_keep_edits(root, method_calls):
    batch = run_batch(root, export=["coco", "yolo"])
    [edited] = batch.folder.glob("yolo/labels/*/green_00001.txt")
    edited.write_text("edited")
    write_clip(root / "blue square/blue.mp4", BLUE)
    assert read_annotations(run_batch(root))["green", 0] == [("blue square", 44), ("green square", 24)]
    assert (method_calls["analyze"], edited.read_text()) == (5, "edited")
    with pytest.raises(vcoseg.InputError, match="was overwritten"):
        batch.export("mot")
    for label in ("blue square", "green square"):
        shutil.rmtree(root / label)
    assert read_annotations(run_batch(root))["both", 0] == [("red square", 4)]


def test_missing_clips_keep_their_other_labels_and_a_deleted_result_is_rebuilt(root):
    lines = (f"{path.relative_to(root)},{path.parent.name}" for path in root.glob("*/*"))
    (label_list := root / "list.csv").write_text("\n".join(["path,label", *lines]))
    batch = run_batch(label_list, export="coco")
    shutil.rmtree(batch.folder / "other-labels")
    assert run_batch(label_list) == batch
    before = read_files(batch.folder)
    (root / "red square").rename(root / "moved")
    assert run_batch(label_list) == batch
    assert read_files(batch.folder) == before


def test_only_the_listed_range_of_each_clip_is_analyzed_and_exported(root):
    lines = ["both.mp4,red square,,0.04", "both.mp4,red square,0.08,", "red.mp4,red square,0.04,0.08"]
    lines += ["wrong.mp4,green square,,", "red.mp4,green square,5,6"]
    (label_list := root / "red square/list.csv").write_text("\n".join(["path,label,start,end", *lines]))
    batch = run_batch(label_list, export="coco", report=True)
    red, green = ("red square", 4), ("green square", 24)
    expected = {("both_0-0.04", 0): [green, red], ("both_0.08-end", 2): [green, red], ("red", 1): [red]}
    assert read_annotations(batch) == expected | {("wrong", index): [green] for index in range(FRAME_COUNT)}
    assert [(row.name, row.start_seconds, row.end_seconds) for row in batch.failures] == [("red", 5, 6)]
    assert {row.first_seconds for row in batch.rows if row.label == "red square"} == {0, 0.04, 0.08}

    label_list.write_text("\n".join(["path,label", "red.mp4,red square"]))
    assert read_annotations(run_batch(label_list)) == {("red", index): [red] for index in range(FRAME_COUNT)}


def test_detections_and_tables_have_the_batch_s_class_ids_and_names(root):
    batch = run_batch(root)
    own, merged = batch["red square"]["both"].detections(0), batch.detections("both", 0)
    assert (own.class_id.tolist(), own["class_name"].tolist()) == ([1], ["red square"])
    assert (merged.class_id.tolist(), merged["class_name"].tolist()) == ([1, 0], ["red square", "green square"])
    assert batch.tabulate_tracks().query("video == 'both'")[["track_id", "class_id"]].to_numpy().tolist() == [
        [1, 2],
        [2, 1],
    ]
    assert batch.tabulate_boxes().class_name.value_counts().to_dict() == {"green square": 9, "red square": 6}
    assert repr(batch).startswith("<Batch object: labels=['green square', 'red square'], rows=4, failures=0, ")
    assert "it holds green square" in batch._repr_html_()
    with pytest.raises(KeyError, match="did you mean 'red square'"):
        batch["red sqare"]


def test_class_without_a_label_has_an_id_that_no_other_group_uses(tmp_path):
    for name in ("a/1", "a/2", "b/3", "b/4"):
        write_clip(tmp_path / f"clips/{name}.mp4", RED, BLUE)
    batch = run_batch(tmp_path / "clips")
    detections = [batch[label].videos[0].detections(0) for label in batch]
    assert [item["class_name"].tolist() for item in detections] == [["a", "blue"], ["b", "blue"]]
    assert [item.class_id.tolist() for item in detections] == [[0, 4], [1, 5]]


def test_group_that_was_corrected_by_an_example_is_updated_only_with_that_example(root, caplog):
    group, example = run_batch(root).folder / "red square", write_clip(root.parent / "example.mp4", RED)
    options = {"example": example, "overwrite": True, "progress": False, "report": False}
    corrected = vcoseg.common_object(root / "red square", out=group, **options)
    moved = example.rename(root.parent / "moved.mp4")
    assert run_batch(root)["red square"] == corrected
    assert "is missing" not in caplog.text
    write_clip(root / "red square/new.mp4", RED)
    assert [row.note for row in run_batch(root).failures] == [f"its example {example} is missing or has changed"]
    moved.rename(example)
    updated = run_batch(root)["red square"]
    assert ("new" in updated, updated.options["example"], updated.label) == (True, corrected.options["example"], None)
    with pytest.raises(vcoseg.InputError, match="example applies to one group"):
        run_batch(root, example=example)
