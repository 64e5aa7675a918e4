"""Apply corrections to one video's tracks, and to its frames as they are read."""

import bisect
import dataclasses
import functools
import itertools
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from vcoseg.results.frames import Frame, FramesFile
from vcoseg.results.schema import Span, Status, Track, merge_spans
from vcoseg.results.video import VideoResult

_ACCEPTED_CONFIDENCE = 1.0


class Decision(NamedTuple):
    """A correction, in terms of the present prediction."""

    track_id: int | None
    frames: tuple[int, int] | None
    is_accepted: bool
    class_key: str | None
    """The class to move to."""
    reviewed_tracks: Mapping[int, str | None]
    """The tracks that the reviewer saw, and the class that each then had."""


class Segment(NamedTuple):
    """Consecutive frames of a predicted track that have the same decision."""

    span: Span
    track_id: int | None
    """The corrected id; `None` if it is rejected."""
    is_accepted: bool


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class CorrectedFramesFile(FramesFile):
    prediction: VideoResult
    decisions: Sequence[Decision]
    segments: Mapping[int, Sequence[Segment]]
    """By predicted track id, in ascending order."""
    description: str

    def __iter__(self) -> Iterator[Frame]:
        return map(self._correct_frame, self.prediction.file)

    def __len__(self) -> int:
        return len(self.prediction.file)

    def __getitem__(self, index: int) -> Frame:
        return self._correct_frame(self.prediction.file[index])

    @functools.cached_property
    def rejected_frames(self) -> frozenset[int]:
        segments = itertools.chain.from_iterable(self.segments.values())
        ranges = [(item.span.start_frame, item.span.end_frame) for item in segments if item.track_id is None]
        ranges += [
            item.frames or (0, len(self)) for item in self.decisions if item.track_id is None and not item.is_accepted
        ]
        return frozenset(index for start, end in ranges for index in range(start, min(end, len(self))))

    def _correct_frame(self, frame: Frame) -> Frame:
        instances = []
        for instance in frame.instances:
            segments = self.segments[instance.track_id]
            segment = segments[bisect.bisect(segments, frame.index, key=lambda item: item.span.start_frame) - 1]
            if segment.track_id is not None:
                confidence = _ACCEPTED_CONFIDENCE if segment.is_accepted else instance.confidence
                instances.append(dataclasses.replace(instance, track_id=segment.track_id, confidence=confidence))
        return dataclasses.replace(frame, instances=tuple(sorted(instances, key=lambda item: item.track_id)))


def correct_video(
    video: VideoResult,
    decisions: Sequence[Decision],
    get_class_id: Callable[[int, str | None], int],
    movable_tracks: Collection[int],
    description: str,
) -> VideoResult:
    """Return the corrected video. Frames of a track that move to another class become a track with a new id.

    Args:
        video: The prediction.
        decisions: In the order that they were made.
        get_class_id: Returns the corrected class, given the predicted one and the key of any class to move to.
        movable_tracks: The tracks that a move of the clip applies to.
        description: The value of `describe_review`.
    """
    new_ids = itertools.count(max((track.id for track in video.tracks), default=0) + 1)
    tracks, segments = [], {}
    for track in video.tracks:
        applicable = _select_decisions(track, decisions, track.id in movable_tracks)
        pieces = [
            (span, *_decide_frame(track, span.start_frame, applicable))
            for span in _split_spans(video, track, applicable)
        ]
        class_ids = [None if accepted is False else get_class_id(track.class_id, key) for _, accepted, key in pieces]
        base_class_id = get_class_id(track.class_id, _decide_frame(track, -1, applicable)[1])
        kept_classes = sorted(dict.fromkeys(filter(None, class_ids)), key=lambda class_id: class_id != base_class_id)
        ids: dict[int | None, int] = dict(zip(kept_classes, itertools.chain([track.id], new_ids), strict=False))
        segments[track.id] = [
            Segment(span, ids.get(class_id), bool(is_accepted))
            for (span, is_accepted, _), class_id in zip(pieces, class_ids, strict=True)
        ]
        by_id: defaultdict[int | None, list[Segment]] = defaultdict(list)
        for segment in segments[track.id]:
            by_id[segment.track_id].append(segment)
        for class_id in kept_classes:
            kept = by_id[ids[class_id]]
            confidence = _ACCEPTED_CONFIDENCE if all(item.is_accepted for item in kept) else track.confidence
            spans = tuple(merge_spans(item.span for item in kept))
            tracks.append(
                dataclasses.replace(track, id=ids[class_id], class_id=class_id, confidence=confidence, spans=spans)
            )
    file_fields = {
        field.name: getattr(video.file, field.name) for field in dataclasses.fields(video.file) if field.init
    }
    return dataclasses.replace(
        video,
        status=Status.EMPTY if video.tracks and not tracks else video.status,
        confidence=max((track.confidence for track in tracks), default=0.0),
        spans=tuple(merge_spans(span for track in tracks for span in track.spans)),
        tracks=tuple(sorted(tracks, key=lambda track: track.id)),
        file=CorrectedFramesFile(
            **file_fields, prediction=video, decisions=decisions, segments=segments, description=description
        ),
    )


def _select_decisions(track: Track, decisions: Sequence[Decision], is_movable: bool) -> list[Decision]:
    """Return the decisions that apply to a track, by ascending precedence: the clip's, the track's, then ranges.

    A clip's rejection covers any track, but its acceptance only the tracks that the reviewer saw and did not reject.
    """
    is_rejected = any(item.track_id == track.id and not item.frames and not item.is_accepted for item in decisions)
    selected = [
        item if item.track_id or is_movable else item._replace(class_key=None)
        for item in decisions
        if item.track_id == track.id
        or (item.track_id is None and (not item.is_accepted or (track.id in item.reviewed_tracks and not is_rejected)))
    ]
    return sorted(selected, key=lambda item: 2 if item.frames else item.track_id is not None)


def _decide_frame(track: Track, index: int, decisions: Sequence[Decision]) -> tuple[bool | None, str | None]:
    """Return whether the track is accepted in a frame (`None` if undecided), and the key of its class, if decided."""
    is_accepted = class_key = None
    for item in decisions:
        if not item.frames or item.frames[0] <= index < item.frames[1]:
            is_accepted = item.is_accepted
            if is_accepted:
                class_key = item.class_key or class_key or item.reviewed_tracks.get(track.id)
    return is_accepted, class_key


def _split_spans(video: VideoResult, track: Track, decisions: Sequence[Decision]) -> Iterator[Span]:
    """Yield the track's spans, split at the bounds of each range."""
    bounds = sorted({index for item in decisions for index in item.frames or ()})
    for span in track.spans:
        inner = [(index, video.frame(index).seconds) for index in bounds if span.start_frame < index < span.end_frame]
        points = [(span.start_frame, span.start_seconds), *inner, (span.end_frame, span.end_seconds)]
        for (start, start_seconds), (end, end_seconds) in itertools.pairwise(points):
            yield Span(start, end, start_seconds, end_seconds)
