import csv
import datetime
import io
import json
from pathlib import Path

import numpy as np
import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from vcoseg import InputError
from vcoseg.video.label_cells import parse_list
from vcoseg.video.label_list import Excerpt, assign_excerpt_names, read_label_list


def parse_label_list(tmp_path, content):
    (tmp_path / "clips").mkdir(exist_ok=True)
    (tmp_path / "clips/a.mp4").touch()
    (tmp_path / "list.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    rows = read_label_list(tmp_path / "list.csv", tmp_path / "out")
    return [(path.relative_to(tmp_path).as_posix(), label, split) for path, label, split, _, _ in rows]


@pytest.mark.parametrize(
    "text",
    [
        "path,label,split\nclips/a.mp4,Café,val\nb.mp4,Café,\nb.mp4,dog,\n",
        "\ufeffPath;LABEL;Split\r\n;;\r\nclips\\a.mp4;Café;Validation\r\n\r\nb.mp4; CAFÉ ;\r\nb.mp4;dog\r\n",
        'sep=;\nMy clips\n\nnote;split;"label";file\n"x;y";val;Café;./clips/a.mp4\n'
        ";;Cafe\u0301;b.mp4\n;;dog;b.mp4\n;;dog;b.mp4",
        "video\ttags\tsplit\rclips/a.mp4\tCafé\tval\rb.mp4\tcafé, dog\t\r",
    ],
)
def test_label_list_is_independent_of_csv_dialect(tmp_path, text):
    assert parse_label_list(tmp_path, text) == [
        ("clips/a.mp4", "Café", "val"),
        ("b.mp4", "Café", None),
        ("b.mp4", "dog", None),
    ]


def test_labels_differing_in_case_spacing_or_character_width_are_merged(tmp_path):
    rows = parse_label_list(tmp_path, "path,label\na.mp4,red car\nb.mp4,Red  Car\nc.mp4,\uff52ed car\n")
    assert [label for _, label, _ in rows] == ["red car"] * 3


def test_quoted_label_keeps_its_comma(tmp_path):
    assert parse_label_list(tmp_path, 'path,label\nb.mp4,"bread, cutting"\n') == [("b.mp4", "bread, cutting", None)]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("a.mp4,dog\n", "needs a header"),
        ("path,label,Label\na.mp4,dog,cat\n", "line 1: two columns are headed label"),
        ("path,label\na.mp4,dog\0\n", "line 2: a value contains a line break or NUL"),
        ("path,label\n", "lists no clips"),
        ("path,label\na.mp4,\n", "line 2: it has no label"),
        ("path,label\na,b.mp4,dog\n", "line 2: it has more cells"),
        ("path,label,split\na.mp4,dog,trian\n", "line 2: split must be train, val or test, got 'trian'"),
        ("path,label,split\na.mp4,dog,train\na.mp4,cat,val\n", "line 3: a.mp4 is in both train and val"),
        ("path,label\na.mp4,Café\n".encode("cp1252"), "not UTF-8"),
        (b"PK\x03\x04truncated", "cannot be read as a workbook"),
        ("path,label\na.mp4,[]\n", "line 2: it has no label"),
        ("path,label\na.mp4,\u200b\n", "line 2: it has no label"),
        ("path,label\na.mp4,{'name': 'dog'}\n", "line 2: label must be a text or a list"),
        ("path,label,note\na.mp4,['dog', 'ball']\n", "line 2: .*quote a value"),
        ("path,label,set\na.mp4,dog,train\nb.mp4,dog,trian\n", "line 3: split must be"),
        ("path,label,start\na.mp4,dog,1\nb.mp4,dog,inf\n", "line 3: start must be seconds"),
        ("path,label,x,y\na.mp4,dog,train,train\n", "'x' and 'y' could each be the column split"),
        ("path,label,start,end\na.mp4,dog,3,2\n", "line 2: start must be less than end, got 3 and 2"),
        ("path,label,start\na.mp4,dog,-1\n", "line 2: start must be seconds.*'-1'"),
        ("path,label,end\na.mp4,dog,00:00:01:12\n", "line 2: end must be seconds"),
        ("path;label;end\na.mp4;dog;1,234\n", "line 2: end is ambiguous.*1.234 or 1234"),
    ],
)
def test_invalid_label_list_is_refused_with_line_number(tmp_path, content, cause):
    with pytest.raises(InputError, match=cause):
        parse_label_list(tmp_path, content)


def format_csv(*rows):
    csv.writer(text := io.StringIO()).writerows(rows)
    return text.getvalue()


def read_ranges(tmp_path, content):
    (tmp_path / "list.csv").write_text(content)
    return [clip[3:] for clip in read_label_list(tmp_path / "list.csv", tmp_path / "out")]


@pytest.mark.parametrize("heading", ["label", "tags"])
@pytest.mark.parametrize(
    "cell",
    [
        "['dog', 'red ball']",
        '["dog","red ball"]',
        "('dog', 'red ball')",
        "{'dog', 'red ball'}",
        "['dog'\n 'red ball']",
        "[np.str_('dog'), np.str_('red ball')]",
        "array(['dog', 'red ball'], dtype='<U8')",
        'c("dog", "red ball")',
        '{dog,"red ball"}',
        "[dog, red ball]",
        "[\u2018dog\u2019, \u2018red ball\u2019]",
        "['dog\\u200b', 'red ball']",
    ],
)
def test_list_cell_gives_one_label_per_item(tmp_path, heading, cell):
    rows = parse_label_list(tmp_path, format_csv(("path", heading), ("b.mp4", cell)))
    assert [label for _, label, _ in rows] == ["dog", "red ball"]


@given(st.lists(st.text("a é,'\"[]()\\:😀", min_size=1), min_size=1, max_size=4))
def test_parse_list_inverts_the_printing_of_lists(items):
    for text in (str(items), str(tuple(items)), json.dumps(items), str(np.array(items))):
        assert parse_list(text) == items


@pytest.mark.parametrize("label", ["(unknown)", "[old] dog [2]", "dog (adult)", "c++", "\u0645\u06cc\u200c\u0631"])
def test_label_that_is_no_list_is_unchanged(tmp_path, label):
    assert parse_label_list(tmp_path, f"path,label\nb.mp4,{label}\n") == [("b.mp4", label, None)]


@pytest.mark.parametrize("character", [*"\u200b\u200c\u200d\u200e\u2060\ufeff\xad\x7f\u202e\ufe0f\u3164", "\x1b[0m"])
def test_invisible_character_does_not_distinguish_labels(tmp_path, character):
    content = "path,label,split\nclips/a.mp4?,?dog,?val\nb.mp4,d?og?,\nc.mp4,dog,\n".replace("?", character)
    expected = [("clips/a.mp4", "dog", "val"), ("b.mp4", "dog", None), ("c.mp4", "dog", None)]
    assert parse_label_list(tmp_path, content) == expected
    for name in ("dog", f"dog{character}"):
        (tmp_path / "root" / name).mkdir(parents=True)
        (tmp_path / "root" / name / "a.mp4").touch()
    assert [clip.label for clip in read_label_list(tmp_path / "root", tmp_path / "out")] == ["dog", "dog"]


@pytest.mark.parametrize("heading", ["set", "Partition", "data_split", "fold", "Aufteilung", ""])
def test_split_column_is_found_by_its_values(tmp_path, heading):
    rows = parse_label_list(tmp_path, f"path,{heading},label,note\na.mp4,Train,dog,test\nb.mp4,validation,dog,\n")
    assert [split for _, _, split in rows] == ["train", "val"]


@pytest.mark.parametrize(
    ("heading", "value"), [("fold", "3"), ("is_valid", "True"), ("start_frame", "30"), ("start", "2024-05-01 10:00")]
)
def test_unusable_split_or_range_column_is_ignored_with_a_warning(tmp_path, caplog, heading, value):
    assert read_ranges(tmp_path, f"path,label,{heading}\na.mp4,dog,{value}\n") == [(None, None)]
    assert f"the column {heading!r} is ignored" in caplog.text


@pytest.mark.parametrize(
    ("headings", "cells"),
    [
        ("start;end", "1.5;75"),
        ("Start (s);End (s)", "1,5;75 s"),
        ("time_start;time_end", "0:01.5;1:15"),
        ("from;to", "00:00:01,500;00:01:15"),
        ("start_ms;end_ms", "1500;75000"),
        ("start_time;stop_time", "0 days 00:00:01.500000;0 days 00:01:15"),
        ("onset;offset", "1.5;75"),
        ("start;duration", "1.5;73.5"),
        ("start;end;duration;start_frame", "1.5;75;300;45"),
    ],
)
def test_range_columns_are_read_in_seconds(tmp_path, caplog, headings, cells):
    content = f"path;label;{headings}\na.mp4;dog;{cells}\na.mp4;dog;0;NaN\nb.mp4;dog\n"
    assert read_ranges(tmp_path, content) == [(1.5, 75), (None, None), (None, None)]
    assert not caplog.text


def test_only_excerpts_of_one_file_are_named_by_their_ranges():
    excerpts = [Excerpt(Path("/a.mp4"), None, 2.5), Excerpt(Path("/a.mp4"), 3), Excerpt(Path("/b.mp4"), 1, 2)]
    assert assign_excerpt_names(excerpts) == ["a_0-2.5", "a_3-end", "b"]


def test_workbook_is_read_from_the_sheet_that_has_the_table(tmp_path):
    workbook, path = openpyxl.Workbook(), tmp_path / "list.xlsx"
    workbook.active.append(["Notes"])
    sheet = workbook.create_sheet("clips")
    for row in ([], ["path", "label", "start", "end"], ["a.mp4", 7, 1.5, datetime.time(0, 1, 15)], ["b.mp4", "Café"]):
        sheet.append(row)
    workbook.save(path)
    expected = [(tmp_path / "a.mp4", "7", None, 1.5, 75), (tmp_path / "b.mp4", "Café", None, None, None)]
    assert read_label_list(path, tmp_path / "out") == expected
    sheet.append(["c.mp4"])
    sheet.merge_cells("B4:B5")
    workbook.save(path)
    assert read_label_list(path, tmp_path / "out")[2].label == "Café"
    sheet.unmerge_cells("B4:B5")
    workbook.save(path)
    with pytest.raises(InputError, match="sheet 'clips', row 5: it has no label"):
        read_label_list(path, tmp_path / "out")
    workbook.copy_worksheet(sheet)
    workbook.save(path)
    with pytest.raises(InputError, match="a table on each of the sheets"):
        read_label_list(path, tmp_path / "out")
