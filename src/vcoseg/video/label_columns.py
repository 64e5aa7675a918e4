"""Find the columns of a label list."""

import logging
import re
from collections.abc import Sequence

from vcoseg.errors import InputError
from vcoseg.io.tables import TableRow, find_columns, normalize_heading, validate_unique_columns
from vcoseg.video.label_cells import SPLITS, fold_label, is_missing, remove_invisible_characters

_COLUMN_ALIASES = {
    "path": ("path", "paths", "filepath", "videopath", "file", "filename", "video", "clip"),
    "label": ("label", "labels", "tag", "tags", "class", "classes", "category"),
    "split": ("split", "subset"),
}
_TIME_HEADINGS = {
    name: re.compile(rf"(t|time|clip|segment|video)?({words})(time|timestamp|at)?(in)?(s|secs?|seconds|ms)?")
    for name, words in {"start": "start|begin|onset|from", "end": "end|stop|to", "duration": "duration"}.items()
}
_SPLIT_HEADING = re.compile(r"(.*split|(data)?set|partition|fold|phase|stage|usage|train(val|test)+)(name)?")
_SPLIT_FLAG_HEADING = re.compile(r"(k|cv)?fold|set|partition|(is)?(train|training|val|valid|validation|test)|.*split.*")
_FRAME_HEADING = re.compile(r"frame(start|end)|(start|end|first|last|stop)frame")
_DATE = re.compile(r"\d{1,4}([-/.])\d\d?\1\d{1,4}\b")

logger = logging.getLogger(__name__)


def is_header(cells: Sequence[str]) -> bool:
    return find_columns(cells, _COLUMN_ALIASES).keys() >= {"path", "label"}


def find_label_columns(header: TableRow, rows: Sequence[TableRow]) -> dict[str, int]:
    """Return the indices of `path`, `label`, and any of `split`, `start`, `end` and `duration`.

    Warn about a column that seems to hold a split or a range, but cannot be used.
    """
    columns, headings = find_columns(header.cells, _COLUMN_ALIASES), list(map(normalize_heading, header.cells))
    validate_unique_columns(header, columns)
    values = {index: _get_values(rows, index) for index in range(len(headings)) if index not in columns.values()}
    values = {index: cells for index, cells in values.items() if cells}

    def select_column(name: str, indices: Sequence[int]) -> None:
        if len(indices) > 1:
            choices = " and ".join(repr(header.cells[index]) for index in indices)
            raise InputError(f"{header.location}: {choices} could each be the column {name}; keep one")
        if indices:
            columns[name] = indices[0]

    def warn_ignored(pattern: re.Pattern[str], remedy: str) -> None:
        for index in values:
            if pattern.fullmatch(headings[index]) and index not in columns.values():
                logger.warning("%s: the column %r is ignored; %s", header.location, header.cells[index], remedy)

    if "split" not in columns:
        select_column("split", [index for index in values if _is_split_column(headings[index], values[index])])
    if "onset" in headings:  # alone, an offset is no end
        headings = ["end" if heading == "offset" else heading for heading in headings]
    for name, pattern in _TIME_HEADINGS.items():
        if name != "duration" or ("start" in columns and "end" not in columns):
            indices = [i for i in values if pattern.fullmatch(headings[i]) and _is_time_column(values[i])]
            select_column(name, [index for index in indices if headings[index] == name] or indices)
    if "split" not in columns:
        warn_ignored(_SPLIT_FLAG_HEADING, "to set splits, add a column split with train, val or test")
    if not columns.keys() & {"start", "end"}:
        for pattern in (_FRAME_HEADING, _TIME_HEADINGS["start"], _TIME_HEADINGS["end"]):
            warn_ignored(pattern, "to limit a clip, add columns start and end, in seconds from the start of the video")
    return columns


def _get_values(rows: Sequence[TableRow], index: int) -> list[str]:
    cells = (remove_invisible_characters(row.cells[index]) for row in rows if index < len(row.cells))
    return [cell for cell in cells if not is_missing(cell)]


def _is_split_column(heading: str, values: Sequence[str]) -> bool:
    """Under an unknown heading most values must name a split, and one `train`, since a note may well be "test"."""
    splits = [SPLITS[key] for key in map(fold_label, values) if key in SPLITS]
    if _SPLIT_HEADING.fullmatch(heading):
        return bool(splits)
    return 2 * len(splits) > len(values) and "train" in splits


def _is_time_column(values: Sequence[str]) -> bool:
    """Dates and words under a heading such as `start` or `from` are not times within the video."""
    return any(re.search(r"^[-+.,]?\d", value) and not _DATE.match(value) for value in values)
