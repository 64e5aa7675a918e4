"""COCO: one `annotations.json` for all videos, optionally a file per split, and the frames under `images/`."""

import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from vcoseg.execution.mapping import MapFunction
from vcoseg.export.clip import Clip
from vcoseg.export.dataset import Dataset
from vcoseg.export.images import write_training_images
from vcoseg.export.json_stream import write_json
from vcoseg.export.options import ExportOptions
from vcoseg.export.polygons import mask_to_polygon
from vcoseg.export.sampling import iter_sampled_frames
from vcoseg.ops.boxes import get_box_size
from vcoseg.results.frames import Frame, Instance
from vcoseg.version import __version__


def write(dataset: Dataset, directory: Path, parallel_map: MapFunction) -> None:
    write_training_images(dataset, lambda clip, index: directory / "images" / get_image_name(clip, index), parallel_map)
    _write_annotations(dataset, dataset.clips, directory / "annotations.json")
    if dataset.options.per_split:
        (directory / "annotations").mkdir()
        for split in {"train", "val", *(clip.assigned_split for clip in dataset.clips)}:
            clips = [clip for clip in dataset.clips if clip.assigned_split == split]
            _write_annotations(dataset, clips, directory / f"annotations/instances_{split}.json")


def _write_annotations(dataset: Dataset, clips: Sequence[Clip], path: Path) -> None:
    def enumerate_frames() -> Iterator[tuple[int, tuple[Clip, Frame]]]:
        return enumerate(((clip, frame) for clip in clips for frame in iter_sampled_frames(dataset, clip)), start=1)

    images = (
        {"id": image_id, "file_name": get_image_name(clip, frame.index), **get_size_fields(clip)}
        | {"video": clip.name, "frame": frame.index, "seconds": frame.seconds}
        | ({"split": clip.split} if clip.split else {})
        for image_id, (clip, frame) in enumerate_frames()
    )
    # CVAT builds a track from the annotations whose attributes have `keyframe` and the same `track_id`, in any video.
    tracks = ((clip, track_id) for clip in dataset.clips for track_id in clip.tracks)
    attributes = {track: {"track_id": index, "keyframe": True} for index, track in enumerate(tracks, start=1)}
    annotation_ids = itertools.count(1)
    annotations = (
        {"id": next(annotation_ids), "image_id": image_id, "category_id": clip.tracks[instance.track_id].class_id}
        | {"iscrowd": 0, "bbox": get_box_xywh(instance), "area": instance.area, "score": instance.confidence}
        | {"track_id": instance.track_id, "attributes": attributes[clip, instance.track_id]}
        | {"segmentation": _encode_mask(instance, dataset.options)}
        for image_id, (clip, frame) in enumerate_frames()
        for instance in frame.instances
    )
    write_json(path, create_header(dataset) | {"images": images, "annotations": annotations})


def create_header(dataset: Dataset) -> dict[str, Any]:
    return {
        "info": {"description": f"Model-labelled by vcoseg {__version__}"},
        "licenses": [],
        "categories": [
            {"id": category_id, "name": name, "supercategory": ""}
            for category_id, name in enumerate(dataset.categories, start=1)
        ],
    }


def get_image_name(clip: Clip, frame_index: int) -> str:
    return f"{clip.name}/{frame_index:05d}.jpg"


def get_size_fields(clip: Clip) -> dict[str, int]:
    return {"width": clip.video.width, "height": clip.video.height}


def get_box_xywh(instance: Instance) -> tuple[int, int, int, int]:
    return *instance.box_xyxy[:2], *get_box_size(instance.box_xyxy)


def get_compressed_rle(instance: Instance) -> dict[str, Any]:
    return {"size": instance.size_wh[::-1], "counts": instance.counts}


def _encode_mask(instance: Instance, options: ExportOptions) -> object:
    if instance.counts is None:
        return []
    if options.polygons or options.simplify:
        return [mask_to_polygon(instance, options.simplify).ravel().tolist()]
    return get_compressed_rle(instance)
