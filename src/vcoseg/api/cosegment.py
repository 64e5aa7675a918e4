"""The entry points for one set of videos."""

import os
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, Concatenate, Protocol

from vcoseg.api.config import RunConfig, Task
from vcoseg.api.outputs import OutputError
from vcoseg.api.result import Result, load, load_temporary
from vcoseg.api.session import Session, create_job
from vcoseg.errors import InputError, format_option
from vcoseg.export import validate_formats
from vcoseg.io.paths import parse_path
from vcoseg.video.image_sequence import FrameArray
from vcoseg.video.inputs import Videos, open_inputs, try_open_inputs


class _RunFunction[**Options](Protocol):
    def __call__(
        self,
        videos: Videos,
        out: str | os.PathLike[str] | None = None,
        *args: Options.args,
        **options: Options.kwargs,
    ) -> Result: ...


class _DiscoverFunction[**Options](Protocol):
    def __call__(
        self,
        task: Task,
        videos: Videos,
        out: str | os.PathLike[str] | None = None,
        *args: Options.args,
        **options: Options.kwargs,
    ) -> Result: ...


def _type_discover_options[**Options](
    _: Callable[Concatenate[Task, Options], RunConfig],
) -> Callable[[Any], _DiscoverFunction[Options]]:
    return lambda function: function


def _type_options[**Options](
    _: Callable[Concatenate[Task, Options], RunConfig],
) -> Callable[[Any], _RunFunction[Options]]:
    """Give a function's `**options` the names and types of `RunConfig`'s fields, for type checkers."""
    return lambda function: function


@_type_options(RunConfig)
def common_object(videos: Videos, *, out: str | os.PathLike[str] | None = None, **options: Any) -> Result:
    """Find the object that the videos share or, in one video, its main moving object; with `find`, what a text names.

    Args:
        videos: Video files, directories of frames, directories of videos, patterns, or RGB uint8 arrays `(T, H, W, 3)`.
        out: The output directory. Without it, the result is deleted when it is garbage-collected; see `Result.save`.
        options: The fields of `vcoseg.api.config.RunConfig`, which docs/api.md lists.

    Raises:
        InputError: An input, an option or the output directory was refused.
        ModelError: The models could not be downloaded or converted.
    """
    return _run_task(videos, out, RunConfig.from_options("object", options))


@_type_options(RunConfig)
def common_action(videos: Videos, *, out: str | os.PathLike[str] | None = None, **options: Any) -> Result:
    """Find the action that two or more videos share: who does it, where and when. With a query, one video suffices.

    The arguments and errors are those of `common_object`.
    """
    return _run_task(videos, out, RunConfig.from_options("action", options))


@_type_discover_options(RunConfig)
def discover(task: Task, videos: Videos, *, out: str | os.PathLike[str] | None = None, **options: Any) -> Result:
    """Sort videos into every class of object or action that they show, and write a table of visits.

    An unreadable video is recorded as such. If `out` holds a discovery, the videos that it lacks are added to it.
    `task` is `"object"` or `"action"`. The other arguments and the errors are those of `common_object`.
    """
    config = RunConfig.from_options(
        task, options | {"export": [*validate_formats(options.get("export", ())), "visits"]}
    )
    return _run_task(videos, out, config, is_discovery=True)


def _run_task(
    videos: Videos, out: str | os.PathLike[str] | None, config: RunConfig, *, is_discovery: bool = False
) -> Result:
    is_discovery |= config.classes is not None
    if is_discovery and config.method == "paper":
        raise InputError(f"{format_option('method', 'paper')} cannot discover classes; use the default method")
    job = create_job(
        config, (try_open_inputs if is_discovery else open_inputs)(videos, config.fps), is_discovery=is_discovery
    )
    if job.needs_comparison and len(job.inputs) < 2:
        remedy = f", or mark an actor with {format_option('like')} or name it with {format_option('find')}"
        remedy = remedy if config.method == "tubes" else ""
        raise InputError(f"an action is found by comparing videos, so give two or more{remedy}")
    path = Path(tempfile.mkdtemp(prefix="vcoseg-")) if out is None else parse_path(out, format_option("out")).absolute()
    try:
        with Session(config) as session:
            session.update_result(job, path)
    except BaseException as error:
        if out is None and not isinstance(error, OutputError):  # that error names the directory of the result
            shutil.rmtree(path, ignore_errors=True)
        raise
    result = load_temporary(path) if out is None else load(path)
    arrays = {source.fingerprint: source.array for source in job.sources.values() if isinstance(source, FrameArray)}
    return result.with_videos({v.name: arrays[v.fingerprint] for v in result.videos if v.fingerprint in arrays})
