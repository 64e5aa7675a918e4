import json
import os
import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pipeline.color_method import read_files

import vcoseg
from vcoseg.export import FORMATS
from vcoseg.io.atomic import atomic_write
from vcoseg.results.directory_record import EXPORT_ENTRIES
from vcoseg.results.output_directory import lock_output_directory


def publish(path, files, replace=True, **options):
    with lock_output_directory(path) as directory, directory.create_staging_directory() as staged:
        for file, content in files.items():
            (staged / file).parent.mkdir(parents=True, exist_ok=True)
            (staged / file).write_text(content)
        directory.publish(staged, replace, **options)


def read_texts(path):
    return {file: content.decode() for file, content in read_files(path).items() if file != ".written.json"}


def test_export_entries_include_the_export_formats():
    assert set(EXPORT_ENTRIES) >= set(FORMATS)


def test_publish_removes_only_recorded_files_under_the_replaced_entries(tmp_path):
    publish(tmp_path, {"yolo/old/a": "1", "yolo/b": "1", "coco/a": "1"})
    (tmp_path / "yolo/notes").write_text("user's")
    publish(tmp_path, {"yolo/b": "2"}, ["yolo"])
    assert read_texts(tmp_path) == {"yolo/b": "2", "yolo/notes": "user's", "coco/a": "1"}
    assert not (tmp_path / "yolo/old").exists()


def test_edit_stays_until_the_generated_content_changes(tmp_path):
    publish(tmp_path, {"yolo/data.yaml": "1"})
    (tmp_path / "yolo/data.yaml").write_text("edited")
    for _ in range(2):
        publish(tmp_path, {"yolo/data.yaml": "1"})
        assert read_texts(tmp_path) == {"yolo/data.yaml": "edited"}
    publish(tmp_path, {"yolo/data.yaml": "2"})
    assert read_texts(tmp_path) == {"yolo/data.yaml": "2", "edited-files/1/yolo/data.yaml": "edited"}


def test_edits_follow_their_identities_when_two_files_swap_paths(tmp_path):
    publish(tmp_path, {"mot/a": "1", "mot/b": "1"}, get_identity={"mot/a": "x", "mot/b": "y"}.get)
    for name, content in {"a": "x", "b": "y"}.items():
        (tmp_path / "mot" / name).write_text(content)
    publish(tmp_path, {"mot/a": "2", "mot/b": "2"}, get_identity={"mot/a": "y", "mot/b": "x"}.get)
    assert read_texts(tmp_path) == {"mot/a": "y", "mot/b": "x"}


FILES = st.sampled_from(["result.json", "yolo/a/1", "yolo/b/1", "mot/a"])
STEPS = st.tuples(
    st.dictionaries(FILES, st.sampled_from("12")),
    st.sampled_from([True, False, ["yolo"]]),
    st.booleans(),
    st.dictionaries(FILES, st.sampled_from("xy")),
    st.sets(FILES),
)


@given(st.lists(STEPS, min_size=2, max_size=4))
def test_no_sequence_of_publications_loses_an_edit(steps):
    with tempfile.TemporaryDirectory() as name:
        path, edits = Path(name), set()
        for index, (files, replace, keep_edits, identities, edited_files) in enumerate(steps):
            publish(path, files, replace, keep_edits=keep_edits, get_identity=identities.get)
            texts = read_texts(path)
            assert edits <= set(texts.values())
            assert all(texts[file] in {content, *edits} for file, content in files.items())
            for file in edited_files & texts.keys():
                edits = edits - {texts[file]} | {f"{index} {file}"}
                (path / file).write_text(f"{index} {file}")


@pytest.mark.parametrize("write", ["publish", "atomic_write"])
def test_content_is_synced_before_the_rename(tmp_path, monkeypatch, write):
    synced_inodes = []
    monkeypatch.setattr(os, "fsync", lambda fd: (tmp_path / "a").exists() or synced_inodes.append(os.fstat(fd).st_ino))
    if write == "publish":
        publish(tmp_path, {"a": "1"})
    else:
        with atomic_write(tmp_path / "a") as partial_path:
            partial_path.write_text("1")
    assert (tmp_path / "a").stat().st_ino in synced_inodes


def test_record_cannot_name_a_file_outside_the_directory(tmp_path):
    (tmp_path / "outside").write_text("user's")
    (out := tmp_path / "out").mkdir()
    (out / ".written.json").write_text(json.dumps(["../outside", str(tmp_path / "outside")]))
    publish(out, {"a": "1"})
    assert read_texts(tmp_path).keys() == {"outside", "out/a", "out/.written.json"}


def test_locked_directory_refuses_a_second_writer(tmp_path):
    with lock_output_directory(tmp_path), pytest.raises(vcoseg.InputError, match="another vcoseg run"):
        publish(tmp_path, {})
