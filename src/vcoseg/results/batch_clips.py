"""Join the results of a batch by clip, with the tracks of every label."""

import dataclasses
import functools
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from vcoseg.results.batch_table import BatchManifest, Group, get_excerpt, get_label_class_ids, is_unchecked
from vcoseg.results.manifest import ResultManifest, read_manifest
from vcoseg.results.other_labels import OTHER_LABELS_DIRECTORY, map_queries_to_labels, remove_duplicate_tracks
from vcoseg.results.review import get_predicted_video, get_prediction, is_confirmed, read_label_names
from vcoseg.results.schema import Status
from vcoseg.results.video import VideoResult
from vcoseg.video.label_list import Excerpt, assign_excerpt_names


def get_class_labels(result: ResultManifest, label: str) -> dict[int, str]:
    """Return the label of each class of the group `label` that has one, including the classes that a review added."""
    return dict.fromkeys(get_label_class_ids(get_prediction(result)), label) | result.review.new_classes


@dataclass(frozen=True)
class GroupResults:
    """A group's result, and the result of the search for the batch's other labels in its clips."""

    label: str
    result: ResultManifest
    other_result: ResultManifest | None
    label_by_query: Mapping[str, str]

    def get_prediction(self) -> GroupResults:
        other_result = self.other_result and get_prediction(self.other_result)
        return dataclasses.replace(self, result=get_prediction(self.result), other_result=other_result)

    @functools.cached_property
    def labels(self) -> dict[int, str]:
        """By class id in `result`."""
        return get_class_labels(self.result, self.label)

    @functools.cached_property
    def other_labels(self) -> dict[int, str]:
        """By class id in `other_result`."""
        if not self.other_result:
            return {}
        names, queries = {item.id: item.name for item in get_prediction(self.other_result).classes}, self.label_by_query
        labels = {class_id: queries[name] for class_id, name in names.items() if name and name in queries}
        return labels | {
            class_id: queries.get(key, key) for class_id, key in self.other_result.review.new_classes.items()
        }

    @functools.cached_property
    def _other_videos(self) -> dict[Excerpt, VideoResult]:
        other = self.other_result
        return {get_excerpt(other, video): video for video in other.videos} if other else {}

    def select_other_tracks(self, video: VideoResult) -> VideoResult | None:
        """Return a video of `result` with only its tracks of other labels, or `None` if it was not searched."""
        other = self._other_videos.get(get_excerpt(self.result, video))
        if other is None or not _has_same_content(video, other):
            return None
        tracks = tuple(track for track in other.tracks if track.class_id in self.other_labels)
        return remove_duplicate_tracks(dataclasses.replace(other, tracks=tracks), _list_versions(video, self.labels))


def _has_same_content(a: VideoResult, b: VideoResult) -> bool:
    return a.frames == b.frames and len({a.fingerprint, b.fingerprint} - {None}) < 2


def _list_versions[T](video: VideoResult, class_ids: T) -> list[tuple[VideoResult, T]]:
    """The prediction counts too, so that a track that a review rejected does not return under another label."""
    predicted = get_predicted_video(video)
    return [(version, class_ids) for version in ([video] if predicted is video else [video, predicted])]


def read_groups(groups: Iterable[Group], directory: Path) -> dict[str, GroupResults]:
    """Read the results of each group that has one, by label."""
    finished = [group for group in groups if not group.error]
    results = {group.label: read_manifest(directory / group.folder) for group in finished}
    label_by_query = map_queries_to_labels(results)
    return {
        group.label: GroupResults(
            group.label,
            results[group.label],
            read_manifest(directory / OTHER_LABELS_DIRECTORY / group.folder) if group.has_other_labels_result else None,
            label_by_query,
        )
        for group in finished
    }


def read_categories(batch: BatchManifest, directory: Path) -> tuple[list[str], dict[str, int]]:
    """Return the corrected category names, and each label's category id, from 1."""
    names = read_label_names(directory, batch.categories)
    ids = {name: index for index, name in enumerate(dict.fromkeys(names.values()), start=1)}
    return list(ids), {label: ids[name] for label, name in names.items()}


class BatchClip(NamedTuple):
    name: str
    """Unique in the batch."""
    split: str | None
    parts: list[tuple[VideoResult, ResultManifest, dict[int, int]]]
    """Its video in each of its groups, then its tracks of other labels.

    Each comes with its result, without videos, and with the category id of each class id.
    """


class BatchClips(NamedTuple):
    categories: list[str]
    clips: list[BatchClip]
    """Those that are readable, and checked or confirmed."""
    unreadable_videos: list[VideoResult]


def read_batch_clips(batch: BatchManifest, directory: Path) -> BatchClips:
    categories, category_ids = read_categories(batch, directory)
    splits = {(row.label, Excerpt(Path(row.path), row.start_seconds, row.end_seconds)): row.split for row in batch.rows}
    members: defaultdict[Excerpt, list[tuple[GroupResults, VideoResult]]] = defaultdict(list)
    unreadable = {}
    for label, group in read_groups(batch.groups, directory).items():
        is_checked = not is_unchecked(get_prediction(group.result))
        for video in group.result.videos:
            if (label, excerpt := get_excerpt(group.result, video)) not in splits:
                continue
            if video.status is Status.UNREADABLE:
                unreadable[excerpt] = video
            elif is_checked or is_confirmed(video):
                members[excerpt].append((group, video))

    def create_clip(excerpt: Excerpt, name: str) -> BatchClip:
        group, video = members[excerpt][0]
        parts = [(video, group.result, group.labels) for group, video in members[excerpt]]
        if group.other_result and (other := group.select_other_tracks(video)):
            accepted = [version for video, _, labels in parts[1:] for version in _list_versions(video, labels)]
            parts.append((remove_duplicate_tracks(other, accepted), group.other_result, group.other_labels))
        return BatchClip(
            name,
            splits[group.label, excerpt],
            [
                (video, dataclasses.replace(result, videos=(), splits={}), {i: category_ids[labels[i]] for i in labels})
                for video, result, labels in parts
            ],
        )

    names = assign_excerpt_names(list(unreadable))
    return BatchClips(
        categories,
        list(map(create_clip, members, assign_excerpt_names(list(members)), strict=True)),
        [dataclasses.replace(video, name=name) for video, name in zip(unreadable.values(), names, strict=True)],
    )
