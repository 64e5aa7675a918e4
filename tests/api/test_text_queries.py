"""`find`, class names, and a batch's labels as text queries, from the options to the saved outputs."""
# ruff: noqa: F401, F811 - `method_calls` is an imported fixture

import csv
import html
import json

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from pipeline.color_method import BLUE, GREEN, RED, method_calls, read_files, write_clip

import vcoseg
from vcoseg import cli
from vcoseg.report.messages import format_summary
from vcoseg.results.class_names import assign_distinct_names


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def write_clips(directory, **colors):
    return [write_clip(directory / f"{name}.mp4", *clip_colors) for name, clip_colors in colors.items()]


def find_object(videos, out, **options):
    return vcoseg.common_object(videos, out=out, **{"progress": False, "report": False} | options)


def run_batch(root, out, **options):
    return vcoseg.batch("object", root, out, progress=False, report=False, **options)


def read_coco(directory):
    """Return the category names, and the (video, category id) pairs of the annotations."""
    coco = json.loads((directory / "coco/annotations.json").read_text())
    videos = {image["id"]: image["video"] for image in coco["images"]}
    pairs = {(videos[annotation["image_id"]], annotation["category_id"]) for annotation in coco["annotations"]}
    return [category["name"] for category in coco["categories"]], pairs


@pytest.mark.parametrize(
    ("task", "options", "cause"),
    [
        ("object", {"find": "dog", "method": "paper"}, "method='paper' does not support find='dog'"),
        ("object", {"find": ""}, "1 to 200 characters, got 0"),
        ("object", {"find": ["dog", " \n"]}, "1 to 200 characters, got 0"),
        ("object", {"find": "x" * 201}, "1 to 200 characters, got 201"),
        ("object", {"find": 7}, "takes a string"),
        ("object", {"find": b"dog"}, "takes a string"),
        ("object", {"find": "caf\udce9"}, "control characters or undecodable bytes"),
        ("object", {"find": "\x1b[2J"}, "control characters or undecodable bytes"),
    ],
)
def test_invalid_find_is_refused(task, options, cause):
    with pytest.raises(vcoseg.InputError, match=cause):
        getattr(vcoseg, f"common_{task}")(["a.mp4", "b.mp4"], **options)


def test_batch_refuses_find(tmp_path, out, capsys):
    assert cli.run(["batch", "object", str(tmp_path), "-o", str(out), "--find", "dog"]) == 2
    assert "--find applies to one group" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"find": "red square"}, "Found red square in 2 of 3 videos."),
        ({"find": "blue square"}, 'Nothing matches "blue square".'),
        (
            {"find": ["green square", "dog", "red square", "cat"]},
            'Found green square in 1 of 3 videos, red square in 2. Nothing matches "dog" or "cat".',
        ),
        ({"find": "red square", "like": "c:0:24,16,40,32"}, "Found green in 1 of 3 videos, red square in 2."),
        ({"like": "c:0:24,16,40,32"}, "Found the marked object in 1 of 3 videos: green."),
        ({}, "Found a common object in 2 of 3 videos: red."),
    ],
)
def test_summary_names_the_classes_and_the_unmatched_texts(tmp_path, out, options, expected):
    assert format_summary(find_object(write_clips(tmp_path, a=[RED], b=[RED], c=[GREEN]), out, **options)) == expected


def test_find_is_recorded_and_identifies_the_run(tmp_path, out, method_calls):
    [clip] = write_clips(tmp_path, a=[RED, GREEN])
    result = find_object(clip, out, find=[" red  square", "red square"])
    assert (result.options["find"], [item.name for item in result.classes]) == (["red square"], ["red square"])
    assert find_object(clip, out, find="red square") == result
    assert method_calls["match"] == 1
    for find in ("green square", None):
        with pytest.raises(vcoseg.InputError, match="another run"):
            find_object(clip, out, find=find)


def test_name_stays_text_in_every_output(tmp_path, out, capsys):
    text, [clip] = '=red square [bold]<i>"a": --> & é', write_clips(tmp_path, a=[RED])
    assert cli.run(["object", str(clip), "-o", str(out), "--find", text]) == 0
    assert capsys.readouterr().out.count(text) == 2  # in the table and the summary
    result = vcoseg.load(out)
    result.export(["coco", "ytvis", "yolo", "csv", "vtt", "otio"], images=False)
    for page in ((out / "report.html").read_text(), result._repr_html_(), (out / "vtt/a.vtt").read_text()):
        assert text in html.unescape(page)
        assert "[bold]<i>" not in page
    assert read_coco(out)[0] == yaml.safe_load((out / "yolo/data.yaml").read_text())["names"] == [text]
    assert json.loads((out / "ytvis/annotations.json").read_text())["categories"][0]["name"] == text
    assert json.dumps(f"a: {text}") in (out / "otio/a.otio").read_text()
    with (out / "csv/tracks.csv").open(encoding="utf-8-sig", newline="") as file:
        assert {row["label"] for row in csv.DictReader(file)} == {f"'{text}"}


def test_each_text_keeps_its_category_id_when_its_class_is_absent(tmp_path, out):
    red, green = write_clips(tmp_path, a=[RED], b=[GREEN])
    texts = ["green square", "red square"]
    for clips, expected in (([red], {("a", 2)}), ([green], {("b", 1)}), ([red, green], {("a", 2), ("b", 1)})):
        find_object(clips, out, find=texts, export="coco", overwrite=True)
        assert read_coco(out) == (texts, expected)


def test_category_keeps_its_id_and_name_when_support_changes(tmp_path, out):
    both = write_clips(tmp_path, a=[RED, GREEN], b=[RED, GREEN])
    for extra in (write_clips(tmp_path, c=[GREEN]), write_clips(tmp_path, d=[RED])):
        find_object(both + extra, out, export="coco", overwrite=True)
        assert read_coco(out)[0] == ["green", "red"]


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ([None], ["object"]),
        ([None, None], ["object 1", "object 2"]),
        (["dog", None, "dog", "cat"], ["dog 1", "object 2", "dog 3", "cat"]),
    ],
)
def test_missing_and_repeated_names_are_numbered(names, expected):
    assert list(assign_distinct_names(dict(enumerate(names, start=1)), "object").values()) == expected


@given(st.lists(st.sampled_from([None, "dog", "dog 1", "dog 2", "dog 1 1", "object", "object 2"])))
def test_assigned_names_are_distinct(names):
    assert len(set(assign_distinct_names(dict(enumerate(names, start=1)), "object").values())) == len(names)


def test_label_that_names_an_object_is_checked_against_its_text(tmp_path, out):
    root = tmp_path / "clips"
    write_clips(root / "red square", right=[RED, BLUE], wrong1=[BLUE], wrong2=[BLUE])
    write_clips(root / "green square", alone=[GREEN])
    write_clips(root / "blue square", wrong3=[RED], wrong4=[RED])
    write_clips(root / "site_7", s1=[RED], s2=[RED])
    write_clips(root / "site_8", unchecked=[RED])
    batch = run_batch(root, out, export="coco")
    assert {row.name for row in batch.rows if (row.doubt or 0) > 0.5} == {f"wrong{index}" for index in range(1, 5)}
    assert [row.name for row in batch.rows if row.doubt is None] == ["unchecked"]
    assert [batch.result(label).label_is_query for label in batch.categories] == [True] * 3 + [False] * 2
    assert read_coco(out) == (
        list(batch.categories),
        {("alone", 2), ("right", 3), ("s1", 4), ("s2", 4)}
        | {("right", 1), ("wrong1", 1), ("wrong2", 1), ("wrong3", 3), ("wrong4", 3)},
    )
    assert format_summary(batch.result("red square")) == "Found red square in 1 of 3 videos."
    assert format_summary(batch.result("blue square")) == 'Nothing matches "blue square".'


def test_result_of_a_label_query_is_reused_only_for_that_label(tmp_path, out, method_calls):
    clips = write_clips(tmp_path, a=[RED, GREEN])
    (root := tmp_path / "list.csv").write_text("path,label\na.mp4,red square\na.mp4,green square")
    batch = run_batch(root, out)
    assert run_batch(root, out) == batch
    assert method_calls["match"] == 4  # each group, and its search for the other label
    with pytest.raises(vcoseg.InputError, match="another run"):
        find_object(clips, out / "red square")
    batch.result("red square").save(out / "green square", overwrite=True)
    assert [item.name for item in run_batch(root, out).result("green square").classes] == ["green square"]


@pytest.mark.parametrize("correction", [{"find": "blue square"}, {"like": "a:0:44,16,60,32"}])
@pytest.mark.parametrize("has_record", [True, False])
def test_batch_keeps_a_correction(tmp_path, out, method_calls, correction, has_record):
    root = tmp_path / "clips"
    write_clips(root / "red square", a=[RED, BLUE])
    run_batch(root, out)
    corrected = find_object(root / "red square", out / "red square", overwrite=True, **correction)
    if not has_record:
        (out / ".written.json").unlink()
    method_calls.clear()
    batch = run_batch(root, out)
    assert (batch.result("red square"), batch.rows[0].status, method_calls) == (corrected, "found", {})
    write_clips(root / "red square", b=[BLUE], c=[RED])
    for overwrite in (False, True):
        assert run_batch(root, out, overwrite=overwrite).result("red square").classes[0].videos == ("a", "b")
