"""`.written.json`: the files that vcoseg wrote into an output directory, and the options that produced them."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from vcoseg.io.atomic import atomic_write

MANIFEST_FILENAME = "result.json"
BATCH_MANIFEST_FILENAME = "batch.json"
RECORD_FILENAME = ".written.json"
CACHE_DIRECTORY = ".cache"
FILE_MANAGER_FILENAMES = (".DS_Store", "Thumbs.db", "desktop.ini")
EMBEDDINGS_FILENAME = "embeddings.npz"
RESULT_ENTRIES = (
    *(MANIFEST_FILENAME, EMBEDDINGS_FILENAME, "masks", "trajectories", "supervoxels"),
    *("report.html", "previews", "stills"),
)
EXPORT_ENTRIES = (
    *("davis", "coco", "ytvis", "yolo", "yolo-boxes", "mot", "csv", "clips", "cutout", "vtt", "otio"),
    *("visits", "classes", "megadetector", "timeline", "reel"),
)
"""With `RESULT_ENTRIES`, the top-level names that a run may write."""
_DEMO_FILENAME = "demo.png"
_ALL_ENTRIES = (*RESULT_ENTRIES, *EXPORT_ENTRIES, BATCH_MANIFEST_FILENAME, "clips.csv", "evaluation", _DEMO_FILENAME)


class FileRecord(msgspec.Struct, omit_defaults=True):
    sha256: str | None = None
    """The hash of the content that vcoseg wrote. If it is unknown, the file may have been edited."""
    identity: str | None = None
    """Identifies the clip and frame that the file annotates, independently of its path."""
    is_edited: bool = False
    """Whether its modification time shows an edit. It is set only if `sha256` is unknown."""


class ExportRecord(msgspec.Struct):
    options: dict[str, Any] | None = None
    is_stale: bool = False
    """Whether the result has changed since the export was written."""


class BatchRecord(msgspec.Struct):
    """Written before the first group runs, so that an interrupted batch can resume."""

    task: str
    root: str | None
    options: dict[str, Any] | None
    directories: dict[str, str]
    """The result directory of each label that the batch has had."""


class DirectoryRecord(msgspec.Struct):
    files: dict[str, FileRecord] = {}
    """By relative POSIX path."""
    exports: dict[str, ExportRecord] = {}
    batch: BatchRecord | None = None


def get_entry_name(file: str) -> str:
    """Return the top-level name in a relative POSIX path."""
    return file.partition("/")[0]


def is_file_or_link(path: Path) -> bool:
    """Whether `path` is a file or a dangling symbolic link, such as an export's link to a clip on a removed card."""
    return path.is_file() or (path.is_symlink() and not path.exists())


def list_files(root: Path, entry: str = "") -> set[str]:
    """Return the files at or under `root / entry`, as POSIX paths relative to `root`."""
    paths = [root / entry] if (root / entry).is_file() else (root / entry).rglob("*")
    return {
        path.relative_to(root).as_posix()
        for path in paths
        if path.name not in FILE_MANAGER_FILENAMES and is_file_or_link(path)
    }


def write_record(record: DirectoryRecord, directory: Path) -> None:
    cached_path = directory / CACHE_DIRECTORY / RECORD_FILENAME  # a kill must leave no partial file outside the cache
    with atomic_write(cached_path) as partial_path:
        partial_path.write_text(json.dumps(msgspec.to_builtins(record), sort_keys=True), encoding="utf-8")
    cached_path.replace(directory / RECORD_FILENAME)


def read_record(directory: Path) -> DirectoryRecord:
    """Read the record or, if it is missing or damaged, rebuild it without hashes."""
    try:
        content = json.loads((directory / RECORD_FILENAME).read_text(encoding="utf-8"))
        if isinstance(content, list):
            record = _convert_file_list(msgspec.convert(content, list[str]), directory)
        else:
            record = msgspec.convert(content, DirectoryRecord)
    except FileNotFoundError, ValueError, msgspec.ValidationError:
        entries = _ALL_ENTRIES if _has_finished_output(directory) else ()
        record = DirectoryRecord({file: FileRecord() for entry in entries for file in list_files(directory, entry)})

    # The record decides what is moved or deleted, and the directory may come from anyone.
    root = directory.resolve()
    parents = {Path(file).parent for file in record.files}
    inner_parents = {parent for parent in parents if (root / parent).resolve().is_relative_to(root)}
    record.files = {file: item for file, item in record.files.items() if Path(file).parent in inner_parents}
    names = {*record.exports, *map(get_entry_name, record.files)}
    record.exports = {
        name: record.exports.get(name, ExportRecord())
        for name in EXPORT_ENTRIES
        if name in names and (directory / name).is_dir()
    }
    return record


def _convert_file_list(files: list[str], directory: Path) -> DirectoryRecord:
    """Convert the record of vcoseg 0.1.0, a list of paths that was written after the files."""
    record_time = (directory / RECORD_FILENAME).stat().st_mtime_ns
    existing = [file for file in files if (directory / file).is_file()]
    newer = {file for file in existing if (directory / file).stat().st_mtime_ns > record_time}
    # If all files of an entry are newer than the record, a copy has reset their times.
    dated_entries = {get_entry_name(file) for file in existing if file not in newer}
    return DirectoryRecord(
        {file: FileRecord(is_edited=file in newer and get_entry_name(file) in dated_entries) for file in existing}
    )


def _has_finished_output(directory: Path) -> bool:
    is_demo = (directory / _DEMO_FILENAME).is_file() and _read_run_key(directory / "object" / MANIFEST_FILENAME)
    return bool(is_demo) or any(
        _read_run_key(directory / name) for name in (MANIFEST_FILENAME, BATCH_MANIFEST_FILENAME)
    )


def _read_run_key(manifest_path: Path) -> str | None:
    with suppress(OSError, ValueError, KeyError, TypeError):
        return json.loads(manifest_path.read_text(encoding="utf-8"))["run_key"]
    return None
