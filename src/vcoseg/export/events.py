"""Events: the time ranges in which a class is present, as visits, clips, cues and timelines list them."""

import bisect
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from vcoseg.export.clip import Clip
from vcoseg.export.dataset import Dataset
from vcoseg.results.batch_rows import count_max_overlap
from vcoseg.results.schema import Span, Track
from vcoseg.video.source import Timeline

_TOLERANCE_SECONDS = 0.001  # of rounded timestamps


class Event(NamedTuple):
    clip: Clip
    category_id: int
    class_name: str
    span: Span
    """Without handles."""
    max_count: int
    """The highest number of instances in one frame."""
    confidence: float
    """The highest of its tracks."""


def find_events(dataset: Dataset, clip: Clip, default_merge_gap: float = 0) -> list[Event]:
    """Return the events of each class, by start frame. The options `merge_gap` and `min_duration` apply."""
    options = dataset.options
    merge_gap = default_merge_gap if options.merge_gap is None else options.merge_gap
    groups: defaultdict[int, list[list[tuple[Span, Track]]]] = defaultdict(list)
    last_spans: dict[int, Span] = {}
    pairs = ((span, track) for track in clip.tracks.values() for span in track.spans)
    for span, track in sorted(pairs, key=lambda pair: pair[0].start_frame):
        last = last_spans.get(track.class_id)
        if last is None or (
            span.start_frame > last.end_frame
            and (not merge_gap or span.start_seconds - last.end_seconds > merge_gap + _TOLERANCE_SECONDS)
        ):
            groups[track.class_id].append([])
        groups[track.class_id][-1].append((span, track))
        last_spans[track.class_id] = max(last or span, span, key=lambda span: span.end_frame)
    events = (_create_event(dataset, clip, group) for class_groups in groups.values() for group in class_groups)
    min_seconds = options.min_duration - _TOLERANCE_SECONDS
    kept = (event for event in events if event.span.end_seconds - event.span.start_seconds >= min_seconds)
    return sorted(kept, key=lambda event: (event.span.start_frame, event.category_id))


def _create_event(dataset: Dataset, clip: Clip, group: Sequence[tuple[Span, Track]]) -> Event:
    spans, tracks = zip(*group, strict=True)
    last = max(spans, key=lambda span: span.end_frame)
    span = Span(spans[0].start_frame, last.end_frame, spans[0].start_seconds, last.end_seconds)
    confidence = max(track.confidence for track in tracks)
    return Event(clip, tracks[0].class_id, dataset.get_label(tracks[0]), span, count_max_overlap(spans), confidence)


def iter_segments(dataset: Dataset, clip: Clip, timeline: Timeline) -> Iterator[tuple[Event, Timeline]]:
    """Yield each event with its frames in the clip's whole `timeline`. Handles end at the nearest shot boundaries."""
    boundaries, handles = [0, *clip.video.shot_boundaries, timeline.frame_count], dataset.options.handles
    for event in find_events(dataset, clip):
        span = event.span
        times = span.start_seconds - handles - _TOLERANCE_SECONDS, span.end_seconds + handles - _TOLERANCE_SECONDS
        start_frame, end_frame = np.searchsorted(timeline.seconds, times).tolist()
        shot_start = boundaries[bisect.bisect_right(boundaries, span.start_frame) - 1]
        shot_end = boundaries[bisect.bisect_left(boundaries, span.end_frame)]
        if not handles:
            start_frame, end_frame = span.start_frame, span.end_frame
        yield event, timeline.slice_frames(max(start_frame, shot_start), min(max(end_frame, span.end_frame), shot_end))
