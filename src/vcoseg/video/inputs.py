"""Open the user's inputs as uniquely named sources."""

import os
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, cast

import numpy as np

from vcoseg.errors import InputError
from vcoseg.io.cache import compute_key
from vcoseg.io.paths import parse_path
from vcoseg.video.decoder import VideoFile
from vcoseg.video.discovery import ClipFinder
from vcoseg.video.image_file import IMAGE_SUFFIXES, count_pages
from vcoseg.video.image_sequence import FrameArray, ImageSequence
from vcoseg.video.limits import validate_frame_size
from vcoseg.video.source import Source

VideoLike = str | os.PathLike[str] | np.ndarray
Videos = VideoLike | Iterable[VideoLike] | Mapping[str, VideoLike]

MAX_NAME_BYTES = 224  # file systems allow 255, and outputs append suffixes and frame numbers to a video's name


@dataclass(frozen=True)
class Unreadable:
    path: Path | None
    cause: str

    @property
    def key(self) -> str:
        return compute_key(self)


class _Clip(NamedTuple):
    description: str
    video: Path | np.ndarray
    given_name: str | None


def open_inputs(videos: Videos, fps: float) -> dict[str, Source]:
    """Open and name every input, expanding directories and patterns. One `InputError` lists all unreadable inputs.

    The keys of a mapping are the names of its videos.
    """
    return cast("dict[str, Source]", _open_inputs(videos, fps, keep_unreadable=False))


def try_open_inputs(videos: Videos, fps: float) -> dict[str, Source | Unreadable]:
    """Like `open_inputs`, but an existing path that cannot be read is returned as `Unreadable`."""
    return _open_inputs(videos, fps, keep_unreadable=True)


def _open_inputs(videos: Videos, fps: float, *, keep_unreadable: bool) -> dict[str, Source | Unreadable]:
    finder = ClipFinder()
    clips = list(_expand_inputs(videos, finder))
    finder.log_skipped(clip.video for clip in clips if isinstance(clip.video, Path))

    nested_paths = set(map(_make_absolute, finder.nested_clips))
    sources: dict[Path | str, Source | Unreadable] = {}
    errors = []
    for description, video, given_name in clips:
        source = try_open_source(video, fps)
        if isinstance(source, Unreadable) and keep_unreadable and source.path and os.path.lexists(source.path):
            source = Unreadable(_make_absolute(source.path), source.cause)
        elif isinstance(source, Unreadable):
            errors.append(f"{description}: {source.cause}")
            continue
        if (identifier := given_name or source.path or description) not in sources:
            sources[identifier] = source
        elif source.path not in nested_paths:  # naming both a directory and its subdirectory is not an error
            errors.append(f"{source.path}: it is named more than once")
    if errors:
        raise InputError("\n".join(dict.fromkeys(errors)))
    if not sources:
        raise InputError("no videos were given")
    names = videos if isinstance(videos, Mapping) else assign_unique_names([source.path for source in sources.values()])
    return dict(zip(names, sources.values(), strict=True))


def _expand_inputs(videos: Videos, finder: ClipFinder) -> Iterator[_Clip]:
    items: Iterable[tuple[str | int, VideoLike]]
    if isinstance(videos, Mapping):
        _validate_names(videos)
        items = videos.items()
    else:
        items = enumerate([videos] if isinstance(videos, str | os.PathLike | np.ndarray) else videos)
    for key, video in items:
        description, given_name = f"video {key!r}", key if isinstance(key, str) else None
        if isinstance(video, np.ndarray):
            yield _Clip(description, video, given_name)
        elif isinstance(video, str | os.PathLike):
            paths = finder.expand_path(parse_path(video, description))
            if given_name and len(paths) != 1:
                raise InputError(f"{description} must be one clip, but {video} has {len(paths)}; name each clip")
            yield from (_Clip(str(path), path, given_name) for path in paths)
        else:
            raise InputError(f"{description} must be a path or an array, got {type(video).__name__}")


def _validate_names(names: Iterable[object]) -> None:
    """Names become filenames in the output directory."""
    names_by_filename: dict[str, str] = {}
    for name in names:
        if not isinstance(name, str):
            raise InputError(f"the keys of videos are names, and must be strings, got {name!r}")
        if not name.strip(". ") or re.search(r"[/\\\x00-\x1f\x7f\ud800-\udfff]", name):
            raise InputError(f"a video's name must be a filename, without slashes or control characters, got {name!r}")
        if (byte_count := len(name.encode())) > MAX_NAME_BYTES:
            raise InputError(f"a video's name may have {MAX_NAME_BYTES} bytes, got {byte_count} in {name!r}")
        if (other := names_by_filename.setdefault(fold_filename(name), name)) != name:
            raise InputError(f"the names {other!r} and {name!r} are the same filename on Windows and macOS")


def try_open_source(video: Path | np.ndarray, fps: float) -> Source | Unreadable:
    try:
        source = FrameArray.open(video, fps) if isinstance(video, np.ndarray) else _open_path(video, fps)
        validate_frame_size(source.size_wh)
    except (InputError, OSError) as error:
        return Unreadable(video if isinstance(video, Path) else None, getattr(error, "strerror", None) or str(error))
    return source


def _make_absolute(path: Path) -> Path:
    return Path(os.path.abspath(path))  # noqa: PTH100 - `resolve` would name a symlink after its target


def _open_path(path: Path, fps: float) -> Source:
    absolute_path = _make_absolute(path)
    if absolute_path.is_dir() or _is_still_image(absolute_path):
        return ImageSequence.open(absolute_path, fps)
    if absolute_path.is_file():
        return VideoFile.open(absolute_path, fps)
    if re.match(r"[a-z]{3,5}:[/\\]", str(path)):
        raise InputError("only local files are read; download it first")
    raise InputError("it is not a regular file" if absolute_path.exists() else "no such file or directory")


def _is_still_image(path: Path) -> bool:
    """FFmpeg decodes an animated PNG or WebP as a video, but reads only the first page of a TIFF stack."""
    suffix = path.suffix.lower()
    return suffix in IMAGE_SUFFIXES and path.is_file() and (suffix in (".tif", ".tiff") or count_pages(path) == 1)


def fold_filename(name: str) -> str:
    """Normalize a name as the file systems of Windows and macOS do when they compare names."""
    return unicodedata.normalize("NFC", name).casefold()


def shorten_name(name: str) -> str:
    """Truncate a name to `MAX_NAME_BYTES`. A hash of the whole name keeps truncated names distinct."""
    if len(encoded := os.fsencode(name)) <= MAX_NAME_BYTES:
        return name
    suffix = f"-{compute_key(encoded)[:8]}"
    return encoded[: MAX_NAME_BYTES - len(suffix)].decode(errors="ignore") + suffix


def assign_unique_names(paths: Sequence[Path | None]) -> list[str]:
    """Name each video by its stem, prefixed with parent directories where names collide. Each is a valid filename.

    Videos that differ only in their suffix keep it, and an array (`None`) is `video<index>`.
    """

    def get_stem(path: Path) -> str:
        return path.name if path.is_dir() or not path.stem.strip(".") else path.stem

    stem_counts = Counter((path.parent, fold_filename(get_stem(path))) for path in paths if path)
    components = [
        (
            *path.parts[1:-1],
            path.name if stem_counts[path.parent, fold_filename(get_stem(path))] > 1 else get_stem(path),
        )
        if path
        else (f"video{index}",)
        for index, path in enumerate(paths)
    ]
    depths = [1] * len(components)
    while True:
        names = [shorten_name("_".join(parts[-depth:])) for parts, depth in zip(components, depths, strict=True)]
        name_counts = Counter(map(fold_filename, names))
        colliding = [index for index, name in enumerate(names) if name_counts[fold_filename(name)] > 1]
        if not colliding:
            return names
        extendable = [index for index in colliding if depths[index] < len(components[index])]
        for index in extendable:
            depths[index] += 1
        if not extendable:
            for index in colliding:
                components[index], depths[index] = (f"{components[index][-1]}-{index}",), 1
