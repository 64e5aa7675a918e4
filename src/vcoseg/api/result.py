"""A result that is loaded from its directory, and can copy and export itself."""

from __future__ import annotations  # so that `inspect.signature` does not need the optional packages

import dataclasses
import difflib
import os
import shutil
import weakref
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from vcoseg.api.interop import NamedClass, create_box_table, create_track_table
from vcoseg.api.video_result import VideoResult, render_stale_notice
from vcoseg.errors import InputError
from vcoseg.io.paths import parse_path
from vcoseg.results.class_names import assign_distinct_names
from vcoseg.results.directory_record import MANIFEST_FILENAME, get_entry_name, read_record
from vcoseg.results.frames import create_overwritten_error
from vcoseg.results.manifest import ResultManifest, get_frames_filename, read_manifest
from vcoseg.results.output_directory import lock_output_directory, validate_output_directory
from vcoseg.results.review import get_predicted_video
from vcoseg.results.review_file import copy_corrections
from vcoseg.results.schema import SearchHit
from vcoseg.video.inputs import VideoLike

if TYPE_CHECKING:
    import pandas

_MAX_LISTED_NAMES = 5


@dataclass(frozen=True, repr=False)
class Result(ResultManifest):
    """What some videos have in common. Masks stay in `folder` and are read frame by frame."""

    videos: tuple[VideoResult, ...]
    folder: Path = field(compare=False)
    _exported_paths: set[Path] = field(default_factory=set, compare=False)

    def __getitem__(self, name: str) -> VideoResult:
        """Return the video with this name."""
        for video in self.videos:
            if video.name == name:
                return video
        raise create_key_error("video", name, self)

    def __iter__(self) -> Iterator[str]:
        """Yield the names of the videos."""
        return (video.name for video in self.videos)

    def with_videos(self, videos: Mapping[str, VideoLike]) -> Result:
        """Return this result, reading the frames of the named videos from the given arrays or paths.

        Exports and overlays raise `InputError` if one is not the video that was segmented.
        """
        if unknown := videos.keys() - set(self):
            raise create_key_error("video", unknown.pop(), self)
        inputs = {
            name: value if isinstance(value, np.ndarray) else parse_path(value, name).absolute()
            for name, value in videos.items()
        }
        attached = (dataclasses.replace(video, _input=inputs.get(video.name, video._input)) for video in self.videos)
        return dataclasses.replace(self, videos=tuple(attached))

    def tabulate_tracks(self) -> pandas.DataFrame:
        """Return a table with a row for each track of each video."""
        return create_track_table(video.get_tracks() for video in self.videos)

    def tabulate_boxes(self) -> pandas.DataFrame:
        """Return a table with a row for each track in each frame of each video."""
        return create_box_table(video.get_tracks() for video in self.videos)

    def save(self, out: str | os.PathLike[str], *, overwrite: bool = False) -> Result:
        """Copy the result, with its report and exports, into the directory `out`, and return that copy.

        If `out` already holds this result, only the outputs that it lacks are added, unless `overwrite` is set.
        """
        self._validate_unchanged()
        path = parse_path(out, "out").absolute()
        if path.resolve() != self.folder.resolve():
            self._copy_files(path, overwrite=overwrite)
        return load(path).with_videos({video.name: video._input for video in self.videos if video._input is not None})

    def _copy_files(self, path: Path, *, overwrite: bool) -> None:
        validate_output_directory(path, overwrite=overwrite or try_load(path) == self)
        source = read_record(self.folder)
        files = {MANIFEST_FILENAME, *source.files}
        files |= {file for video in self.videos for file in (get_frames_filename(video.name), *video.side_files)}
        with lock_output_directory(path) as directory, directory.create_staging_directory() as staged:
            directory.validate_replaceable([], [Path(video.path) for video in self.videos if video.path])
            is_update = not overwrite and (path / MANIFEST_FILENAME).exists()
            skipped = {entry.name for entry in path.iterdir()} if is_update else set()
            files = {file for file in files if get_entry_name(file) not in skipped and (self.folder / file).is_file()}
            exports = {name: record for name, record in source.exports.items() if name not in skipped}
            for name in exports:  # with their empty directories
                shutil.copytree(self.folder / name, staged / name, copy_function=lambda *_: None)
            for file in files:
                (staged / file).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(self.folder / file, staged / file, follow_symlinks=False)
            directory.publish(staged, not is_update, keep_edits=False, exports=exports)
            with directory.update_record() as record:  # an edited file must count as edited in the copy too
                record.files |= {file: source.files[file] for file in files & source.files.keys()}
            copy_corrections(self.folder, path)

    def search(
        self, text: str | None = None, *, example: VideoLike | None = None, limit: int = 20, **options: Any
    ) -> list[SearchHit]:
        """Rank the tracks by a text, or by a photograph or clip. The options are `models` and `device`."""
        from vcoseg.api.search import search_tracks

        return search_tracks(self.folder, text, example=example, limit=limit, **options)

    def export(self, formats: str | Iterable[str], **options: Any) -> list[Path]:
        """Write each format into `folder/<format>`, and return those directories. Edited files are preserved.

        The options are the fields of `ExportOptions`. The returned directories outlive a temporary result.
        """
        from vcoseg.api.outputs import export_dataset
        from vcoseg.export.dataset import create_dataset
        from vcoseg.export.options import ExportOptions

        self._validate_unchanged()
        paths = export_dataset(self.folder, create_dataset(self, ExportOptions(**options), {}), formats)
        self._exported_paths.update(paths)
        return paths

    def _validate_unchanged(self) -> None:
        for video in self.videos:
            get_predicted_video(video).file.validate_unchanged()
        if load(self.folder).run_key != self.run_key:
            raise create_overwritten_error(self.folder)

    def __repr__(self) -> str:
        found = f"found in {sum(bool(video.tracks) for video in self.videos)} of {len(self.videos)} videos"
        classes = format_names([item.name for item in self.classes])
        return f"<Result {self.task}: classes=[{classes}], {found}, folder={str(self.folder)!r}>"

    def _repr_html_(self) -> str:
        from vcoseg.report.notebook import render_result_html

        return render_stale_notice(self.videos) or render_result_html(self)


def format_names(names: Sequence[object]) -> str:
    return ", ".join([*map(repr, names[:_MAX_LISTED_NAMES]), *["..."] * (len(names) > _MAX_LISTED_NAMES)])


def create_key_error(noun: str, name: object, names: Iterable[str]) -> KeyError:
    choices = list(names)
    choices = difflib.get_close_matches(str(name), choices) or choices
    return KeyError(f"there is no {noun} {name!r}; did you mean {format_names(choices)}?")


def load(folder: str | os.PathLike[str]) -> Result:
    """Open a result directory. Raises `InputError` if it is unfinished, damaged or from a newer vcoseg."""
    path = parse_path(folder, "folder").absolute()
    manifest = read_manifest(path)
    return create_result(manifest, path, name_classes(manifest))


def name_classes(manifest: ResultManifest) -> dict[int, NamedClass]:
    names = assign_distinct_names({item.id: item.name for item in manifest.classes}, manifest.task)
    return {class_id: NamedClass(class_id, name) for class_id, name in names.items()}


def create_result(manifest: ResultManifest, path: Path, classes: Mapping[int, NamedClass]) -> Result:
    context = dataclasses.replace(manifest, videos=(), splits={})
    videos = tuple(VideoResult(**vars(video), _manifest=context, _classes=classes) for video in manifest.videos)
    return Result(**vars(dataclasses.replace(manifest, videos=videos)), folder=path)


def try_load(path: Path) -> Result | None:
    with suppress(InputError):
        return load(path)
    return None


def load_temporary(path: Path) -> Result:
    """Open a result that is deleted when it and all its videos have been garbage-collected."""
    result, token = load(path), _LifetimeToken()
    weakref.finalize(token, _delete_temporary, path, result._exported_paths)
    for video in result.videos:
        weakref.finalize(video.file, id, token)  # references the token while the file is alive
    return result


class _LifetimeToken:
    pass


def _delete_temporary(path: Path, exported_paths: set[Path]) -> None:
    for entry in set(path.glob("*")) - exported_paths if exported_paths else [path]:
        if entry.is_file():
            entry.unlink()
        else:
            shutil.rmtree(entry, ignore_errors=True)
