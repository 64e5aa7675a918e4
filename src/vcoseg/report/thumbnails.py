"""Select and crop a report's thumbnails."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from vcoseg.ops.boxes import Box, crop, rescale_box
from vcoseg.ops.images import get_size, resize
from vcoseg.results.frames import Frame, Instance
from vcoseg.results.manifest import ResultManifest
from vcoseg.results.schema import Candidate, Span, Track
from vcoseg.results.video import VideoResult

THUMBNAIL_DIRECTORY = "stills"
_MAX_CANDIDATES = 4
_STRIP_FRAME_COUNT = 5
_MAX_STRIP_SECONDS = 2.0
_STRIP_CELL_SIZE_WH = (120, 160)
_STRIP_GAP_PIXELS = 2
_STRIP_CONTEXT_RATIO = 1.15


class Thumbnail(NamedTuple):
    path: str
    """Relative to the output directory."""
    frame_indices: tuple[int, ...]
    """Ascending. There are several in a strip."""
    track: Track | None = None
    candidate: Candidate | None = None
    is_strip: bool = False

    @property
    def frame_index(self) -> int:
        return self.frame_indices[len(self.frame_indices) // 2]


def get_poster_path(video_name: str) -> str:
    return f"{THUMBNAIL_DIRECTORY}/{video_name}/poster.jpg"


def select_class_thumbnails(manifest: ResultManifest, video: VideoResult) -> list[Thumbnail]:
    """For each class, select its most confident track at the middle of that track's longest span."""
    best_tracks = {track.class_id: track for track in sorted(video.tracks, key=lambda track: track.confidence)}
    thumbnails, is_strip = [], manifest.task == "action"
    for class_id, track in sorted(best_tracks.items()):
        span = max(track.spans, key=lambda span: span.end_frame - span.start_frame)
        indices = _select_strip_frames(span) if is_strip else ((span.start_frame + span.end_frame) // 2,)
        filename = f"class-{class_id}.{'png' if manifest.has_masks and not is_strip else 'jpg'}"
        thumbnails.append(Thumbnail(f"{THUMBNAIL_DIRECTORY}/{video.name}/{filename}", indices, track, None, is_strip))
    return thumbnails


def _select_strip_frames(span: Span) -> tuple[int, ...]:
    fraction = _MAX_STRIP_SECONDS / max(span.end_seconds - span.start_seconds, _MAX_STRIP_SECONDS)
    offsets = np.linspace(1 - fraction, 1 + fraction, _STRIP_FRAME_COUNT) / 2 * (span.end_frame - 1 - span.start_frame)
    return tuple(np.unique(span.start_frame + offsets.round().astype(int)).tolist())


def select_rejected_thumbnails(manifest: ResultManifest, video: VideoResult) -> list[Thumbnail]:
    """A discovery has none, because it takes no hints."""
    candidates = () if manifest.options.get("discover") else video.passed_over[:_MAX_CANDIDATES]
    return [
        Thumbnail(f"{THUMBNAIL_DIRECTORY}/{video.name}/candidate-{rank}.jpg", (candidate.frame,), candidate=candidate)
        for rank, candidate in enumerate(candidates, start=1)
    ]


def select_closest_thumbnails(manifest: ResultManifest, video: VideoResult) -> list[Thumbnail]:
    match = manifest.closest_match
    return [
        Thumbnail(f"{THUMBNAIL_DIRECTORY}/{name}/closest.jpg", (candidate.frame,), candidate=candidate)
        for name, candidate in (zip(match.videos, match.candidates, strict=True) if match else ())
        if name == video.name
    ]


def select_thumbnails(manifest: ResultManifest, video: VideoResult, first_frame: int) -> list[Thumbnail]:
    """Return the video's poster, then its crops. The poster shows the first crop's frame, or else `first_frame`."""
    crops = [*select_class_thumbnails(manifest, video), *select_closest_thumbnails(manifest, video)]
    crops += select_rejected_thumbnails(manifest, video)
    return [Thumbnail(get_poster_path(video.name), (crops[0].frame_index if crops else first_frame,)), *crops]


class ThumbnailWriter:
    """Saves each crop once it has received all of that crop's frames."""

    def __init__(self, thumbnails: Sequence[Thumbnail], directory: Path) -> None:
        self._directory = directory
        self._pending: dict[int, list[tuple[Thumbnail, dict[int, tuple[np.ndarray, Frame]]]]] = {}
        for thumbnail in thumbnails:
            received: dict[int, tuple[np.ndarray, Frame]] = {}
            for index in thumbnail.frame_indices:
                self._pending.setdefault(index, []).append((thumbnail, received))

    def add_frame(self, rgb: np.ndarray, frame: Frame) -> None:
        """`rgb` is the frame at any size."""
        for thumbnail, received in self._pending.pop(frame.index, ()):
            received[frame.index] = rgb, frame
            if len(received) == len(thumbnail.frame_indices):
                images = [received[index] for index in thumbnail.frame_indices]
                save_image(_crop_thumbnail(thumbnail, images), self._directory / thumbnail.path)


def _crop_thumbnail(thumbnail: Thumbnail, images: Sequence[tuple[np.ndarray, Frame]]) -> np.ndarray:
    """Return a candidate's crop, an actor's strip, or an object's crop with any mask as its alpha channel."""
    (rgb, frame), track = images[0], thumbnail.track
    instances = [item for _, frame in images for item in frame.instances if track and item.track_id == track.id]
    subjects: Sequence[Candidate | Instance] = [thumbnail.candidate] if thumbnail.candidate else instances
    boxes = [rescale_box(item.box_xyxy, frame.size_wh, get_size(rgb)) for item in subjects]
    if thumbnail.is_strip:
        return _create_strip([rgb for rgb, _ in images], boxes)
    if instances and instances[0].counts is not None:
        rgb = np.dstack([rgb, (resize(instances[0].mask, get_size(rgb)) * 255).astype(np.uint8)])
    return crop(rgb, boxes[0])


def _create_strip(images: Sequence[np.ndarray], boxes_xyxy: Sequence[Box]) -> np.ndarray:
    """Join crops that follow the actor at one scale, from left to right."""
    corners, image_size = np.reshape(boxes_xyxy, (-1, 2, 2)), np.array(get_size(images[0]))
    scale = (np.diff(corners, axis=1)[:, 0] / _STRIP_CELL_SIZE_WH).max() * _STRIP_CONTEXT_RATIO
    size = np.minimum(np.ceil(np.multiply(_STRIP_CELL_SIZE_WH, scale)), image_size).astype(int)
    origins = (corners.mean(axis=1) - size / 2).round().clip(0, image_size - size).astype(int)
    cell_height = _STRIP_CELL_SIZE_WH[1]
    cell_size = max(round(cell_height * size[0] / size[1]), 1), cell_height
    cells = (resize(crop(rgb, (*xy, *(xy + size))), cell_size) for rgb, xy in zip(images, origins, strict=True))
    padding = (0, 0), (_STRIP_GAP_PIXELS, 0), (0, 0)
    return np.hstack([np.pad(cell, padding, constant_values=255) for cell in cells])[:, _STRIP_GAP_PIXELS:]


def save_image(image: np.ndarray, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(image).save(path, quality=85, compress_level=3)
