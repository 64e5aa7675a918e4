"""A batch's manifest, and its table with one row for each clip and label."""

from dataclasses import KW_ONLY, dataclass, field, fields
from pathlib import Path

import msgspec

from vcoseg.io.tables import write_table
from vcoseg.results.manifest import ResultManifest, is_plain_filename, open_manifest
from vcoseg.results.output_directory import BATCH_MANIFEST_FILENAME
from vcoseg.results.schema import Status
from vcoseg.results.time_ranges import get_video_range
from vcoseg.results.video import VideoResult
from vcoseg.video.label_list import Excerpt

TABLE_FILENAME = "clips.csv"
FAILED = "failed"
"""The status of a clip that is missing from its group's result, because the group failed."""
UNCHECKED = "unchecked"
"""The status of a clip that has neither a query nor another distinct, readable clip to be compared with."""


@dataclass(frozen=True)
class Row:
    label: str
    name: str
    """The video's name in its group's result."""
    path: str
    split: str | None
    status: str
    doubt: float | None
    """The mislabel score, in [0, 1]. It ranks clips, and is `None` for a clip that was not compared."""
    confidence: float
    first_seconds: float | None
    last_seconds: float | None
    most_instances: int
    note: str
    holds: tuple[str, ...] = ()
    """The batch's other labels that were found in the clip."""
    start_seconds: float | None = None
    end_seconds: float | None = None
    """The range that the label list gives, if any."""
    review: str = ""
    """The reviewer's decision on the clip, if any."""


@dataclass(frozen=True)
class Group:
    label: str
    folder: str
    """The name of its result directory, within the batch's."""
    error: str | None = None
    """Why it has no result."""
    has_other_labels_result: bool = False
    """Whether its clips were searched for the other labels, into `other-labels/<folder>`."""


@dataclass(frozen=True)
class BatchManifest:
    """The content of `batch.json`."""

    task: str
    run_key: str
    groups: tuple[Group, ...]
    rows: tuple[Row, ...]
    """One for each clip and label, by descending `doubt`."""
    _: KW_ONLY
    categories: tuple[str, ...] = ()
    """The label of each exported category. A removed label keeps its position."""
    splits: dict[str, str] = field(default_factory=dict)
    """The automatic split of each clip that the batch has had, by fingerprint."""

    @property
    def failures(self) -> list[Row]:
        """The rows of the clips that were unreadable, or whose group failed."""
        return [row for row in self.rows if row.status in (FAILED, Status.UNREADABLE)]


def read_batch_manifest(directory: Path) -> BatchManifest:
    with open_manifest(directory / BATCH_MANIFEST_FILENAME) as content:
        content.setdefault("categories", [group["label"] for group in content["groups"]])
        manifest = msgspec.convert(content, BatchManifest)
        if not all(is_plain_filename(group.folder) for group in manifest.groups):
            raise ValueError("the directory of a group is outside the batch")
        return manifest


def get_label_class_ids(result: ResultManifest) -> list[int]:
    """Return the classes that represent a group's label: all queried ones, or else the best supported one."""
    return [common_class.id for common_class in result.classes][: None if _has_query(result) else 1]


def is_unchecked(result: ResultManifest) -> bool:
    """Whether a group has neither two distinct, readable clips nor a query to confirm its label."""
    readable = (video for video in result.videos if video.status is not Status.UNREADABLE)
    contents = {(video.fingerprint or video.name, get_video_range(result.options, video.name)) for video in readable}
    return len(contents) < 2 and not _has_query(result)


def _has_query(result: ResultManifest) -> bool:
    return bool(result.text_queries or any(map(result.options.get, ("like", "example"))))


def get_excerpt(result: ResultManifest, video: VideoResult) -> Excerpt:
    """Return the path and range with which the label list gave a video of a group."""
    return Excerpt(Path(video.path or ""), *result.options.get("ranges", {}).get(video.name, ()))


def write_batch_table(manifest: BatchManifest, directory: Path) -> None:
    rows = ((vars(row) | {"holds": "|".join(row.holds)}).values() for row in manifest.rows)
    write_table(directory / TABLE_FILENAME, [column.name for column in fields(Row)], rows)
