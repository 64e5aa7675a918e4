"""WebVTT: `<video>.vtt`, with a cue for each event whose text is its class."""

import html
from pathlib import Path

from vcoseg.execution.mapping import MapFunction
from vcoseg.export.dataset import Dataset
from vcoseg.export.events import find_events


def write(dataset: Dataset, directory: Path, parallel_map: MapFunction) -> None:
    for clip in dataset.clips:
        cues = (
            f"\n{cue_id}\n{_format_cue_time(event.span.start_seconds)} --> {_format_cue_time(event.span.end_seconds)}\n"
            f"{html.escape(' '.join(event.class_name.split()), quote=False)}\n"
            for cue_id, event in enumerate(find_events(dataset, clip), start=1)
        )
        (directory / f"{clip.name}.vtt").write_text("".join(["WEBVTT\n", *cues]), encoding="utf-8", errors="replace")


def _format_cue_time(seconds: float) -> str:
    minutes, milliseconds = divmod(round(seconds * 1000), 60_000)
    return f"{minutes // 60:02d}:{minutes % 60:02d}:{milliseconds / 1000:06.3f}"
