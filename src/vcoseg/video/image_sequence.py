"""Sources without timestamps, which have a constant frame rate: frame directories and arrays."""

import functools
import hashlib
import math
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from vcoseg.errors import InputError
from vcoseg.execution.cancellation import raise_if_cancelled
from vcoseg.io.cache import compute_key
from vcoseg.io.checksums import hash_file
from vcoseg.ops.images import Size, get_size, resize
from vcoseg.video.frame_cache import FrameCache
from vcoseg.video.frame_selection import select_frames
from vcoseg.video.image_file import IMAGE_SUFFIXES, count_pages, is_plain_image, read_image
from vcoseg.video.pixels import PixelConversion, estimate_sample_range, has_visible_alpha, split_alpha
from vcoseg.video.source import Source, Timeline

_RANGE_SAMPLE_FRAMES = 16
_RANGE_SAMPLE_SIDE_PIXELS = 1024


def get_natural_sort_key(path: Path) -> tuple[list[str | int], str]:
    """Return a key that sorts `frame2` before `frame10`."""
    parts = re.split(r"(\d+)", str(path.with_suffix("")).casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], str(path)


def list_files(directory: Path, suffixes: frozenset[str]) -> list[Path]:
    """List the non-hidden files directly in `directory` that have one of `suffixes`, in natural order."""
    paths = (path for path in directory.iterdir() if path.suffix.lower() in suffixes and not path.name.startswith("."))
    return sorted((path for path in paths if not path.is_dir()), key=get_natural_sort_key)


def _create_timeline(frame_count: int, fps: float) -> Timeline:
    return Timeline((np.arange(frame_count + 1) / fps).round(6))


def _iter_readable_images(files: Sequence[Path]) -> Iterator[np.ndarray]:
    for file in files:
        with suppress(InputError):  # `read_timeline` reports it
            yield read_image(file)


def _select_conversion(files: Sequence[Path]) -> PixelConversion:
    """Only the headers of opaque 8-bit images are read."""
    special_files = []
    for file in files:
        with suppress(InputError):
            special_files += [] if is_plain_image(file) else [file]
    sample = special_files[:: len(special_files) // _RANGE_SAMPLE_FRAMES + 1]
    deep_images, has_alpha = [], False
    for image in _iter_readable_images(sample):
        has_alpha |= split_alpha(image)[1] is not None
        # Subsampling bounds the memory.
        step = max(image.shape[:2]) // _RANGE_SAMPLE_SIDE_PIXELS + 1
        deep_images += [image[::step, ::step].copy()] if image.dtype != np.uint8 else []
    # 16-bit images among as many 8-bit ones are not raw sensor data: a converter chose each file's depth.
    if 2 * len(special_files) <= len(files):
        deep_images = [image for image in deep_images if image.dtype != np.uint16]
    return PixelConversion(
        estimate_sample_range(deep_images) if deep_images else None,
        use_alpha=has_alpha and any(map(has_visible_alpha, _iter_readable_images(special_files))),
    )


@dataclass(frozen=True)
class ImageSequence:
    """A `Source` for a directory of images, in the natural order of their names, or for a single image."""

    path: Path
    size_wh: Size
    files: tuple[Path, ...]
    fps: float
    conversion: PixelConversion
    warnings: tuple[str, ...]

    @classmethod
    def open(cls, path: Path, fps: float) -> ImageSequence:
        if not (images := list_files(path, IMAGE_SUFFIXES) if path.is_dir() else [path]):
            raise InputError("the directory contains neither videos nor images")
        files, warnings = select_frames(images)
        size_wh = get_size(read_image(files[0]))
        next_sizes = [*map(get_size, _iter_readable_images(files[1:3]))]
        if len(next_sizes) == 2 and len(set(next_sizes)) == 1:  # a thumbnail that sorts first must not set the size
            size_wh = next_sizes[0]
        if (page_count := count_pages(files[0])) > 1:
            warnings.append(f"only the first of the {page_count} images in {files[0].name} was used")
        return cls(path, size_wh, tuple(files), fps, _select_conversion(files), tuple(warnings))

    @functools.cached_property
    def fingerprint(self) -> str:
        if self.files == (self.path,):
            return hash_file(self.path)
        digest = hashlib.sha256()
        for file in self.files:
            with suppress(OSError):  # `timeline` reports an unreadable frame
                digest.update(hash_file(file).encode())
            digest.update(b"\n")
        return digest.hexdigest()

    @property
    def key(self) -> str:
        return compute_key(self.fingerprint, self.fps, self.size_wh, self.conversion, self.warnings)

    def with_frame_cache(self, frame_cache: FrameCache) -> Source:
        return self

    def read_timeline(self, start_seconds: float = 0, end_seconds: float = math.inf) -> Timeline:
        timeline = _create_timeline(len(self.files), self.fps)
        # Decoding every frame here reports a corrupt one before the analysis starts.
        images = self._iter_images(timeline.slice_seconds(start_seconds, end_seconds))
        warnings = self.warnings
        if resized := [file.name for file, image in images if get_size(image) != self.size_wh]:
            width, height = self.size_wh
            warnings += (f"{len(resized)} of its images, starting with {resized[0]}, were resized to {width}x{height}",)
        return replace(timeline, warnings=warnings)

    def read(self, timeline: Timeline, size_wh: Size) -> Iterator[np.ndarray]:
        return (self.conversion.apply(image, size_wh) for _, image in self._iter_images(timeline))

    def _iter_images(self, timeline: Timeline) -> Iterator[tuple[Path, np.ndarray]]:
        for file in self.files[timeline.first_frame : timeline.first_frame + timeline.frame_count]:
            raise_if_cancelled()
            yield file, read_image(file)


@dataclass(frozen=True, eq=False)
class FrameArray:
    """A `Source` for an RGB uint8 array of shape `(T, H, W, 3)`, which may be memory-mapped."""

    array: np.ndarray
    size_wh: Size
    fingerprint: str
    fps: float
    path: None = None

    @classmethod
    def open(cls, array: np.ndarray, fps: float) -> FrameArray:
        if array.ndim != 4 or array.shape[3] != 3 or array.dtype != np.uint8 or array.size == 0:
            raise InputError(f"an array must be RGB uint8 of shape (T, H, W, 3), got {array.dtype} of {array.shape}")
        digest = hashlib.sha256(str(array.shape).encode())
        for frame in array:
            digest.update(frame.tobytes())
        return cls(array, get_size(array[0]), digest.hexdigest(), fps)

    @property
    def key(self) -> str:
        return compute_key(self.fingerprint, self.fps)

    def with_frame_cache(self, frame_cache: FrameCache) -> Source:
        return self

    def read_timeline(self, start_seconds: float = 0, end_seconds: float = math.inf) -> Timeline:
        return _create_timeline(len(self.array), self.fps)

    def read(self, timeline: Timeline, size_wh: Size) -> Iterator[np.ndarray]:
        for frame in self.array[timeline.first_frame : timeline.first_frame + timeline.frame_count]:
            raise_if_cancelled()
            yield resize(np.ascontiguousarray(frame), size_wh)
