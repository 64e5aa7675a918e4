"""The tracks that the clips of a batch's group have of the batch's other labels.

They are an ordinary result in `OTHER_LABELS_DIRECTORY`. Each of its classes is named after a label or a label's text.
"""

import dataclasses
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from vcoseg.ops.boxes import compute_box_iou
from vcoseg.results.manifest import ResultManifest
from vcoseg.results.video import VideoResult

OTHER_LABELS_DIRECTORY = "other-labels"
_MIN_DUPLICATE_IOU = 0.5


class ClassReference(NamedTuple):
    """A class of a saved result, as a query."""

    directory: Path
    class_id: int
    name: str
    """The name of the class that its matches form."""
    is_excluded: bool
    """Whether it only competes with the other queries, and its matches are rejected."""


def is_other_labels_result(result: ResultManifest) -> bool:
    return "class_references" in result.options


def map_queries_to_labels(results: Mapping[str, ResultManifest]) -> dict[str, str]:
    """Given each group's result by label, return the label that each class name of an other-labels result means."""
    texts = {text: label for label, result in reversed(list(results.items())) for text in result.text_queries}
    return texts | {label: label for label in results}


def remove_duplicate_tracks(video: VideoResult, accepted: Sequence[tuple[VideoResult, Collection[int]]]) -> VideoResult:
    """Omit each track whose box, in most of its frames, matches one of `accepted`: videos with their class ids.

    The frames of the returned video keep all instances.
    """
    track_ids = [{track.id for track in other.tracks if track.class_id in class_ids} for other, class_ids in accepted]
    if not (video.tracks and any(track_ids)):
        return video
    votes: Counter[int] = Counter()
    for frame, *others in zip(video.iter_frames(), *(other.iter_frames() for other, _ in accepted), strict=True):
        boxes = [
            instance.box_xyxy
            for other, ids in zip(others, track_ids, strict=True)
            for instance in other.instances
            if instance.track_id in ids
        ]
        for instance in frame.instances:
            is_duplicate = any(compute_box_iou(instance.box_xyxy, box) >= _MIN_DUPLICATE_IOU for box in boxes)
            votes[instance.track_id] += 1 if is_duplicate else -1
    return dataclasses.replace(video, tracks=tuple(track for track in video.tracks if votes[track.id] <= 0))
