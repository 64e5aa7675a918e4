"""The `Source` protocol that every input type implements, and the timing of its frames."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np

from vcoseg.ops.images import Size
from vcoseg.video.frame_cache import FrameCache

# Frame times are rounded to microseconds, so one that is meant to equal a bound may be slightly below it.
_TOLERANCE_SECONDS = 1e-5


def is_in_time_range(seconds: float, range_seconds: tuple[float, float]) -> bool:
    """Whether a frame that starts at `seconds` is in a half-open range, as `Timeline.slice_seconds` selects frames."""
    return range_seconds[0] - _TOLERANCE_SECONDS <= seconds < range_seconds[1] - _TOLERANCE_SECONDS


@dataclass(frozen=True, eq=False)
class Timeline:
    """The presentation times of `N` consecutive frames."""

    seconds: np.ndarray
    """`(N + 1,)`: each frame's start, then the last frame's end. The video's first frame starts at 0."""
    first_frame: int = 0
    timestamps: np.ndarray | None = None
    """`(N,)`: each frame's PTS in its stream's time base, if they are usable for seeking."""
    warnings: tuple[str, ...] = ()

    @property
    def frame_count(self) -> int:
        return len(self.seconds) - 1

    def slice_frames(self, start_frame: int, end_frame: int) -> Timeline:
        """Select a half-open range of the video's frame indices."""
        start, end = start_frame - self.first_frame, end_frame - self.first_frame
        timestamps = None if self.timestamps is None else self.timestamps[start:end]
        return Timeline(self.seconds[start : end + 1], start_frame, timestamps)

    def slice_seconds(self, start_seconds: float, end_seconds: float) -> Timeline:
        """Select the frames that start in a half-open time range."""
        start, end = np.searchsorted(self.seconds[:-1], np.subtract([start_seconds, end_seconds], _TOLERANCE_SECONDS))
        return self.slice_frames(self.first_frame + int(start), self.first_frame + int(end))


class Source(Protocol):
    """An opened input whose first frame has been decoded."""

    @property
    def path(self) -> Path | None: ...

    @property
    def size_wh(self) -> Size:
        """The display size: upright, in square pixels."""

    @property
    def fingerprint(self) -> str:
        """The SHA-256 of the whole content, in hex. It is independent of paths, modification times and `fps`."""

    @property
    def key(self) -> str:
        """A cache key for the frames and their times. Copies share it, so it does not identify the path."""

    def with_frame_cache(self, frame_cache: FrameCache) -> Source:
        """Return the same source, keeping any frames that are costly to decode in `frame_cache`."""

    def read_timeline(self, start_seconds: float = 0, end_seconds: float = math.inf) -> Timeline:
        """Return the whole video's timeline. The frames in the given range are decoded to validate it."""

    def read(self, timeline: Timeline, size_wh: Size) -> Iterator[np.ndarray]:
        """Yield the frames of `timeline` as RGB uint8 `(H, W, 3)`, resized to `size_wh`."""
