"""Add videos to a discovery. Its videos keep their records, so they are not analyzed again and need not exist."""

import dataclasses
import itertools
from collections import defaultdict
from pathlib import Path

from vcoseg.errors import InputError, format_option
from vcoseg.pipeline.job import Job
from vcoseg.results.manifest import ResultManifest
from vcoseg.results.provenance import has_same_options
from vcoseg.results.schema import Status
from vcoseg.results.video import VideoResult
from vcoseg.video.inputs import Unreadable, fold_filename, shorten_name, try_open_source
from vcoseg.video.source import Source

_QUERY_OPTIONS = ("like", "find", "example", "exclude", "classes")


def plan_addition(job: Job, previous: ResultManifest, directory: Path) -> Job:
    """Return the job whose `base` is `previous`, an uncorrected result. A known input keeps its name."""
    _validate_options(job, previous, directory)
    videos, inputs = {video.name: video for video in previous.videos}, {}
    unclaimed: defaultdict[str | None, list[VideoResult]] = defaultdict(list)
    for video in previous.videos:
        unclaimed[video.fingerprint].append(video)
    known_names = {(video.path, video.fingerprint): video.name for video in previous.videos}
    unreadable_names = {video.path: video.name for video in previous.videos if video.status is Status.UNREADABLE}
    used_names = set(map(fold_filename, videos))
    for given_name, source in job.inputs.items():
        path, fingerprint = str(source.path) if source.path else None, _get_fingerprint(source)
        if name := known_names.get((path, fingerprint)):
            pass
        elif name := unreadable_names.get(path):
            del videos[name]  # it is tried again
        elif moved := next((video for video in unclaimed[fingerprint] if fingerprint and _has_moved(video)), None):
            unclaimed[fingerprint].remove(moved)
            videos[name := moved.name] = dataclasses.replace(moved, path=path)
        else:
            numbered = (shorten_name(f"{given_name}-{number}") for number in itertools.count(2))
            name = next(n for n in itertools.chain([given_name], numbered) if fold_filename(n) not in used_names)
            used_names.add(fold_filename(name))
        inputs[name] = source
    return dataclasses.replace(
        job,
        inputs=inputs,
        options=previous.options,
        optional_names=set(inputs),
        examples=tuple(example for example in job.examples if example.name),  # a name identifies its saved class
        base=dataclasses.replace(previous, videos=tuple(videos.values())),
    )


def _validate_options(job: Job, previous: ResultManifest, directory: Path) -> None:
    """A query need not be repeated, and `classes` may be the directory itself."""
    options = {name: value for name, value in job.options.items() if value or name not in _QUERY_OPTIONS}
    if "classes" in options and Path(options["classes"]).resolve() == directory.resolve():
        del options["classes"]
    for name, value in options.items():
        if not has_same_options({name: previous.options.get(name)}, {name: value}):
            raise InputError(
                f"{directory} holds a discovery whose option {name} is {previous.options.get(name)!r}, got {value!r}; "
                f"repeat its options to add videos, or pass {format_option('overwrite', True)} to replace it"
            )


def _get_fingerprint(source: Source | Unreadable) -> str | None:
    return None if isinstance(source, Unreadable) else source.fingerprint


def _has_moved(video: VideoResult) -> bool:
    """Whether the video's path no longer has its content, as after a card is copied and reused."""
    return not video.path or _get_fingerprint(try_open_source(Path(video.path), 1)) != video.fingerprint
