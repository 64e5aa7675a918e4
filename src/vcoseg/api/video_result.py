"""One video of a loaded result, with the views that need its result's classes and options."""

from __future__ import annotations  # so that `inspect.signature` does not need the optional packages

import functools
import html
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

from vcoseg.api.interop import NamedClass, VideoTracks, create_box_table, create_detections, create_track_table
from vcoseg.errors import InputError
from vcoseg.results import video
from vcoseg.results.manifest import ResultManifest
from vcoseg.results.review import get_predicted_video
from vcoseg.results.sources import reopen_source
from vcoseg.video.source import Source, Timeline

if TYPE_CHECKING:
    import pandas
    import supervision


@dataclass(frozen=True, repr=False, kw_only=True)
class VideoResult(video.VideoResult):
    """The tracks of the common classes in one video. Masks are non-empty exactly inside `spans`."""

    _manifest: ResultManifest = field(compare=False)
    """Its result, without videos."""
    _classes: Mapping[int, NamedClass] = field(compare=False)
    _input: Path | np.ndarray | None = field(default=None, compare=False)
    """Replaces `path` as the source of the frames."""

    @property
    def class_names(self) -> dict[int, str]:
        """A distinct name for each `class_id` of the tracks. In a batch, that of a group's class is its label."""
        return {class_id: item.name for class_id, item in self._classes.items()}

    def get_input(self) -> Path | np.ndarray | None:
        return super().get_input() if self._input is None else self._input

    def get_tracks(self) -> VideoTracks:
        return VideoTracks(self.name, self.tracks, self._classes, self.iter_frames)

    def detections(self, index: int) -> supervision.Detections:
        """Return one frame as `supervision.Detections`, with class ids from 0 and `data["class_name"]`."""
        return create_detections(self.get_tracks(), self.frame(index))

    def tabulate_tracks(self) -> pandas.DataFrame:
        """Return a table with a row for each track."""
        return create_track_table([self.get_tracks()])

    def tabulate_boxes(self) -> pandas.DataFrame:
        """Return a table with a row for each track in each frame."""
        return create_box_table([self.get_tracks()])

    def read_image(self, index: int) -> np.ndarray:
        """Decode one frame of the input, as RGB uint8 `(height, width, 3)`."""
        index = self.frame(index).index
        source, timeline = self._opened
        [rgb] = source.read(timeline.slice_frames(index, index + 1), source.size_wh)
        return rgb

    def draw_overlay(self, index: int) -> Image.Image:
        """Return one frame of the input at full size, with its masks or boxes in the report's colors."""
        from vcoseg.report.preview import draw_overlay

        return Image.fromarray(draw_overlay(self.read_image(index), self.frame(index)))

    @functools.cached_property
    def _opened(self) -> tuple[Source, Timeline]:
        return reopen_source(self, self._manifest)

    def __repr__(self) -> str:
        size = f"frames={self.frames}, size={self.width}x{self.height}"
        return f"<VideoResult {self.name!r}: {self.status}, tracks={len(self.tracks)}, {size}>"

    def _repr_html_(self) -> str:
        from vcoseg.report.notebook import render_video_html

        return render_stale_notice([self]) or render_video_html(self)


def render_stale_notice(videos: Iterable[VideoResult]) -> str | None:
    """Return a message if the directory was overwritten, since its images then belong to another run."""
    try:
        for item in videos:
            get_predicted_video(item).file.validate_unchanged()
    except InputError as error:
        return f"<p>{html.escape(str(error))}</p>"
    return None
