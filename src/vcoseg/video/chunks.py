"""Temporal chunking, which bounds the frame count of each task."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from vcoseg.io.cache import compute_key
from vcoseg.ops.boxes import Box
from vcoseg.ops.images import Size
from vcoseg.video.source import Source, Timeline

_MIN_FPS, _MAX_FPS = 5, 60


@dataclass(frozen=True, eq=False)
class Chunk:
    """The frames `start_frame` to `end_frame` of one video, half-open.

    `timeline` also includes the next chunk's first frame, so that a method can link tracks across the boundary.
    """

    source: Source
    timeline: Timeline
    end_frame: int
    is_still: bool = False
    """Whether all of its frames show the same scene."""

    @property
    def start_frame(self) -> int:
        return self.timeline.first_frame

    @property
    def frame_count(self) -> int:
        return self.end_frame - self.start_frame

    @property
    def key(self) -> str:
        return compute_key(self.source.key, self.start_frame, self.end_frame, self.timeline.frame_count, self.is_still)

    def read(self, start_frame: int, end_frame: int, box_xyxy: Box, size_wh: Size) -> Iterator[np.ndarray]:
        """Yield a half-open range of the timeline's frames as RGB uint8, cropped to `box_xyxy` and resized."""
        scale = np.divide(size_wh, np.subtract(box_xyxy[2:], box_xyxy[:2]))
        left, top = (scale * box_xyxy[:2]).round().astype(int).tolist()
        width, height = (
            np.maximum((scale * self.source.size_wh).round(), np.add((left, top), size_wh)).astype(int).tolist()
        )
        for rgb in self.source.read(self.timeline.slice_frames(start_frame, end_frame), (width, height)):
            yield np.ascontiguousarray(rgb[top : top + size_wh[1], left : left + size_wh[0]])


def split_into_chunks(
    source: Source, timeline: Timeline, max_seconds: float, still_ranges: Sequence[Sequence[int]] = ()
) -> list[Chunk]:
    """Make a chunk of each still range, and split the rest evenly into chunks of up to about `max_seconds`."""
    end_frame = timeline.first_frame + timeline.frame_count
    chunks = []
    for index, (start, end) in enumerate(
        itertools.pairwise([timeline.first_frame, *itertools.chain(*still_ranges), end_frame])
    ):
        is_still = index % 2 == 1
        bounds = [start, end] if is_still else _split_evenly(timeline.slice_frames(start, end), max_seconds)
        for first, last in itertools.pairwise(bounds):
            chunks.append(Chunk(source, timeline.slice_frames(first, min(last + 1, end_frame)), last, is_still))
    return chunks


def _split_evenly(timeline: Timeline, max_seconds: float) -> list[int]:
    # Clipping the frame rate puts both a lower and an upper bound on a chunk's frame count.
    elapsed = np.cumsum([0, *np.diff(timeline.seconds).clip(1 / _MAX_FPS, 1 / _MIN_FPS)])
    boundary_seconds = np.linspace(0, elapsed[-1], math.ceil(round(elapsed[-1] / max_seconds, 6)) + 1)
    offsets = np.interp(boundary_seconds, elapsed, np.arange(len(elapsed))).round().astype(int)
    return np.unique(offsets + timeline.first_frame).tolist()
