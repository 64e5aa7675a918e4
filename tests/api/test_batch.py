"""Repeated batches: what is updated, kept and refused."""
# ruff: noqa: F401, F811 - `method_calls` is an imported fixture

import json
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pipeline.color_method import BLUE, FRAME_COUNT, GREEN, RED, ColorMethod, method_calls, read_files, write_clip

import vcoseg
from vcoseg.api.batch import assign_directory_names


@pytest.fixture
def root(tmp_path):
    for name, color in {"red/r1": RED, "red/r2": RED, "green/g1": GREEN, "green/g2": GREEN}.items():
        write_clip(tmp_path / "clips" / f"{name}.mp4", color)
    return tmp_path / "clips"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def run_batch(root, out, **options):
    return vcoseg.batch("object", root, out, **{"progress": False, "report": False} | options)


def write_label_list(root, splits=None):
    rows = (f"{p.relative_to(root)},{p.parent.name},{(splits or {}).get(p.stem, '')}" for p in sorted(root.glob("*/*")))
    (root / "list.csv").write_text("\n".join(["path,label,split", *rows]))
    return root / "list.csv"


def read_yolo_labels(out):
    """Return each clip's split and class id."""
    paths = (out / "yolo/labels").glob("*/*_00000.txt")
    return {path.name[: -len("_00000.txt")]: (path.parent.name, int(path.read_text().split()[0])) for path in paths}


def edit_label(out, name):
    [path] = (out / "yolo/labels").glob(f"*/{name}_00001.txt")
    path.write_text("edited")
    return path


def find_edits(out):
    return [file for file, content in read_files(out).items() if content == b"edited"]


def test_unchanged_batch_computes_and_writes_nothing(root, out, method_calls):
    batch = run_batch(root, out, export="yolo", report=True)
    times = {file: (out / file).stat().st_mtime_ns for file in read_files(out) if file != ".written.json"}
    method_calls.clear()
    assert run_batch(root, out, export="yolo", report=True) == batch
    assert not method_calls
    assert times == {file: (out / file).stat().st_mtime_ns for file in times}


def test_added_clip_updates_exports_with_their_options_and_keeps_the_edited_label(root, out, caplog):
    batch = run_batch(root, out)
    batch.export("yolo")
    batch.export("coco", polygons=True, images=False)
    batch.result("red").export("mot")
    edited = edit_label(out, "r1")
    write_clip(root / "red/r3.mp4", RED)
    run_batch(root, out)
    assert edited.read_text() == "edited"
    assert str(edited) in caplog.text
    assert len(list(out.glob("yolo/images/*/r3_*.jpg"))) == FRAME_COUNT
    annotations = json.loads((out / "coco/annotations.json").read_text())["annotations"]
    assert [type(annotation["segmentation"]) for annotation in annotations] == [list] * 5 * FRAME_COUNT
    assert not (out / "coco/images").exists()
    assert (out / "red/mot/r3.txt").is_file()


def test_edited_label_follows_its_clip_to_another_split_and_name(root, out):
    run_batch(write_label_list(root, {"r1": "val"}), out, export="yolo")
    edit_label(out, "r1")
    write_clip(root / "green/r1.mp4", GREEN, seed=1)
    run_batch(write_label_list(root, {"r1": "test"}), out)
    assert find_edits(out) == ["yolo/labels/test/red_r1_00001.txt"]
    assert not list(out.glob("yolo/*/val/*"))


@pytest.mark.parametrize("change", ["removed", "replaced", "relabeled"])
def test_edited_label_that_no_longer_applies_is_moved_out_of_the_dataset(root, out, change, caplog):
    clip = write_clip(root / "red/both.mp4", RED, GREEN)
    run_batch(root, out, export="yolo")
    file = edit_label(out, "both").relative_to(out).as_posix()
    clip.rename(root / ("green" if change == "relabeled" else "..") / clip.name)
    if change == "replaced":
        write_clip(clip, RED, seed=1)
    run_batch(root, out)
    assert find_edits(out) == [f"edited-files/1/{file}"]
    assert str(out / "edited-files/1" / file) in caplog.text
    assert {path.stem for path in out.glob("yolo/labels/*/*")} == {path.stem for path in out.glob("yolo/images/*/*")}


@pytest.mark.parametrize("lists_directories", [False, True])
def test_missing_clips_leave_the_finished_batch_untouched(root, out, tmp_path, caplog, lists_directories):
    label_list = write_label_list(root)
    if lists_directories:
        label_list.write_text("path,label\nred,red\ngreen,green")
    batch = run_batch(label_list, out, export="yolo")
    before = read_files(out)
    (root / "red").rename(tmp_path / "moved")
    (root / "green/g1.mp4").write_bytes(b"")
    assert run_batch(label_list, out) == batch
    assert read_files(out) == before
    assert "red keeps its previous result" in caplog.text


def test_export_that_cannot_be_updated_stays_and_is_updated_later(root, out, tmp_path):
    run_batch(write_label_list(root), out, export=["yolo", "mot"])
    before = read_files(out / "yolo")
    write_clip(root / "green/g3.mp4", GREEN)
    label_list = write_label_list(root)
    (root / "red").rename(tmp_path / "moved")
    with pytest.raises(vcoseg.InputError, match="yolo was not written"):
        run_batch(label_list, out)
    assert read_files(out / "yolo") == before
    assert (out / "mot/g3.txt").is_file()
    (tmp_path / "moved").rename(root / "red")
    run_batch(label_list, out)
    assert "g3" in read_yolo_labels(out)


@pytest.mark.parametrize("options", [{"masks": False}, {"quality": "fast"}, {"end": 0.05}])
@pytest.mark.parametrize("has_record", [True, False])
def test_other_options_are_refused_without_overwrite(root, out, options, has_record):
    run_batch(root, out)
    if not has_record:
        (out / ".written.json").unlink()
    before = read_files(out)
    with pytest.raises(vcoseg.InputError, match=r"other options.*overwrite=True"):
        run_batch(root, out, **options)
    assert read_files(out) == before
    assert run_batch(root, out, overwrite=True, **options).result("red").options.items() >= options.items()


def test_masks_are_added_to_a_batch_without_them(root, out):
    run_batch(root, out, masks=False)
    assert run_batch(root, out).result("red").videos[0].mask(0).sum() == pytest.approx(16 * 16, abs=20)


def test_other_task_or_root_is_refused(root, out):
    run_batch(root, out)
    for task, other_root in (("action", root), ("object", write_label_list(root))):
        with pytest.raises(vcoseg.InputError, match="holds the object batch"):
            vcoseg.batch(task, other_root, out)


def test_new_label_does_not_replace_a_result_that_the_user_saved(root, out):
    saved = run_batch(root, out).result("red").save(out / "blue")
    write_clip(root / "blue/b1.mp4", BLUE)
    with pytest.raises(vcoseg.InputError, match="blue holds the result of another run"):
        run_batch(root, out)
    assert vcoseg.load(out / "blue") == saved


def test_correction_keeps_its_options_and_its_hint_follows_the_file(root, out, caplog):
    hinted = write_clip(root / "red/a.mp4", RED, BLUE)
    run_batch(root, out)
    options = {"like": "a:0:44,16,60,32", "quality": "best", "overwrite": True, "progress": False}
    vcoseg.common_object(root / "red", out=out / "red", **options)
    write_clip(root / "red/a.mov", RED)
    result = run_batch(root, out).result("red")
    assert (result.options["like"], result.options["quality"]) == (["a.mp4:0:44,16,60,32"], "best")
    assert result.classes[0].videos == ("a.mp4",)
    assert (out / "red/previews/a.mov.mp4").is_file()
    hinted.rename(root / "red/z.mp4").touch()
    assert run_batch(root, out).result("red").options["like"] == ["z:0:44,16,60,32"]
    (root / "red/z.mp4").unlink()
    assert run_batch(root, out).result("red").options["like"] == []
    assert "z:0:44,16,60,32 is dropped" in caplog.text


@pytest.mark.parametrize("overwrite", [False, True])
@pytest.mark.parametrize("lost", [[".cache"], [".cache", ".written.json"], ["batch.json"], ["r1.jsonl"]])
def test_batch_with_missing_files_is_rebuilt(root, out, tmp_path, lost, overwrite):
    run_batch(root, out, export="yolo")
    labels = read_yolo_labels(out)
    edit_label(out, "r1")
    copy = shutil.copytree(out, tmp_path / "copy", ignore=shutil.ignore_patterns(*lost))
    write_clip(root / "red/r3.mp4", RED)
    assert not run_batch(root, copy, export="yolo", overwrite=overwrite).failures
    assert read_yolo_labels(copy) == labels | {"r3": ("train", 1)}
    assert len(find_edits(copy)) == 1


@pytest.mark.parametrize("task", ["object", "action"])
def test_label_with_one_distinct_readable_clip_is_unchecked_until_a_hint_confirms_it(root, out, task):
    shutil.copy(write_clip(root / "blue/b1.mp4", BLUE), root / "blue/copy.mp4")
    write_clip(root / "alone/a1.mp4", BLUE)
    (root / "alone/broken.mp4").write_text("<html>")
    batch = vcoseg.batch(task, root, out, export="yolo", progress=False)
    assert {row.name: row.doubt for row in batch.rows if row.status == "unchecked"} == dict.fromkeys(
        ["a1", "b1", "copy"]
    )
    assert [row.name for row in batch.failures] == ["broken"]
    assert read_yolo_labels(out).keys() == {"r1", "r2", "g1", "g2"}

    run_task = getattr(vcoseg, f"common_{task}")
    run_task(root / "alone/a1.mp4", like="a1:0:44,16,60,32", out=out / "alone", overwrite=True, progress=False)
    assert vcoseg.batch(task, root, out, progress=False).result("alone").videos[0].status == "found"
    assert read_yolo_labels(out)["a1"][1] == 0


def test_copies_count_once_in_matching_and_share_a_split(root, out):
    for index in range(3):
        shutil.copy(write_clip(root / "red/blue.mp4", BLUE), root / f"red/blue{index}.mp4")
        shutil.copy(root / "green/g1.mp4", root / f"green/copy{index}.mp4")
    batch = run_batch(root, out, export="yolo")
    assert {row.name for row in batch.rows if row.doubt > 0.5} == {"blue", "blue0", "blue1", "blue2"}
    labels = read_yolo_labels(out)
    assert labels["copy0"] == labels["copy1"] == labels["copy2"] == labels["g1"] != labels["g2"]


def test_splits_and_class_ids_are_stable_when_clips_and_labels_change(root, out, tmp_path):
    run_batch(root, out, export="yolo")
    before = read_yolo_labels(out)
    assert sorted(before.values()) == [("train", 0), ("train", 1), ("val", 0), ("val", 1)]
    for index in range(8):
        write_clip(root / f"red/new{index}.mp4", RED)
    for index in range(2):
        write_clip(root / f"blue/b{index}.mp4", BLUE)
    (root / "green").rename(tmp_path / "green")
    assert run_batch(root, out).categories == ("green", "red", "blue")
    after = read_yolo_labels(out)
    assert (after["r1"], after["r2"], after["b0"][1]) == (before["r1"], before["r2"], 2)
    assert list(after.values()).count(("val", 1)) == 2
    (tmp_path / "green").rename(root / "green")
    run_batch(root, out, overwrite=True, export="yolo")
    assert read_yolo_labels(out) == before | after


def test_failed_group_does_not_stop_the_others_and_is_retried(root, out, monkeypatch):
    match = ColorMethod.match
    with monkeypatch.context() as patch:
        patch.setattr(ColorMethod, "match", lambda self, videos: match(self, videos) if "r1" in videos else 1 / 0)
        batch = run_batch(root, out, export="yolo", report=True)
    assert [(row.name, row.status) for row in batch.failures] == [("g1", "failed"), ("g2", "failed")]
    with pytest.raises(vcoseg.InputError, match="green failed: ZeroDivisionError"):
        batch.result("green")
    assert not run_batch(root, out).failures
    assert read_yolo_labels(out).keys() == {"r1", "r2", "g1", "g2"}


def test_batch_does_not_replace_a_single_result_that_overwrote_it(root, out):
    run_batch(root, out)
    vcoseg.common_object(root / "red", out=out, overwrite=True, progress=False)
    with pytest.raises(vcoseg.InputError, match="another run"):
        run_batch(root, out)


def test_batch_of_unchecked_clips_exports_nothing(tmp_path, out):
    write_clip(tmp_path / "clips/red/a.mp4", RED)
    run_batch(tmp_path / "clips", out, export=["coco", "yolo"], report=True)
    assert json.loads((out / "coco/annotations.json").read_text())["images"] == []
    assert not read_yolo_labels(out)


def test_paper_batch_recomputes_only_a_changed_group_with_the_same_parameters(root, out, monkeypatch):
    received = []
    monkeypatch.setattr("vcoseg.papers.chen2012.method.Chen2012", lambda value: received.append(value) or ColorMethod())
    run_batch(root, out, method="paper")
    write_clip(root / "red/r3.mp4", RED)
    assert len(run_batch(root, out, method="paper").result("red").videos) == 3
    assert received == [vcoseg.ChenParameters()] * 3


@given(
    st.lists(
        st.sampled_from(["a/b", "a_b", "A_B", "..", "coco", "NUL", ".cache", "dog"]) | st.text(min_size=1), unique=True
    )
)
def test_label_directory_names_are_unique_and_safe(labels):
    names = list(assign_directory_names(labels).values())
    assert len({name.casefold() for name in names}) == len(labels)
    assert not any(name.startswith(".") or "/" in name or name in ("coco", "NUL", "") for name in names)
