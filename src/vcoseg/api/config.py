"""The options of a run. Each is one field of `RunConfig`, from which `cli.options` derives its flag.

The CLI imports this module for its help text, so it must not import NumPy.
"""

import math
import os
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, fields
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from vcoseg.errors import InputError, format_option
from vcoseg.export import FORMATS
from vcoseg.export.options import ExportOptions
from vcoseg.hints import Hint, RangeHint
from vcoseg.io.paths import parse_path
from vcoseg.papers.chen2012.parameters import ChenParameters
from vcoseg.papers.guo2013.parameters import GuoParameters

Task = Literal["object", "action"]
Device = Literal["auto", "cpu", "cuda", "mps"]
PAPER_PARAMETERS: dict[str, type[ChenParameters | GuoParameters]] = {"object": ChenParameters, "action": GuoParameters}
_MAX_TEXT_LENGTH = 200
_MIN_FPS, _MAX_FPS = 1e-4, 10_000  # frame times are in microseconds


@dataclass(frozen=True)
class RunConfig:
    """The validated keyword options of `common_object`, `common_action`, `discover` and `batch`.

    `doc` is a field's help text. The metadata `flag_type` replaces its type on the command line; `None` omits the flag.
    """

    task: Task
    _: KW_ONLY
    quality: Literal["fast", "balanced", "best"] = field(default="balanced", doc="Trade speed for accuracy.")
    like: str | Hint | RangeHint | Iterable[str | Hint | RangeHint] | None = field(
        default=None,
        doc="Find the class of what is in a box, as `NAME:FRAME:X0,Y0,X1,Y1`, or in a time range, as `NAME:START-END`.",
        metadata={"flag_type": list[str]},
    )
    find: str | Iterable[str] | None = field(
        default=None,
        doc="Segment every instance of what this text names, such as `dog` or `waving`. One video is enough.",
        metadata={"flag_type": list[str]},
    )
    example: Any = field(
        default=None,
        doc="Segment every instance of what a photograph or clip shows, as `FILE` or `NAME=FILE`.",
        metadata={"flag_type": list[str]},
    )
    exclude: str | Iterable[str] | None = field(
        default=None, doc="Never return what this text names, such as `person`.", metadata={"flag_type": list[str]}
    )
    classes: str | os.PathLike[str] | None = field(
        default=None,
        doc="The directory of an earlier result, whose classes keep their ids and names. Anything else is a new class.",
        metadata={"flag_type": Path},
    )
    start: float | None = field(default=None, doc="Analyze each video from this time, in seconds.")
    end: float | None = field(default=None, doc="Analyze each video up to this time, in seconds.")
    export: str | Sequence[str] = field(
        default=(),
        doc=f"Formats to export, each into its own subdirectory: {', '.join(FORMATS)}.",
        metadata={"flag_type": list[str]},
    )
    min_confidence: float = field(default=0.0, doc="Omit tracks below this confidence from the exports.")
    masks: bool = field(default=True, doc="Compute masks. Without them the run is faster, and boxes are approximate.")
    report: bool = field(default=True, doc="Write `report.html` and its previews.")
    overwrite: bool = field(default=False, doc="Replace an earlier result. Files that vcoseg did not write are kept.")
    method: Literal["tubes", "paper"] = field(
        default="tubes",
        doc="`paper` is Chen et al. for objects and Guo et al. for actions. Both assume that a class is shared.",
    )
    parameters: ChenParameters | GuoParameters | None = field(
        default=None, doc="For the `paper` method: `ChenParameters` for objects, `GuoParameters` for actions."
    )
    fps: float = field(default=25.0, doc="The frame rate of frame directories, arrays and raw streams without timing.")
    models: str | os.PathLike[str] | None = field(
        default=None,
        doc="Read the models from this directory instead of downloading them.",
        metadata={"flag_type": Path},
    )
    device: Device = field(
        default="auto", doc="Where the models run. `auto` uses CUDA if it is usable, and otherwise the CPU."
    )
    workers: int | None = field(default=None, doc="The number of CPU cores to use. By default all, up to 8.")
    scheduler: str | None = field(default=None, doc="The address of a Dask scheduler whose workers see the same files.")
    executor: Any = field(
        default=None,
        doc="A `concurrent.futures.Executor` or Dask client whose workers see the same files.",
        metadata={"flag_type": None},
    )
    progress: bool = field(default=True, doc="Show progress on stderr.", metadata={"flag_type": None})

    def __post_init__(self) -> None:
        normalized: dict[str, Any] = {
            "like": tuple(map(_parse_hint, _to_list(self.like or None))),
            "example": _parse_examples(self.example),
            "classes": None if self.classes is None else _parse_directory(self.classes, "classes"),
        }
        for name in ("find", "exclude"):
            texts = (parse_text(text, format_option(name)) for text in _to_list(getattr(self, name)))
            normalized[name] = tuple(dict.fromkeys(texts))
        for name, value in normalized.items():
            object.__setattr__(self, name, value)
        if both := {*map(str.casefold, normalized["find"])} & {*map(str.casefold, normalized["exclude"])}:
            raise InputError(f"{format_option('find', min(both))} contradicts {format_option('exclude', min(both))}")
        for option in fields(self):
            value, choices = getattr(self, option.name), get_args(option.type)
            if get_origin(option.type) is Literal and value not in choices:
                raise InputError(f"unknown {option.name} {value!r}; choose from: {', '.join(choices)}")
        self._validate_method()
        if not _MIN_FPS <= self.fps <= _MAX_FPS:
            raise InputError(f"{format_option('fps')} must be from {_MIN_FPS} to {_MAX_FPS}, got {self.fps}")
        if not 0 <= self.range_seconds[0] < self.range_seconds[1]:
            start, end = format_option("start"), format_option("end")
            raise InputError(f"{start} must be at least 0 and less than {end}, got {self.start} and {self.end}")
        _ = self.export_options  # validates min_confidence
        if self.workers is not None and self.workers < 1:
            raise InputError(f"{format_option('workers')} must be at least 1, got {self.workers}")
        if self.executor is not None and self.scheduler:
            raise InputError(f"executor and {format_option('scheduler', self.scheduler)} are mutually exclusive")

    def _validate_method(self) -> None:
        paper, parameters_class = format_option("method", "paper"), PAPER_PARAMETERS[self.task]
        if self.method == "paper" and self.quality != "balanced":
            quality = format_option("quality", self.quality)
            raise InputError(f"{paper} does not support {quality}; use {format_option('parameters')}")
        if self.method == "paper" and self.hints:
            raise InputError(f"{paper} does not support hints, got {format_option('like', str(self.hints[0]))}")
        if self.texts and self.method == "paper":
            raise InputError(f"{paper} does not support {format_option('find', self.texts[0])}")
        for name in ("example", "exclude", "classes"):
            if self.method == "paper" and getattr(self, name):
                raise InputError(f"{paper} does not support {format_option(name)}")
        if self.method != "paper" and self.parameters is not None:
            raise InputError(f"{format_option('parameters')} is for the method 'paper'; pass {paper}")
        if not isinstance(self.parameters, parameters_class | None):
            raise InputError(f"parameters must be a {parameters_class.__name__}, got {type(self.parameters).__name__}")

    @classmethod
    def from_options(cls, task: Task, options: Mapping[str, Any]) -> RunConfig:
        names = [option.name for option in OPTION_FIELDS]
        if unknown := options.keys() - names:
            raise TypeError(f"unknown option {min(unknown)!r}; choose from: {', '.join(names)}")
        return cls(task, **options)

    @property
    def hints(self) -> tuple[Hint | RangeHint, ...]:
        return self.like  # type: ignore[return-value]  # normalized by __post_init__

    @property
    def texts(self) -> tuple[str, ...]:
        return self.find  # type: ignore[return-value]  # normalized by __post_init__

    @property
    def models_directory(self) -> Path | None:
        return None if self.models is None else _parse_directory(self.models, "models")

    @property
    def export_options(self) -> ExportOptions:
        return ExportOptions(float(self.min_confidence))

    @property
    def range_seconds(self) -> tuple[float, float]:
        return float(self.start or 0), math.inf if self.end is None else float(self.end)


OPTION_FIELDS = tuple(option for option in fields(RunConfig) if option.kw_only)


def _to_list(value: Any) -> list[Any]:
    """An option that may be repeated takes one value or an iterable. A string or an array is one value."""
    is_single = (
        isinstance(value, str | bytes)
        or (hasattr(value, "__array__") and value.ndim > 1)
        or not isinstance(value, Iterable)
    )
    return [] if value is None else [value] if is_single else list(value)


def _parse_directory(value: object, name: str) -> Path:
    path = getattr(value, "folder", value)  # a `Result` or a `Batch` stands for its directory
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"{format_option(name)} takes the path of a directory, got {value!r}")
    return parse_path(path, format_option(name)).expanduser().absolute()


def _parse_examples(value: object) -> tuple[tuple[str | None, Any], ...]:
    """Return the name, if any, and the path or array of each example. An existing path is never split at `=`."""
    option, examples = format_option("example"), []
    items = value.items() if isinstance(value, Mapping) else [(None, value)]
    for name, item in ((name, item) for name, values in items for item in _to_list(values)):
        if name is None and isinstance(item, str) and "=" in item and not os.path.exists(item):  # noqa: PTH110
            name, item = item.split("=", 1)
        if not (isinstance(item, str | os.PathLike) or hasattr(item, "__array__")):
            raise InputError(f"{option} takes paths or arrays, got {item!r}")
        content = parse_path(item, option).expanduser() if isinstance(item, str | os.PathLike) else item
        examples.append((None if name is None else parse_text(name, f"the name in {option}"), content))
    return tuple(examples)


def parse_text(value: object, option: str) -> str:
    if not isinstance(value, str):
        raise InputError(f"{option} takes a string or a list of strings, got {value!r}")
    text = " ".join(value.split())
    if not 0 < len(text) <= _MAX_TEXT_LENGTH:
        raise InputError(f"{option} takes a text of 1 to {_MAX_TEXT_LENGTH} characters, got {len(text)}")
    if any(unicodedata.category(character) in ("Cc", "Cs") for character in text):
        raise InputError(f"{option} must not contain control characters or undecodable bytes, got {text!r}")
    return text


def _parse_hint(value: object) -> Hint | RangeHint:
    if isinstance(value, str):
        return Hint.parse(value)
    if not isinstance(value, Hint | RangeHint):
        raise InputError(f"like takes a vcoseg.Hint, a vcoseg.RangeHint or the string of one, got {value!r}")
    return value
