"""SHA-256 checksums of large cache files, each stored beside its file."""

import hashlib
from contextlib import suppress
from pathlib import Path

from vcoseg.io.atomic import atomic_write

_NANOSECONDS = 10**9


def hash_file(path: Path) -> str:
    """Return the SHA-256 of a file, in hex."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def get_checksum_path(path: Path) -> Path:
    return path.with_name(f"{path.name}.sha256")


def record_checksum(path: Path, digest: str | None = None) -> None:
    """Store the file's hash with its size and modification time."""
    status = path.stat()
    with atomic_write(get_checksum_path(path)) as partial_path:
        partial_path.write_text(f"{digest or hash_file(path)} {status.st_size} {status.st_mtime_ns}", encoding="ascii")


def is_intact(path: Path, *, always_hash: bool = False) -> bool:
    """Whether a file exists and matches its checksum. A file without one is trusted, and gets one.

    Unless `always_hash` is set, the file is read only if its size or modification time has changed.
    """
    try:
        status, checksum_path = path.stat(), get_checksum_path(path)
        expected = None
        if checksum_path.exists():
            expected, size, mtime = checksum_path.read_text(encoding="ascii").split()
            # Archives and container images round modification times down to seconds.
            mtimes = int(mtime), int(mtime) // _NANOSECONDS * _NANOSECONDS
            if status.st_size == int(size) and status.st_mtime_ns in mtimes:
                return not always_hash or hash_file(path) == expected
        digest = hash_file(path)
    except OSError, ValueError:
        return False
    if expected not in (None, digest):
        return False
    with suppress(OSError):  # the cache may be read-only
        record_checksum(path, digest)
    return True
