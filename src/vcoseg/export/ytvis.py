"""YouTube-VIS: `annotations.json` and `JPEGImages/` for training, and `results.json` and `trackeval/` to evaluate."""

import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from vcoseg.execution.mapping import MapFunction
from vcoseg.export.clip import Clip
from vcoseg.export.coco import create_header, get_box_xywh, get_compressed_rle, get_image_name, get_size_fields
from vcoseg.export.dataset import Dataset
from vcoseg.export.images import write_training_images
from vcoseg.export.json_stream import write_json
from vcoseg.export.sampling import iter_sampled_frames
from vcoseg.results import rle
from vcoseg.results.frames import Instance
from vcoseg.results.schema import Track

# TrackEval appends `youtube_vis_<split>` to its two directories, and requires exactly one JSON file in each.
_TRACKEVAL_ANNOTATIONS = "trackeval/gt/youtube_vis_val/annotations.json"
_TRACKEVAL_RESULTS = "trackeval/trackers/youtube_vis_val/vcoseg/data/results.json"


def write(dataset: Dataset, directory: Path, parallel_map: MapFunction) -> None:
    def list_training_frames(clip: Clip) -> list[int]:
        return [frame.index for frame in iter_sampled_frames(dataset, clip)]

    training_frames = dict(zip(dataset.clips, parallel_map(list_training_frames, dataset.clips), strict=True))
    _write_annotations(dataset, training_frames, directory / "annotations.json")
    # Results are compared with the user's ground truth, so they have an entry for every frame of the source.
    all_frames = {clip: range(clip.video.frames) for clip in dataset.clips}
    results = (
        {"video_id": video_id, "category_id": track.class_id, "score": track.confidence}
        | {"segmentations": _encode_track(instances, all_frames[clip], get_compressed_rle)}
        for video_id, clip, track, instances in _iter_tracks(dataset, all_frames)
    )
    write_json(directory / "results.json", results)
    for file in (_TRACKEVAL_ANNOTATIONS, _TRACKEVAL_RESULTS):
        (directory / file).parent.mkdir(parents=True)
    _write_annotations(dataset, all_frames, directory / _TRACKEVAL_ANNOTATIONS)
    shutil.copyfile(directory / "results.json", directory / _TRACKEVAL_RESULTS)
    image_directory = directory / "JPEGImages"
    write_training_images(dataset, lambda clip, index: image_directory / get_image_name(clip, index), parallel_map)


def _write_annotations(dataset: Dataset, frames: Mapping[Clip, Sequence[int]], path: Path) -> None:
    videos = (
        {"id": video_id, "name": clip.name, "length": len(frames[clip]), **get_size_fields(clip)}
        | {"file_names": map(partial(get_image_name, clip), frames[clip])}
        for video_id, clip in enumerate(dataset.clips, start=1)
        if frames[clip]
    )
    # Evaluators require uncompressed RLE in annotations, and compressed RLE in results.
    encoders = {"segmentations": _get_uncompressed_rle, "bboxes": get_box_xywh, "areas": lambda instance: instance.area}
    annotations = (
        {"id": annotation_id, "video_id": video_id, "category_id": track.class_id, "iscrowd": 0}
        | get_size_fields(clip)
        | {key: _encode_track(instances, frames[clip], encode) for key, encode in encoders.items()}
        for annotation_id, (video_id, clip, track, instances) in enumerate(_iter_tracks(dataset, frames), start=1)
    )
    write_json(path, create_header(dataset) | {"videos": videos, "annotations": annotations})


def _iter_tracks(
    dataset: Dataset, frames: Mapping[Clip, Sequence[int]]
) -> Iterator[tuple[int, Clip, Track, dict[int, Instance]]]:
    """Yield the video id, the clip, the track and its instances by frame index, for each track in any of `frames`."""
    for video_id, clip in enumerate(dataset.clips, start=1):
        selected = set(frames[clip])
        for track in clip.tracks.values():
            indices = (i for span in track.spans for i in range(span.start_frame, span.end_frame) if i in selected)
            instances = {i: item for i in indices for item in clip.get_frame(i).instances if item.track_id == track.id}
            if instances:
                yield video_id, clip, track, instances


def _get_uncompressed_rle(instance: Instance) -> dict[str, Any]:
    return get_compressed_rle(instance) | {"counts": rle.decode_run_lengths(instance.counts or "").tolist()}


def _encode_track(
    instances: Mapping[int, Instance], frame_indices: Iterable[int], encode: Callable[[Instance], object]
) -> Iterator[object]:
    """Yield `encode(instance)` for the track's instance in each frame, or `None` where it is absent."""
    return (instance and encode(instance) for instance in map(instances.get, frame_indices))
