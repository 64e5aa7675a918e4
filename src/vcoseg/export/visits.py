"""Visits: `visits.csv`, with a row for each continuous presence of a class in a video."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import Path

from vcoseg.execution.mapping import MapFunction
from vcoseg.export.clip import Clip
from vcoseg.export.dataset import Dataset
from vcoseg.export.events import find_events
from vcoseg.io.tables import write_table
from vcoseg.video.metadata import read_metadata

_MERGE_GAP_SECONDS = 2  # an animal that passes behind a tree has not left
_COLUMNS = (
    *("file", "video", "class", "start_seconds", "end_seconds"),
    *("max_count", "confidence", "capture_time", "start_time"),
)


def write(dataset: Dataset, directory: Path, parallel_map: MapFunction) -> None:
    rows = (row for clip in dataset.clips if clip.tracks for row in _iter_rows(dataset, clip))
    write_table(directory / "visits.csv", _COLUMNS, rows)


def _iter_rows(dataset: Dataset, clip: Clip) -> Iterator[tuple[object, ...]]:
    capture_time = clip.video.capture_time
    if clip.video.fingerprint is None and (source := clip.try_open_source()):  # vcoseg 0.1.0 recorded neither
        capture_time = read_metadata(source).capture_time
    for event in find_events(dataset, clip, _MERGE_GAP_SECONDS):
        start, end, start_time = event.span.start_seconds, event.span.end_seconds, None
        if capture_time:
            start_time = (datetime.fromisoformat(capture_time) + timedelta(seconds=start)).isoformat(timespec="seconds")
        identifiers = clip.video.path, clip.name, event.class_name
        yield *identifiers, start, end, event.max_count, event.confidence, capture_time, start_time
