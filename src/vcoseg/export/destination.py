"""Exports into a directory other than the result's."""

from pathlib import Path

from vcoseg.errors import InputError, format_option
from vcoseg.export.dataset import Dataset
from vcoseg.io.cache import compute_key
from vcoseg.results.directory_record import BATCH_MANIFEST_FILENAME, MANIFEST_FILENAME

_ORIGIN_FILENAME = ".origin"


def resolve_destination(directory: Path, dataset: Dataset, formats: list[str]) -> Path:
    """Return the directory that receives the exports of the result in `directory`.

    Raises `InputError` if they would replace the exports of another result.
    """
    destination = dataset.export_directory
    if not dataset.options.destination:
        return directory
    option = format_option("destination", str(destination))
    if any((destination / name).exists() for name in (MANIFEST_FILENAME, BATCH_MANIFEST_FILENAME)):
        raise InputError(f"{option} holds another result; choose another directory")
    for name in formats:
        path = destination / name / _ORIGIN_FILENAME
        if path.is_file() and path.read_bytes() != _get_origin_key(dataset):
            raise InputError(f"{option} holds the {name} export of another result; remove it, or choose another")
    return destination


def write_origin(dataset: Dataset, format_directory: Path) -> None:
    """Record which result an export outside its result directory belongs to."""
    if dataset.options.destination:
        (format_directory / _ORIGIN_FILENAME).write_bytes(_get_origin_key(dataset))


def _get_origin_key(dataset: Dataset) -> bytes:
    return compute_key(str(dataset.directory.resolve())).encode()
