"""Run every group of a batch, then write its table, report and exports."""

import dataclasses
import os
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, Concatenate, Protocol

from vcoseg.api.batch_group import GROUP_QUERY_OPTIONS, update_group
from vcoseg.api.batch_other_labels import PROGRESS_WEIGHT, search_other_labels
from vcoseg.api.batch_result import Batch, load_batch
from vcoseg.api.config import RunConfig, Task
from vcoseg.api.outputs import mark_exports_stale, plan_exports, write_outputs
from vcoseg.api.result import try_load
from vcoseg.api.session import Session, create_job
from vcoseg.errors import InputError, format_option
from vcoseg.export import FORMATS, validate_formats
from vcoseg.export.dataset import create_batch_dataset
from vcoseg.export.filenames import create_filename
from vcoseg.export.options import ExportOptions
from vcoseg.io.cache import compute_key
from vcoseg.io.checksums import hash_file
from vcoseg.io.paths import parse_path
from vcoseg.report.batch_html import write_batch_report
from vcoseg.report.html import REPORT_FILENAME
from vcoseg.results.batch_clips import read_groups
from vcoseg.results.batch_rows import create_rows, rank_rows
from vcoseg.results.batch_table import TABLE_FILENAME, BatchManifest, write_batch_table
from vcoseg.results.directory_record import BATCH_MANIFEST_FILENAME, MANIFEST_FILENAME, BatchRecord, read_record
from vcoseg.results.manifest import is_plain_filename, write_json_manifest
from vcoseg.results.other_labels import OTHER_LABELS_DIRECTORY
from vcoseg.results.output_directory import (
    BACKUP_DIRECTORY,
    OutputDirectory,
    lock_output_directory,
    validate_output_directory,
)
from vcoseg.results.provenance import has_same_options
from vcoseg.results.review_file import CORRECTIONS_FILENAME
from vcoseg.video.inputs import fold_filename
from vcoseg.video.label_list import LabeledClip, read_label_list

_BATCH_FILENAMES = (BATCH_MANIFEST_FILENAME, TABLE_FILENAME, REPORT_FILENAME)


class _BatchFunction[**Options](Protocol):
    def __call__(
        self,
        task: Task,
        root: str | os.PathLike[str],
        out: str | os.PathLike[str],
        *args: Options.args,
        **options: Options.kwargs,
    ) -> Batch: ...


def _type_options[**Options](
    _: Callable[Concatenate[Task, Options], RunConfig],
) -> Callable[[Any], _BatchFunction[Options]]:
    """Give a function's `**options` the names and types of `RunConfig`'s fields, for type checkers."""
    return lambda function: function


@_type_options(RunConfig)
def batch(task: Task, root: str | os.PathLike[str], out: str | os.PathLike[str], **options: Any) -> Batch:
    """Find the object or action that the clips of each label share, and rank the clips by their mislabel score.

    Each clip is then searched for the other labels, so that exports label every class in every clip.
    An unreadable clip or a failed group is recorded in `Batch.failures`, and the other groups still run. A repeated
    call computes only what is missing or changed, and updates the existing exports.

    Args:
        task: `"object"` or `"action"`.
        root: A directory with a subdirectory for each label, or a CSV file or workbook with the columns `path` and
            `label`, and optionally `split`, `start` and `end`.
        out: The output directory. Each label gets a result directory in it.
        options: Those of `common_object`, except `like`, `find`, `example` and `classes`.
            Each label is used as a text query.
    """
    config = RunConfig.from_options(task, options)
    if name := next((name for name in GROUP_QUERY_OPTIONS if getattr(config, name)), None):
        query, option = "a hint" if name == "like" else format_option(name), format_option("overwrite", True)
        raise InputError(f"{query} applies to one group: run {task} into that group's directory, with {option}")
    run_options = create_job(config, {}).options
    paths = parse_path(root, "root"), parse_path(out, format_option("out"))
    root_path, output_path = (Path(os.path.abspath(path)) for path in paths)  # noqa: PTH100
    if output_path == root_path:
        raise InputError(f"the output directory must differ from the directory of clips, got {output_path}")
    all_clips = read_label_list(root_path, output_path)
    clips: defaultdict[str, list[LabeledClip]] = defaultdict(list)
    for clip in all_clips:
        clips[clip.label].append(clip)

    previous, record = _read_previous_batch(output_path, root_path, all_clips, config, run_options)
    directories = assign_directory_names(sorted(clips), record.directories)
    for label in sorted(directories.keys() - record.directories.keys()):
        validate_output_directory(output_path / directories[label], overwrite=config.overwrite)
    total_weight = len(all_clips) * (1 + PROGRESS_WEIGHT * (len(clips) > 1 and config.method == "tubes"))
    with lock_output_directory(output_path) as directory, Session(config, total_weight) as session:
        directory.validate_replaceable(_BATCH_FILENAMES, [root_path])
        splits = previous.splits if previous else {}
        with suppress(InputError):  # a damaged group is recomputed below
            if previous and not splits:
                splits = create_batch_dataset(previous, output_path, ExportOptions()).splits
        with directory.update_record() as directory_record:
            directory_record.batch = BatchRecord(task, str(root_path), run_options, record.directories | directories)
        runs = []
        caches: defaultdict[Path, list[Path]] = defaultdict(list)
        for label, name in directories.items():
            shared_caches = sorted({cache for clip in clips[label] for cache in caches[clip.path]})
            runs.append(update_group(clips[label], output_path / name, session, shared_caches))
            for clip in clips[label]:
                caches[clip.path].append(OutputDirectory(output_path / name).cache)
        groups = search_other_labels(runs, session)
        results = read_groups(groups, output_path)
        rows = [row for run in runs for row in create_rows(run.clips, results.get(run.label), run.cause)]
        names = [group.folder for group in groups if not group.error]
        names += [f"{OTHER_LABELS_DIRECTORY}/{group.folder}" for group in groups if group.has_other_labels_result]
        result_hashes = [hash_file(output_path / name / MANIFEST_FILENAME) for name in names]
        categories = tuple(dict.fromkeys([*(previous.categories if previous else ()), *directories]))
        manifest = BatchManifest(
            task, compute_key(result_hashes), tuple(groups), rank_rows(rows), categories=categories, splits=splits
        )
        _publish_batch(manifest, previous, directory, session)
    return load_batch(output_path)


def assign_directory_names(labels: Sequence[str], previous_names: Mapping[str, str] = {}) -> dict[str, str]:
    """Return each label's directory name: its previous one, or the label, altered if it is not a safe, unused name."""
    used_names = {*_BATCH_FILENAMES, MANIFEST_FILENAME, CORRECTIONS_FILENAME, BACKUP_DIRECTORY, *FORMATS}
    used_names.add(OTHER_LABELS_DIRECTORY)
    used_names |= set(map(fold_filename, previous_names.values()))
    names = {label: name for label, name in previous_names.items() if is_plain_filename(name)}
    for label in labels:
        used_names.add(fold_filename(names.setdefault(label, create_filename(label, used_names))))
    return {label: names[label] for label in labels}


def _read_previous_batch(
    path: Path, root: Path, clips: Sequence[LabeledClip], config: RunConfig, run_options: dict[str, Any]
) -> tuple[Batch | None, BatchRecord]:
    """Return this batch's earlier state. Without `overwrite`, raise `InputError` if `path` holds other work."""
    previous, record = None, read_record(path).batch if path.is_dir() else None
    with suppress(InputError):
        previous = load_batch(path)
    if record is None and previous:  # it was copied without `.written.json`, or written by vcoseg 0.1.0
        shares_clips = {row.path for row in previous.rows} & {str(clip.path) for clip in clips}
        directories = {group.label: group.folder for group in previous.groups}
        record = BatchRecord(previous.task, str(root) if shares_clips else None, None, directories)
    if record is None or (path / MANIFEST_FILENAME).exists():
        validate_output_directory(path, overwrite=config.overwrite)
        return None, BatchRecord(config.task, str(root), None, {})
    if config.overwrite:
        is_related = previous is not None and previous.task == config.task and record.root == str(root)
        return previous if is_related else None, record

    remedy = f"pass {format_option('overwrite', True)} to replace it"
    if (record.task, record.root) != (config.task, str(root)):
        raise InputError(f"{path} holds the {record.task} batch of {record.root or 'other clips'}; {remedy}")
    results = [result for name in record.directories.values() if (result := try_load(path / name))]
    if other := next((result for result in results if result.task != config.task), None):
        raise InputError(f"{other.folder} holds a result of the task {other.task}; {remedy}")
    # A group that the user corrected may have other options than the batch. Adding masks loses nothing.
    recorded = [record.options] if record.options else [result.options for result in results]
    upgrade: dict[str, Any] = dict.fromkeys((*GROUP_QUERY_OPTIONS, "ranges")) | (
        {"masks": True} if config.masks else {}
    )
    if results and not any(has_same_options(options | upgrade, run_options) for options in recorded):
        raise InputError(f"{path} holds a batch with other options, {recorded[0]}; {remedy}")
    return previous, record


def _publish_batch(
    manifest: BatchManifest, previous: Batch | None, directory: OutputDirectory, session: Session
) -> None:
    config, path = session.config, directory.path
    has_report = (path / REPORT_FILENAME).exists() and not config.overwrite
    is_current = (
        previous is not None
        and not config.overwrite
        and (previous.groups, previous.rows) == (manifest.groups, manifest.rows)
        and (previous.run_key == manifest.run_key or not _has_fingerprints(previous))
    )
    if not is_current:
        manifest = dataclasses.replace(manifest, splits=create_batch_dataset(manifest, path, ExportOptions()).splits)
        mark_exports_stale(directory)
    with directory.create_staging_directory() as staged:
        if not is_current:
            write_json_manifest(manifest, BatchManifest, staged / BATCH_MANIFEST_FILENAME)
        if not is_current or not (path / TABLE_FILENAME).exists():
            write_batch_table(manifest, staged)
        if config.report and not has_report if is_current else config.report or has_report:
            write_batch_report(manifest, staged, path)
        if any(staged.iterdir()):
            directory.publish(staged, config.overwrite, keep_edits=previous is not None and not config.overwrite)
    if exports := plan_exports(path, validate_formats(config.export), config.min_confidence):
        with session.open_scheduler(weight=0) as scheduler:
            write_outputs(directory, scheduler, partial(create_batch_dataset, load_batch(path), path), exports)


def _has_fingerprints(batch: Batch) -> bool:
    """Whether a group was computed after vcoseg 0.1.0, whose `run_key` cannot be recomputed."""
    results = (batch.result(group.label) for group in batch.groups if not group.error)
    return any(video.fingerprint for result in results for video in result.videos)
