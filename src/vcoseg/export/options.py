"""The export options. The CLI derives its flags from them, so this module must not import NumPy."""

import math
import os
from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass
from numbers import Integral

from vcoseg.errors import InputError, format_option
from vcoseg.io.paths import parse_path


@dataclass(frozen=True)
class ExportOptions:
    min_confidence: float = 0.0
    """Tracks with a lower confidence are omitted."""
    handles: float = 0.0
    """Seconds that `clips`, `reel`, `otio` and `timeline` add before and after each event, within its shot."""
    polygons: bool = False
    """Write COCO masks as polygons instead of RLE."""
    images: bool = True
    """Write the frames that `coco`, `ytvis`, `yolo` and `yolo-boxes` refer to."""
    _: KW_ONLY
    classes: tuple[str, ...] = ()
    """Export only these classes, with ids in this order. Repeat the flag, or separate the names with commas."""
    destination: str | None = None
    """Write each format's subdirectory into this directory instead of the result's."""
    every: int = 1
    """For the training formats: export only frames whose index is a multiple of this."""
    max_frames: int | None = None
    """For the training formats: export at most this many frames of each video, the most varied ones."""
    simplify: float = 0.0
    """For `yolo` and `coco`: write polygons with fewer vertices, within this many pixels of the mask's outline."""
    per_split: bool = False
    """For `coco`: also write an annotation file for each split."""
    merge_gap: float | None = None
    """Join the events of a class that are at most this many seconds apart. By default 2 for `visits`, else 0."""
    min_duration: float = 0.0
    """Omit the events that are shorter than this many seconds, after joining."""
    copy: bool = False
    """For `classes`: copy the clips instead of linking them."""

    def __post_init__(self) -> None:
        is_list = isinstance(self.classes, Iterable) and not isinstance(self.classes, str)
        classes = tuple(self.classes) if is_list else () if self.classes is None else (self.classes,)
        if not all(isinstance(name, str) for name in classes):
            raise InputError(f"{format_option('classes')} takes class names, got {self.classes!r}")
        object.__setattr__(self, "classes", classes)
        for name, value in vars(self).items():  # the options are recorded as JSON, which has no NumPy scalars
            object.__setattr__(self, name, value.item() if hasattr(value, "item") else value)
        if self.destination is not None:
            object.__setattr__(self, "destination", os.fspath(parse_path(self.destination, "destination").absolute()))
        if not 0 <= self.min_confidence <= 1:
            raise InputError(f"{format_option('min_confidence')} must be in [0, 1], got {self.min_confidence}")
        for name in ("handles", "merge_gap", "min_duration", "simplify"):
            if not 0 <= (value := getattr(self, name) or 0) < math.inf:
                unit = "pixels" if name == "simplify" else "seconds"
                raise InputError(f"{format_option(name)} must be at least 0 {unit}, got {value}")
        for name, value in (("every", self.every), ("max_frames", 1 if self.max_frames is None else self.max_frames)):
            if not isinstance(value, Integral) or value < 1:
                raise InputError(f"{format_option(name)} must be an integer of at least 1, got {value!r}")
