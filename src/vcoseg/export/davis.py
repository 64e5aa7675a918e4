"""DAVIS: `<video>/00000.png`, an indexed PNG for every frame, including empty ones."""

import heapq
import itertools
import zlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from vcoseg.errors import InputError
from vcoseg.execution.mapping import MapFunction
from vcoseg.export.clip import Clip
from vcoseg.export.dataset import Dataset
from vcoseg.results.frames import Frame
from vcoseg.results.schema import Track

_MAX_PALETTE_INDEX = 254  # 0 is the background and 255 is "void"
_FRAME_BATCH_SIZE = 256

# The PASCAL VOC palette: an index's bits go to red, green and blue in turn, most significant position first.
_PALETTE = bytes(
    sum((index >> (3 * bit + channel) & 1) << (7 - bit) for bit in range(3))
    for index in range(256)
    for channel in range(3)
)


def write(dataset: Dataset, directory: Path, parallel_map: MapFunction) -> None:
    for clip in dataset.clips:
        _write_clip(clip, directory / clip.name, parallel_map)


def _write_clip(clip: Clip, directory: Path, parallel_map: MapFunction) -> None:
    directory.mkdir(exist_ok=True)
    indices = assign_palette_indices(sorted(clip.tracks.values(), key=lambda track: track.spans[0].start_frame))

    def write_frame(frame: Frame) -> None:
        pixels = np.zeros(frame.size_wh[::-1], np.uint8)
        for instance in frame.instances:
            np.maximum(pixels, instance.mask.view(np.uint8) * np.uint8(indices[instance.track_id]), out=pixels)
        image = Image.fromarray(pixels)
        image.putpalette(_PALETTE)
        image.save(directory / f"{frame.index:05d}.png", compress_type=zlib.Z_RLE)

    for batch in itertools.batched(clip.iter_frames(), _FRAME_BATCH_SIZE, strict=False):
        parallel_map(write_frame, batch)


def assign_palette_indices(tracks: Sequence[Track]) -> dict[int, int]:
    """Map the ids of `tracks`, sorted by start frame, to 1, 2, ...; after 254, reuse the index that ended earliest."""
    indices = {}
    in_use: list[tuple[int, int]] = []
    for track in tracks:
        if len(in_use) < _MAX_PALETTE_INDEX:
            index = len(in_use) + 1
        else:
            end_frame, index = heapq.heappop(in_use)
            if end_frame > (start_frame := track.spans[0].start_frame):
                raise InputError(f"davis allows {_MAX_PALETTE_INDEX} concurrent tracks; frame {start_frame} has more")
        indices[track.id] = index
        heapq.heappush(in_use, (track.spans[-1].end_frame, index))
    return indices
