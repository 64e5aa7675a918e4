"""The clips of a batch and their labels, from a directory per label or from a table."""

import os
import re
import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from vcoseg.errors import InputError
from vcoseg.io.tables import TableRow, normalize_heading, read_table
from vcoseg.video.discovery import ClipFinder
from vcoseg.video.inputs import assign_unique_names
from vcoseg.video.label_cells import (
    fold_label,
    normalize_label,
    parse_list,
    parse_seconds,
    parse_split,
    remove_invisible_characters,
)
from vcoseg.video.label_columns import find_label_columns, is_header

_MULTI_LABEL_HEADINGS = ("labels", "tags", "classes")


class Excerpt(NamedTuple):
    """A file or a frame directory, and the half-open time range that a label list selects in it."""

    path: Path
    start_seconds: float | None = None
    end_seconds: float | None = None


class LabeledClip(NamedTuple):
    path: Path
    label: str
    split: str | None = None
    start_seconds: float | None = None
    end_seconds: float | None = None

    @property
    def excerpt(self) -> Excerpt:
        return Excerpt(self.path, self.start_seconds, self.end_seconds)


class _Entry(NamedTuple):
    location: str
    clip: LabeledClip
    is_list_item: bool
    """Whether the label is an item of a list in brackets, and so lists no further labels."""


def read_label_list(root: Path, output_directory: Path) -> list[LabeledClip]:
    """List each clip once per label and range, and warn about skipped paths. `output_directory` is not searched."""
    if not root.exists():
        raise InputError(f"{root}: no such file or directory")
    finder = ClipFinder(None if output_directory == root else output_directory)
    if root.is_dir():
        clips = [
            LabeledClip(path, remove_invisible_characters(label) or label)
            for label, paths in finder.list_clips_by_label(root).items()
            for path in paths
        ]
        problem = "has no subdirectory with clips; a batch requires one subdirectory per label"
    else:
        clips, problem = _read_table_clips(root, finder), "lists no clips"
    finder.log_skipped(clip.path for clip in clips)
    if not clips:
        raise InputError(f"{root} {problem}")
    return clips


def assign_excerpt_names(excerpts: Sequence[Excerpt]) -> list[str]:
    """Name distinct excerpts as `assign_unique_names` does. Several of one path get their ranges, as in `a_2-4.5`."""
    counts = Counter(excerpt.path for excerpt in excerpts)

    def append_range(path: Path, start: float | None, end: float | None) -> Path:
        bounds = f"{start or 0:.10g}-{'end' if end is None else f'{end:.10g}'}"
        return path.with_name(f"{path.stem}_{bounds}{path.suffix or '.frames'}")

    return assign_unique_names([append_range(*item) if counts[item.path] > 1 else item.path for item in excerpts])


def _read_table_clips(file: Path, finder: ClipFinder) -> list[LabeledClip]:
    remaining = iter(read_table(file, is_header))
    if (header := next((row for row in remaining if is_header(row.cells)), None)) is None:
        raise InputError(f"{file} needs a header row with the columns path and label, and optionally split, start, end")
    rows = [row for row in remaining if row.cells != header.cells]
    columns, entries = find_label_columns(header, rows), []
    for row in rows:
        try:
            parsed = _parse_row(row, header, columns, file.parent)
        except InputError as error:
            raise InputError(f"{row.location}: {error}") from None
        entries += [
            entry._replace(clip=entry.clip._replace(path=path))
            for entry in parsed
            for path in (finder.expand_path(entry.clip.path) if entry.clip.path.is_dir() else [entry.clip.path])
        ]
    is_multi_label = normalize_heading(header.cells[columns["label"]]) in _MULTI_LABEL_HEADINGS
    return _merge_entries(entries, is_multi_label=is_multi_label)


def _parse_row(row: TableRow, header: TableRow, columns: Mapping[str, int], directory: Path) -> list[_Entry]:
    """Return an entry for each item of the label cell; none for a comment, or without a path, a label and a split."""
    cells = {name: row.cells[index] for name, index in columns.items() if index < len(row.cells)}
    values = {name: remove_invisible_characters(cell) for name, cell in cells.items()}
    path, label, split = (values.get(name, "") for name in ("path", "label", "split"))
    if not (path or label or split) or (row.cells[0].startswith("#") and not label):
        return []
    if any(row.cells[len(header.cells) :]) or re.fullmatch(r"""[\[({]['"][^\])}]*""", label):
        raise InputError("it has more cells than the header; quote a value that contains a delimiter")
    items = parse_list(label)
    labels = list(filter(None, map(normalize_label, [label] if items is None else items)))
    if not (path and labels):
        raise InputError(f"it has no {'label' if path else 'path'}")
    if "\0" in cells["path"] + cells["label"] or "\n" in path + (label if items is None else ""):
        raise InputError("a value contains a line break or NUL; is a closing quote missing?")
    start, end, duration = (
        parse_seconds(values[name], name, is_milliseconds=normalize_heading(header.cells[columns[name]]).endswith("ms"))
        if name in values
        else None
        for name in ("start", "end", "duration")
    )
    if duration is not None:
        end = round((start or 0) + duration, 6)
    if end is not None and end <= (start or 0):
        raise InputError(f"start must be less than end, got {start or 0:g} and {end:g} seconds")
    clip = LabeledClip(_resolve_path([cells["path"], path], directory), "", parse_split(split), start or None, end)
    return [_Entry(row.location, clip._replace(label=label), items is not None) for label in labels]


def _resolve_path(texts: Sequence[str], directory: Path) -> Path:
    """The list may come from Windows, or from a file system with another Unicode normalization form."""
    spellings = [*texts, *(unicodedata.normalize(form, texts[-1].replace("\\", "/")) for form in ("NFC", "NFD"))]
    paths = [Path(os.path.abspath(directory / os.path.expanduser(text))) for text in spellings]  # noqa: PTH100, PTH111
    return next(filter(os.path.exists, paths), paths[0])


def _merge_entries(entries: Sequence[_Entry], *, is_multi_label: bool) -> list[LabeledClip]:
    """Split cells that list several labels, unify labels that differ only in case or width, and drop duplicates."""
    cell_labels = {fold_label(entry.clip.label) for entry in entries}
    spellings: dict[str, str] = {}
    splits: dict[Path, str] = {}
    clips = []
    for location, clip, is_list_item in entries:
        if clip.split and splits.setdefault(clip.path, clip.split) != clip.split:
            raise InputError(f"{location}: {clip.path.name} is in both {splits[clip.path]} and {clip.split}")
        parts = [part.strip() for part in re.split("[;,|]", clip.label) if part.strip() and not is_list_item]
        is_list = parts and (is_multi_label or all(fold_label(part) in cell_labels for part in parts))
        labels = parts if is_list else [clip.label]
        clips += [clip._replace(label=spellings.setdefault(fold_label(label), label)) for label in labels]
    return list(dict.fromkeys(clip._replace(split=splits.get(clip.path)) for clip in clips))
