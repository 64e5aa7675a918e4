"""Tables as spreadsheets save and open them: delimited text, and workbooks."""

import csv
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook

from vcoseg.errors import InputError

# The comma follows the others, since their files may have decimal commas. A space stands for any whitespace.
_DELIMITERS = ";\t|, "
_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # .xlsx, .xlsb and .ods; .xls
_FORMULA_PREFIXES = ("=", "+", "-", "@", "\t", "\r")


class TableRow(NamedTuple):
    cells: list[str]
    text: str
    location: str
    """The file and the line number, for error messages."""


def read_table(path: Path, is_expected_row: Callable[[list[str]], bool]) -> list[TableRow]:
    """Read the non-empty rows of a UTF-8 file or of a workbook, with stripped cells.

    The delimiter is the first with which any row satisfies `is_expected_row`, or else whitespace. The sheet is the one
    that has such a row.
    """
    with path.open("rb") as file:
        is_workbook = file.read(4) in _WORKBOOK_SIGNATURES
    rows = (_read_workbook if is_workbook else _read_text)(path, is_expected_row)
    return [row for row in rows if any(row.cells)]


def _read_workbook(path: Path, is_expected_row: Callable[[list[str]], bool]) -> list[TableRow]:
    try:
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as workbook:
            names = workbook.sheet_names
            sheets = {name: _read_sheet(workbook.get_sheet_by_name(name, load_merged_cells=True)) for name in names}
    except CalamineError as error:
        raise InputError(f'{path} cannot be read as a workbook ({error}); save it as "CSV UTF-8"') from error
    names = [name for name, rows in sheets.items() if any(map(is_expected_row, rows))]
    if len(names) > 1:
        raise InputError(f"{path} has a table on each of the sheets {', '.join(map(repr, names))}; combine them in one")
    return [
        TableRow(cells, ",".join(cells), f"{path}, sheet {name!r}, row {number}")
        for name in names
        for number, cells in enumerate(sheets[name], start=1)
    ]


def _read_sheet(sheet: CalamineSheet) -> list[list[str]]:
    """Return the rows from the sheet's first. A cell that is merged over several rows has its value in each."""
    rows = [list(map(_format_cell, row)) for row in sheet.to_python(skip_empty_area=False)]
    for (top, left), (bottom, _) in sheet.merged_cell_ranges or ():
        for row in rows[top + 1 : bottom + 1]:
            row[left : left + 1] = rows[top][left : left + 1]
    return rows


def _format_cell(value: object) -> str:
    return str(int(value) if isinstance(value, float) and value.is_integer() else value).strip()


def _read_text(path: Path, is_expected_row: Callable[[list[str]], bool]) -> list[TableRow]:
    try:
        with path.open(encoding="utf-8-sig") as file:
            lines = file.readlines()
        for delimiter in _DELIMITERS:
            normalized = [line.replace("\t", " ").strip() for line in lines] if delimiter == " " else lines
            reader = csv.reader(normalized, delimiter=delimiter, skipinitialspace=True)
            rows = [
                TableRow(
                    [cell.strip() for cell in cells],
                    lines[reader.line_num - 1].strip(),
                    f"{path}, line {reader.line_num}",
                )
                for cells in reader
            ]
            if any(is_expected_row(row.cells) for row in rows):
                break
    except UnicodeDecodeError:
        raise InputError(f'{path} is not UTF-8 text; save it as "CSV UTF-8"') from None
    except csv.Error as error:
        raise InputError(f"{path} is not a CSV file: {error}") from error
    return rows


def normalize_heading(cell: str) -> str:
    return re.sub(r"[\W_]", "", cell).casefold()


def find_columns(cells: Sequence[str], aliases: Mapping[str, Sequence[str]]) -> dict[str, int]:
    """Map each column name to the index of its first alias among the normalized `cells`, if there is one."""
    headings = list(map(normalize_heading, cells))
    indices = {name: [headings.index(alias) for alias in aliases[name] if alias in headings] for name in aliases}
    return {name: matches[0] for name, matches in indices.items() if matches}


def validate_unique_columns(header: TableRow, columns: Mapping[str, int]) -> None:
    headings = list(map(normalize_heading, header.cells))
    for name, index in columns.items():
        if headings.count(headings[index]) > 1:
            raise InputError(f"{header.location}: two columns are headed {name}; keep one")


def write_table(path: Path, columns: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    """Write a CSV file. Text that a spreadsheet would evaluate as a formula is escaped with a leading apostrophe."""
    with path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(columns)
        for row in rows:
            writer.writerow(
                f"'{cell}" if isinstance(cell, str) and cell.startswith(_FORMULA_PREFIXES) else cell for cell in row
            )
