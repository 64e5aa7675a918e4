"""Nominal frame rates and SMPTE timecode."""

import re
from fractions import Fraction
from typing import NamedTuple

import numpy as np

_NTSC_FACTOR = Fraction(1000, 1001)
_MAX_ROUNDING_SECONDS = 0.001001  # Matroska and FLV round timestamps to milliseconds
_MAX_RATE_DEVIATION = 0.02


class FrameRate(NamedTuple):
    fps: Fraction
    is_constant: bool
    """Whether frame `i` starts at `i / fps`, but for rounded timestamps. Otherwise `fps` is the typical rate."""


def estimate_frame_rate(seconds: np.ndarray, declared_rate: Fraction | None = None) -> FrameRate:
    """Return the rate of `N` frames. `seconds` is `(N + 1,)`: each frame's start, then the last one's end.

    `declared_rate`, from the file's header, decides between rates that fit equally, as 30 and 29.97 do in a short clip.
    """
    starts = seconds[: max(len(seconds) - 1, 2)] - seconds[0]  # the last frame's duration is often a guess
    mean_rate = (len(starts) - 1) / max(float(starts[-1]), 1e-6)
    for fps in (*_list_standard_rates(float(declared_rate or mean_rate)), *_list_standard_rates(mean_rate)):
        tolerance = min(_MAX_ROUNDING_SECONDS, 0.25 / fps)
        if np.abs(starts - np.arange(len(starts)) / float(fps)).max() <= tolerance:
            return FrameRate(fps, True)
    typical_rate = 1 / max(float(np.median(np.diff(starts))), 1e-6)
    reference = declared_rate if declared_rate and _is_near(declared_rate, typical_rate) else typical_rate
    return FrameRate(_list_standard_rates(float(reference))[0], False)


def _is_near(fps: Fraction, rate: float) -> bool:
    return abs(fps / rate - 1) <= _MAX_RATE_DEVIATION


def _list_standard_rates(rate: float) -> list[Fraction]:
    """Return the fractions near `rate`: integer and NTSC rates by distance, then others by their denominator."""
    ntsc_base = round(rate / _NTSC_FACTOR)
    rates = [Fraction(round(rate)), *([ntsc_base * _NTSC_FACTOR] if ntsc_base % 6 == 0 else [])]
    rates.sort(key=lambda fps: abs(fps - rate))
    rates += [Fraction(rate).limit_denominator(denominator) for denominator in (10, 1001)]
    return [fps for fps in rates if _is_near(fps, rate)] or [1 / Fraction(1 / rate).limit_denominator(10)]


class Timecode(NamedTuple):
    """A frame's label, `HH:MM:SS:FF`. It counts `round(fps)` frames per second."""

    hours: int = 0
    minutes: int = 0
    seconds: int = 0
    frames: int = 0
    is_drop_frame: bool = False
    """Whether two labels in 30 are skipped at the start of each minute but every tenth, to keep up with the clock."""

    @classmethod
    def parse(cls, text: str) -> Timecode | None:
        """Parse FFmpeg's notation, in which `;` or `.` before the frames marks drop-frame timecode."""
        match = re.fullmatch(r"(\d\d):(\d\d):(\d\d)([:;.])(\d{2,3})", text.strip())
        return cls(int(match[1]), int(match[2]), int(match[3]), int(match[5]), match[4] != ":") if match else None

    def __str__(self) -> str:
        separator = ";" if self.is_drop_frame else ":"
        return f"{self.hours:02d}:{self.minutes:02d}:{self.seconds:02d}{separator}{self.frames:02d}"

    def count_frames(self, fps: Fraction) -> int:
        """Return the number of frames since 00:00:00:00."""
        base, drop_count = self._get_counting(fps)
        minutes = self.hours * 60 + self.minutes
        return (minutes * 60 + self.seconds) * base + self.frames - drop_count * (minutes - minutes // 10)

    def add_frames(self, frame_count: int, fps: Fraction) -> Timecode:
        """Return the label `frame_count` frames later. It wraps at midnight."""
        base, drop_count = self._get_counting(fps)
        tens, offset = divmod(self.count_frames(fps) + frame_count, 600 * base - 9 * drop_count)
        offset += drop_count * (max(offset - drop_count, 0) // (60 * base - drop_count))
        seconds, frames = divmod(600 * base * tens + offset, base)
        return Timecode(seconds // 3600 % 24, seconds // 60 % 60, seconds % 60, frames, drop_count > 0)

    def _get_counting(self, fps: Fraction) -> tuple[int, int]:
        """Return the labels per second, and the labels that a minute drops."""
        base = max(round(fps), 1)
        return base, base // 15 if self.is_drop_frame and base % 30 == 0 else 0
