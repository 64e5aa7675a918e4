"""Sidecar files: the NumPy arrays that a method saves with its masks, in one npz file per chunk."""

import zipfile
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np

from vcoseg.errors import InputError


def dataclass_to_arrays(record: Any) -> dict[str, np.ndarray]:
    """Return the fields of a dataclass as arrays, by name."""
    return {field.name: np.asarray(getattr(record, field.name)) for field in fields(record)}


def read_arrays(path: Path, record_type: Any) -> list[np.ndarray]:
    """Read the fields of the dataclass `record_type`, in order."""
    try:
        with path.open("rb") as file, np.load(file) as arrays:
            return [arrays[field.name] for field in fields(record_type)]
    except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(f"{path} is missing or damaged: {error}") from error
