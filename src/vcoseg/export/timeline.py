"""One OpenTimelineIO timeline, `timeline.otio`, with the events of all videos back to back."""

from pathlib import Path

from vcoseg.execution.mapping import MapFunction
from vcoseg.export.dataset import Dataset
from vcoseg.export.otio import iter_edits, write_timeline


def write(dataset: Dataset, directory: Path, parallel_map: MapFunction) -> None:
    edits = parallel_map(lambda clip: list(iter_edits(dataset, clip)), dataset.clips)
    write_timeline(directory / "timeline.otio", dataset.directory.name, [edit for items in edits for edit in items])
