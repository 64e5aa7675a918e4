"""A hint marks an example of the class to find: by a bounding box in one frame, or by a time range."""

import math
import operator
import re
from collections.abc import Sequence
from dataclasses import dataclass

from vcoseg.errors import InputError

_TIME = r"(?:\d+:){0,2}(?:\d+\.?\d*|\.\d+)"


@dataclass(frozen=True)
class Hint:
    video: str
    """The video's name in the result, or its file name or path."""
    frame: int
    """The 0-based frame index."""
    box_xyxy: Sequence[float]
    """Half-open, in pixels. It is rounded outwards to integers."""

    def __post_init__(self) -> None:
        try:
            frame, (x0, y0, x1, y1) = operator.index(self.frame), self.box_xyxy
            box = math.floor(x0), math.floor(y0), math.ceil(x1), math.ceil(y1)
        except TypeError, ValueError, OverflowError:
            raise InputError(f"a hint needs an integer frame and 4 finite numbers in box_xyxy, got {self!r}") from None
        if frame < 0 or x1 <= x0 or y1 <= y0:
            raise InputError(f"a hint needs frame >= 0, x0 < x1 and y0 < y1, got {self}")
        for name, value in (("video", str(self.video)), ("frame", frame), ("box_xyxy", box)):
            object.__setattr__(self, name, value)

    @classmethod
    def parse(cls, text: str) -> Hint | RangeHint:
        """Parse `NAME:FRAME:X0,Y0,X1,Y1` or `NAME:START-END`, the inverse of `str`. NAME may contain colons."""
        if match := re.fullmatch(f"(.+?):({_TIME})-({_TIME})", text, re.DOTALL):
            return RangeHint(match[1], _parse_seconds(match[2]), _parse_seconds(match[3]))
        try:
            video, frame, box = text.rsplit(":", 2)
            x0, y0, x1, y1 = map(float, box.split(","))
            return cls(video, int(frame), (x0, y0, x1, y1))
        except ValueError:
            forms = "NAME:FRAME:X0,Y0,X1,Y1, as in clip:12:40,30,200,180, or NAME:START-END, as in clip:62.5-1:05"
            raise InputError(f"a hint is {forms}; got {text!r}") from None

    def __str__(self) -> str:
        return f"{self.video}:{self.frame}:{','.join(map(str, self.box_xyxy))}"


@dataclass(frozen=True)
class RangeHint:
    """The main subject of a half-open time range, and what it does there."""

    video: str
    start_seconds: float
    end_seconds: float

    def __post_init__(self) -> None:
        try:
            start, end = round(float(self.start_seconds), 6), round(float(self.end_seconds), 6)
        except TypeError, ValueError:
            start = end = math.nan
        if not 0 <= start < end < math.inf:
            raise InputError(f"a hint needs finite times with 0 <= start_seconds < end_seconds, got {self!r}")
        for name, value in (("video", str(self.video)), ("start_seconds", start), ("end_seconds", end)):
            object.__setattr__(self, name, value)

    def __str__(self) -> str:
        start, end = (f"{seconds:f}".rstrip("0").rstrip(".") for seconds in (self.start_seconds, self.end_seconds))
        return f"{self.video}:{start}-{end}"


def _parse_seconds(text: str) -> float:
    """Parse `[[HOURS:]MINUTES:]SECONDS`."""
    return sum(float(part) * 60**power for power, part in enumerate(reversed(text.split(":"))))
