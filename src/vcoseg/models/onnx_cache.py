"""The on-disk cache of models converted to ONNX, with one directory per model."""

import errno
import logging
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import platformdirs
from filelock import FileLock, Timeout

from vcoseg.errors import ModelError
from vcoseg.execution.progress import show_progress_bar
from vcoseg.io.atomic import sync_file
from vcoseg.io.checksums import is_intact, record_checksum
from vcoseg.models.download import Weights
from vcoseg.models.registry import ModelSpec

_logger = logging.getLogger(__name__)

STEP_MARKER = "vcoseg: step done"
REVISION_FILENAME = "revision.txt"
_KILLED_STATUS = -9


def get_converted_directory(weights: Weights) -> Path:
    """Return the model's directory under `$VCOSEG_CACHE`, or under the user's cache directory. It may not exist yet."""
    root = os.environ.get("VCOSEG_CACHE") or platformdirs.user_cache_dir("vcoseg", appauthor=False)
    return Path(root).absolute() / f"{weights.spec.name}-{weights.cache_key}"


def list_damaged_files(spec: ModelSpec, directory: Path, *, always_hash: bool = False) -> list[str]:
    """Return the names of the converted model's files that are missing or do not match their checksums."""
    filenames = [REVISION_FILENAME, *spec.runtime_files, *(f"{network}.onnx" for network in spec.networks)]
    return [name for name in filenames if not is_intact(directory / name, always_hash=always_hash)]


def convert_if_missing(weights: Weights, directory: Path, *, show_progress: bool) -> None:
    """Download the model and convert it into `directory`, unless that is intact.

    Safe to interrupt, and to call from several processes.
    """
    if not list_damaged_files(weights.spec, directory):
        return

    def print_status(message: str) -> None:
        if show_progress:
            print(message, file=sys.stderr, flush=True)

    try:
        directory.parent.mkdir(parents=True, exist_ok=True)
        lock = FileLock(f"{directory}.lock")
        try:
            lock.acquire(timeout=0)
        except Timeout:
            print_status(f"Waiting for another process to finish converting {weights.spec.name}.")
            lock.acquire()
        try:
            if damaged := list_damaged_files(weights.spec, directory):
                if directory.exists():
                    _logger.warning("%s is missing or damaged; converting the model again", directory / damaged[0])
                else:
                    print_status(f"First use: preparing {weights.spec.name} in {directory.parent}. This happens once.")
                _convert_atomically(weights, directory, show_progress=show_progress)
        finally:
            lock.release()
    except OSError as error:
        raise ModelError(
            f"cannot write the converted {weights.spec.name}: {error}. "
            "Set VCOSEG_CACHE to a writable directory with 1 GB free."
        ) from error


def _convert_atomically(weights: Weights, directory: Path, *, show_progress: bool) -> None:
    weights_directory = weights.fetch(show_progress=show_progress, verify=True)
    for incomplete in directory.parent.glob(f"{directory.name}*/"):
        shutil.rmtree(incomplete, ignore_errors=True)
    # The name is unique, because the converter of a killed process may still be running.
    with tempfile.TemporaryDirectory(prefix=f"{directory.name}-partial-", dir=directory.parent) as temporary:
        partial = Path(temporary) / "model"
        partial.mkdir()
        _run_converter(weights.spec, weights_directory, partial, show_progress=show_progress)
        (partial / REVISION_FILENAME).write_text(weights.compute_revision(), encoding="utf-8")
        for filename in weights.spec.runtime_files:
            shutil.copyfile(weights_directory / filename, partial / filename)
        for path in list(partial.iterdir()):
            sync_file(path)
            record_checksum(path)
        partial.replace(directory)


def _run_converter(spec: ModelSpec, weights_directory: Path, output_directory: Path, *, show_progress: bool) -> None:
    arguments = map(str, [spec.loader, weights_directory, output_directory, os.getpid()])
    # -P keeps the working directory, and any `torch.py` in it, off the child's import path.
    command = [sys.executable, "-P", "-m", "vcoseg.models.onnx_export", *arguments]
    last_line = ""
    with (
        show_progress_bar(
            f"Converting {spec.name}", 1 + len(spec.networks), show=show_progress, announce=True
        ) as advance,
        subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, errors="replace"
        ) as child,
    ):
        try:
            for line in child.stdout or ():
                if STEP_MARKER in line:
                    advance(1)
                else:
                    last_line = line.strip() or last_line
        except BaseException:
            child.kill()
            raise
    if not child.returncode:
        return
    for code in (errno.ENOSPC, errno.EDQUOT):
        if os.strerror(code) in last_line:
            raise OSError(code, os.strerror(code))
    remedy = (
        "The converter was killed, probably for lack of memory; it needs 3 GB."
        if child.returncode == _KILLED_STATUS
        else f"If the weights in {weights_directory} are corrupt, download them again."
    )
    raise ModelError(f"could not convert {spec.repository} (exit status {child.returncode}): {last_line}\n{remedy}")
