"""Cache keys, and validation of cache files."""

import dataclasses
import hashlib
import json
import zipfile
import zlib
from pathlib import Path

import numpy as np

# Increment a stage's version whenever its output changes for the same key, as it does with a constant in its code.
_SCHEMA_VERSIONS = {"change.npz": 1, "timeline.npz": 2, "analysis.npz": 1, "query.npz": 2, "segmentation.npz": 1}


def compute_key(*parts: object) -> str:
    """Hash JSON values, paths, bytes, arrays and dataclasses of those, by their canonical JSON."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=_to_json).encode()).hexdigest()[:24]


def _to_json(value: object) -> object:
    match value:
        case bytes():
            return {"sha256": hashlib.sha256(value).hexdigest()}
        case np.ndarray():
            return {"dtype": value.dtype.str, "shape": value.shape, "data": value.tobytes()}
        case np.generic():
            return value.item()
        case Path():
            return str(value)
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    raise TypeError(f"a cache key cannot include a value of type {type(value).__name__}")


def get_cache_path(directory: Path, suffix: str, *parts: object) -> Path:
    """Return the path of the cache file for `parts`, in the current schema of the stage that `suffix` names."""
    return directory / f"{compute_key(_SCHEMA_VERSIONS[suffix], *parts)}.{suffix}"


def is_valid_archive(path: Path) -> bool:
    """Whether an npz file exists, is complete and matches its checksums."""
    try:
        with zipfile.ZipFile(path) as archive:
            return archive.testzip() is None
    except OSError, EOFError, zipfile.BadZipFile, zlib.error:
        return False


def get_file_stamp(path: Path) -> tuple[str, int, int]:
    """Return the path, size and modification time of a file."""
    status = path.stat()
    return str(path), status.st_size, status.st_mtime_ns
