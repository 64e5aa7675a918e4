"""Run one job: scan, analyze, match and segment."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor, as_completed
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from vcoseg.errors import InputError
from vcoseg.execution.progress import AdvanceProgress
from vcoseg.index.store import write_index
from vcoseg.io.cache import compute_key
from vcoseg.methods.base import ChunkAnalysis, MatchResult, Method, MethodSpec, QueryStage, VideoMatch
from vcoseg.pipeline import tasks
from vcoseg.pipeline.assembly import assemble_index, assemble_unreadable_video, assemble_video
from vcoseg.pipeline.job import Job
from vcoseg.results.manifest import ResultManifest, summarize_classes
from vcoseg.results.output_directory import OutputDirectory
from vcoseg.results.time_ranges import get_video_range
from vcoseg.results.video import VideoResult
from vcoseg.version import __version__
from vcoseg.video.chunks import Chunk, split_into_chunks
from vcoseg.video.decoder import DAMAGE_WARNING
from vcoseg.video.frame_cache import FrameCache
from vcoseg.video.inputs import Unreadable
from vcoseg.video.source import Source, Timeline
from vcoseg.video.timeline_cache import load_timeline

_PROGRESS_WEIGHTS = {"Reading": 0.02, "Scanning": 0.02, "Analyzing": 0.62, "Searching": 0.12, "Segmenting": 0.26}


@dataclass(frozen=True)
class Scheduler:
    executor: Executor
    advance: AdvanceProgress

    def run_stage[K, T](
        self, title: str, work: Mapping[K, tuple[float, Callable[[], T]]], progress_weight: float = 0
    ) -> dict[K, T]:
        """Run `(cost, task)` pairs, the costliest first, and advance the progress by `progress_weight` in total."""
        total_cost = sum(cost for cost, _ in work.values())
        self.advance(0 if work else progress_weight, title if work else None)
        futures = {self.executor.submit(work[key][1]): key for key in sorted(work, key=lambda key: -work[key][0])}
        outputs = {}
        try:
            for future in as_completed(futures):
                outputs[futures[future]] = future.result()
                self.advance(progress_weight * work[futures[future]][0] / total_cost)
        finally:
            for future in futures:
                future.cancel()
        return outputs

    def run_task[T](self, title: str, task: Callable[[], T]) -> T:
        return self.run_stage(title, {title: (1, task)})[title]


def capture_error[T, E: Exception](error_type: type[E], task: Callable[..., T], *args: Any) -> T | E:
    try:
        return task(*args)
    except error_type as error:
        return error


class Pipeline:
    """The stages of one job, which reuse any work that is cached in `directory`. Creating it scans the inputs."""

    def __init__(self, job: Job, directory: OutputDirectory, scheduler: Scheduler, frame_cache: FrameCache) -> None:
        self._job, self._directory, self._scheduler = job, directory, scheduler
        self._cache = job.cache_directory or directory.cache
        self._sources = {name: source.with_frame_cache(frame_cache) for name, source in job.sources.items()}
        self._errors = {name: source.cause for name, source in job.inputs.items() if isinstance(source, Unreadable)}
        self._mark_unreadable({})
        scan = partial(capture_error, InputError, load_timeline)
        work = {
            name: (1, partial(scan, self._sources[name], self._cache, get_video_range(job.options, name)))
            for name in self._names
        }
        outputs = scheduler.run_stage("Reading", work, _PROGRESS_WEIGHTS["Reading"])
        self._mark_unreadable(outputs)
        self._timelines = {name: output for name, output in outputs.items() if isinstance(output, Timeline)}

    @property
    def _names(self) -> list[str]:
        """The readable inputs, without copies."""
        return [name for name, original in self._job.originals.items() if name == original and name not in self._errors]

    @property
    def opened(self) -> dict[str, tuple[Source, Timeline]]:
        """The readable inputs. Their sources use the run's frame cache."""
        return {
            name: (self._sources[name], self._timelines[original])
            for name, original in self._job.originals.items()
            if name not in self._errors
        }

    def compute_result(
        self, method: Method, revisions: dict[str, str], staged: Path, shared_caches: Sequence[Path] = ()
    ) -> ResultManifest:
        """Write the frames files, sidecar files and embeddings into `staged`, and return their manifest."""
        job, analyses = self._job, self._analyze(method, shared_caches)
        if method.spec.query_stage and analyses:
            self._run_queries(method.spec.query_stage, analyses)
        if len(analyses) > job.needs_comparison:
            match = self._scheduler.run_task("Matching", partial(method.match, analyses))
        else:
            warnings = ["there is no other video to compare its actions with"]
            match = MatchResult({name: VideoMatch({}, {}, False, warnings=warnings) for name in analyses})
        assembled = self._segment(method, analyses, match, staged)
        videos = (*(job.base.videos if job.base else ()), *(video for video, _ in assembled))
        if index := assemble_index(job, match.index, assembled, self._timelines, revisions):
            write_index(index, staged)
        inputs = [(video.name, video.path, video.fingerprint) for video in videos]
        run_key = compute_key(job.task, job.options, inputs, job.label)
        base_names = {item.id: item.name for item in job.base.classes} if job.base else {}
        classes = summarize_classes(videos, {**match.class_names, **base_names})
        return ResultManifest(
            __version__,
            job.task,
            job.options,
            revisions,
            run_key,
            classes,
            match.closest_match,
            videos,
            label=job.label,
            label_is_query=match.label_is_query,
        )

    def _split_videos(self, spec: MethodSpec) -> dict[str, list[Chunk]]:
        names, stage = (name for name in self._names if name not in self._job.kept_names), spec.change_stage
        timelines = {
            name: self._timelines[name].slice_seconds(*get_video_range(self._job.options, name)) for name in names
        }
        scan = partial(capture_error, InputError, tasks.scan_block, stage, spec.analysis_key)
        work = {
            (name, block): (block.frame_count, partial(scan, block, self._cache))
            for name, timeline in timelines.items()
            if stage and np.ptp(timeline.seconds) >= stage.min_video_seconds
            for block in split_into_chunks(self._sources[name], timeline, stage.block_seconds)
        }
        outputs = self._scheduler.run_stage("Scanning", work, _PROGRESS_WEIGHTS["Scanning"])
        still_ranges: dict[str, list[list[int]]] = {name: [] for name in timelines}
        for name, block in work:
            if not isinstance(output := outputs[name, block], InputError):  # the analysis reports it
                still_ranges[name] += output[0]
                if output[1] and not self._timelines[name].warnings:
                    warning = f"{DAMAGE_WARNING}; a frame that cannot be decoded repeats its predecessor"
                    self._timelines[name] = dataclasses.replace(self._timelines[name], warnings=(warning,))
        return {
            name: split_into_chunks(self._sources[name], timeline, spec.max_chunk_seconds, still_ranges[name])
            for name, timeline in timelines.items()
        }

    def _analyze(self, method: Method, shared_caches: Sequence[Path]) -> dict[str, list[ChunkAnalysis]]:
        cache = self._cache if method.spec.cache_analysis else self._directory.work
        analyze = partial(tasks.analyze_chunk, method, cache_directory=cache, shared_caches=shared_caches)
        chunks = self._split_videos(method.spec)
        work = {
            (name, chunk): (chunk.frame_count, partial(capture_error, InputError, analyze, chunk))
            for name in chunks
            for chunk in chunks[name]
        }
        weight = _PROGRESS_WEIGHTS["Analyzing"] - (_PROGRESS_WEIGHTS["Searching"] if method.spec.query_stage else 0)
        outputs = self._scheduler.run_stage("Analyzing", work, weight)
        self._mark_unreadable({name: output for (name, _), output in outputs.items() if isinstance(output, InputError)})
        paths = {key: output for key, output in outputs.items() if isinstance(output, Path)}
        names = (name for name in chunks if name not in self._errors)
        return {name: [ChunkAnalysis(chunk, paths[name, chunk]) for chunk in chunks[name]] for name in names}

    def _run_queries(self, stage: QueryStage, analyses: dict[str, list[ChunkAnalysis]]) -> None:
        """Replace the analyses of the chunks that a query affects."""
        requests = self._scheduler.run_task("Searching", partial(stage.plan_requests, analyses))
        extend = partial(tasks.extend_analysis, stage, cache_directory=self._cache)
        work = {
            (name, index): (analyses[name][index].chunk.frame_count, partial(extend, analyses[name][index], request))
            for (name, index), request in requests.items()
        }
        for (name, index), path in self._scheduler.run_stage("Searching", work, _PROGRESS_WEIGHTS["Searching"]).items():
            analyses[name][index] = ChunkAnalysis(analyses[name][index].chunk, path)

    def _segment(
        self, method: Method, analyses: dict[str, list[ChunkAnalysis]], match: MatchResult, staged: Path
    ) -> list[tuple[VideoResult, dict[int, int]]]:
        """Return each new video, and the id of each of the method's track numbers in it."""
        segment = partial(
            tasks.segment_chunk, method, work_directory=self._directory.work, masks=self._job.options["masks"]
        )
        work = {
            (name, index): (analyses[name][index].chunk.frame_count, partial(segment, analyses[name][index], selection))
            for name, video_match in match.videos.items()
            for index, selection in video_match.selections.items()
        }
        outputs = self._scheduler.run_stage("Segmenting", work, _PROGRESS_WEIGHTS["Segmenting"])

        def assemble(name: str) -> tuple[VideoResult, dict[int, int]]:
            if name in self._errors:
                return assemble_unreadable_video(name, self._job.inputs[name], self._errors[name], staged), {}
            original = self._job.originals[name]
            video_match = match.videos[original]
            if original != name:
                warnings = [*video_match.warnings, f"it is a copy of {original}, and the two count as one video"]
                video_match = dataclasses.replace(video_match, warnings=warnings)
            chunks = [outputs[original, index] for index in sorted(video_match.selections)]
            return assemble_video(name, self._sources[name], self._timelines[original], video_match, chunks, staged)

        return [assemble(name) for name in self._job.inputs if name not in self._job.kept_names]

    def _mark_unreadable(self, outputs: Mapping[str, object]) -> None:
        """Record each `InputError` in `outputs`, and raise one that lists all required inputs that are unreadable."""
        for name, original in self._job.originals.items():
            if isinstance(error := outputs.get(original), InputError):
                self._errors[name] = str(error)
        is_all_unreadable = self._job.options.get("discover") and not (self._names or self._job.base)
        if lines := [
            f"{source.path or name}: {self._errors[name]}"
            for name, source in self._job.inputs.items()
            if name in self._errors and (is_all_unreadable or name not in self._job.optional_names)
        ]:
            raise InputError("\n".join(lines))
