"""Write results with known masks in the documented format, without running a model."""

import itertools
import json
from typing import NamedTuple

import numpy as np
from pycocotools import mask as coco_mask

import vcoseg


class VideoSpec(NamedTuple):
    path: object
    track_ids: np.ndarray
    """Shape `(T, H, W)`, with 0 for the background."""
    confidences: tuple[float, ...] = (0.9,)
    """Of tracks 1, 2, ..."""
    seconds: object = None
    """Each frame's start time, then the last frame's end. By default 25 frames per second."""


def write_result(directory, *videos, closest_match=None, **options):
    """Write an object result with one class, and load it."""
    (directory / "masks").mkdir(parents=True)
    records = [_write_video(directory, video) for video in videos]
    found = [record["name"] for record in records if record["tracks"]]
    defaults = {"method": "tubes", "quality": "balanced", "fps": 25.0, "start": None, "end": None, "masks": True}
    manifest = {
        "format_version": 1,
        "vcoseg_version": vcoseg.__version__,
        "task": "object",
        "options": defaults | {"like": []} | options,
        "models": {},
        "run_key": "test",
        "classes": [{"id": 1, "confidence": 0.9, "videos": found}] if found else [],
        "closest_match": closest_match,
        "videos": records,
    }
    (directory / "result.json").write_text(json.dumps(manifest))
    return vcoseg.load(directory)


def _write_video(directory, video):
    frame_count, height, width = video.track_ids.shape
    seconds = [index / 25 for index in range(frame_count + 1)] if video.seconds is None else video.seconds
    masks = {track_id: video.track_ids == track_id for track_id in range(1, int(video.track_ids.max()) + 1)}
    with (directory / f"masks/{video.path.stem}.jsonl").open("w") as file:
        for index in range(frame_count):
            instances = [
                _encode_instance(track_id, mask[index], video.confidences[track_id - 1])
                for track_id, mask in masks.items()
                if mask[index].any()
            ]
            print(json.dumps({"frame": index, "seconds": seconds[index], "instances": instances}), file=file)
    tracks = [
        {"id": track_id, "class_id": 1, "confidence": confidence, "spans": _find_spans(masks[track_id], seconds)}
        for track_id, confidence in zip(masks, video.confidences, strict=False)
    ]
    return {
        "name": video.path.stem,
        "path": str(video.path),
        "frames": frame_count,
        "width": width,
        "height": height,
        "status": "found" if tracks else "empty",
        "confidence": max((track["confidence"] for track in tracks), default=0),
        "likeness": None,
        "warnings": [],
        "spans": _find_spans(video.track_ids, seconds),
        "tracks": tracks,
        "passed_over": [],
        "side_files": [],
        "masks": f"masks/{video.path.stem}.jsonl",
    }


def _encode_instance(track_id, mask, confidence):
    rle = coco_mask.encode(np.asfortranarray(mask, np.uint8))
    x, y, width, height = map(int, coco_mask.toBbox(rle))
    return {
        "track_id": track_id,
        "box_xyxy": [x, y, x + width, y + height],
        "confidence": confidence,
        "mask": {"size": rle["size"], "counts": rle["counts"].decode()},
    }


def _find_spans(masks, seconds):
    boundaries = np.flatnonzero(np.diff(masks.any(axis=(1, 2)), prepend=False, append=False)).tolist()
    return [
        {"start_frame": start, "end_frame": end, "start_seconds": seconds[start], "end_seconds": seconds[end]}
        for start, end in itertools.batched(boundaries, 2, strict=True)
    ]
