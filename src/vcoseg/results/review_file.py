"""The review file. A report saves one, and `corrections.json` is the one that accumulates a directory's reviews."""

import itertools
import json
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import UNSET, Meta, Struct, UnsetType, field

from vcoseg.errors import InputError, VcosegError
from vcoseg.io.atomic import atomic_write
from vcoseg.results.output_directory import BACKUP_DIRECTORY
from vcoseg.results.output_directory import CORRECTIONS_FILENAME as CORRECTIONS_FILENAME

type ClassKey = Annotated[str, Meta(pattern=r"\S")]
"""A class's distinct name in the prediction, a batch's label, or the name of a class that a review added."""
type FrameIndex = Annotated[int, Meta(ge=0)]


class _Record(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    pass


class TrackAnchor(_Record, frozen=True):
    """Identifies a track in any run on the same video, whatever ids that run assigns."""

    track: int
    boxes: tuple[tuple[FrameIndex, int, int, int, int], ...]
    """A frame index and the track's `box_xyxy` in it, for a few frames."""
    class_key: ClassKey | None = field(default=None, name="class")


class ClassMember(_Record, frozen=True):
    """One of the tracks that identify a class in any run."""

    clip: str
    anchor: TrackAnchor
    fingerprint: str | None = None


class ClassCorrection(_Record, frozen=True):
    """`UNSET` leaves an earlier review's value in effect, and `None` restores the prediction."""

    class_key: ClassKey = field(name="class")
    name: ClassKey | UnsetType | None = UNSET
    merge_into: ClassKey | UnsetType | None = UNSET
    members: tuple[ClassMember, ...] = ()


class Correction(_Record, frozen=True):
    """A decision on a clip or one of its tracks, in all frames or in a half-open range."""

    clip: str
    track: int | None = None
    frames: tuple[FrameIndex, FrameIndex] | None = None
    decision: Literal["accept", "reject", "restore"] | None = None
    class_key: ClassKey | None = field(default=None, name="class")
    """The class to move to. A move also accepts."""
    label: str | None = None
    """The clip's group, in a batch."""
    other_labels: bool = False
    """In a batch, whether `track` is one that the search for the other labels found."""
    fingerprint: str | None = None
    anchors: tuple[TrackAnchor, ...] | None = None
    """The tracks that the decision was made on. If it is `None`, `clip` and `track` refer to the present result."""

    def __post_init__(self) -> None:
        if self.decision is None and self.class_key is None:
            raise ValueError("a correction requires `decision` or `class`")
        if self.class_key and self.decision not in (None, "accept"):
            raise ValueError(f"`class` cannot be combined with the decision {self.decision}")
        if self.frames and self.frames[0] >= self.frames[1]:
            raise ValueError(f"`frames` must be [start, end] with start < end, got {list(self.frames)}")


class Review(_Record, frozen=True, omit_defaults=False):
    format_version: Literal[1] = 1
    task: str | None = None
    label: str | None = None
    """The group that all corrections belong to, in a batch."""
    classes: tuple[ClassCorrection, ...] = ()
    corrections: tuple[Correction, ...] = ()

    def list_anchored_clips(self) -> list[tuple[str, str | None]]:
        """Return the name and fingerprint of each clip that a report, or an earlier review, identified by content."""
        members = [(member.clip, member.fingerprint) for item in self.classes for member in item.members]
        return members + [(item.clip, item.fingerprint) for item in self.corrections if item.anchors is not None]


def parse_review(content: Any, origin: object) -> Review:
    """Validate the JSON value of a review. Errors name `origin`."""
    try:
        return msgspec.convert(content, Review)
    except msgspec.ValidationError as error:
        raise InputError(f"{origin} is not a valid review: {error}") from error


def read_review(path: Path) -> Review:
    try:
        return parse_review(json.loads(path.read_bytes()), path)
    except OSError as error:
        raise InputError(f"cannot read the review file {path}: {error.strerror}") from error
    except ValueError as error:
        raise InputError(f"{path} is not a valid review: it is not JSON: {error}") from error


def read_corrections(directory: Path, task: str | None = None) -> Review:
    """Return the corrections that a directory holds. Those made on another task than `task` do not count."""
    path = directory / CORRECTIONS_FILENAME
    try:
        review = read_review(path) if path.is_file() else Review()
    except InputError as error:  # a run would take that for a damaged result, and replace it
        raise VcosegError(f"{error}; repair or delete that file") from error
    return review if task in (None, review.task) else Review()


def write_review(review: Review, path: Path) -> None:
    with atomic_write(path) as partial_path:
        partial_path.write_text(json.dumps(msgspec.to_builtins(review)) + "\n", encoding="utf-8")


def back_up_review(review: Review, directory: Path) -> Path:
    """Write corrections that are about to be removed into the backup directory, and return that file."""
    backup = next(path for n in itertools.count(1) if not (path := directory / BACKUP_DIRECTORY / str(n)).exists())
    write_review(review, backup / CORRECTIONS_FILENAME)
    return backup / CORRECTIONS_FILENAME


def copy_corrections(source: Path, destination: Path) -> None:
    """Give the result directory `destination` the corrections of `source`, and back up any others that it holds."""
    review, replaced = read_corrections(source), read_corrections(destination)
    if replaced not in (review, Review()):
        back_up_review(replaced, destination)
        (destination / CORRECTIONS_FILENAME).unlink()
    if review != Review():
        write_review(review, destination / CORRECTIONS_FILENAME)
