"""YOLO segmentation: `images/<split>/`, `labels/<split>/` and `data.yaml`."""

import itertools
import json
import logging
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from vcoseg.execution.mapping import MapFunction
from vcoseg.export.clip import Clip
from vcoseg.export.dataset import Dataset
from vcoseg.export.images import write_training_images
from vcoseg.export.polygons import mask_to_polygon
from vcoseg.export.sampling import iter_sampled_frames
from vcoseg.io.text import escape_control_characters
from vcoseg.results.frames import Instance

logger = logging.getLogger(__name__)

_REQUIRED_SPLITS = ("train", "val")


def write(dataset: Dataset, directory: Path, parallel_map: MapFunction) -> None:
    write_yolo_dataset(dataset, directory, partial(mask_to_polygon, tolerance=dataset.options.simplify), parallel_map)


def write_yolo_dataset(
    dataset: Dataset, directory: Path, get_points: Callable[[Instance], np.ndarray], parallel_map: MapFunction
) -> None:
    """Write labels whose lines have the 0-based class index, then the `(n, 2)` points as fractions of the frame."""

    def format_line(clip: Clip, instance: Instance) -> str:
        coordinates = np.divide(get_points(instance), instance.size_wh).ravel().tolist()
        return f"{clip.tracks[instance.track_id].class_id - 1} {' '.join(f'{value:.6f}' for value in coordinates)}\n"

    def has_frames(clip: Clip) -> bool:
        return next(iter_sampled_frames(dataset, clip), None) is not None

    clips = list(itertools.compress(dataset.clips, parallel_map(has_frames, dataset.clips)))
    used_splits = {clip.assigned_split for clip in clips}
    splits = sorted({*_REQUIRED_SPLITS, *used_splits})
    for split in splits:
        for subdirectory in ("images", "labels"):
            (directory / subdirectory / split).mkdir(parents=True, exist_ok=True)

    def write_labels(clip: Clip) -> None:
        for frame in iter_sampled_frames(dataset, clip):
            text = "".join(format_line(clip, instance) for instance in frame.instances)
            (directory / f"labels/{_get_stem(clip, frame.index)}.txt").write_text(text, encoding="ascii")

    parallel_map(write_labels, clips)
    write_training_images(dataset, lambda clip, index: directory / f"images/{_get_stem(clip, index)}.jpg", parallel_map)

    # An empty split keeps its own, empty directory: a trainer then stops, and never validates on training images.
    lines = []
    for split in sorted({*_REQUIRED_SPLITS} - used_splits):
        warning = (
            f"images/{split} is empty: 0 of {len(clips)} clips with tracks are in the {split} split, and frames "
            "of one clip are too similar to both train and validate on. Add clips, or set the split column of a batch"
        )
        logger.warning("%s: %s", directory.name, warning)
        lines.append(f"# {warning}.\n")
    # CVAT takes any other key, such as `nc`, for a split.
    for key, value in ({split: f"images/{split}" for split in splits} | {"names": list(dataset.categories)}).items():
        # A JSON value is valid YAML, except for raw control characters. Python's escapes for those are YAML's too.
        lines.append(f"{key}: {escape_control_characters(json.dumps(value, ensure_ascii=False))}\n")
    (directory / "data.yaml").write_text("".join(lines), encoding="utf-8")


def _get_stem(clip: Clip, frame_index: int) -> str:
    return f"{clip.assigned_split}/{clip.name}_{frame_index:05d}"
