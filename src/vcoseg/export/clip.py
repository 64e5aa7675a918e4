"""One video of a dataset, with its filtered tracks from every result that contains it."""

import dataclasses
import functools
import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from vcoseg.results.frames import Frame
from vcoseg.results.manifest import ResultManifest
from vcoseg.results.review import get_rejected_frames
from vcoseg.results.schema import Track
from vcoseg.results.sources import reopen_source
from vcoseg.results.time_ranges import get_video_range
from vcoseg.results.video import VideoResult
from vcoseg.video.inputs import Unreadable, try_open_source
from vcoseg.video.source import Source, Timeline, is_in_time_range


class Part(NamedTuple):
    """A clip's tracks in one result."""

    video: VideoResult
    manifest: ResultManifest
    """Without videos."""
    categories: Mapping[int, int]
    """Maps class ids to the dataset's category ids, which start at 1. Other classes are omitted."""

    @property
    def range_seconds(self) -> tuple[float, float]:
        return get_video_range(self.manifest.options, self.video.name)


@dataclass(frozen=True, eq=False)
class Clip:
    """One video, with its tracks from every result that contains it. Their `class_id` is a category id."""

    name: str
    parts: Sequence[Part]
    min_confidence: float
    split: str | None = None
    """The split that the user's label list gives, if any."""
    opened: tuple[Source, Timeline] | None = None
    assigned_split: str = "train"
    """`train`, `val` or `test`: the user's split, or else an automatic one."""

    @property
    def video(self) -> VideoResult:
        return self.parts[0].video

    @property
    def manifest(self) -> ResultManifest:
        return self.parts[0].manifest

    @property
    def range_seconds(self) -> tuple[float, float]:
        """The time range that covers those that its parts analyzed."""
        starts, ends = zip(*(part.range_seconds for part in self.parts), strict=True)
        return min(starts), max(ends)

    @functools.cached_property
    def fingerprint(self) -> str:
        """The recorded fingerprint or, if the result has none, that of the file."""
        if self.video.fingerprint or not self.video.path:
            return self.video.fingerprint or self.name
        return source.fingerprint if (source := self.try_open_source()) else self.video.path

    @functools.cached_property
    def _id_offsets(self) -> list[int]:
        max_ids = (max((track.id for track in part.video.tracks), default=0) for part in self.parts[:-1])
        return [0, *itertools.accumulate(max_ids)]

    @functools.cached_property
    def unfiltered_tracks(self) -> dict[int, Track]:
        return {
            track.id + offset: dataclasses.replace(track, id=track.id + offset, class_id=categories[track.class_id])
            for (video, _, categories), offset in zip(self.parts, self._id_offsets, strict=True)
            for track in video.tracks
            if track.class_id in categories
        }

    @functools.cached_property
    def tracks(self) -> dict[int, Track]:
        return {track.id: track for track in self.unfiltered_tracks.values() if track.confidence >= self.min_confidence}

    def iter_frames(self) -> Iterator[Frame]:
        return map(self._merge_frames, zip(*(part.video.iter_frames() for part in self.parts), strict=True))

    def get_frame(self, index: int) -> Frame:
        return self._merge_frames([part.video.frame(index) for part in self.parts])

    def iter_training_frames(self) -> Iterator[Frame]:
        """Yield the frames that have instances, and the analyzed frames that were predicted as background."""
        unfiltered = dataclasses.replace(self, min_confidence=0)
        rejected = frozenset().union(*(get_rejected_frames(part.video) for part in self.parts))
        for frames in zip(*(part.video.iter_frames() for part in self.parts if self.tracks), strict=True):
            frame = self._merge_frames(frames)
            if frame.instances or (
                all(is_in_time_range(frame.seconds, part.range_seconds) for part in self.parts)
                and frame.index not in rejected
                and not unfiltered._merge_frames(frames).instances
            ):
                yield frame

    def _merge_frames(self, frames: Sequence[Frame]) -> Frame:
        instances = tuple(
            dataclasses.replace(instance, track_id=instance.track_id + offset)
            for frame, offset in zip(frames, self._id_offsets, strict=True)
            for instance in frame.instances
            if instance.track_id + offset in self.tracks
        )
        return dataclasses.replace(frames[0], instances=instances)

    def open_source(self) -> tuple[Source, Timeline]:
        """Open the video. Raises `InputError` if it is missing, or is not the one that was segmented."""
        if self.opened:
            return self.opened
        opened = reopen_source(self.video, self.manifest)
        for part in self.parts[1:]:
            if not part.video.fingerprint or part.video.fingerprint != self.video.fingerprint:
                reopen_source(part.video, part.manifest)
        return opened

    def try_open_source(self) -> Source | None:
        """Open the file or directory that is now at the video's path, without comparing its content."""
        if not isinstance(path := self.video.get_input(), Path):
            return None
        source = try_open_source(path, self.manifest.options["fps"])
        return None if isinstance(source, Unreadable) else source

    def read_timeline(self) -> Timeline:
        """Return the frame times that the result recorded. The last frame's end is estimated unless a span has it."""
        starts = [frame.seconds for frame in self.video.iter_frames()]
        spans = (span for part in self.parts for span in part.video.spans[-1:] if span.end_frame == len(starts))
        interval = starts[-1] - starts[-2] if len(starts) > 1 else 1 / self.manifest.options["fps"]
        return Timeline(np.array([*starts, next((span.end_seconds for span in spans), starts[-1] + interval)]))
