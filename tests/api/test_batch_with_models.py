"""One batch of the default method, through the command line."""

import csv
import json

import pytest
from media import encode_video, make_car, make_walker, render_clip

import vcoseg
from vcoseg import cli
from vcoseg.methods.tubes import Tubes
from vcoseg.models.registry import MODEL_SPECS

CARS = '=cars <&#"'


@pytest.fixture(scope="module")
def batch(tmp_path_factory):
    """A batch with a mislabeled clip, a clip that has two labels, and an unreadable clip."""
    root = tmp_path_factory.mktemp("batch")
    car, walker = make_car((0, 0.25, 0.6), (1, 0.35, 0.6)), make_walker((200, 60, 130), [(0, 0.8, 0.6), (1, 0.7, 0.6)])
    scenes = {
        "car": ("meadow", car),
        "both": ("desert", car, walker),
        "walker": ("shore", walker),
        "third": ("shore", car),
    }
    for seed, (name, scene) in enumerate(scenes.items()):
        encode_video(root / f"{name}.mp4", render_clip(*scene, frames=7, seed=seed, pan=0.02)[0])
    (root / "broken.mp4").write_text("<html>")
    rows = [(f"{name}.mp4", CARS, "val" if name == "car" else "") for name in (*scenes, "broken")]
    rows += [("both.mp4", "people"), ("walker.mp4", "people")]
    with (root / "list.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("path", "label", "split"), *rows])
    analyzed_chunks, analyze = [], Tubes.analyze
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Tubes, "analyze", lambda self, chunk: analyzed_chunks.append(chunk) or analyze(self, chunk))
        assert cli.run(["batch", "object", str(root / "list.csv"), "-o", str(root / "out"), "--export", "coco"]) == 1
    assert len(analyzed_chunks) == 4
    return vcoseg.load_batch(root / "out")


def test_mislabeled_clip_ranks_first_and_unreadable_clip_is_recorded(batch):
    with (batch.folder / "clips.csv").open(newline="") as file:
        first, *found, last = csv.DictReader(file)
    assert (first["label"], first["name"], first["status"]) == (f"'{CARS}", "walker", "holds_something_else")
    assert [(row["status"], row["first_seconds"], row["last_seconds"], row["most_instances"]) for row in found] == [
        ("found", "0.0", "0.28", "1")
    ] * 5
    assert (last["name"], last["status"]) == ("broken", "unreadable")
    assert "not a video" in last["note"]
    assert batch.result(CARS).videos[-1].status == "unreadable"
    assert set(batch.result(CARS).models) == {spec.repository for spec in MODEL_SPECS}


def test_export_is_one_dataset_whose_categories_are_the_labels(batch):
    coco = json.loads((batch.folder / "coco/annotations.json").read_text())
    assert [category["name"] for category in coco["categories"]] == [CARS, "people"]
    videos = {image["id"]: image["video"] for image in coco["images"]}
    labels = {(videos[annotation["image_id"]], annotation["category_id"]) for annotation in coco["annotations"]}
    assert (len(videos), labels) == (28, {("car", 1), ("third", 1), ("both", 1), ("both", 2), ("walker", 2)})
    [yolo] = batch.export("yolo")
    assert {path.name[:-10] for path in yolo.glob("images/val/*")} == {"car"}


def test_other_labels_are_found_by_text_and_by_saved_class(batch):
    holds = {(row.label, row.name): row.holds for row in batch.rows if row.holds}
    assert holds == {(CARS, "walker"): ("people",), (CARS, "both"): ("people",), ("people", "both"): (CARS,)}
    assert batch.rows[0].note == "it holds people"
    assert sorted(batch.detections("both", 3)["class_name"]) == [CARS, "people"]
