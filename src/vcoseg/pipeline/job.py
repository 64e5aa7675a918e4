"""A job: the inputs and options that determine a result."""

import dataclasses
import functools
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from vcoseg.hints import Hint, RangeHint
from vcoseg.results.manifest import ResultManifest
from vcoseg.results.other_labels import ClassReference
from vcoseg.results.provenance import has_same_options, is_same_source
from vcoseg.results.time_ranges import get_video_range
from vcoseg.video.inputs import Unreadable
from vcoseg.video.source import Source


class Example(NamedTuple):
    """A photograph or clip of a class to find."""

    name: str | None
    source: Source


@dataclass(frozen=True)
class Job:
    """Everything that determines a result."""

    task: str
    inputs: Mapping[str, Source | Unreadable]
    options: dict[str, Any]
    """As recorded in `result.json`."""
    parameters: Any = None
    """The dataclass for `options["parameters"]`, if the method is a paper's."""
    optional_names: Collection[str] = ()
    """The inputs that are recorded as unreadable if they cannot be read. Any other fails the job."""
    label: str | None = None
    """The label of a batch's group, which the method may use as a text query."""
    cache_directory: Path | None = None
    """The cache of timelines, analyses and queries, if it is not the output directory's."""
    class_references: tuple[ClassReference, ...] = ()
    """Classes of saved results, as queries. Unlike with the option `classes`, other tracks form no class."""
    examples: tuple[Example, ...] = ()
    base: ResultManifest | None = None
    """An uncorrected discovery, whose videos are kept as they are. The other inputs are added to it."""

    @functools.cached_property
    def kept_names(self) -> set[str]:
        return {video.name for video in self.base.videos} if self.base else set()

    @property
    def classes_directory(self) -> Path | None:
        """The result or batch whose classes keep their ids and names."""
        if self.base:
            return self.base.videos[0].directory
        return Path(self.options["classes"]) if self.options.get("classes") else None

    @property
    def sources(self) -> dict[str, Source]:
        return {name: source for name, source in self.inputs.items() if not isinstance(source, Unreadable)}

    @functools.cached_property
    def originals(self) -> dict[str, str]:
        """Maps each source's name to that of the first copy of its content, unless all sources are copies."""
        keys = {
            name: (source.fingerprint, get_video_range(self.options, name), name in self.kept_names)
            for name, source in self.sources.items()
        }
        first_names = {key: name for name, key in sorted(keys.items(), reverse=True)}
        return {name: first_names[key] if len(first_names) > 1 else name for name, key in keys.items()}

    @property
    def needs_comparison(self) -> bool:
        """Whether only a comparison of two or more videos can define a class."""
        queries = (self.options.get(name) for name in ("like", "find", "example", "discover"))
        return self.task == "action" and not (any(queries) or self.class_references or self.label)

    @property
    def distinct_hints(self) -> tuple[Hint | RangeHint, ...]:
        hints = map(Hint.parse, () if self.base else self.options["like"])
        return tuple(dict.fromkeys(dataclasses.replace(hint, video=self.originals[hint.video]) for hint in hints))

    def is_computed_in(self, result: ResultManifest) -> bool:
        """Whether `result` has this job's task, options and inputs, whatever version or device computed it.

        A result without a label serves any label: it is the user's correction, or is from vcoseg 0.1.0.
        """
        if self.base:
            paths = [[(video.name, video.path) for video in item.videos] for item in (self.base, result)]
            return self.inputs.keys() <= self.kept_names and paths[0] == paths[1]
        return (
            result.task == self.task
            and (result.label in (None, self.label) if self.label else not result.label_is_query)
            and has_same_options(result.options, self.options)
            and [(video.name, video.path) for video in result.videos]
            == [(name, source.path and str(source.path)) for name, source in self.inputs.items()]
            and all(is_same_source(video, self.inputs[video.name], result) for video in result.videos)
        )
