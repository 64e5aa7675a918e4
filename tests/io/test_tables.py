import csv

import pytest
from hypothesis import given
from hypothesis import strategies as st

from vcoseg import InputError
from vcoseg.io.tables import find_columns, read_table, write_table

HEADER = ["name", "value"]
CELLS = st.text('aé1,;|"\t \n', min_size=1).map(str.strip).filter(bool)


@given(st.sampled_from(",;\t|"), st.lists(st.lists(CELLS, min_size=2, max_size=2), max_size=4))
def test_read_table_inverts_csv_writer_for_any_delimiter(tmp_path_factory, delimiter, rows):
    path = tmp_path_factory.mktemp("table") / "a.csv"
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file, delimiter=delimiter).writerows([HEADER, [], ["", ""], *rows])
    assert [row.cells for row in read_table(path, lambda cells: cells == HEADER)] == [HEADER, *rows]


def test_row_location_counts_empty_lines(tmp_path):
    (tmp_path / "a.csv").write_text("name value\n\n  a \t 1\n")
    assert read_table(tmp_path / "a.csv", lambda cells: cells == HEADER)[1] == (
        ["a", "1"],
        "a \t 1",
        f"{tmp_path / 'a.csv'}, line 3",
    )


def test_read_table_refuses_other_encodings(tmp_path):
    (tmp_path / "a.csv").write_text("name,value\n", encoding="utf-16")
    with pytest.raises(InputError, match="not UTF-8"):
        read_table(tmp_path / "a.csv", bool)


def test_find_columns_prefers_earlier_alias():
    assert find_columns(["File", "File Path"], {"path": ("filepath", "file"), "label": ("label",)}) == {"path": 1}


def test_write_table_escapes_formulas_but_not_numbers(tmp_path):
    write_table(tmp_path / "a.csv", HEADER, [("=1+1", -1), ("@a", None)])
    assert (tmp_path / "a.csv").read_text() == "name,value\n'=1+1,-1\n'@a,\n"
