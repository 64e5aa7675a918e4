"""The JSON from which the scripts of a report render its clips. It holds the prediction, and the decisions on it."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from vcoseg.hints import Hint
from vcoseg.report import thumbnails
from vcoseg.report.preview import get_preview_path, get_track_color, has_preview_videos
from vcoseg.report.templating import compute_anchor, path_to_url
from vcoseg.results.manifest import ResultManifest
from vcoseg.results.review import get_decisions, get_predicted_video
from vcoseg.results.review_anchors import create_anchor
from vcoseg.results.review_file import ClassCorrection
from vcoseg.results.schema import Track
from vcoseg.results.time_ranges import get_video_range
from vcoseg.results.video import VideoResult
from vcoseg.video.source import is_in_time_range

_CURVE_POINT_COUNT = 240
_SINGLE_FRAME_SECONDS = 0.04
_CONSTANT_RATE_TOLERANCE_SECONDS = 0.001


def supports_hints(manifest: ResultManifest) -> bool:
    return manifest.options["method"] == "tubes" and not manifest.options.get("discover")


def create_class_data(classes: Iterable[ClassCorrection], corrections: Iterable[ClassCorrection]) -> list[Any]:
    """Return the classes as a review file lists them, with the stored names and merges."""
    by_key = {item.class_key: item for item in classes}
    for item in corrections:
        if item.class_key in by_key:
            by_key[item.class_key] = msgspec.structs.replace(item, members=by_key[item.class_key].members)
        elif item.name or item.merge_into:
            by_key[item.class_key] = msgspec.structs.replace(item, members=())
    return msgspec.to_builtins(list(by_key.values()))


def create_clip_data(
    manifest: ResultManifest, video: VideoResult, class_keys: Mapping[int, str], prefix: str = ""
) -> dict[str, Any]:
    """Return one clip. `prefix` is the path from the page to the clip's result directory."""
    prediction = get_predicted_video(video)
    # The probability that a decision is wrong: that of the weakest track, or of the best rejected candidate.
    doubt = max((1 - track.confidence for track in prediction.tracks), default=prediction.likeness or 0)
    return {
        "name": video.name,
        "anchor": compute_anchor(video.name),
        "fingerprint": video.fingerprint,
        "status": prediction.status,
        "doubt": round(doubt, 3) if video.frames else None,
        "warnings": video.warnings,
        "tracks": [create_track_data(prediction, track, class_keys) for track in prediction.tracks],
        "decisions": create_decision_data(video),
        "player": _create_player_data(manifest, prediction, prefix) if video.frames else None,
    }


def create_track_data(video: VideoResult, track: Track, class_keys: Mapping[int, str]) -> dict[str, Any]:
    return {
        "id": track.id,
        "classId": track.class_id,
        "classKey": class_keys.get(track.class_id),
        "confidence": track.confidence,
        "color": f"#{bytes(get_track_color(track.id)).hex()}",
        "spans": [(span.start_frame, span.end_frame, span.start_seconds, span.end_seconds) for span in track.spans],
        "boxes": create_anchor(video, track).boxes,
    }


def create_decision_data(video: VideoResult) -> list[dict[str, Any]]:
    return [
        {
            "track": item.track_id,
            "frames": item.frames,
            "decision": "accept" if item.is_accepted else "reject",
            "classKey": item.class_key,
            "reviewedTracks": item.reviewed_tracks,
        }
        for item in get_decisions(video)
    ]


def _create_player_data(manifest: ResultManifest, video: VideoResult, prefix: str) -> dict[str, Any]:
    range_seconds = get_video_range(manifest.options, video.name)
    rows = [
        (frame.index, frame.seconds, max((instance.confidence for instance in frame.instances), default=0))
        for frame in video.iter_frames()
        if is_in_time_range(frame.seconds, range_seconds)
    ]
    first_frame, (_, seconds, confidences) = rows[0][0], np.transpose(rows)
    offsets = seconds - seconds[0]
    interval = offsets[-1] / (len(rows) - 1) if len(rows) > 1 else _SINGLE_FRAME_SECONDS
    is_constant_rate = np.abs(offsets - np.arange(len(rows)) * interval).max() <= _CONSTANT_RATE_TOLERANCE_SECONDS
    duration = max(offsets[-1] + (interval if is_constant_rate else np.median(np.diff(offsets))), 1e-3)
    bins = np.linspace(0, duration, min(len(rows), _CURVE_POINT_COUNT) if is_constant_rate else _CURVE_POINT_COUNT + 1)
    curve = np.maximum.reduceat(confidences, np.searchsorted(offsets, bins, "right") - 1)
    poster, *crops = thumbnails.select_thumbnails(manifest, video, first_frame)
    is_preview = has_preview_videos(manifest)
    video_path = get_preview_path(video.name) if is_preview else _get_source_path(video)
    return {
        "videoUrl": video_path and path_to_url(prefix + video_path),
        "isPreview": is_preview,
        "posterUrl": path_to_url(prefix + poster.path),
        "posterFrame": poster.frame_index,
        "size": (video.width, video.height),
        "firstFrame": first_frame,
        "frameCount": len(rows),
        "startSeconds": seconds[0],
        "duration": round(duration, 6),
        "frameDurationsMs": None if is_constant_rate else np.diff((offsets * 1000).round().astype(int)).tolist(),
        "curve": "".join(map(str, (curve * 9).round().astype(int).tolist())),
        "thumbnails": {item.track.class_id: path_to_url(prefix + item.path) for item in crops if item.track},
        "candidates": [
            (path_to_url(prefix + item.path), str(Hint(video.name, item.frame_index, item.candidate.box_xyxy)))
            for item in thumbnails.select_rejected_thumbnails(manifest, video)
            if item.candidate and not prefix
        ],
    }


def _get_source_path(video: VideoResult) -> str | None:
    """Return the input file relative to the result directory, for a browser to play in place of a preview."""
    if not video.path or Path(video.path).anchor != video.directory.anchor:
        return None
    return Path(os.path.relpath(video.path, video.directory)).as_posix()
