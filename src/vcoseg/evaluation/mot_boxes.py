"""Ground-truth boxes from a MOTChallenge file, as programs and spreadsheets save it."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from vcoseg.errors import InputError
from vcoseg.io.tables import TableRow, find_columns, read_table, validate_unique_columns
from vcoseg.ops.boxes import Box
from vcoseg.ops.images import Size

_COLUMN_ALIASES = {
    "frame": ("frame", "frameid", "framenumber"),
    "left": ("left", "bbleft", "x", "x0", "x1", "xmin"),
    "top": ("top", "bbtop", "y", "y0", "y1", "ymin"),
    "width": ("width", "bbwidth", "w"),
    "height": ("height", "bbheight", "h"),
    "conf": ("conf", "confidence", "flag", "consider", "active", "valid", "notignored"),
    "ignore": ("ignore", "ignored"),
}
_STANDARD_COLUMNS = {"frame": 0, "left": 2, "top": 3, "width": 4, "height": 5}
_MIN_NUMBER_COUNT = 4  # a row with fewer, before the first box, is a title
_MAX_NORMALIZED_VALUE = 1.5  # a box may extend past the frame
_NUMBER = re.compile(r"-?[\d.,]*\d(?:[eE][-+]?\d+)?")
_AMBIGUOUS_NUMBER = re.compile(r"-?[1-9]\d?[.,]\d{3}")
_DECIMAL_NUMBER = re.compile(r"-?[\d.,]*([.,])\d+")


def read_boxes(file: Path, frame_count: int, size_wh: Size) -> dict[int, list[Box]]:
    """Convert 1-based `frame, id, left, top, width, height` rows to half-open, clipped boxes by 0-based frame."""
    rows = [
        row._replace(cells=[re.sub(r"[\s\"']", "", cell).replace("\N{MINUS SIGN}", "-") for cell in row.cells])
        for row in read_table(file, lambda cells: _is_header(cells) or _has_numbers(cells))
        if not row.cells[0].startswith("#")
    ]
    decimal_mark = _detect_decimal_mark(rows)
    columns, has_title = _STANDARD_COLUMNS | {"conf": 6}, False
    has_named_flag = False
    records: list[tuple[int, list[float], float]] = []
    for row in rows:
        if _is_header(row.cells):
            columns, has_title = _parse_header(row), False
            has_named_flag = "conf" in columns
            if columns == _STANDARD_COLUMNS and not any(row.cells[6:7]):
                columns = columns | {"conf": 6}
            continue
        # A row with another delimiter than the file's is a single cell, and must not pass for a title.
        if not (records or _has_numbers(row.cells) or _has_numbers(re.split("[,;|\t]", row.text))):
            has_title = True
            continue
        values = {name: _parse_number(row, index, decimal_mark) for name, index in columns.items()}
        frame, left, top, width, height = numbers = [values[name] for name in _STANDARD_COLUMNS]
        if not np.isfinite(numbers).all():
            raise InputError(f"{row.location}: {row.text!r} needs numbers for its frame, left, top, width and height")
        if not (frame.is_integer() and 1 <= frame <= frame_count):
            raise InputError(f"{row.location}: frame must be an integer from 1 to {frame_count}, got {frame:g}")
        if width < 0 or height < 0:
            raise InputError(f"{row.location}: width and height must not be negative, got {width:g} and {height:g}")
        flag = 0 if values.get("ignore", 0) > 0 else values.get("conf", 1)
        records.append((int(frame) - 1, [left, top, width, height], flag))
    if not records:
        if has_title:
            raise InputError(f"{file} has no rows of frame, id, left, top, width and height")
        return {}
    frames, boxes_xywh, flags = map(np.array, zip(*records, strict=True))
    is_used = flags != 0
    _validate_flags(file, flags, is_named=has_named_flag)
    _validate_pixel_units(file, boxes_xywh[is_used])
    boxes: defaultdict[int, list[Box]] = defaultdict(list)
    for frame_index, (left, top, width, height) in zip(frames[is_used].tolist(), boxes_xywh[is_used], strict=True):
        corners = np.round([left - 1, top - 1, left - 1 + width, top - 1 + height])
        x0, y0, x1, y1 = corners.clip(0, size_wh * 2).astype(int).tolist()
        boxes[frame_index] += [(x0, y0, x1, y1)] if x1 > x0 and y1 > y0 else []
    if not any(boxes.values()) and boxes_xywh[:, 2:].any():
        raise InputError("{}: all its boxes lie outside the video's {}x{} pixels".format(file, *size_wh))
    return boxes


def _validate_flags(file: Path, flags: np.ndarray, *, is_named: bool) -> None:
    """Refuse an ignore flag that discards every row, or an unnamed one that holds class indices."""
    remedy = "If the seventh column is a class, add a header such as frame,id,left,top,width,height,class"
    if not flags.any():
        raise InputError(f"{file}: every row is flagged as ignored, as by a conf of 0. {remedy}")
    if not is_named and (flags == 0).any() and (flags >= 2).any():
        raise InputError(
            f"{file}: its seventh column holds both 0, which ignores a row, and {np.nanmax(flags):g}. {remedy}"
        )


def _validate_pixel_units(file: Path, boxes_xywh: np.ndarray) -> None:
    """Normalized boxes are not rescaled, because their x and y may be a corner or, as in YOLO, the center."""
    if 0 < boxes_xywh[:, 2:].max() <= _MAX_NORMALIZED_VALUE and boxes_xywh.max() <= _MAX_NORMALIZED_VALUE:
        raise InputError(f"{file}: its boxes are normalized to 0..1; give left, top, width and height in pixels")


def _has_numbers(cells: Sequence[str]) -> bool:
    return sum(bool(_NUMBER.fullmatch(cell.strip("\"' "))) for cell in cells) >= _MIN_NUMBER_COUNT


def _is_header(cells: Sequence[str]) -> bool:
    return len(cells) >= 5 and not cells[0].startswith("#") and "frame" in find_columns(cells, _COLUMN_ALIASES)


def _parse_header(header: TableRow) -> dict[str, int]:
    columns = find_columns(header.cells, _COLUMN_ALIASES)
    if _STANDARD_COLUMNS.keys() - columns.keys():
        raise InputError(f"{header.location}: the header must name the columns frame, left, top, width and height")
    validate_unique_columns(header, columns)
    return columns


def _detect_decimal_mark(rows: Sequence[TableRow]) -> str | None:
    """Return the mark that the unambiguous numbers use, which determines whether `1,200` is 1200 or 1.2."""
    unambiguous = (cell for row in rows for cell in row.cells if not _AMBIGUOUS_NUMBER.fullmatch(cell))
    marks = {match[1] for cell in unambiguous if (match := _DECIMAL_NUMBER.fullmatch(cell))}
    if not marks and not any(re.search('[;\t"]', row.text) for row in rows):
        return "."  # a spreadsheet with decimal commas would have written one of those characters
    return marks.pop() if len(marks) == 1 else None


def _parse_number(row: TableRow, column: int, decimal_mark: str | None) -> float:
    """Return NaN for a missing or non-numeric cell."""
    cell = row.cells[column] if column < len(row.cells) else ""
    if decimal_mark is None and _AMBIGUOUS_NUMBER.fullmatch(cell):
        raise InputError(f"{row.location}: {cell} may be thousands or decimals; save it without thousands separators")
    if decimal_mark:
        cell = cell.replace("." if decimal_mark == "," else ",", "")
    try:
        return float(cell.replace(",", "."))
    except ValueError:
        return math.nan
