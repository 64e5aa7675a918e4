"""Video clips: `<video>/<first frame>.mp4` for each event, frame-accurate and with audio, and `index.csv`."""

from pathlib import Path

from vcoseg.execution.mapping import MapFunction
from vcoseg.export import count_encoder_threads
from vcoseg.export.clip import Clip
from vcoseg.export.dataset import Dataset
from vcoseg.export.events import iter_segments
from vcoseg.export.media import EVENT_COLUMNS, open_media
from vcoseg.io.tables import write_table
from vcoseg.io.text import escape_control_characters
from vcoseg.video.audio import read_audio
from vcoseg.video.encoder import EDITING, write_video


def write(dataset: Dataset, directory: Path, parallel_map: MapFunction) -> None:
    clips = (clip for clip in dataset.clips if clip.tracks)
    rows = parallel_map(lambda clip: _write_events(dataset, clip, directory), clips)
    write_table(directory / "index.csv", ("file", *EVENT_COLUMNS), (row for clip_rows in rows for row in clip_rows))


def _write_events(dataset: Dataset, clip: Clip, directory: Path) -> list[tuple[object, ...]]:
    """Write the clip's events, and return their rows of the index."""
    (source, media), rows, previous_frame = open_media(clip), [], None
    for event, segment in iter_segments(dataset, clip, media.timeline):
        span = event.span
        suffix = f"-{event.category_id}" if span.start_frame == previous_frame else ""
        file, previous_frame = f"{clip.name}/{span.start_frame:05d}{suffix}.mp4", span.start_frame
        tags = {"title": event.class_name, "comment": f"{clip.name}, {span.start_seconds} to {span.end_seconds} s"}
        write_video(
            directory / file,
            source.read(segment, source.size_wh),
            segment.seconds,
            EDITING,
            read_audio(source.path, segment.seconds[0], segment.seconds[-1]) if source.path else None,
            thread_count=count_encoder_threads(),
            frame_rate=media.frame_rate,
            timecode=media.get_timecode(segment),
            tags={key: escape_control_characters(text) for key, text in tags.items()},
        )
        rows.append((file, *media.describe_event(event, segment).values()))
    return rows
