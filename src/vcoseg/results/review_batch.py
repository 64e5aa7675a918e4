"""Distribute a batch's review: renamed labels are stored in its directory, and decisions in those of its groups."""

from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

from msgspec.structs import replace

from vcoseg.errors import InputError
from vcoseg.results.batch_clips import GroupResults, read_groups
from vcoseg.results.batch_table import BatchManifest
from vcoseg.results.other_labels import OTHER_LABELS_DIRECTORY
from vcoseg.results.review import list_reviewed_groups, read_label_names
from vcoseg.results.review_anchors import ClipIndex, translate_class_keys
from vcoseg.results.review_file import ClassCorrection, Correction, Review, read_corrections
from vcoseg.results.review_merge import anchor_correction, merge_classes, merge_corrections

type _ClipIndices = Mapping[str, ClipIndex]


def merge_batch_reviews(
    batch: BatchManifest, directory: Path, incoming: Review, *, is_other_labels: bool = False, restore: bool = False
) -> dict[Path, Review]:
    """Return the new corrections of the batch's directory, and of each result directory that changes.

    Args:
        batch: The batch.
        directory: Its directory.
        incoming: A review of the batch, or of one of its results.
        is_other_labels: Whether it is a review of a result of the search for other labels.
        restore: Whether to disregard the stored corrections.
    """

    def read_stored(path: Path) -> Review:
        return Review() if restore else read_corrections(path, batch.task)

    groups = {label: group.get_prediction() for label, group in read_groups(batch.groups, directory).items()}
    clips = {label: ClipIndex(group.result.videos) for label, group in groups.items()}
    if any(item.members for item in incoming.classes):
        incoming = _translate_to_labels(incoming, groups, clips, is_other_labels)
    labels = batch.categories if restore else read_label_names(directory, batch.categories)
    classes, incoming = merge_classes(read_stored(directory).classes, incoming, labels)
    by_label: defaultdict[str, list[Correction]] = defaultdict(list)
    for item in incoming.corrections:
        label = item.label or incoming.label or _find_label([(item.clip, item.fingerprint)], clips)
        item = replace(item, label=None, other_labels=item.other_labels or is_other_labels)
        by_label[_get_group(groups, label).label].append(item)

    reviews = {directory: Review(task=batch.task, classes=classes)}
    renames = tuple(item for item in classes if item.name or item.merge_into)
    for group in (group for group in batch.groups if not group.error):
        path, other_path = directory / group.folder, directory / OTHER_LABELS_DIRECTORY / group.folder
        results, stored, corrections = groups[group.label], read_stored(path), by_label[group.label]
        if corrections or renames != stored.classes:
            # A result may have been reviewed before it became a group.
            stored = translate_class_keys(stored, results.result, results.labels)
            main = [item for item in corrections if not item.other_labels]
            merged = merge_corrections(stored.corrections, main, results.result, results.labels)
            reviews[path] = Review(task=batch.task, label=group.label, classes=renames, corrections=merged)
        if others := _select_other_corrections(corrections, results, clips[group.label]):
            stored, other_result = read_stored(other_path), results.other_result or results.result
            merged = merge_corrections(stored.corrections, others, other_result, results.other_labels)
            reviews[other_path] = Review(task=batch.task, corrections=merged)
    return reviews


def _get_group(groups: Mapping[str, GroupResults], label: str) -> GroupResults:
    if label not in groups:
        raise InputError(f"the batch has no result of the label {label!r}; its labels are {list(groups)}")
    return groups[label]


def _select_other_corrections(corrections: list[Correction], group: GroupResults, clips: ClipIndex) -> list[Correction]:
    """A decision on a clip covers its tracks of other labels, even later ones, but a move only accepts them."""
    other_clips, selected = ClipIndex(group.other_result.videos if group.other_result else ()), []
    for item in corrections:
        if item.other_labels:
            selected.append(anchor_correction(replace(item, other_labels=False), other_clips, group.other_labels))
        elif item.track is None:
            item = replace(item, class_key=None, decision=item.decision or "accept")
            is_searched = other_clips.find_videos(item.clip, item.fingerprint)
            selected.append(item if is_searched else anchor_correction(item, clips, {}))
    return selected


def _translate_to_labels(
    review: Review, groups: Mapping[str, GroupResults], clips: _ClipIndices, is_other_labels: bool
) -> Review:
    """Convert a review that was saved from a group's own report, which names classes instead of labels."""
    label = review.label or _find_label(review.list_anchored_clips(), clips)
    group = _get_group(groups, label)
    if is_other_labels and group.other_result:
        review = translate_class_keys(review, group.other_result, keys := group.other_labels)
    else:
        review = translate_class_keys(review, group.result, keys := group.labels)
    classes: list[ClassCorrection] = [
        replace(item, members=()) for item in review.classes if item.class_key in keys.values() or not item.members
    ]
    corrections = (
        replace(
            item,
            anchors=item.anchors
            and tuple(a if a.class_key in keys.values() else replace(a, class_key=None) for a in item.anchors),
        )
        for item in review.corrections
    )
    return replace(review, label=label, classes=tuple(classes), corrections=tuple(corrections))


def _find_label(identities: list[tuple[str, str | None]], clips: _ClipIndices) -> str:
    """Return the only label that has all the clips, each given by its name and fingerprint."""
    labels = [label for label, index in clips.items() if all(index.find_videos(*item) for item in identities)]
    if not labels:
        raise InputError(f"no label of the batch has the clip {identities[0][0]!r}")
    if len(labels) > 1:
        raise InputError(
            f"the clip {identities[0][0]!r} is in the labels {labels}; "
            "give the correction a `label`, or apply the review to that label's directory"
        )
    return labels[0]


def combine_batch_corrections(batch: BatchManifest, directory: Path) -> Review:
    """Return all corrections of a batch as one review."""
    labels = {group.folder: group.label for group in batch.groups}
    reviews = {path: read_corrections(path) for path in list_reviewed_groups(directory) if path.name in labels}
    corrections = (
        replace(item, label=labels[path.name], other_labels=path.parent != directory)
        for path, review in reviews.items()
        for item in review.corrections
    )
    stored = read_corrections(directory)
    task = next((review.task for review in (stored, *reviews.values()) if review.task), None)
    return replace(stored, task=task, corrections=tuple(corrections))
