"""A reel: `reel.mp4` with the events of all videos back to back, and `index.csv`."""

import itertools
from collections import Counter
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

import numpy as np

from vcoseg.execution.mapping import MapFunction
from vcoseg.export import count_encoder_threads
from vcoseg.export.dataset import Dataset
from vcoseg.export.events import Event, iter_segments
from vcoseg.export.media import EVENT_COLUMNS, Media, open_media
from vcoseg.io.tables import write_table
from vcoseg.ops.images import Size
from vcoseg.video.audio import SAMPLE_RATE, fill_audio_gaps, read_audio
from vcoseg.video.encoder import EDITING, write_video
from vcoseg.video.source import Source, Timeline
from vcoseg.video.timecode import FrameRate


class _Item(NamedTuple):
    source: Source
    media: Media
    event: Event
    segment: Timeline

    @property
    def duration_seconds(self) -> float:
        return float(np.ptp(self.segment.seconds))


def write(dataset: Dataset, directory: Path, parallel_map: MapFunction) -> None:
    clips = [clip for clip in dataset.clips if clip.tracks]
    items = [
        _Item(source, media, event, segment)
        for clip, (source, media) in zip(clips, parallel_map(open_media, clips), strict=True)
        for event, segment in iter_segments(dataset, clip, media.timeline)
    ]
    seconds = _write_reel(items, directory / "reel.mp4") if items else []
    rows = (
        (*times, *item.media.describe_event(item.event, item.segment).values())
        for item, times in zip(items, itertools.pairwise(seconds), strict=True)
    )
    write_table(directory / "index.csv", ("reel_start_seconds", "reel_end_seconds", *EVENT_COLUMNS), rows)


def _write_reel(items: list[_Item], path: Path) -> list[float]:
    """Encode at the size and rate of most of the footage. Return each item's start time, then the last one's end."""
    frame_counts: Counter[tuple[Size, Fraction]] = Counter()
    for item in items:
        frame_counts[item.source.size_wh, item.media.frame_rate.fps] += item.segment.frame_count
    [((size_wh, fps), _)] = frame_counts.most_common(1)
    lengths = [max(round(item.duration_seconds * fps), 1) for item in items]
    starts = [0, *itertools.accumulate(lengths)]

    def iter_audio() -> Iterator[tuple[int, np.ndarray]]:
        offsets = (round(start * SAMPLE_RATE / fps) for start in starts)
        for item, (start, end) in zip(items, itertools.pairwise(offsets), strict=True):
            path, seconds = item.source.path, item.segment.seconds
            blocks = read_audio(path, seconds[0], seconds[-1]) if path else ()
            yield from ((start + offset, block) for offset, block in fill_audio_gaps(blocks, end - start))

    write_video(
        path,
        (
            image
            for item, length in zip(items, lengths, strict=True)
            for image in _read_frames(item, length, size_wh, fps)
        ),
        np.arange(starts[-1] + 1) / float(fps),
        EDITING,
        iter_audio() if any(item.media.metadata.has_audio for item in items) else None,
        thread_count=count_encoder_threads(),
        frame_rate=FrameRate(fps, is_constant=True),
    )
    return [round(float(start / fps), 6) for start in starts]


def _read_frames(item: _Item, frame_count: int, size_wh: Size, fps: Fraction) -> Iterator[np.ndarray]:
    """Yield `frame_count` images of an item, letterboxed to `size_wh`, with frames repeated or dropped to fit `fps`."""
    (width, height), seconds = item.source.size_wh, item.segment.seconds
    scale = min(size_wh[0] / width, size_wh[1] / height)
    scaled_wh = max(round(width * scale), 1), max(round(height * scale), 1)
    margins = [(margin // 2, margin - margin // 2) for margin in np.subtract(size_wh, scaled_wh)[::-1]]
    indices = np.searchsorted(seconds[1:-1], seconds[0] + (np.arange(frame_count) + 0.5) / float(fps))
    repeat_counts = np.bincount(indices, minlength=item.segment.frame_count)
    for rgb, repeat_count in zip(item.source.read(item.segment, scaled_wh), repeat_counts, strict=True):
        yield from [rgb if scaled_wh == size_wh else np.pad(rgb, [*margins, (0, 0)])] * repeat_count
