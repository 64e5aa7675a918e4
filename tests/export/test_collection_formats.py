"""The formats that sort and count a collection: `visits`, `classes` and `megadetector`."""

import json
import shutil
from pathlib import Path

import pytest
from export_results import read_rows, write_class_result, write_source
from media import make_numbered_frames
from PIL import ExifTags, Image

import vcoseg
from vcoseg.video.inputs import try_open_source
from vcoseg.video.metadata import read_metadata


@pytest.fixture
def card(tmp_path):
    """Clips of 10 seconds at 2 fps."""
    tags = {"creation_time": "2026-05-31T23:59:58Z"}
    return [
        write_source(tmp_path / "card" / name, rate=2, tags=tags if seed == 0 else {}, seed=seed)
        for seed, name in enumerate(("north/a.mp4", "south/b.mov", "south/blank.mp4"))
    ]


@pytest.fixture
def result(card, tmp_path):
    foxes = [("fox", 0, 4), ("fox", 2, 5), ("fox", 8, 9), ("fox", 15, 20)]
    tracks = [[("person", 6, 10), *foxes], [("fox", 3, 4), ("../empty", 0, 9), ("truck", 0, 9)], []]
    write_class_result(tmp_path / "out", dict(zip(card, tracks, strict=True)), masks=False)
    manifest = json.loads((tmp_path / "out/result.json").read_text())
    (broken := tmp_path / "card/broken.mp4").write_text("x")
    unreadable = {"name": "broken", "path": str(broken), "status": "unreadable", "frames": 0, "warnings": ["damaged"]}
    manifest["videos"].append(manifest["videos"][-1] | unreadable)
    (tmp_path / "out/masks/broken.jsonl").touch()
    (tmp_path / "out/result.json").write_text(json.dumps(manifest))
    return vcoseg.load(tmp_path / "out")


def list_entries(directory):
    return {path.relative_to(directory).as_posix(): path for path in directory.glob("*/*")}


def test_visits_has_a_row_per_class_and_presence_without_the_sources(result, card, tmp_path):
    shutil.rmtree(tmp_path / "card")
    rows = read_rows(result.export("visits")[0] / "visits.csv")
    columns = ("class", "start_seconds", "end_seconds", "max_count", "start_time")
    assert [tuple(row[name] for name in columns) for row in rows if row["file"] == str(card[0])] == [
        ("fox", "0.0", "4.5", "2", "2026-05-31T23:59:58+00:00"),
        ("person", "3.0", "5.0", "1", "2026-06-01T00:00:01+00:00"),
        ("fox", "7.5", "10.0", "1", "2026-06-01T00:00:05+00:00"),
    ]
    assert [row["capture_time"] for row in rows if row["video"] == "b"] == ["", "", ""]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"merge_gap": 0}, ["2.5", "4.5", "10.0", "2.0"]),
        ({"merge_gap": 3}, ["10.0", "2.0"]),
        ({"merge_gap": 0, "min_duration": 2.5}, ["2.5", "10.0"]),
    ],
)
def test_merge_gap_and_min_duration_are_inclusive(result, options, expected):
    [directory] = result.export("visits", classes="fox", **options)
    assert [row["end_seconds"] for row in read_rows(directory / "visits.csv")] == expected


@pytest.mark.parametrize(
    ("name", "tags", "expected"),
    [
        ("a.mkv", {"creation_time": "2026-01-02T03:04:05Z"}, "2026-01-02T03:04:05+00:00"),
        ("a.avi", {"date": "2026/01/02 03:04:05"}, "2026-01-02T03:04:05"),
        ("a.mov", {"com.apple.quicktime.creationdate": "2026-01-02T03:04:05+0200"}, "2026-01-02T03:04:05+02:00"),
        ("a.mp4", {"date": "20260102"}, None),
        ("a.mkv", {"creation_time": "1970-01-01T00:00:01Z"}, None),
    ],
)
def test_capture_time_is_read_from_container_tags(tmp_path, name, tags, expected):
    assert read_metadata(try_open_source(write_source(tmp_path / name, 2, tags=tags), 25)).capture_time == expected


@pytest.mark.parametrize("copy", [False, True])
def test_classes_links_or_copies_each_clip_into_each_of_its_classes(result, card, copy):
    entries = list_entries(result.export("classes", copy=copy)[0])
    expected = {"person/a.mp4": 0, "fox/a.mp4": 0, "fox/b.mov": 1, "_._empty/b.mov": 1, "truck/b.mov": 1}
    expected["empty/blank.mp4"] = 2
    assert entries.keys() == {*expected, "unreadable/broken.mp4"}
    for name, index in expected.items():
        assert (entries[name].read_bytes(), entries[name].is_symlink()) == (card[index].read_bytes(), not copy)


def test_classes_keeps_its_copies_when_sources_are_removed_or_replaced(result, card, caplog):
    contents = [path.read_bytes() for path in card[:2]]
    result.export("classes", copy=True)
    card[0].unlink()
    write_source(card[1], seed=9)
    entries = list_entries(result.export("classes", classes="person")[0])
    assert [entries[name].read_bytes() for name in ("person/a.mp4", "other/b.mov")] == contents
    assert "missing" not in caplog.text


def test_classes_keeps_the_link_of_a_missing_source_and_omits_a_replaced_one(result, card, caplog):
    result.export("classes")
    card[0].unlink()
    write_source(card[1], seed=9)
    entries = list_entries(result.export("classes", classes="fox")[0])
    assert entries.keys() == {"fox/a.mp4", "empty/blank.mp4", "unreadable/broken.mp4"}
    assert "2 clips are missing or have changed" in caplog.text
    assert not (result.folder / "edited-files").exists()


def test_classes_copies_where_links_are_not_permitted(result, card, monkeypatch):
    def raise_permission_error(*_):
        raise PermissionError

    monkeypatch.setattr(Path, "symlink_to", raise_permission_error)
    assert (result.export("classes")[0] / "fox/a.mp4").read_bytes() == card[0].read_bytes()


def test_megadetector_has_relative_paths_boxes_and_failures(result):
    content = json.loads((result.export("megadetector")[0] / "detections.json").read_text())
    first, second, blank, broken = content["images"]
    assert (first["file"], first["frame_rate"], blank["detections"]) == ("north/a.mp4", 2, [])
    assert broken == {"file": "broken.mp4", "failure": "damaged", "detections": None}
    categories, classes = content["detection_categories"], content["classification_categories"]
    assert not {*categories.values()} & {*classes.values()}
    detections = [detection for detection in second["detections"] if detection["frame_number"] == 3]
    assert [(categories[item["category"]], classes[item["classifications"][0][0]]) for item in detections] == [
        ("animal", "fox"),
        ("animal", "../empty"),
        ("vehicle", "truck"),
    ]
    assert detections[1]["bbox"] == pytest.approx([10 / 96, 8 / 64, 8 / 96, 16 / 64], abs=1e-5)
    assert second["frames_processed"] == sorted({*range(0, 20, 2), 3})
    assert "person" in {categories[detection["category"]] for detection in first["detections"]}


def test_megadetector_does_not_give_a_new_clip_the_detections_of_an_old_one_at_its_path(result, card):
    manifest = json.loads((result.folder / "result.json").read_text())
    manifest["videos"][0]["path"] = str(card[2])
    (result.folder / "result.json").write_text(json.dumps(manifest))
    content = json.loads((vcoseg.load(result.folder).export("megadetector")[0] / "detections.json").read_text())
    entries = [image for image in content["images"] if image["file"] == "south/blank.mp4"]
    assert ([entry["detections"] for entry in entries], len(content["images"])) == ([[]], 4)


def test_frame_directory_has_an_exif_time_linked_images_and_an_entry_per_image(tmp_path):
    (burst := tmp_path / "burst").mkdir()
    exif = Image.Exif()
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = "2026:03:04 05:06:07"
    for index, rgb in enumerate(make_numbered_frames(3)):
        Image.fromarray(rgb).save(burst / f"{index}.jpg", exif=exif)
    result = write_class_result(tmp_path / "out", {burst: [("fox", 1, 2)]})
    visits, classes, megadetector = result.export(["visits", "classes", "megadetector"])
    assert read_rows(visits / "visits.csv")[0]["capture_time"] == "2026-03-04T05:06:07"
    assert {path.readlink() for path in (classes / "fox/burst").iterdir()} == set(burst.iterdir())
    images = json.loads((megadetector / "detections.json").read_text())["images"]
    assert {image["file"]: len(image["detections"]) for image in images} == {f"burst/{i}.jpg": i % 2 for i in range(3)}
