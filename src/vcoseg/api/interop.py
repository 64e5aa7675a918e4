"""Convert tracks to pandas tables and supervision detections. Both packages are optional."""

from __future__ import annotations  # so that `inspect.signature` does not need the optional packages

from collections.abc import Callable, Iterable, Mapping
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from vcoseg.results.frames import Frame
from vcoseg.results.schema import Track

if TYPE_CHECKING:
    import pandas
    import supervision

_KEY_COLUMNS = {"video": "str", "track_id": "int64", "class_id": "int64", "class_name": "str"}
_TRACK_COLUMNS = _KEY_COLUMNS | {"confidence": "float64"}
_TRACK_COLUMNS |= dict.fromkeys(("start_frame", "end_frame", "frame_count"), "int64")
_TRACK_COLUMNS |= dict.fromkeys(("start_seconds", "end_seconds", "visible_seconds"), "float64")
_BOX_COLUMNS = _KEY_COLUMNS | {"frame": "int64", "seconds": "float64"}
_BOX_COLUMNS |= dict.fromkeys(("x0", "y0", "x1", "y1", "area"), "int64") | {"confidence": "float64"}


class NamedClass(NamedTuple):
    id: int
    """From 1."""
    name: str


class VideoTracks(NamedTuple):
    name: str
    tracks: Iterable[Track]
    classes: Mapping[int, NamedClass]
    """By the `class_id` of the tracks."""
    iter_frames: Callable[[], Iterable[Frame]]

    def get_track_classes(self) -> dict[int, NamedClass]:
        return {track.id: self.classes[track.class_id] for track in self.tracks}


def create_track_table(videos: Iterable[VideoTracks]) -> pandas.DataFrame:
    rows = (
        (
            *(video.name, track.id, *video.classes[track.class_id], track.confidence),
            *(track.spans[0].start_frame, track.spans[-1].end_frame),
            sum(span.end_frame - span.start_frame for span in track.spans),
            *(track.spans[0].start_seconds, track.spans[-1].end_seconds),
            round(sum(span.end_seconds - span.start_seconds for span in track.spans), 6),
        )
        for video in videos
        for track in video.tracks
    )
    return _create_table(rows, _TRACK_COLUMNS)


def create_box_table(videos: Iterable[VideoTracks]) -> pandas.DataFrame:
    rows = (
        (
            *(video.name, instance.track_id, *classes[instance.track_id], frame.index, frame.seconds),
            *(*instance.box_xyxy, instance.area, instance.confidence),
        )
        for video in videos
        if (classes := video.get_track_classes())
        for frame in video.iter_frames()
        for instance in frame.instances
    )
    return _create_table(rows, _BOX_COLUMNS)


def create_detections(video: VideoTracks, frame: Frame) -> supervision.Detections:
    instances, classes = frame.instances, video.get_track_classes()
    has_masks = instances and instances[0].counts is not None
    return _import_optional("supervision").Detections(
        xyxy=np.array([instance.box_xyxy for instance in instances], np.float32).reshape(-1, 4),
        mask=np.array([instance.mask for instance in instances]) if has_masks else None,
        confidence=np.array([instance.confidence for instance in instances], np.float32),
        class_id=np.array([classes[instance.track_id].id - 1 for instance in instances], int),
        tracker_id=np.array([instance.track_id for instance in instances], int),
        data={"class_name": np.array([classes[instance.track_id].name for instance in instances], str)},
    )


def _create_table(rows: Iterable[tuple[object, ...]], dtypes: Mapping[str, str]) -> pandas.DataFrame:
    return _import_optional("pandas").DataFrame(rows, columns=list(dtypes)).astype(dtypes)


def _import_optional(package: str) -> ModuleType:
    try:
        return import_module(package)
    except ModuleNotFoundError as error:
        error.add_note(f"This method requires {package}; install it, or the extra `notebook` of vcoseg.")
        raise
