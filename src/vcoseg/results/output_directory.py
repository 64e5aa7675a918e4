"""Write into the user's directory without losing data.

New files are written to a staging directory and renamed into place when all are complete. A file is deleted or
replaced only if it still has the hash that vcoseg recorded.
"""

import itertools
import logging
import shutil
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from vcoseg.errors import InputError, format_option
from vcoseg.io.atomic import PARTIAL_PATTERN, sync_file
from vcoseg.io.cache import compute_key
from vcoseg.io.checksums import hash_file
from vcoseg.results.directory_record import BATCH_MANIFEST_FILENAME as BATCH_MANIFEST_FILENAME
from vcoseg.results.directory_record import (
    CACHE_DIRECTORY,
    FILE_MANAGER_FILENAMES,
    RECORD_FILENAME,
    DirectoryRecord,
    ExportRecord,
    FileRecord,
    get_entry_name,
    is_file_or_link,
    list_files,
    read_record,
    write_record,
)
from vcoseg.results.directory_record import MANIFEST_FILENAME as MANIFEST_FILENAME

BACKUP_DIRECTORY = "edited-files"
CORRECTIONS_FILENAME = "corrections.json"
_MANIFEST_FILENAMES = (MANIFEST_FILENAME, BATCH_MANIFEST_FILENAME)
_IO_THREAD_COUNT = 16  # concurrent fsync calls share journal commits
_MAX_LISTED_FILES = 20

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class OutputDirectory:
    """An output directory. Its methods require the lock of `lock_output_directory`."""

    path: Path

    @property
    def cache(self) -> Path:
        """For timelines and analyses, which later runs reuse."""
        return self.path / CACHE_DIRECTORY

    @property
    def work(self) -> Path:
        """For the files that an interrupted run resumes from. A finished run deletes it."""
        return self.cache / "vcoseg-work"

    @contextmanager
    def create_staging_directory(self) -> Iterator[Path]:
        staged = self.cache / "vcoseg-staging"
        shutil.rmtree(staged, ignore_errors=True)
        staged.mkdir()
        try:
            yield staged
        finally:
            shutil.rmtree(staged, ignore_errors=True)

    @contextmanager
    def stage_files(self, *, replace: bool | Collection[str]) -> Iterator[Path]:
        """Yield a staging directory, and `publish` it if the block succeeds."""
        with self.create_staging_directory() as staged:
            yield staged
            self.publish(staged, replace)

    @contextmanager
    def update_record(self) -> Iterator[DirectoryRecord]:
        record = read_record(self.path)
        yield record
        write_record(record, self.path)

    def validate_replaceable(self, entries: Iterable[str], inputs: Iterable[Path]) -> None:
        """Raise `InputError` if vcoseg did not write a file at or under `entries`, or wrote one of `inputs`."""
        files = read_record(self.path).files
        self._validate_ownership((file for entry in entries for file in list_files(self.path, entry)), files)
        root = self.path.resolve()
        owned_paths = {root / file for file in files}
        owned_paths |= {path.parent for path in owned_paths} - {root}
        for path in inputs:
            if path.resolve() in owned_paths:
                raise InputError(f"{path} is part of the result that this run would replace; choose another directory")

    def _validate_ownership(self, files: Iterable[str], owned_files: Collection[str]) -> None:
        for file in sorted(files):
            if file not in owned_files and (self.path / file).exists():
                raise InputError(f"{self.path / file} was not written by vcoseg; move it, or choose another directory")

    def publish(
        self,
        staged: Path,
        replace: bool | Collection[str],
        *,
        keep_edits: bool = True,
        get_identity: Callable[[str], str | None] = lambda _: None,
        exports: Mapping[str, ExportRecord] = {},
    ) -> None:
        """Move the files in `staged` into the directory, the manifest last.

        Args:
            staged: The new files.
            replace: Which other recorded files are removed: all, none, or those under these top-level names.
            keep_edits: Whether an edited file stays in use if it still applies. The others move to `BACKUP_DIRECTORY`.
            get_identity: Returns the `FileRecord.identity` of a new file.
            exports: The records of the exports in `staged`.
        """
        _remove_partial_files(staged)
        record, new_files = read_record(self.path), sorted(list_files(staged))
        self._validate_ownership(new_files, record.files)
        if isinstance(replace, bool):
            replace = {*record.exports, *map(get_entry_name, record.files)} if replace else ()

        def record_file(file: str) -> FileRecord:
            if not (staged / file).is_symlink():
                sync_file(staged / file)
            return FileRecord(_hash_entry(staged / file), get_identity(file))

        with ThreadPoolExecutor(_IO_THREAD_COUNT) as pool:
            new = dict(zip(new_files, pool.map(record_file, new_files), strict=True))
            old = {file: item for file, item in record.files.items() if file in new or get_entry_name(file) in replace}
            existing = [file for file in old if is_file_or_link(self.path / file)]
            hashes = dict(zip(existing, pool.map(_hash_entry, (self.path / file for file in existing)), strict=True))
        unchanged = {file for file in existing if file in new and hashes[file] == new[file].sha256}
        edited = {file: old[file] for file in existing if file not in unchanged and hashes[file] != old[file].sha256}
        targets = _find_edit_targets(edited, new) if keep_edits else {}
        unchanged |= {file for file, target in targets.items() if target == file}

        record.files = new | record.files  # so that the next run owns every file after a crash
        write_record(record, self.path)
        backup = next(p for n in itertools.count(1) if not (p := self.path / BACKUP_DIRECTORY / str(n)).exists())
        # No `result.json` may describe a mix of old and new masks.
        for file in sorted(hashes.keys() - unchanged, key=lambda file: file != MANIFEST_FILENAME):
            if file in edited:
                (backup / file).parent.mkdir(parents=True, exist_ok=True)
                (self.path / file).replace(backup / file)
            elif file not in new or file == MANIFEST_FILENAME:
                (self.path / file).unlink()
        for entry in replace:
            _remove_empty_directories(self.path / entry)
        for directory, _, _ in staged.walk():
            (self.path / directory.relative_to(staged)).mkdir(exist_ok=True)
        for file in sorted(new.keys() - unchanged, key=lambda file: file in _MANIFEST_FILENAMES):
            (staged / file).replace(self.path / file)
        record.files = {file: item for file, item in record.files.items() if file not in old} | new
        record.exports = {name: item for name, item in record.exports.items() if name not in replace} | dict(exports)
        write_record(record, self.path)
        for file, target in targets.items():
            if target != file:
                (backup / file).replace(self.path / target)
        _remove_empty_directories(backup.parent)

        moved = {
            file: item.sha256 is not None or item.is_edited for file, item in edited.items() if file not in targets
        }
        _warn("kept edited files", [self.path / target for target in targets.values()])
        _warn("moved edited files that no longer apply", [backup / file for file in moved if moved[file]])
        _warn("moved files that have no recorded hash and may be edited", [backup / f for f in moved if not moved[f]])


def _hash_entry(path: Path) -> str:
    """Hash a file's content, or a symbolic link's target path."""
    return compute_key(path.readlink()) if path.is_symlink() else hash_file(path)


def _find_edit_targets(edited: Mapping[str, FileRecord], new: Mapping[str, FileRecord]) -> dict[str, str]:
    """Map each edited file that still applies to the new file that it replaces.

    The annotation of a clip follows that clip to another name or split. Any other edit applies only if vcoseg would
    write the same content as before.
    """
    targets = {}
    for file in sorted(edited.keys() & new.keys()):
        before, after = edited[file], new[file]
        if (before.is_edited or before.identity == after.identity) if after.identity else before.sha256 == after.sha256:
            targets[file] = file
    unclaimed = {item.identity: file for file, item in new.items() if item.identity and file not in targets}
    for file, item in edited.items():
        if file not in targets and item.identity and (target := unclaimed.pop(item.identity, None)):
            targets[file] = target
    return targets


def _warn(message: str, paths: Sequence[Path]) -> None:
    if paths:
        remainder = f" and {len(paths) - _MAX_LISTED_FILES} more" if len(paths) > _MAX_LISTED_FILES else ""
        logger.warning("%s: %s%s", message, ", ".join(map(str, paths[:_MAX_LISTED_FILES])), remainder)


def validate_output_directory(path: Path, *, overwrite: bool) -> None:
    """Raise `InputError` if `path` is a file or, without `overwrite`, has foreign files or a result."""
    if path.exists() and not path.is_dir():
        raise InputError(f"{path} is a file; the output must be a directory")
    if overwrite or not path.exists():
        return
    owned_names, option = set(map(get_entry_name, read_record(path).files)), format_option("overwrite", True)
    if any(name in owned_names and (path / name).exists() for name in _MANIFEST_FILENAMES):
        raise InputError(f"{path} holds the result of another run; pass {option} to replace it")
    allowed_names = {CACHE_DIRECTORY, RECORD_FILENAME, BACKUP_DIRECTORY, CORRECTIONS_FILENAME, *FILE_MANAGER_FILENAMES}
    if foreign_names := {entry.name for entry in path.iterdir()} - allowed_names - owned_names:
        raise InputError(
            f"{path} already holds {min(foreign_names)}; choose an empty directory, or pass {option} to write beside it"
        )


@contextmanager
def lock_output_directory(path: Path) -> Iterator[OutputDirectory]:
    """Create the directory if necessary, and exclude other runs from it during the block."""
    directory = OutputDirectory(path)
    lock = FileLock(directory.cache / "vcoseg.lock")
    try:
        directory.cache.mkdir(parents=True, exist_ok=True)
        lock.acquire(timeout=0)
    except Timeout:
        raise InputError(f"another vcoseg run is writing to {path}") from None
    except OSError as error:
        raise InputError(f"cannot write to {path}: {error.strerror}") from error
    try:
        _remove_partial_files(directory.cache)
        yield directory
    finally:
        lock.release()


def _remove_partial_files(directory: Path) -> None:
    """Delete the temporary files of killed writers."""
    for path in directory.rglob(PARTIAL_PATTERN):
        path.unlink(missing_ok=True)


def _remove_empty_directories(root: Path) -> None:
    for directory, _, _ in root.walk(top_down=False):
        with suppress(OSError):
            directory.rmdir()
