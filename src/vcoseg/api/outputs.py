"""Write the report and the exports of a published result. A failure of one does not affect the others."""

import dataclasses
import functools
import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path

from vcoseg.errors import InputError, VcosegError, is_disk_full
from vcoseg.execution.dask import open_executor
from vcoseg.export import validate_formats, write_exports
from vcoseg.export.dataset import Dataset
from vcoseg.export.destination import resolve_destination
from vcoseg.export.options import ExportOptions
from vcoseg.pipeline.runner import Scheduler, capture_error
from vcoseg.report.html import write_report
from vcoseg.report.preview import write_preview
from vcoseg.results.directory_record import ExportRecord, read_record
from vcoseg.results.manifest import ResultManifest
from vcoseg.results.output_directory import OutputDirectory, lock_output_directory
from vcoseg.results.time_ranges import get_video_range
from vcoseg.video.source import Source, Timeline

type Writer = Callable[[Path], None]

_PROGRESS_WEIGHT = 0.08

logger = logging.getLogger(__name__)


class OutputError(VcosegError):
    """The report or an export failed, after the result was saved."""


class OutputInputError(OutputError, InputError):
    """An `OutputError` whose cause is an `InputError`."""


def plan_exports(path: Path, formats: Iterable[str], min_confidence: float) -> dict[str, ExportOptions]:
    """Return the exports in `formats` that are missing, and the stale ones with the options they were written with."""
    records = read_record(path).exports
    plan = {name: ExportOptions(**record.options or {}) for name, record in records.items() if record.is_stale}
    for name in formats:
        options = ExportOptions(**records[name].options or {}) if name in records else ExportOptions()
        if name not in records or min_confidence not in (0, options.min_confidence):
            plan[name] = dataclasses.replace(options, min_confidence=min_confidence)
    return plan


def mark_exports_stale(directory: OutputDirectory) -> None:
    with directory.update_record() as record:
        for export in record.exports.values():
            export.is_stale = True


def create_report_writers(result: ResultManifest, opened: Mapping[str, tuple[Source, Timeline]]) -> list[Writer]:
    manifest = dataclasses.replace(result, videos=(), splits={})  # a remote task receives only its own video
    writers: list[Writer] = [partial(write_report, result)]
    for video in result.videos:
        if video.frames and video.name in opened:
            source, timeline = opened[video.name]
            analyzed = timeline.slice_seconds(*get_video_range(result.options, video.name))
            writers.append(partial(write_preview, manifest, video, source, analyzed))
    return writers


def write_outputs(
    directory: OutputDirectory,
    scheduler: Scheduler,
    create_dataset: Callable[[ExportOptions], Dataset],
    exports: Mapping[str, ExportOptions],
    report_writers: Sequence[Writer] = (),
) -> None:
    """Publish each output that succeeds, then raise `OutputError` if any failed."""
    create_dataset = functools.cache(create_dataset)
    writers: dict[str, Sequence[Writer]] = {"report": report_writers} if report_writers else {}
    writers |= {name: [partial(write_exports, create_dataset(exports[name]), formats=[name])] for name in exports}
    for name, record in read_record(directory.path).exports.items():
        if name in exports and record.is_stale and record.options is None:
            logger.warning(
                "the options of %s were not recorded; it is written with %s", directory.path / name, exports[name]
            )
    errors: dict[str, Exception] = {}
    with directory.create_staging_directory() as staged:
        work = {}
        for name in writers:
            (staged / name).mkdir()
            for index, writer in enumerate(writers[name]):
                work[name, index] = 1, partial(capture_error, Exception, writer, staged / name)
        outputs = scheduler.run_stage("Writing", work, _PROGRESS_WEIGHT)
        for name in writers:
            publish = partial(directory.publish, staged / name, replace=False)
            if name in exports:
                records = {name: ExportRecord(dataclasses.asdict(exports[name]))}
                get_identity = create_dataset(exports[name]).get_file_identity
                publish = partial(publish, replace=[name], get_identity=get_identity, exports=records)
            failures = (outputs[name, index] for index in range(len(writers[name])))
            if error := next(filter(None, failures), None) or capture_error(InputError, publish):
                errors[name] = error
    if errors:
        raise _combine_errors(errors, directory.path) from next(iter(errors.values()))


def _combine_errors(errors: Mapping[str, Exception], path: Path) -> Exception:
    if disk_error := next(filter(is_disk_full, errors.values()), None):
        return OSError(*disk_error.args)
    lines = [f"{name} was not written: {format_error(error)}" for name, error in errors.items()]
    error_type = OutputInputError if all(isinstance(error, InputError) for error in errors.values()) else OutputError
    return error_type("\n".join([*lines, f"the result and any other outputs are in {path}"]))


def format_error(error: Exception) -> str:
    return str(error) if isinstance(error, VcosegError) else f"{type(error).__name__}: {error}"


def export_dataset(path: Path, dataset: Dataset, formats: str | Iterable[str]) -> list[Path]:
    """Replace the given exports of the result or batch in `path`, and return their directories."""
    names = validate_formats(formats, masks=all(clip.manifest.has_masks for clip in dataset.clips))
    path = resolve_destination(path, dataset, names)
    with lock_output_directory(path) as directory, open_executor(None, None, None) as executor:
        scheduler = Scheduler(executor, lambda amount, title=None: None)
        write_outputs(directory, scheduler, lambda _: dataset, dict.fromkeys(names, dataset.options))
    return [path / name for name in names]
