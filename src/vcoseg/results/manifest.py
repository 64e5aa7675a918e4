"""Write and read `result.json`."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import KW_ONLY, dataclass, field, fields
from pathlib import Path
from typing import Any

import msgspec

from vcoseg.errors import InputError
from vcoseg.results.frames import FramesFile
from vcoseg.results.output_directory import BATCH_MANIFEST_FILENAME, MANIFEST_FILENAME
from vcoseg.results.review_file import ClassCorrection, read_corrections
from vcoseg.results.schema import ClosestMatch, CommonClass
from vcoseg.results.video import VideoResult

FORMAT_VERSION = 1


@dataclass(frozen=True)
class AppliedReview:
    """How the corrections changed a result's classes."""

    predicted_classes: tuple[CommonClass, ...] | None = None
    """`None` if the result has no corrections."""
    label: str | None = None
    """The result's group, if it was reviewed as part of a batch."""
    classes: tuple[ClassCorrection, ...] = ()
    class_names: dict[int, str] = field(default_factory=dict)
    """The names that the review gave, by class id."""
    class_ids: dict[int, int] = field(default_factory=dict)
    """Maps the predicted id of each merged or renamed class to its corrected id."""
    new_classes: dict[int, str] = field(default_factory=dict)
    """The key of each class that the review added, by class id."""
    unmatched: tuple[str, ...] = ()
    """Describes each correction whose tracks are no longer predicted."""


@dataclass(frozen=True)
class ResultManifest:
    """The content of `result.json`, with any corrections applied."""

    vcoseg_version: str
    task: str
    options: dict[str, Any]
    models: dict[str, str]
    """The revision of each model that was used."""
    run_key: str
    """A hash of the task, the options and the inputs."""
    classes: tuple[CommonClass, ...]
    closest_match: ClosestMatch | None
    videos: tuple[VideoResult, ...]
    """In input order."""
    _: KW_ONLY
    categories: tuple[int | None, ...] = ()
    """The class id of each exported category, if they differ from `classes`. `None` marks a class that is gone."""
    splits: dict[str, str] = field(default_factory=dict)
    """The automatic split of each video that this directory has held, by fingerprint."""
    label: str | None = None
    """The batch label that the method received."""
    label_is_query: bool = False
    """Whether the videos were checked against the text of `label`, instead of against each other."""
    review: AppliedReview = field(default_factory=AppliedReview, repr=False)
    """It is not part of `result.json`."""

    @property
    def text_queries(self) -> list[str]:
        return [self.label] if self.label and self.label_is_query else self.options.get("find", [])

    def get_text_class(self, text: str) -> CommonClass | None:
        """Return the class that one of `text_queries` matched. That of `find` has the text as its name."""
        return next((item for item in self.classes if item.name == text or self.label_is_query), None)

    @property
    def has_masks(self) -> bool:
        return self.options.get("masks", True)


def summarize_classes(videos: Sequence[VideoResult], names: Mapping[int, str | None]) -> tuple[CommonClass, ...]:
    """Return each class that has a track. Its confidence is the mean over videos of the highest track confidence."""
    confidences: defaultdict[int, dict[str, float]] = defaultdict(dict)
    for video in videos:
        for track in sorted(video.tracks, key=lambda track: track.confidence):
            confidences[track.class_id][video.name] = track.confidence
    return tuple(
        CommonClass(class_id, round(sum(by_video.values()) / len(by_video), 3), tuple(by_video), names.get(class_id))
        for class_id, by_video in sorted(confidences.items())
    )


def get_frames_filename(video_name: str) -> str:
    return f"masks/{video_name}.jsonl"


def write_json_manifest(manifest: Any, manifest_type: type, path: Path) -> None:
    """Write the fields that the dataclass `manifest_type` declares."""

    def to_dict(record: Any) -> dict[str, Any]:
        declared_fields = fields(VideoResult if isinstance(record, VideoResult) else record)
        content = {item.name: getattr(record, item.name) for item in declared_fields}
        if content.pop("file", None) is not None:
            content["masks"] = get_frames_filename(record.name)
        return content

    content = {"format_version": FORMAT_VERSION} | {f.name: getattr(manifest, f.name) for f in fields(manifest_type)}
    content.pop("review", None)
    # Unlike msgspec's encoder, `json` accepts the surrogates in a file name that is not UTF-8.
    path.write_text(json.dumps(content, default=to_dict, indent=1) + "\n", encoding="utf-8")


def write_manifest(manifest: ResultManifest, directory: Path) -> None:
    write_json_manifest(manifest, ResultManifest, directory / MANIFEST_FILENAME)


@contextmanager
def open_manifest(path: Path) -> Iterator[Any]:
    """Yield the JSON content of a manifest. A validation error in the block is raised as `InputError`."""
    directory = path.parent
    if not path.is_file():
        cause = f"it has no {path.name}; did the run finish?" if directory.is_dir() else "no such directory"
        if (directory / BATCH_MANIFEST_FILENAME).is_file():
            cause = "it is a batch, whose results are in its subdirectories"
        raise InputError(f"{directory} is not a vcoseg {path.stem}: {cause}")
    try:
        content = json.loads(path.read_text(encoding="utf-8"))
        if (version := content["format_version"]) > FORMAT_VERSION:
            raise InputError(
                f"{directory} has format_version {version}, and this vcoseg reads up to {FORMAT_VERSION}; "
                "upgrade vcoseg"
            )
        yield content
    except (msgspec.ValidationError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} is damaged: {error!r}") from error


def read_manifest(directory: Path) -> ResultManifest:
    """Read a result, and apply the directory's corrections to it."""
    prediction = read_prediction(directory)
    if not (review := read_corrections(directory, prediction.task)).task:
        return prediction
    from vcoseg.results.review import apply_corrections  # that module imports this one

    return apply_corrections(prediction, review)


def read_prediction(directory: Path) -> ResultManifest:
    with open_manifest(directory / MANIFEST_FILENAME) as content:
        for record in content["videos"]:
            record["file"] = FramesFile(
                directory / get_frames_filename(record["name"]), (record["width"], record["height"])
            )
            record.setdefault("likeness", None)
        manifest = msgspec.convert(content, ResultManifest)
        for video in manifest.videos:
            if not is_plain_filename(video.name):  # exports create files with this name
                raise ValueError(f"{video.name!r} is not a valid video name")
            if any(Path(file).anchor or ".." in Path(file).parts for file in video.side_files):
                raise ValueError(f"side_files of {video.name} has a path outside the result")
            if not video.file.path.is_file() or len(video.file) != video.frames:
                raise InputError(f"{video.file.path} is missing or truncated")
        return manifest


def is_plain_filename(name: str) -> bool:
    return Path(name).name == name and name not in ("", "..")
