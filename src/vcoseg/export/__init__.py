"""Export results in other tools' formats.

Each format is a module with `write(dataset, directory, parallel_map)`. The CLI imports this package for its help
text, so everything that needs NumPy is imported on first use.
"""

from collections.abc import Iterable
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from vcoseg.errors import InputError, format_option

if TYPE_CHECKING:
    from vcoseg.export.dataset import Dataset

FORMATS = (
    *("davis", "coco", "ytvis", "yolo", "yolo-boxes", "mot"),
    *("csv", "visits", "classes", "megadetector"),
    *("clips", "reel", "cutout", "vtt", "otio", "timeline"),
)
_MASK_FORMATS = ("davis", "ytvis", "yolo", "cutout")


def validate_formats(formats: str | Iterable[str], *, masks: bool = True) -> list[str]:
    """Return the distinct lowercase names. Raise `InputError` for an unknown format, or one that lacks its `masks`."""
    names = list(dict.fromkeys(name.lower() for name in ([formats] if isinstance(formats, str) else formats)))
    for name in names:
        if name not in FORMATS:
            raise InputError(f"unknown export format {name!r}; choose from: {', '.join(FORMATS)}")
        if name in _MASK_FORMATS and not masks:
            option, advice = format_option("masks", False), "; 'yolo-boxes' needs none" * (name == "yolo")
            raise InputError(f"export format {name!r} needs masks, which {option} omits{advice}")
    return names


def count_encoder_threads() -> int:
    """Count the calling task's thread and the idle workers of its thread pool."""
    from vcoseg.execution.thread_pool import count_idle_workers

    return 1 + count_idle_workers()


def write_exports(dataset: Dataset, directory: Path, formats: Iterable[str]) -> None:
    """Write each format into `directory/<format>/`, using any idle workers of the calling task's thread pool."""
    from vcoseg.execution.thread_pool import parallel_map
    from vcoseg.export.destination import write_origin

    for name in formats:
        (directory / name).mkdir(exist_ok=True)
        import_module(f"vcoseg.export.{name.replace('-', '_')}").write(dataset, directory / name, parallel_map)
        write_origin(dataset, directory / name)
