"""A clip's frame rate and timecode, and the index of the segments that are cut from it."""

import logging
from typing import Any, NamedTuple

from vcoseg.export.clip import Clip
from vcoseg.export.events import Event
from vcoseg.video.metadata import SourceMetadata, read_metadata
from vcoseg.video.source import Source, Timeline
from vcoseg.video.timecode import FrameRate, Timecode, estimate_frame_rate

EVENT_COLUMNS = (
    *("video", "source", "class", "start_seconds", "end_seconds", "confidence"),
    *("source_start_frame", "source_end_frame", "source_timecode"),
)
"""The times are the event's. The `source_` columns describe its segment, which includes the handles."""

logger = logging.getLogger(__name__)


class Media(NamedTuple):
    source: Source | None
    timeline: Timeline
    frame_rate: FrameRate
    metadata: SourceMetadata

    def get_frame_range(self, segment: Timeline) -> tuple[int, int]:
        """Return a segment's half-open range in frames of `frame_rate.fps`, counted from the start of the video."""
        if self.frame_rate.is_constant:
            return segment.first_frame, segment.first_frame + segment.frame_count
        start, end = (round(float(seconds) * self.frame_rate.fps) for seconds in segment.seconds[[0, -1]])
        return start, max(end, start + 1)

    def get_timecode(self, segment: Timeline) -> Timecode:
        """Return the timecode of a segment's first frame. A source without timecode starts at 00:00:00:00."""
        return (self.metadata.timecode or Timecode()).add_frames(self.get_frame_range(segment)[0], self.frame_rate.fps)

    def describe_event(self, event: Event, segment: Timeline) -> dict[str, Any]:
        """Return the values of `EVENT_COLUMNS`."""
        values = (
            *(event.clip.name, event.clip.video.path, event.class_name),
            *(event.span.start_seconds, event.span.end_seconds, event.confidence),
            *(segment.first_frame, segment.first_frame + segment.frame_count, str(self.get_timecode(segment))),
        )
        return dict(zip(EVENT_COLUMNS, values, strict=True))


def open_media(clip: Clip) -> tuple[Source, Media]:
    """Open a clip for decoding. Raises `InputError` if its source is missing or has changed."""
    source, timeline = clip.open_source()
    return source, _create_media(source, timeline)


def describe_media(clip: Clip) -> Media:
    """Describe a clip without decoding it. If its source is missing, only the result's frame times are known."""
    source = clip.try_open_source()
    if source is None and clip.video.path:
        logger.warning("%s cannot be read, so its timecode and audio are omitted", clip.video.path)
    return _create_media(source, clip.read_timeline())


def _create_media(source: Source | None, timeline: Timeline) -> Media:
    metadata = read_metadata(source) if source else SourceMetadata()
    return Media(source, timeline, estimate_frame_rate(timeline.seconds, metadata.declared_rate), metadata)
