"""Write the frames that the training formats refer to as JPEG files."""

import itertools
from collections.abc import Callable
from pathlib import Path

from PIL import Image

from vcoseg.execution.mapping import MapFunction
from vcoseg.export.clip import Clip
from vcoseg.export.dataset import Dataset
from vcoseg.export.sampling import iter_sampled_frames

IMAGE_BATCH_SIZE = 8
"""The number of decoded full-size frames of a clip that are held in memory at once."""


def write_training_images(dataset: Dataset, get_path: Callable[[Clip, int], Path], parallel_map: MapFunction) -> None:
    """Save every training frame to `get_path(clip, frame_index)`, unless the options disable images."""

    def write_clip(clip: Clip) -> None:
        paths = {frame.index: get_path(clip, frame.index) for frame in iter_sampled_frames(dataset, clip)}
        if not paths:
            return
        source, timeline = clip.open_source()
        for directory in {path.parent for path in paths.values()}:
            directory.mkdir(parents=True, exist_ok=True)
        decoded = enumerate(source.read(timeline.slice_frames(min(paths), max(paths) + 1), source.size_wh), min(paths))
        pairs = ((rgb, paths[index]) for index, rgb in decoded if index in paths)
        for batch in itertools.batched(pairs, IMAGE_BATCH_SIZE, strict=False):
            parallel_map(lambda pair: Image.fromarray(pair[0]).save(pair[1], quality=92), batch)

    if dataset.options.images:
        parallel_map(write_clip, dataset.clips)
