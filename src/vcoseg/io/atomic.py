"""File writes that a crash or a power loss cannot leave incomplete."""

import os
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

PARTIAL_PATTERN = f".{'[0-9a-f]' * 32}.partial*"


def sync_file(path: Path) -> None:
    """Flush a file to the disk. Without this, a rename may reach the disk before the content does."""
    with path.open("r+b") as file:  # Windows requires a writable handle
        os.fsync(file.fileno())


@contextmanager
def atomic_write(path: Path) -> Iterator[Path]:
    """Yield a temporary path, which is renamed to `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial_path = path.with_name(f".{uuid.uuid4().hex}.partial{path.suffix}")
    try:
        yield partial_path
        sync_file(partial_path)
        partial_path.replace(path)
    finally:
        partial_path.unlink(missing_ok=True)


def save_arrays(path: Path, arrays: Mapping[str, Any], *, compress: bool = True) -> None:
    with atomic_write(path) as partial_path:
        (np.savez_compressed if compress else np.savez)(partial_path, allow_pickle=False, **arrays)
