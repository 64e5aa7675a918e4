"""The input of every exporter: clips with filtered tracks, and categories that span a whole result or batch."""

import dataclasses
import functools
import itertools
import logging
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from vcoseg.errors import InputError, format_option
from vcoseg.export.clip import Clip, Part
from vcoseg.export.options import ExportOptions
from vcoseg.export.splits import SplitRequest, assign_splits, get_categories, read_yolo_splits
from vcoseg.io.cache import compute_key
from vcoseg.results.batch_clips import read_batch_clips
from vcoseg.results.batch_table import BatchManifest
from vcoseg.results.class_names import assign_distinct_names
from vcoseg.results.manifest import ResultManifest
from vcoseg.results.other_labels import is_other_labels_result
from vcoseg.results.review import correct_categories, get_prediction, read_label_names
from vcoseg.results.schema import Status, Track
from vcoseg.results.video import VideoResult
from vcoseg.video.source import Source, Timeline

# The files that belong to one clip. The groups are the part before the split, the clip's name, and the remainder.
_CLIP_FILE_PATTERNS = (
    re.compile(r"(yolo(?:-boxes)?/\w+)/\w+/(.+)(_\d+\.\w+)"),
    re.compile(r"(mot)/(.+)(/gt/gt\.txt)"),
    re.compile(r"(?!classes/)(.+)/([^/]+)(/\d+(?:-\d+)?\.\w+)"),
    re.compile(r"(mot|cutout|vtt|otio)/([^/]+)(\.\w+)"),
)

logger = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Dataset:
    clips: Sequence[Clip]
    categories: Sequence[str]
    options: ExportOptions
    directory: Path
    """That of the result or batch."""
    unreadable_videos: Sequence[VideoResult]
    splits: dict[str, str] = field(default_factory=dict)
    """The automatic splits, by fingerprint, including those of removed clips."""
    varied_frames: dict[Clip, set[int]] = field(default_factory=dict)
    """Caches the frames that the option `max_frames` selects, which takes a decoding pass."""

    def __post_init__(self) -> None:
        if self.export_directory.resolve() == self.directory.resolve():  # so the record stays valid if it is moved
            object.__setattr__(self, "options", dataclasses.replace(self.options, destination=None))

    @property
    def export_directory(self) -> Path:
        return Path(self.options.destination or self.directory)

    def get_label(self, track: Track) -> str:
        return self.categories[track.class_id - 1]

    @functools.cached_property
    def _clip_keys(self) -> dict[str, str]:
        def list_categories(clip: Clip) -> list[int]:  # an edit stays in use when the batch gains a label
            parts = (part for part in clip.parts if not is_other_labels_result(part.manifest))
            return sorted({part.categories[track.class_id] for part in parts for track in _sort_tracks(part)})

        return {
            clip.name: compute_key(
                clip.fingerprint,
                Path(clip.video.path or clip.name).name,
                list_categories(clip),
                *(self.categories if self.options.classes else ()),  # an edited label holds the ids of one order
            )
            for clip in self.clips
        }

    def get_file_identity(self, file: str) -> str | None:
        """Identify an exported file by its clip's content, file name and labels, and by its frame."""
        for pattern in _CLIP_FILE_PATTERNS:
            if (match := pattern.fullmatch(file)) and match[2] in self._clip_keys:
                return f"{match[1]}/{self._clip_keys[match[2]]}{match[3]}"
        return None


def create_dataset(
    result: ResultManifest, options: ExportOptions, opened: Mapping[str, tuple[Source, Timeline]]
) -> Dataset:
    """Create the dataset of one result. A category is named after its text query, its class, or else the task."""
    prediction = get_prediction(result)
    class_ids = get_categories(prediction)
    categories = {class_id: index for index, class_id in enumerate(class_ids, start=1) if class_id}
    names: dict[int, str | None] = dict.fromkeys(range(1, max(len(class_ids), 1) + 1))
    names |= {categories[common_class.id]: common_class.name for common_class in prediction.classes}
    names |= enumerate(result.text_queries, start=1)
    distinct_names = list(assign_distinct_names(names, result.task).values())
    predicted_names = {class_id: distinct_names[index - 1] for class_id, index in categories.items()}
    distinct_names, categories = correct_categories(result, distinct_names, categories)
    corrected_ids = {name: result.review.class_ids.get(key, key) for key, name in predicted_names.items()}
    renames = {name: distinct_names[categories[key] - 1] for name, key in corrected_ids.items() if key in categories}
    manifest = dataclasses.replace(result, videos=(), splits={})
    clips = [
        Clip(video.name, [Part(video, manifest, categories)], options.min_confidence, opened=opened.get(video.name))
        for video in result.videos
        if video.status is not Status.UNREADABLE
    ]
    unreadable = [video for video in result.videos if video.status is Status.UNREADABLE]
    dataset = Dataset(clips, distinct_names, options, result.videos[0].directory, unreadable)
    return _select_classes(_assign_splits(dataset, result.splits), renames)


def create_batch_dataset(batch: BatchManifest, directory: Path, options: ExportOptions) -> Dataset:
    """Create one dataset of all readable, checked clips. Only the classes that represent a label are exported."""
    categories, batch_clips, unreadable = read_batch_clips(batch, directory)
    clips = [
        Clip(name, [Part(*part) for part in parts], options.min_confidence, split) for name, split, parts in batch_clips
    ]
    dataset = _assign_splits(Dataset(clips, categories, options, directory, unreadable), batch.splits)
    return _select_classes(dataset, read_label_names(directory, batch.categories) if options.classes else {})


def _assign_splits(dataset: Dataset, history: Mapping[str, str]) -> Dataset:
    clips = dataset.clips
    if not history and not any(clip.split for clip in clips):
        exported = read_yolo_splits(dataset.directory)
        history = {clip.fingerprint: exported[clip.name] for clip in clips if clip.name in exported}
    requests = [
        SplitRequest(
            clip.name,
            clip.fingerprint,
            next((part.categories[track.class_id] for part in clip.parts for track in _sort_tracks(part)), None),
            clip.split,
        )
        for clip in clips
    ]
    splits, history = assign_splits(requests, history)
    clips = [dataclasses.replace(clip, assigned_split=split) for clip, split in zip(clips, splits, strict=True)]
    return dataclasses.replace(dataset, clips=clips, splits=history)


def _sort_tracks(part: Part) -> list[Track]:
    """Return the part's exported tracks, by category id."""
    tracks = (track for track in part.video.tracks if track.class_id in part.categories)
    return sorted(tracks, key=lambda track: part.categories[track.class_id])


def _select_classes(dataset: Dataset, renames: Mapping[str, str]) -> Dataset:
    """Apply the option `classes`. A name that the dataset lacks keeps its id, so that datasets can share one order.

    `renames` maps predicted names to a review's, so that an export that is updated after a review keeps its classes.
    """
    if not (texts := dataset.options.classes):
        return dataset
    known = dataset.categories
    lists = ([text] if text in known or text in renames else map(str.strip, text.split(",")) for text in texts)
    requested = filter(None, itertools.chain(*lists))
    names = list(dict.fromkeys(name if name in known else renames.get(name, name) for name in requested))
    option, choices = format_option("classes"), ", ".join(map(repr, known))
    ids = {index: names.index(name) + 1 for index, name in enumerate(known, start=1) if name in names}
    if not ids:
        raise InputError(f"{option} names no class of this result, got {list(texts)}; choose from: {choices}")
    if unknown := [name for name in names if name not in known]:
        logger.warning("%s: %s will have no annotations; the classes are %s", option, unknown, choices)

    def select_categories(part: Part) -> Part:
        return part._replace(categories={key: ids[old] for key, old in part.categories.items() if old in ids})

    clips = [dataclasses.replace(clip, parts=list(map(select_categories, clip.parts))) for clip in dataset.clips]
    return dataclasses.replace(dataset, clips=clips, categories=names)
