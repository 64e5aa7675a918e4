"""Validation of the paths that users give."""

import os
from pathlib import Path

from vcoseg.errors import InputError


def parse_path(value: str | os.PathLike[str], parameter: str) -> Path:
    """Convert to a `Path`, refusing the empty string, which `Path` would read as the working directory."""
    if not os.fspath(value):
        raise InputError(f'{parameter} is an empty string; give a path, or "." for the working directory')
    return Path(value)
