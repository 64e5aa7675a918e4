"""Turn options into jobs, and bring result directories up to date with them."""

import dataclasses
import functools
import os
import shutil
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Executor
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from vcoseg.api.config import PAPER_PARAMETERS, RunConfig
from vcoseg.api.outputs import create_report_writers, mark_exports_stale, plan_exports, write_outputs
from vcoseg.api.result import Result, load, try_load
from vcoseg.errors import InputError
from vcoseg.execution.dask import open_executor
from vcoseg.execution.progress import AdvanceProgress, show_progress_bar
from vcoseg.export import validate_formats
from vcoseg.export.dataset import create_dataset
from vcoseg.export.options import ExportOptions
from vcoseg.export.splits import match_categories
from vcoseg.hints import Hint, RangeHint
from vcoseg.io.text import escape_control_characters
from vcoseg.methods.base import Method
from vcoseg.models.loader import Models, load_models
from vcoseg.pipeline.addition import plan_addition
from vcoseg.pipeline.job import Example, Job
from vcoseg.pipeline.methods import create_method
from vcoseg.pipeline.runner import Pipeline, Scheduler
from vcoseg.report.html import REPORT_FILENAME, get_report_paths
from vcoseg.results.directory_record import EMBEDDINGS_FILENAME, MANIFEST_FILENAME, RESULT_ENTRIES
from vcoseg.results.manifest import ResultManifest, get_frames_filename, write_manifest
from vcoseg.results.output_directory import OutputDirectory, lock_output_directory, validate_output_directory
from vcoseg.results.provenance import has_same_options
from vcoseg.results.review import get_predicted_video, get_prediction, warn_unmatched_corrections
from vcoseg.video.frame_cache import FrameCache
from vcoseg.video.inputs import Unreadable, try_open_source
from vcoseg.video.source import Source

_RECORDED_OPTIONS = ("method", "quality", "fps", "start", "end", "masks")


def create_job(config: RunConfig, inputs: Mapping[str, Source | Unreadable], *, is_discovery: bool = False) -> Job:
    sources = {name: source for name, source in inputs.items() if not isinstance(source, Unreadable)}
    validate_formats(config.export, masks=config.masks)
    options: dict[str, Any] = {name: getattr(config, name) for name in _RECORDED_OPTIONS}
    options["like"] = [str(_resolve_hint(hint, sources)) for hint in config.hints]
    options["find"] = list(config.texts)
    examples = open_examples(config)
    options["example"] = [
        {"name": name, "path": source.path and str(source.path), "fingerprint": source.fingerprint}
        for name, source in examples
    ]
    options["exclude"], options["classes"] = list(config.exclude or ()), config.classes and str(config.classes)
    options["discover"] = is_discovery
    parameters = None
    if config.method == "paper":
        parameters = config.parameters or PAPER_PARAMETERS[config.task]()
        options["parameters"] = dataclasses.asdict(parameters)
    return Job(config.task, inputs, options, parameters, set(inputs) if is_discovery else (), examples=examples)


def open_examples(config: RunConfig) -> tuple[Example, ...]:
    examples = []
    for name, content in config.example:
        if not isinstance(content, Path):
            content = np.array(content, copy=None, ndmin=4)  # a photograph is a clip of one frame
        if isinstance(source := try_open_source(content, config.fps), Unreadable):
            raise InputError(f"the example {source.path or 'array'} cannot be read: {source.cause}")
        examples.append(Example(name, source))
    return tuple(examples)


def _resolve_hint(hint: Hint | RangeHint, sources: Mapping[str, Source]) -> Hint | RangeHint:
    """Return the hint with its video's name in the result, and its box clipped to the frame."""
    path = Path(os.path.abspath(hint.video))  # noqa: PTH100 - input paths do not resolve links either
    matches = [
        n for n, source in sources.items() if source.path and (source.path == path or source.path.name == hint.video)
    ]
    names = [hint.video] if hint.video in sources else matches
    if len(names) != 1:
        choices = ", ".join(list(names or sources)[:10])
        raise InputError(f"the hint {hint} must name one of the videos, such as: {choices}")
    if isinstance(hint, RangeHint):
        return dataclasses.replace(hint, video=names[0])
    (width, height), (x0, y0, x1, y1) = sources[names[0]].size_wh, hint.box_xyxy
    if x1 <= 0 or y1 <= 0 or x0 >= width or y0 >= height:
        raise InputError(f"the box of the hint {hint} is outside the video's {width}x{height} pixels")
    return Hint(names[0], hint.frame, (max(x0, 0), max(y0, 0), min(x1, width), min(y1, height)))


class Session(ExitStack):
    """The models, executor and progress bar that the jobs of one command share. Each is started on first use."""

    def __init__(self, config: RunConfig, total_weight: float = 1) -> None:
        super().__init__()
        self.config, self._total_weight = config, total_weight
        self.startup_failed = False
        """Whether the models or the executor failed to start, so that every other job would fail too."""
        self._models: Models | None = None
        self._executor_stack = self.enter_context(ExitStack())

    def update_result(
        self,
        job: Job,
        path: Path,
        *,
        is_group: bool = False,
        weight: float = 1,
        label: str = "",
        shared_caches: Sequence[Path] = (),
        reports_found_only: bool = False,
    ) -> None:
        """Make `path` hold the job's result, then write its missing or stale outputs.

        A batch's group gets no new exports, and may replace another result without `overwrite`. A discovery is added to
        the one that `path` holds.
        """
        config, previous = self.config, try_load(path)
        previous = previous and get_prediction(previous)
        are_discoveries = previous and job.options.get("discover") and previous.options.get("discover")
        if previous and are_discoveries and previous.task == job.task and not config.overwrite:
            job = plan_addition(job, previous, path)
        is_current = previous is not None and not config.overwrite and job.is_computed_in(previous)
        validate_output_directory(path, overwrite=config.overwrite or is_current or is_group or bool(job.base))
        formats = [] if is_group else validate_formats(config.export)
        has_report = (path / REPORT_FILENAME).exists() and not config.overwrite
        needs_report = config.report and not has_report if is_current else config.report or has_report
        if is_current and not needs_report and not plan_exports(path, formats, config.min_confidence):
            self._total_weight -= weight
            return
        with self._track_startup():
            method = None if is_current else create_method(job, self._get_models)
        with lock_output_directory(path) as directory, ExitStack() as cleanup:
            revisions = {}
            if method:
                entries = _list_output_entries(job, method, formats, needs_report)
                directory.validate_replaceable(entries, [source.path for source in job.sources.values() if source.path])
                revisions = self._revisions if job.parameters is None else {}
            scheduler = cleanup.enter_context(self.open_scheduler(weight, label))
            if method and (job.examples or job.classes_directory or job.class_references):
                from vcoseg.pipeline.class_queries import add_class_queries

                method = add_class_queries(method, job, revisions, scheduler, job.cache_directory or directory.cache)
            cleanup.callback((frame_cache := FrameCache()).clear)
            pipeline = Pipeline(job, directory, scheduler, frame_cache)
            if method:
                with directory.create_staging_directory() as staged:
                    manifest = pipeline.compute_result(method, revisions, staged, shared_caches)
                    self._publish_result(manifest, previous, directory, staged, is_addition=bool(job.base))
            warn_unmatched_corrections(result := load(path))
            has_previews = job.kept_names if has_report else ()
            previewed = {name: opened for name, opened in pipeline.opened.items() if name not in has_previews}
            reported = tuple(
                video for video in result.videos if get_predicted_video(video).tracks or not reports_found_only
            )
            write_outputs(
                directory,
                scheduler,
                partial(create_dataset, result, opened=pipeline.opened),
                plan_exports(path, formats, config.min_confidence),
                create_report_writers(dataclasses.replace(result, videos=reported), previewed) if needs_report else (),
            )

    def _publish_result(
        self,
        manifest: ResultManifest,
        previous: Result | None,
        directory: OutputDirectory,
        staged: Path,
        *,
        is_addition: bool,
    ) -> None:
        if previous:
            history = previous.splits or create_dataset(previous, ExportOptions(), {}).splits
            is_same_query = previous.task == manifest.task and has_same_options(previous.options, manifest.options)
            categories = match_categories(manifest, previous) if is_same_query else ()
            manifest = dataclasses.replace(manifest, splits=history, categories=categories)
        if manifest.options.get("classes") and not manifest.text_queries:  # the exports keep the saved ids too
            ids = {item.id for item in manifest.classes}
            categories = tuple(number if number in ids else None for number in range(1, max(ids, default=0) + 1))
            manifest = dataclasses.replace(manifest, categories=categories)
        write_manifest(
            dataclasses.replace(manifest, splits=create_dataset(manifest, ExportOptions(), {}).splits), staged
        )
        mark_exports_stale(directory)
        overwrite = self.config.overwrite
        replaced = [REPORT_FILENAME] if is_addition else overwrite or RESULT_ENTRIES
        directory.publish(staged, replaced, keep_edits=previous is not None and not overwrite)
        shutil.rmtree(directory.work, ignore_errors=True)

    @contextmanager
    def open_scheduler(self, weight: float, label: str = "") -> Iterator[Scheduler]:
        """Yield a scheduler whose stages advance the bar by `weight` in total. A failure stops all of its tasks."""
        with self._track_startup():
            executor, advance_bar = self._executor, self._advance_bar

        def advance(amount: float, title: str | None = None) -> None:
            title = title and escape_control_characters(f"{title} {label}".strip())
            advance_bar(weight and amount * weight / self._total_weight, title)

        try:
            yield Scheduler(executor, advance)
        except BaseException:
            self._executor_stack.close()  # no task may write after the directory is unlocked
            del self._executor
            raise

    @contextmanager
    def _track_startup(self) -> Iterator[None]:
        self.startup_failed = True
        yield
        self.startup_failed = False

    def _get_models(self) -> Models:
        if self._models is None:
            config = self.config
            self._models = load_models(
                config.device, config.models_directory, is_local=config.executor is None and not config.scheduler
            )
        return self._models

    @functools.cached_property
    def _revisions(self) -> dict[str, str]:
        with self._track_startup():
            return self._get_models().prepare(show_progress=self.config.progress)

    @functools.cached_property
    def _executor(self) -> Executor:
        config = self.config
        return self._executor_stack.enter_context(open_executor(config.workers, config.executor, config.scheduler))

    @functools.cached_property
    def _advance_bar(self) -> AdvanceProgress:
        return self.enter_context(show_progress_bar(f"Finding {self.config.task}s", 1, show=self.config.progress))


def _list_output_entries(job: Job, method: Method, formats: Sequence[str], has_report: bool) -> Iterator[str]:
    """Yield the files and directories that the job may write."""
    yield from (MANIFEST_FILENAME, EMBEDDINGS_FILENAME, *[REPORT_FILENAME] * has_report)
    for name in job.inputs:
        yield get_frames_filename(name)
        yield from (f"{directory}/{name}" for directory in (*formats, *method.spec.sidecar_directories))
        yield from get_report_paths(name) if has_report else ()
