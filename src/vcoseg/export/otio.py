"""OpenTimelineIO: `<video>.otio`, a timeline with a clip for each event. All times are whole frames."""

import json
import os
import re
from collections.abc import Iterator, Sequence
from fractions import Fraction
from pathlib import Path
from typing import Any
from urllib.parse import quote

from vcoseg.execution.mapping import MapFunction
from vcoseg.export.clip import Clip
from vcoseg.export.dataset import Dataset
from vcoseg.export.events import iter_segments
from vcoseg.export.media import describe_media
from vcoseg.video.image_sequence import ImageSequence
from vcoseg.video.timecode import Timecode

type _Object = dict[str, Any]
type _Edit = tuple[_Object, bool]
"""An OTIO clip, and whether its media has audio."""

_DEFAULT_FPS = 25


def write(dataset: Dataset, directory: Path, parallel_map: MapFunction) -> None:
    def write_clip(clip: Clip) -> None:
        write_timeline(directory / f"{clip.name}.otio", clip.name, list(iter_edits(dataset, clip)))

    parallel_map(write_clip, dataset.clips)


def write_timeline(path: Path, name: str, edits: Sequence[_Edit]) -> None:
    """Write `edits` back to back on a video track, and on an audio track if any of them has audio."""
    tracks = [_create_object("Track.1", name, kind="Video", children=[item for item, _ in edits])]
    if any(has_audio for _, has_audio in edits):
        children = [item if has_audio else _create_gap(item) for item, has_audio in edits]
        tracks.append(_create_object("Track.1", name, kind="Audio", children=children))
    fps = edits[0][0]["source_range"]["duration"]["rate"] if edits else _DEFAULT_FPS
    stack = _create_object("Stack.1", "tracks", children=tracks)
    timeline = _create_object("Timeline.1", name, global_start_time=_create_time(0, fps), tracks=stack)
    path.write_text(json.dumps(timeline, indent=1), encoding="ascii")


def iter_edits(dataset: Dataset, clip: Clip) -> Iterator[_Edit]:
    """Yield an edit for each event. Source ranges start at the media's timecode, by which editors relink."""
    if not clip.tracks:
        return
    media = describe_media(clip)
    fps, files = media.frame_rate.fps, media.source.files if isinstance(media.source, ImageSequence) else ()
    origin = (media.metadata.timecode or Timecode()).count_frames(fps)
    available_range = _create_range(origin, media.get_frame_range(media.timeline)[1], fps)
    reference: _Object | None = _create_object("MissingReference.1", clip.name)
    if files:
        reference = _create_sequence_reference(clip.name, files, fps, available_range)
    elif path := (media.source or clip.video).path:
        reference = _create_file_reference(clip.name, Path(path), available_range)
    for event, segment in iter_segments(dataset, clip, media.timeline):
        start, end = media.get_frame_range(segment)
        parts = [(reference, _create_range(origin + start, end - start, fps))]
        if reference is None:  # each image becomes a still
            one_frame = _create_range(0, 1, fps)
            parts = [(_create_file_reference(file.name, file, one_frame), one_frame) for file in files[start:end]]
        for media_reference, source_range in parts:
            fields = {"source_range": source_range, "media_reference": media_reference}
            metadata = {"vcoseg": media.describe_event(event, segment)}
            item = _create_object("Clip.1", f"{clip.name}: {event.class_name}", metadata=metadata, **fields)
            yield item, media.metadata.has_audio


def _create_file_reference(name: str, path: Path, available_range: _Object) -> _Object:
    return _create_object("ExternalReference.1", name, target_url=path.as_uri(), available_range=available_range)


def _create_sequence_reference(name: str, files: Sequence[Path], fps: Fraction, time_range: _Object) -> _Object | None:
    """Return `None` unless the file names differ only in one number, which rises in equal steps."""
    first, second = files[0].name, files[min(1, len(files) - 1)].name
    for match in reversed(list(re.finditer("[0-9]+", first))):
        prefix, suffix = first[: match.start()], first[match.end() :]
        start, padding = int(match[0]), len(match[0])
        next_number = second.removeprefix(prefix).removesuffix(suffix)
        step = max(int(next_number) - start, 1) if next_number.isdecimal() else 1
        numbers = range(start, start + step * len(files), step)
        if [file.name for file in files] == [f"{prefix}{number:0{padding}d}{suffix}" for number in numbers]:
            url_parts = files[0].parent.as_uri() + "/", *(quote(os.fsencode(text)) for text in (prefix, suffix))
            fields = dict(zip(("target_url_base", "name_prefix", "name_suffix"), url_parts, strict=True))
            # OTIO shows each image for `frame_step` frames of `rate`.
            timing = {
                "start_frame": start,
                "frame_step": step,
                "rate": float(fps * step),
                "available_range": time_range,
            }
            options = {"frame_zero_padding": padding, "missing_frame_policy": "error"}
            return _create_object("ImageSequenceReference.1", name, **fields, **timing, **options)
    return None


def _create_gap(item: _Object) -> _Object:
    duration = item["source_range"]["duration"]
    return _create_object("Gap.1", "", source_range=_create_range(0, duration["value"], duration["rate"]))


def _create_range(start_frame: int, frame_count: int, fps: Fraction | float) -> _Object:
    times = {"start_time": _create_time(start_frame, fps), "duration": _create_time(frame_count, fps)}
    return {"OTIO_SCHEMA": "TimeRange.1", **times}


def _create_time(frame: int, fps: Fraction | float) -> _Object:
    return {"OTIO_SCHEMA": "RationalTime.1", "rate": float(fps), "value": float(frame)}


def _create_object(schema: str, name: str, **fields: Any) -> _Object:
    return {"OTIO_SCHEMA": schema, "name": name, "metadata": {}, **fields}
