"""Store a review's corrections in a result or batch, and update its report and exports."""

import dataclasses
import logging
import os
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from msgspec import UNSET
from msgspec.structs import replace

from vcoseg.api.batch_result import Batch, load_batch
from vcoseg.api.outputs import Writer, mark_exports_stale, plan_exports, write_outputs
from vcoseg.api.result import Result, load
from vcoseg.errors import InputError, format_option
from vcoseg.execution.dask import open_executor
from vcoseg.export.dataset import Dataset, create_batch_dataset, create_dataset
from vcoseg.export.options import ExportOptions
from vcoseg.io.paths import parse_path
from vcoseg.pipeline.runner import Scheduler
from vcoseg.report.batch_html import write_batch_report
from vcoseg.report.html import REPORT_FILENAME, write_report
from vcoseg.results.batch_clips import read_groups
from vcoseg.results.batch_table import BatchManifest, read_batch_manifest, write_batch_table
from vcoseg.results.directory_record import BATCH_MANIFEST_FILENAME, MANIFEST_FILENAME
from vcoseg.results.manifest import ResultManifest, read_manifest, read_prediction, write_json_manifest
from vcoseg.results.other_labels import OTHER_LABELS_DIRECTORY
from vcoseg.results.output_directory import OutputDirectory, lock_output_directory
from vcoseg.results.review import (
    describe_review,
    get_decisions,
    get_predicted_video,
    list_reviewed_groups,
    warn_unmatched_corrections,
)
from vcoseg.results.review_anchors import ClipIndex
from vcoseg.results.review_batch import combine_batch_corrections, merge_batch_reviews
from vcoseg.results.review_file import (
    CORRECTIONS_FILENAME,
    Review,
    back_up_review,
    parse_review,
    read_corrections,
    read_review,
    write_review,
)
from vcoseg.results.review_merge import merge_result_reviews
from vcoseg.results.video import VideoResult

type ReviewLike = str | os.PathLike[str] | Mapping[str, Any]

logger = logging.getLogger(__name__)


class ReviewOutcome(NamedTuple):
    correction_count: int
    """The decisions, renames and merges in the review that was applied."""
    backup_path: Path | None
    updated_paths: list[Path]


def review(
    out: str | os.PathLike[str], corrections: ReviewLike | None = None, *, restore: bool = False
) -> Result | Batch:
    """Add corrections to a result or batch, update its report and exports, and return it.

    Args:
        out: The directory of the result or batch.
        corrections: The path of a review file, or its content as a dict.
        restore: Whether to remove all earlier corrections first. They are moved to `edited-files/`.
    """
    path = parse_path(out, "out").absolute()
    update_corrections(path, corrections, restore=restore)
    return load_batch(path) if (path / BATCH_MANIFEST_FILENAME).exists() else load(path)


def update_corrections(path: Path, corrections: ReviewLike | None, *, restore: bool) -> ReviewOutcome:
    """Nothing is written unless the whole review is valid."""
    if corrections is None and not restore:
        raise InputError(f"give a review file to apply, or {format_option('restore', True)} to remove all corrections")
    if corrections is None or isinstance(corrections, Mapping):
        incoming = parse_review(corrections or {}, "corrections")
    else:
        incoming = read_review(parse_path(corrections, "corrections"))
    path = path.resolve()
    root, label = _find_batch(path)
    manifest = read_batch_manifest(root) if root else read_prediction(path)
    if incoming.task not in (None, manifest.task):
        raise InputError(f"the review is of the task {incoming.task}, but {path} holds the task {manifest.task}")
    if label is not None and restore:
        raise InputError(f"{path} is part of a batch; {format_option('restore', True)} requires its directory, {root}")

    with lock_output_directory(root or path) as directory:
        if isinstance(manifest, BatchManifest):
            previous, is_other_labels = combine_batch_corrections(manifest, directory.path), path.parent.parent == root
            incoming = replace(incoming, label=label or incoming.label)
            reviews = merge_batch_reviews(
                manifest, directory.path, incoming, is_other_labels=is_other_labels, restore=restore
            )
            if restore:
                reviews = {group: Review() for group in _list_groups(manifest, directory.path)} | reviews
        else:
            _validate_clips(incoming, manifest.videos, path)
            previous = read_corrections(path)
            stored = Review() if restore or previous.task != manifest.task else previous
            reviews = {path: merge_result_reviews(stored, incoming, manifest)}
        is_discarded = (restore or previous.task not in (None, manifest.task)) and _count_corrections(previous)
        backup_path = back_up_review(previous, directory.path) if is_discarded else None
        updated_paths = _store_reviews(reviews, directory, manifest if isinstance(manifest, BatchManifest) else None)
    return ReviewOutcome(_count_corrections(incoming), backup_path, updated_paths)


def _find_batch(path: Path) -> tuple[Path | None, str | None]:
    """Return the directory of the batch that `path` is or belongs to, and the label of the group that it is."""
    if (path / BATCH_MANIFEST_FILENAME).exists():
        return path, None
    root = path.parent.parent if path.parent.name == OTHER_LABELS_DIRECTORY else path.parent
    groups = read_batch_manifest(root).groups if (root / BATCH_MANIFEST_FILENAME).exists() else ()
    return next(((root, group.label) for group in groups if group.folder == path.name), (None, None))


def _list_groups(batch: BatchManifest, path: Path) -> list[Path]:
    folders = {group.folder for group in batch.groups}
    return [group for group in list_reviewed_groups(path) if group.name in folders]


def _count_corrections(review: Review) -> int:
    return len(review.corrections) + sum((item.name, item.merge_into) != (UNSET, UNSET) for item in review.classes)


def _validate_clips(incoming: Review, videos: tuple[VideoResult, ...], path: Path) -> None:
    """Refuse a review that a report saved for other videos."""
    clips, anchored = ClipIndex(videos), incoming.list_anchored_clips()
    if anchored and not any(clips.find_videos(*clip) for clip in anchored):
        raise InputError(f"the review is of another result: {path} has none of its clips, such as {anchored[0][0]!r}")


def _store_reviews(reviews: Mapping[Path, Review], root: OutputDirectory, batch: BatchManifest | None) -> list[Path]:
    """Write all corrections, then the outputs that depend on them. Return the paths of those outputs."""
    with ExitStack() as stack:
        groups = [path for path in reviews if path != root.path and (path / MANIFEST_FILENAME).exists()]
        directories = [*(stack.enter_context(lock_output_directory(path)) for path in groups), root]
        for directory in directories:
            mark_exports_stale(directory)  # first, so that a later run updates them after a crash
        for path, review in reviews.items():
            if _count_corrections(review) or (batch and review.classes):  # these keep the order of added labels
                write_review(review, path / CORRECTIONS_FILENAME)
            else:
                (path / CORRECTIONS_FILENAME).unlink(missing_ok=True)
        if batch:
            batch = _update_batch_table(batch, root)
        scheduler = Scheduler(stack.enter_context(open_executor(None, None, None)), lambda amount, title=None: None)
        updated_paths = []
        for directory in directories:
            path = directory.path
            create: Callable[[ExportOptions], Dataset]
            write_page: Writer
            if batch and directory is root:
                create = partial(create_batch_dataset, batch, path)
                write_page = partial(write_batch_report, batch, batch_directory=path)
            else:
                result = read_manifest(path)
                create = partial(create_dataset, result, opened={})
                if batch and path.parent != root.path:  # the report of other labels has only the videos with tracks
                    videos = tuple(video for video in result.videos if get_predicted_video(video).tracks)
                    write_page = partial(write_report, dataclasses.replace(result, videos=videos))
                else:
                    write_page = partial(write_report, result)
                    warn_unmatched_corrections(result)
                    _warn_moves_without_tracks(result, batch)
            exports, pages = plan_exports(path, (), 0), [write_page] if (path / REPORT_FILENAME).exists() else []
            write_outputs(directory, scheduler, create, exports, pages)
            updated_paths += [path / name for name in exports]
            if pages and directory is root:
                updated_paths.append(path / REPORT_FILENAME)
    return updated_paths


def _update_batch_table(batch: BatchManifest, directory: OutputDirectory) -> BatchManifest:
    groups = read_groups(batch.groups, directory.path)
    descriptions = {
        (label, video.name): describe_review(video) for label, group in groups.items() for video in group.result.videos
    }
    rows = (dataclasses.replace(row, review=descriptions.get((row.label, row.name), "")) for row in batch.rows)
    splits = create_batch_dataset(batch, directory.path, ExportOptions()).splits
    batch = dataclasses.replace(batch, rows=tuple(rows), splits=splits)
    with directory.stage_files(replace=False) as staged:
        write_json_manifest(batch, BatchManifest, staged / BATCH_MANIFEST_FILENAME)
        write_batch_table(batch, staged)
    return batch


def _warn_moves_without_tracks(result: ResultManifest, batch: BatchManifest | None) -> None:
    found_labels = {row.name: row.holds for row in (batch.rows if batch else ()) if row.label == result.review.label}
    for video in result.videos:
        keys = {item.class_key for item in get_decisions(video)} - {None, *found_labels.get(video.name, ())}
        if keys and not get_predicted_video(video).tracks:
            logger.warning(
                "%s has no track to move; to segment it as its new class, run again with that label or text",
                video.path or video.name,
            )
