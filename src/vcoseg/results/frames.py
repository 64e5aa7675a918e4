"""A video's frames file: JSON Lines, with one frame's time, boxes, confidences and masks on each line."""

import functools
import math
import os
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO, NamedTuple

import msgspec
import numpy as np

from vcoseg.errors import InputError, format_option
from vcoseg.io.atomic import atomic_write
from vcoseg.ops.boxes import Box, crop, get_box_size
from vcoseg.ops.images import Size, get_size
from vcoseg.ops.masks import mask_to_box
from vcoseg.results import rle


@dataclass(frozen=True)
class Instance:
    """One track in one frame."""

    track_id: int
    box_xyxy: Box
    confidence: float
    size_wh: Size = field(repr=False)
    counts: str | None = field(repr=False)
    """The mask, in COCO's compressed run-length encoding; `None` in a result without masks."""

    @classmethod
    def from_mask(cls, track_id: int, mask: np.ndarray, confidence: float, *, keep_mask: bool = True) -> Instance:
        return cls(
            track_id, mask_to_box(mask), round(confidence, 3), get_size(mask), rle.encode(mask) if keep_mask else None
        )

    @property
    def mask(self) -> np.ndarray:
        """A boolean `(H, W)` array, decoded on each access."""
        if self.counts is None:
            raise InputError(f"this result has boxes but no masks; run again without {format_option('masks', False)}")
        try:
            return rle.decode(self.counts, self.size_wh)
        except ValueError as error:
            raise InputError(f"the result is damaged: {error}") from error

    @property
    def region(self) -> np.ndarray:
        """The mask or, in a result without masks, the filled box."""
        if self.counts is not None:
            return self.mask
        filled = np.zeros(self.size_wh[::-1], bool)
        crop(filled, self.box_xyxy)[:] = True
        return filled

    @property
    def area(self) -> int:
        """The area of `region`, in pixels."""
        return (
            math.prod(get_box_size(self.box_xyxy))
            if self.counts is None
            else int(rle.decode_run_lengths(self.counts)[1::2].sum())
        )

    @property
    def centroid_xy(self) -> tuple[float, float]:
        """The centroid of `region`, in box coordinates: the top left pixel's center is at 0.5, 0.5."""
        inside = crop(self.region, self.box_xyxy)
        x, y = (np.average(np.arange(len(sums)) + 0.5, weights=sums) for sums in (inside.sum(0), inside.sum(1)))
        return float(x + self.box_xyxy[0]), float(y + self.box_xyxy[1])


@dataclass(frozen=True)
class Frame:
    """The instances in one frame. They are disjoint and non-empty."""

    index: int
    seconds: float
    size_wh: Size = field(repr=False)
    instances: tuple[Instance, ...] = ()

    def labels(self) -> np.ndarray:
        """Return an int32 `(H, W)` array of track ids, with 0 for the background."""
        labels = np.zeros(self.size_wh[::-1], np.int32)
        for instance in self.instances:
            labels[instance.mask] = instance.track_id
        return labels

    def compute_mask(self, track_id: int | None = None) -> np.ndarray:
        """Return the boolean `(H, W)` mask of all instances, or of one track's."""
        mask = np.zeros(self.size_wh[::-1], bool)
        for instance in self.instances:
            if track_id in (None, instance.track_id):
                mask |= instance.mask
        return mask


class _RleRecord(msgspec.Struct):
    size: tuple[int, int]
    counts: str


class _InstanceRecord(msgspec.Struct):
    track_id: int
    box_xyxy: Box
    confidence: float
    mask: _RleRecord | None


class _FrameRecord(msgspec.Struct):
    frame: int
    seconds: float
    instances: list[_InstanceRecord]


def encode_frame(frame: Frame) -> bytes:
    """Return a frame's line, with its newline."""
    instances = [
        _InstanceRecord(
            instance.track_id,
            instance.box_xyxy,
            float(instance.confidence),
            _RleRecord(instance.size_wh[::-1], instance.counts) if instance.counts else None,
        )
        for instance in frame.instances
    ]
    return msgspec.json.encode(_FrameRecord(frame.index, float(frame.seconds), instances)) + b"\n"


def decode_frame(line: bytes, size_wh: Size) -> Frame:
    record = msgspec.json.decode(line, type=_FrameRecord)
    instances = tuple(
        Instance(item.track_id, item.box_xyxy, item.confidence, size_wh, item.mask.counts if item.mask else None)
        for item in record.instances
    )
    return Frame(record.frame, record.seconds, size_wh, instances)


def write_frames(path: Path, frames: Iterable[Frame]) -> None:
    with atomic_write(path) as partial_path, partial_path.open("wb") as file:
        file.writelines(map(encode_frame, frames))


class _LineIndex(NamedTuple):
    offsets: np.ndarray
    """`(N + 1,)`: the byte offset of each complete line, then the end of the last."""
    checksum: int
    versions: set[tuple[int, int, int]]
    """The inode, size and modification time of each version of the file that is known to have `checksum`."""


def _get_version(file: BinaryIO) -> tuple[int, int, int]:
    status = os.fstat(file.fileno())
    return status.st_ino, status.st_size, status.st_mtime_ns


def _index_lines(file: BinaryIO) -> _LineIndex:
    offsets, checksum = [0], 0
    for line in file:
        if line.endswith(b"\n"):
            offsets.append(offsets[-1] + len(line))
            checksum = zlib.crc32(line, checksum)
    return _LineIndex(np.array(offsets), checksum, {_get_version(file)})


def create_overwritten_error(directory: Path) -> InputError:
    return InputError(
        f"{directory} was overwritten or deleted after this result was loaded; "
        "load it again, or keep each run in a directory of its own"
    )


@dataclass(frozen=True)
class FramesFile:
    """Sequential and random access to a frames file. Reading raises `InputError` if it changed since the first use."""

    path: Path
    size_wh: Size

    def __iter__(self) -> Iterator[Frame]:
        with self._open() as file:
            yield from map(self._decode, file)

    def __len__(self) -> int:
        return len(self._index.offsets) - 1

    def __getitem__(self, index: int) -> Frame:
        with self._open() as file:
            file.seek(self._index.offsets[index])
            return self._decode(file.readline())

    def validate_unchanged(self) -> None:
        with self._open():
            pass

    @functools.cached_property
    def _index(self) -> _LineIndex:
        with self.path.open("rb") as file:
            return _index_lines(file)

    @contextmanager
    def _open(self) -> Iterator[BinaryIO]:
        try:
            file = self.path.open("rb")
        except FileNotFoundError:
            raise create_overwritten_error(self.path.parents[1]) from None
        with file:
            if (version := _get_version(file)) not in self._index.versions:
                if _index_lines(file).checksum != self._index.checksum:
                    raise create_overwritten_error(self.path.parents[1])
                self._index.versions.add(version)
                file.seek(0)
            yield file

    def _decode(self, line: bytes) -> Frame:
        try:
            return decode_frame(line, self.size_wh)
        except msgspec.DecodeError as error:
            raise InputError(f"{self.path} is damaged: {error}") from error
