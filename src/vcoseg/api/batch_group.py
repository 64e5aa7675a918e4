"""Bring the result of one label of a batch up to date."""

import dataclasses
import logging
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from vcoseg.api.config import PAPER_PARAMETERS
from vcoseg.api.outputs import OutputError, format_error
from vcoseg.api.result import Result, try_load
from vcoseg.api.session import Session, create_job
from vcoseg.errors import InputError, ModelError, is_disk_full
from vcoseg.hints import Hint
from vcoseg.pipeline.job import Example, Job
from vcoseg.results.batch_table import get_excerpt
from vcoseg.results.manifest import ResultManifest
from vcoseg.results.provenance import is_same_source
from vcoseg.results.review import get_prediction
from vcoseg.results.schema import Status
from vcoseg.results.time_ranges import get_video_range
from vcoseg.video.inputs import Unreadable, try_open_source
from vcoseg.video.label_list import LabeledClip, assign_excerpt_names
from vcoseg.video.source import Source, is_in_time_range

GROUP_QUERY_OPTIONS = ("like", "find", "example", "classes")
"""The options with which a user corrects one group. They take precedence over its label."""

logger = logging.getLogger(__name__)


class GroupRun(NamedTuple):
    """The state of a group after an update."""

    label: str
    path: Path
    clips: dict[str, LabeledClip]
    """By video name."""
    inputs: Mapping[str, Source | Unreadable]
    prediction: ResultManifest | None
    """`None` if the group has no result with any of its clips."""
    cause: str
    """Why the update failed, if it did."""


def update_group(clips: Sequence[LabeledClip], path: Path, session: Session, shared_caches: Sequence[Path]) -> GroupRun:
    """Run a group if it has changed. If that fails, its previous result stays, and only its new clips fail."""
    label, previous = clips[0].label, try_load(path)
    clips = [restored for clip in clips for restored in _expand_missing_directory(clip, previous)]
    excerpts = [clip.excerpt for clip in clips]
    named_clips = dict(zip(assign_excerpt_names(excerpts), clips, strict=True))
    inputs: dict[str, Source | Unreadable] = {}

    def update() -> None:
        job = _create_group_job(label, named_clips, previous, session)
        inputs.update(job.inputs)
        session.update_result(job, path, is_group=True, weight=len(clips), label=label, shared_caches=shared_caches)

    cause, result = capture_group_error(update, session), try_load(path)
    if not (result and result.task == session.config.task and result.label in (None, label)) or (
        {get_excerpt(result, video) for video in result.videos}.isdisjoint(excerpts)
    ):
        return GroupRun(label, path, named_clips, inputs, None, cause)
    if cause:
        logger.warning("the group %s keeps its previous result, because it cannot be updated: %s", label, cause)
    return GroupRun(label, path, named_clips, inputs, get_prediction(result), cause)


def capture_group_error(update: Callable[[], None], session: Session) -> str:
    """Call `update`, and return the cause if it saved no result, or else the empty string."""
    try:
        update()
    except OutputError as error:
        logger.warning("%s", error)
    except Exception as error:
        if isinstance(error, ModelError) or is_disk_full(error) or session.startup_failed:
            raise  # every other group would fail in the same way
        return format_error(error)
    return ""


def _expand_missing_directory(clip: LabeledClip, previous: Result | None) -> list[LabeledClip]:
    """A listed directory that is missing still stands for the clips that it held."""
    videos = previous.videos if previous and not clip.path.exists() else ()
    paths = [Path(video.path) for video in videos if video.path and Path(video.path).is_relative_to(clip.path)]
    return [clip._replace(path=path) for path in dict.fromkeys(paths)] or [clip]


def _create_group_job(label: str, clips: Mapping[str, LabeledClip], previous: Result | None, session: Session) -> Job:
    """Without `overwrite`, a group keeps the options of its result, and must not lose a clip that was readable."""
    config, job = session.config, create_job(session.config, {})
    options, parameters, readable = job.options, job.parameters, set()
    if previous and previous.task != config.task:
        previous = None
    if previous and not config.overwrite:
        options = job.options | previous.options | {"masks": previous.has_masks or config.masks}
        parameters = None
        if options["method"] == "paper":
            parameters = msgspec.convert(options["parameters"], PAPER_PARAMETERS[config.task], strict=False)
        else:
            options.pop("parameters", None)
        options.pop("ranges", None)
        readable = {get_excerpt(previous, video) for video in previous.videos if video.status is not Status.UNREADABLE}
    if ranges := {name: list(clip.excerpt[1:]) for name, clip in clips.items() if any(clip.excerpt[1:])}:
        options = options | {"ranges": ranges}
    sources = {path: try_open_source(path, options["fps"]) for path in {clip.path for clip in clips.values()}}
    inputs = {name: sources[clip.path] for name, clip in clips.items()}
    lost_paths = {path for path, _, _ in readable if isinstance(sources.get(path), Unreadable)}
    optional_names = {name for name, clip in clips.items() if not (clip.excerpt in readable or clip.path in lost_paths)}
    if previous and options["method"] == "tubes":
        hints = _transfer_hints(previous, inputs, optional_names, options)
        options = options | {name: previous.options.get(name, options[name]) for name in GROUP_QUERY_OPTIONS}
        options["like"] = hints
    uses_label = options["method"] == "tubes" and not (options["find"] or options["example"] or options["classes"])
    job = Job(config.task, inputs, options, parameters, optional_names, label if uses_label else None)
    if options["example"] and (config.overwrite or not (previous and job.is_computed_in(previous))):
        return dataclasses.replace(
            job, examples=tuple(_reopen_example(item, options["fps"]) for item in options["example"])
        )
    return job


def _reopen_example(record: Mapping[str, Any], fps: float) -> Example:
    source = try_open_source(Path(record["path"]), fps) if record["path"] else None
    if source is None or isinstance(source, Unreadable) or source.fingerprint != record["fingerprint"]:
        raise InputError(f"its example {record['path'] or 'array'} is missing or has changed")
    return Example(record["name"], source)


def _transfer_hints(
    previous: Result, inputs: Mapping[str, Source | Unreadable], optional_names: set[str], options: Mapping[str, Any]
) -> list[str]:
    """Return the hints of a result, under the names that their files now have."""
    videos, hints = {video.name: video for video in previous.videos}, []
    if any(isinstance(source, Unreadable) and name not in optional_names for name, source in inputs.items()):
        return []  # the job will be refused
    for hint in map(Hint.parse, previous.options.get("like", ())):
        video = videos[hint.video]
        same_path = [name for name, source in inputs.items() if str(source.path) == video.path]
        seconds = video.frame(hint.frame).seconds if isinstance(hint, Hint) else hint.start_seconds
        candidates = [*same_path, *(inputs if video.fingerprint else ())]
        candidates = [name for name in candidates if is_in_time_range(seconds, get_video_range(options, name))]
        if name := next((name for name in candidates if is_same_source(video, inputs[name], previous)), None):
            hints.append(str(dataclasses.replace(hint, video=name)))
        else:
            logger.warning("the hint %s is dropped, because %s was removed or replaced", hint, video.path)
    return hints
