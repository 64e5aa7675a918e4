"""A batch that is loaded from its directory."""

from __future__ import annotations  # so that `inspect.signature` does not need the optional packages

import functools
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from vcoseg.api.interop import NamedClass, VideoTracks, create_box_table, create_detections, create_track_table
from vcoseg.api.outputs import export_dataset
from vcoseg.api.result import Result, create_key_error, create_result, format_names, name_classes
from vcoseg.errors import InputError
from vcoseg.export.dataset import Clip, create_batch_dataset
from vcoseg.export.options import ExportOptions
from vcoseg.io.paths import parse_path
from vcoseg.results.batch_clips import get_class_labels, read_categories
from vcoseg.results.batch_table import BatchManifest, read_batch_manifest
from vcoseg.results.frames import create_overwritten_error
from vcoseg.results.manifest import read_manifest
from vcoseg.results.schema import SearchHit
from vcoseg.video.inputs import VideoLike

if TYPE_CHECKING:
    import pandas
    import supervision


@dataclass(frozen=True, repr=False)
class Batch(BatchManifest):
    """The results of a batch. Each group's masks stay in its own result directory."""

    folder: Path = field(compare=False)

    def __getitem__(self, label: str) -> Result:
        return self.result(label)

    def __iter__(self) -> Iterator[str]:
        """Yield the label of each group that has a result."""
        return (group.label for group in self.groups if not group.error)

    def result(self, label: str) -> Result:
        """Load one group's result. Its tables and detections have the batch's category ids and names."""
        groups = {group.label: group for group in self.groups}
        if label not in groups:
            raise create_key_error("label", label, groups)
        if groups[label].error:
            raise InputError(f"the group {label} failed: {groups[label].error}")
        manifest = read_manifest(path := self.folder / groups[label].folder)
        names, ids = read_categories(self, self.folder)
        # A class without a label gets an id above the categories, which no other group uses.
        classes = {i: NamedClass(i * len(names) + ids[label], name) for i, name in name_classes(manifest).values()}
        labels = get_class_labels(manifest, label)
        classes |= {class_id: NamedClass(ids[key], names[ids[key] - 1]) for class_id, key in labels.items()}
        return create_result(manifest, path, classes)

    def search(
        self, text: str | None = None, *, example: VideoLike | None = None, limit: int = 20, **options: Any
    ) -> list[SearchHit]:
        """Rank the tracks by a text, or by a photograph or clip. The options are `models` and `device`."""
        from vcoseg.api.search import search_tracks

        return search_tracks(self.folder, text, example=example, limit=limit, **options)

    def export(self, formats: str | Iterable[str], **options: Any) -> list[Path]:
        """Write all groups as one dataset whose categories are the labels. The options are those of `Result.export`."""
        self._validate_unchanged()
        return export_dataset(self.folder, create_batch_dataset(self, self.folder, ExportOptions(**options)), formats)

    def tabulate_tracks(self) -> pandas.DataFrame:
        """Return a table with a row for each track of any label, with the video names and ids of the exports."""
        return create_track_table(tracks for tracks, _ in self._clips.values())

    def tabulate_boxes(self) -> pandas.DataFrame:
        """Return a table with a row for each track of `tabulate_tracks` in each frame."""
        return create_box_table(tracks for tracks, _ in self._clips.values())

    def detections(self, video: str, index: int) -> supervision.Detections:
        """Return the tracks of every label in one frame. `video` is a name in `tabulate_tracks` and the exports."""
        if video not in self._clips:
            raise create_key_error("exported video", video, self._clips)
        tracks, clip = self._clips[video]
        return create_detections(tracks, clip.get_frame(index))

    @functools.cached_property
    def _clips(self) -> dict[str, tuple[VideoTracks, Clip]]:
        self._validate_unchanged()
        dataset = create_batch_dataset(self, self.folder, ExportOptions())
        classes = {index: NamedClass(index, name) for index, name in enumerate(dataset.categories, start=1)}
        return {
            clip.name: (VideoTracks(clip.name, clip.tracks.values(), classes, clip.iter_frames), clip)
            for clip in dataset.clips
        }

    def _validate_unchanged(self) -> None:
        if read_batch_manifest(self.folder).run_key != self.run_key:
            raise create_overwritten_error(self.folder)

    def __repr__(self) -> str:
        labels = format_names([group.label for group in self.groups])
        counts = f"rows={len(self.rows)}, failures={len(self.failures)}"
        return f"<Batch {self.task}: labels=[{labels}], {counts}, folder={str(self.folder)!r}>"

    def _repr_html_(self) -> str:
        from vcoseg.report.notebook import render_batch_html

        return render_batch_html(self, self.folder)


def load_batch(folder: str | os.PathLike[str]) -> Batch:
    """Open a batch directory. Raises `InputError` if it is unfinished, damaged or from a newer vcoseg."""
    path = parse_path(folder, "folder").absolute()
    return Batch(**vars(read_batch_manifest(path)), folder=path)
