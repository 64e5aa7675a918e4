"""HTML for notebooks. It is self-contained, because a notebook cannot load files from the output directory."""

import base64
import io
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, Protocol

from PIL import Image

from vcoseg.errors import InputError
from vcoseg.report import messages
from vcoseg.report.templating import render_template
from vcoseg.report.thumbnails import get_poster_path
from vcoseg.results.batch_table import BatchManifest
from vcoseg.results.manifest import ResultManifest
from vcoseg.results.review_anchors import sample_track_frames
from vcoseg.results.schema import Track

_MAX_ROWS = 20
_MAX_IMAGE_SIZE_WH = (320, 180)
_STRIP_FRAME_COUNT = 4


class DisplayedVideo(Protocol):
    """The members of `vcoseg.VideoResult` that are read here. The templates read its other fields."""

    @property
    def name(self) -> str: ...

    @property
    def frames(self) -> int: ...

    @property
    def directory(self) -> Path: ...

    @property
    def tracks(self) -> tuple[Track, ...]: ...

    @property
    def class_names(self) -> Mapping[int, str]: ...

    def draw_overlay(self, index: int) -> Image.Image: ...


def render_result_html(result: ResultManifest) -> str:
    videos: Any = result.videos[:_MAX_ROWS]
    rows = [(video, _encode_poster(video), _list_class_names(video)) for video in videos]
    return render_template("notebook_result.html", manifest=result, rows=rows)


def render_video_html(video: DisplayedVideo) -> str:
    """Show a few frames of the most confident track or, if the input is gone, the poster; then the tracks."""
    images = _encode_overlays(video, _STRIP_FRAME_COUNT) or [(None, _encode_poster(video))]
    return render_template("notebook_video.html", video=video, images=images, tracks=video.tracks[:_MAX_ROWS])


def render_batch_html(batch: BatchManifest, directory: Path) -> str:
    folders = {group.label: directory / group.folder for group in batch.groups}
    rows = [(row, _encode_file(folders[row.label] / get_poster_path(row.name))) for row in batch.rows[:_MAX_ROWS]]
    sentences = messages.format_batch_sentences(batch)
    return render_template("notebook_batch.html", batch=batch, sentences=sentences, rows=rows)


def _list_class_names(video: DisplayedVideo) -> list[str]:
    return list(dict.fromkeys(video.class_names[track.class_id] for track in video.tracks))


def _encode_poster(video: DisplayedVideo) -> str | None:
    poster_url = _encode_file(video.directory / get_poster_path(video.name))
    return poster_url or next((url for _, url in _encode_overlays(video, 1)), None)


def _encode_overlays(video: DisplayedVideo, count: int) -> list[tuple[int | None, str | None]]:
    """Return frame indices with their data URLs, or nothing if the input cannot be read."""
    track = max(video.tracks, key=lambda track: track.confidence, default=None)
    indices = sample_track_frames(track, count) if track else range(min(video.frames, 1))
    with suppress(InputError):
        return [(index, _encode_image(video.draw_overlay(index))) for index in indices]
    return []


def _encode_file(path: Path) -> str | None:
    with suppress(OSError), Image.open(path) as image:
        return _encode_image(image)
    return None


def _encode_image(image: Image.Image) -> str:
    image.thumbnail(_MAX_IMAGE_SIZE_WH)
    image.save(buffer := io.BytesIO(), "JPEG", quality=85)
    return f"data:image/jpeg;base64,{base64.b64encode(buffer.getvalue()).decode()}"
