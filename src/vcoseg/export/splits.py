"""Splits and category ids that stay stable when clips are added or removed."""

import logging
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from vcoseg.ops.boxes import compute_box_iou
from vcoseg.results.manifest import ResultManifest

_CLIPS_PER_VAL_CLIP = 5
_MIN_SAME_TRACK_IOU = 0.5

logger = logging.getLogger(__name__)


class SplitRequest(NamedTuple):
    name: str
    fingerprint: str
    category: int | None
    """`None` for a clip without tracks."""
    user_split: str | None = None


def assign_splits(clips: list[SplitRequest], history: Mapping[str, str]) -> tuple[list[str], dict[str, str]]:
    """Return each clip's split, and the new history: every automatic split so far, by fingerprint.

    A clip takes the user's split for it or for a copy of it, or else its split in `history`. A new clip goes to `train`
    if the user gave any split. Otherwise, a fifth of each category goes to `val`, starting with the second clip.
    """
    user_splits: dict[str, str] = {}
    for clip in clips:
        if clip.user_split and user_splits.setdefault(clip.fingerprint, clip.user_split) != clip.user_split:
            logger.warning(
                "%s is in %s, and a copy is in %s", clip.name, clip.user_split, user_splits[clip.fingerprint]
            )
    splits = dict(history)
    categories = {clip.fingerprint: clip.category for clip in clips if clip.category and not user_splits}
    clip_counts: Counter[int] = Counter()
    val_counts: Counter[int] = Counter()
    for fingerprint in sorted(categories, key=lambda fingerprint: (fingerprint not in history, fingerprint)):
        category = categories[fingerprint]
        clip_counts[category] += 1
        needs_val = val_counts[category] * _CLIPS_PER_VAL_CLIP < clip_counts[category] - 1
        val_counts[category] += splits.setdefault(fingerprint, "val" if needs_val else "train") == "val"
    known = splits | user_splits
    return [clip.user_split or known.get(clip.fingerprint, "train") for clip in clips], splits


def read_yolo_splits(directory: Path) -> dict[str, str]:
    """Return the split of each clip name in a yolo export, for a manifest that records no splits."""
    return {
        path.stem.rpartition("_")[0]: split
        for split in ("train", "val")
        for path in (directory / "yolo" / "labels" / split).glob("*.txt")
    }


def get_categories(result: ResultManifest) -> tuple[int | None, ...]:
    """Return the class id of each category of a single result. Its text queries come first, matched or not."""
    return result.categories or _append_other_classes(_get_text_class_ids(result), result)


def _get_text_class_ids(result: ResultManifest) -> list[int | None]:
    classes = (result.get_text_class(text) for text in result.text_queries)
    return [common_class.id if common_class else None for common_class in classes]


def _append_other_classes(categories: list[int | None], result: ResultManifest) -> tuple[int | None, ...]:
    return (*categories, *(common_class.id for common_class in result.classes if common_class.id not in categories))


def match_categories(result: ResultManifest, previous: ResultManifest) -> tuple[int | None, ...]:
    """Return `categories` for `result`, where a class that shares tracks with one of `previous` has its position."""
    previous_ids = get_categories(previous)
    categories, text_count = _get_text_class_ids(result), len(result.text_queries)
    categories += [None] * (len(previous_ids) - text_count)
    for (class_id, previous_id), _ in Counter(_match_tracks(result, previous)).most_common():
        index = previous_ids.index(previous_id)
        if class_id not in categories and index >= text_count and categories[index] is None:
            categories[index] = class_id
    if result.classes and not any(categories):
        return ()
    return _append_other_classes(categories, result)


def _match_tracks(result: ResultManifest, previous: ResultManifest) -> Iterable[tuple[int, int]]:
    """Yield the class ids in `result` and in `previous` of each track that is in both."""
    videos = {key: video for video in result.videos for key in (video.path, video.fingerprint) if key}
    for old_video in previous.videos:
        video = videos.get(old_video.fingerprint or old_video.path or "")
        if video is None or video.frames != old_video.frames:
            continue
        class_ids = {track.id: track.class_id for track in video.tracks}
        for track in old_video.tracks:
            index = (track.spans[0].start_frame + track.spans[0].end_frame) // 2
            boxes = [item.box_xyxy for item in old_video.frame(index).instances if item.track_id == track.id]
            for instance in video.frame(index).instances:
                if any(compute_box_iou(instance.box_xyxy, box) >= _MIN_SAME_TRACK_IOU for box in boxes):
                    yield class_ids[instance.track_id], track.class_id
