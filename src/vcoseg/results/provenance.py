"""Decide whether inputs and options are those that a result was computed from."""

import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import cv2
import numpy as np

from vcoseg.errors import InputError
from vcoseg.ops.images import get_size
from vcoseg.results.directory_record import MANIFEST_FILENAME
from vcoseg.results.frames import Frame
from vcoseg.results.manifest import ResultManifest
from vcoseg.results.schema import Status
from vcoseg.results.time_ranges import get_video_range
from vcoseg.results.video import VideoResult
from vcoseg.video.inputs import Unreadable, try_open_source
from vcoseg.video.source import Source, Timeline, is_in_time_range

_DEFAULT_OPTIONS = {"quality": "balanced", "masks": True}
_PREVIEW_BACKGROUND_GAIN = 0.6
_MAX_PIXEL_DIFFERENCE = 24
_MAX_CHANGED_FRACTION = 0.002


def is_same_source(video: VideoResult, source: Source | Unreadable, manifest: ResultManifest) -> bool:
    """Compare the content of `source` with that of the video in the result.

    A result of vcoseg 0.1.0 has no fingerprints. The source is then compared with the first frame of its preview
    or, without a plain preview, must be older than the result.
    """
    if isinstance(source, Unreadable):
        return video.status is Status.UNREADABLE
    if video.fingerprint:
        return source.fingerprint == video.fingerprint
    if source.size_wh != (video.width, video.height):
        return False
    preview = try_open_source(video.directory / "previews" / f"{video.name}.mp4", 1)
    if not isinstance(preview, Unreadable) and manifest.options["method"] == "tubes":
        range_seconds = get_video_range(manifest.options, video.name)
        first_frame = next(f for f in video.iter_frames() if is_in_time_range(f.seconds, range_seconds))
        with suppress(InputError):  # the source is too short
            return _matches_preview(first_frame, source, preview)
        return False
    result_time = (video.directory / MANIFEST_FILENAME).stat().st_mtime_ns
    paths = [source.path, *source.path.glob("*")] if source.path else []
    return bool(paths) and all(path.stat().st_mtime_ns <= result_time for path in paths)


def _matches_preview(frame: Frame, source: Source, preview: Source) -> bool:
    """Compare the preview's first frame with the source outside the masks, where the overlay only dims it."""
    [expected] = preview.read(Timeline(np.arange(2.0)), preview.size_wh)
    [actual] = source.read(Timeline(np.arange(2.0), frame.index), preview.size_wh)
    foreground = np.zeros(frame.size_wh[::-1], np.uint8)
    for instance in frame.instances:
        foreground |= instance.region
    foreground = cv2.dilate(cv2.resize(foreground * 255, get_size(actual)), np.ones((7, 7), np.uint8))
    dimmed = cv2.convertScaleAbs(actual, alpha=_PREVIEW_BACKGROUND_GAIN if frame.instances else 1)
    difference = cv2.absdiff(cv2.blur(dimmed, (5, 5)), cv2.blur(expected, (5, 5))).max(axis=2)
    return bool(np.mean((difference > _MAX_PIXEL_DIFFERENCE) & (foreground == 0)) <= _MAX_CHANGED_FRACTION)


def has_same_options(recorded: Mapping[str, Any], requested: Mapping[str, Any]) -> bool:
    """Compare the options of two runs. An option that only one version of vcoseg records must be unset or default."""
    first, second = (_DEFAULT_OPTIONS | json.loads(json.dumps(options)) for options in (recorded, requested))
    first_parameters, second_parameters = first.pop("parameters", {}), second.pop("parameters", {})
    return all((first.get(name) or None) == (second.get(name) or None) for name in first | second) and all(
        first_parameters[name] == second_parameters[name] for name in first_parameters.keys() & second_parameters.keys()
    )
