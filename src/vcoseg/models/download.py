"""A model's pretrained weights: downloaded from Hugging Face, or found in the user's models directory."""

import re
import shlex
import shutil
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from importlib import resources
from pathlib import Path
from typing import Any

from vcoseg.errors import InputError, ModelError, format_option, is_disk_full
from vcoseg.execution.progress import show_progress_bar
from vcoseg.io.cache import compute_key, get_file_stamp
from vcoseg.io.checksums import hash_file
from vcoseg.models.registry import MODEL_SPECS, ModelSpec

_MIN_FREE_BYTES = 10_000_000
_MIN_SHOWN_BYTES = 2_000_000  # smaller files get no progress bar


@dataclass(frozen=True)
class Weights:
    spec: ModelSpec
    cache_key: str
    """Changes with the spec and with the files."""
    local_directory: Path | None
    """The directory of the user's copy of `spec.files`, or None to download them."""

    def fetch(self, *, show_progress: bool = False, verify: bool = False) -> Path:
        """Return the directory that contains `spec.files`, downloading those that are missing.

        With `verify`, downloaded files are hashed, and damaged ones are downloaded again.
        """
        if self.local_directory:
            return self.local_directory
        paths = [_fetch_file(self.spec, name, show_progress=show_progress, verify=verify) for name in self.spec.files]
        return paths[0].parent

    def compute_revision(self) -> str:
        """Return the pinned commit or, for the user's copy, the SHA-256 of its largest file."""
        if self.local_directory is None:
            return self.spec.revision
        paths = [self.local_directory / filename for filename in self.spec.files]
        return f"sha256:{hash_file(max(paths, key=lambda path: path.stat().st_size))}"


def locate_weights(spec: ModelSpec, models_directory: Path | None = None) -> Weights:
    """Identify a model's weights without reading or downloading them."""
    key = compute_key(spec, [resources.read_binary("vcoseg.models", name) for name in spec.resources])
    if models_directory is None:
        return Weights(spec, key, None)
    if directory := _find_local_directory(spec, models_directory):
        return Weights(spec, compute_key(key, [get_file_stamp(directory / name) for name in spec.files]), directory)
    missing = [
        other for other in dict.fromkeys([spec, *MODEL_SPECS]) if not _find_local_directory(other, models_directory)
    ]
    raise InputError(
        f"{format_option('models', str(models_directory))} has no {spec.name}/ with {', '.join(spec.files)}. "
        f"To add the missing models:{_format_download_commands(missing, models_directory)}"
    )


def _find_local_directory(spec: ModelSpec, models_directory: Path) -> Path | None:
    """Search by short name, by repository name, and in the layout of Hugging Face's cache."""
    snapshot = f"models--{spec.repository.replace('/', '--')}/snapshots/{spec.revision}"
    for subdirectory in (spec.name, spec.repository, snapshot):
        if all((models_directory / subdirectory / filename).is_file() for filename in spec.files):
            return (models_directory / subdirectory).resolve()
    return None


def _format_download_commands(specs: Iterable[ModelSpec], models_directory: Path) -> str:
    return "".join(
        f"\n  hf download {spec.repository} {' '.join(spec.files)} --revision {spec.revision}"
        f" --local-dir {shlex.quote(str(models_directory / spec.name))}"
        for spec in specs
    )


def _fetch_file(spec: ModelSpec, filename: str, *, show_progress: bool, verify: bool) -> Path:
    """Return the file's path in Hugging Face's cache. A pinned file that is already cached needs no network."""
    from huggingface_hub import try_to_load_from_cache

    try:
        cached = try_to_load_from_cache(spec.repository, filename, revision=spec.revision)
        if isinstance(cached, str) and not (verify and _is_damaged(Path(cached))):
            return Path(cached)
        path = _download_file(spec, filename, show_progress=show_progress, replace=isinstance(cached, str))
    except Exception as error:  # the hub's client and its HTTP library share no narrower base class
        raise ModelError(
            f"could not download {spec.repository}: {_explain_failure(error)}\n"
            f"Alternatively, fill a directory DIR on a machine that is online, copy it here and pass "
            f"{format_option('models', 'DIR')}:{_format_download_commands(MODEL_SPECS, Path('DIR'))}"
        ) from error
    if verify and _is_damaged(path):
        raise ModelError(f"the download of {path} does not match its checksum; run again to repeat it")
    return path


def _is_damaged(path: Path) -> bool:
    """The hub's cache names a large file after its SHA-256, and links to it where the system has symbolic links."""
    name = path.resolve().name
    return bool(re.fullmatch("[0-9a-f]{64}", name)) and hash_file(path) != name


def _download_file(spec: ModelSpec, filename: str, *, show_progress: bool, replace: bool) -> Path:
    from huggingface_hub import hf_hub_download
    from huggingface_hub.utils import tqdm

    # The files are public, so the user's stored token is not sent.
    options: dict[str, Any] = {"revision": spec.revision, "token": False, "force_download": replace}
    byte_count = hf_hub_download(spec.repository, filename, dry_run=True, **options).file_size
    title, shown_bytes = f"Downloading {spec.name} ({byte_count / 1e6:.0f} MB)", 0

    show = show_progress and byte_count >= _MIN_SHOWN_BYTES
    with show_progress_bar(title, byte_count, show=show, announce=True) as advance:

        class ForwardingBar(tqdm):
            """The hub may open several bars for one file; the one that is furthest ahead counts."""

            def __init__(self, **arguments: Any) -> None:
                super().__init__(**arguments | {"disable": True})

            def update(self, n: float | None = 1) -> None:
                nonlocal shown_bytes
                self.n += n or 0
                advance(max(self.n - shown_bytes, 0))
                shown_bytes = max(shown_bytes, self.n)

        return Path(hf_hub_download(spec.repository, filename, tqdm_class=ForwardingBar, **options))


def _explain_failure(error: BaseException) -> str:
    """Name the cause and its remedy. The hub's client reports most causes as a connection error."""
    from huggingface_hub import constants, is_offline_mode

    if is_offline_mode():
        return "HF_HUB_OFFLINE or TRANSFORMERS_OFFLINE is set, and the model is not in the cache. Unset it for one run."
    cache_directory = Path(constants.HF_HUB_CACHE)
    remedy = "Set HF_HUB_CACHE to a writable directory with 1.5 GB free."
    try:
        cache_directory.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=cache_directory).close()
    except OSError as probe_error:
        return f"cannot write to {cache_directory} ({probe_error.strerror}). {remedy}"
    causes = [error]
    while causes[-1].__cause__:
        causes.append(causes[-1].__cause__)
    if any(map(is_disk_full, causes)) or shutil.disk_usage(cache_directory).free < _MIN_FREE_BYTES:
        return f"the disk of {cache_directory} is full. {remedy}"
    for cause in causes:
        if (response := getattr(cause, "response", None)) is not None:
            return f"{constants.ENDPOINT} answered with HTTP status {response.status_code}. Run again later."
        if isinstance(cause, OSError) and cause.filename:
            return f"cannot write to {cause.filename} ({cause.strerror}). {remedy}"
    detail = str(causes[-1]).partition("\n")[0] or type(causes[-1]).__name__
    return f"the connection to {constants.ENDPOINT} failed ({detail}). Check the network and any proxy, and run again."
