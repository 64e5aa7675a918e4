"""The records of a result. Frame indices start at 0, and boxes and spans are half-open."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

from vcoseg.ops.boxes import Box


class Status(StrEnum):
    """The outcome for one video."""

    FOUND = "found"
    HOLDS_SOMETHING_ELSE = "holds_something_else"
    EMPTY = "empty"
    UNREADABLE = "unreadable"


@dataclass(frozen=True)
class Span:
    """Consecutive frames that all have a mask."""

    start_frame: int
    end_frame: int
    start_seconds: float
    end_seconds: float


@dataclass(frozen=True)
class Track:
    """One instance in one shot. Ids start at 1 in each video, in order of appearance."""

    id: int
    class_id: int
    confidence: float
    spans: tuple[Span, ...]


@dataclass(frozen=True)
class CommonClass:
    """A class that the videos share. Ids start at 1, by descending support or in the order of the queries."""

    id: int
    confidence: float
    videos: tuple[str, ...]
    """The names of the videos that contain it."""
    name: str | None = None
    """The user's text, or else the vocabulary's best term, if one fits."""


@dataclass(frozen=True)
class Candidate:
    """A track that was rejected, in its best frame."""

    frame: int
    box_xyxy: Box
    score: float
    """The foreground score, in [0, 1]."""
    name: str | None = None
    """The vocabulary's best term, if one fits."""


@dataclass(frozen=True)
class ClosestMatch:
    """The most similar pair of candidates in different videos, if there is no common class."""

    videos: tuple[str, str]
    candidates: tuple[Candidate, Candidate]
    likeness: float
    needed_likeness: float
    video_count: int | None = None
    needed_video_count: int | None = None
    """How many videos match the pair, and how many a class requires."""


@dataclass(frozen=True)
class SearchHit:
    """A track that analysis found, from its first visible frame to its last."""

    video: str
    path: str | None
    label: str | None
    """The video's group, in a batch."""
    track_id: int | None
    """`None` if the result did not select the track."""
    start_seconds: float
    end_seconds: float
    start_frame: int
    end_frame: int
    score: float
    """In [0, 1]. About 0.5 or more is a match."""
    frame: int
    box_xyxy: Box
    """The track's box in `frame`, where it is clearest."""


def frames_to_spans(frames: Iterable[int], seconds: Sequence[float]) -> tuple[Span, ...]:
    """Return the spans that cover the ascending `frames`. `seconds` has each frame's start, then the last one's end."""
    runs: list[list[int]] = []
    for frame in frames:
        if runs and runs[-1][1] == frame:
            runs[-1][1] += 1
        else:
            runs.append([frame, frame + 1])
    return tuple(Span(start, end, float(seconds[start]), float(seconds[end])) for start, end in runs)


def merge_spans(spans: Iterable[Span]) -> list[Span]:
    """Return the union of the spans, as disjoint spans in ascending order."""
    merged: list[Span] = []
    for span in sorted(spans, key=lambda span: span.start_frame):
        if not merged or span.start_frame > merged[-1].end_frame:
            merged.append(span)
        elif span.end_frame > merged[-1].end_frame:
            merged[-1] = replace(merged[-1], end_frame=span.end_frame, end_seconds=span.end_seconds)
    return merged
