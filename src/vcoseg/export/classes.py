"""Class directories: `<class>/<video>.<suffix>`, links to the sources or copies of them. No source is changed."""

import functools
import logging
import os
import shutil
from contextlib import suppress
from pathlib import Path

from vcoseg.execution.mapping import MapFunction
from vcoseg.export.clip import Clip
from vcoseg.export.dataset import Dataset
from vcoseg.export.events import find_events
from vcoseg.export.filenames import create_filename
from vcoseg.results.schema import Status
from vcoseg.results.video import VideoResult
from vcoseg.video.inputs import Unreadable, fold_filename, try_open_source

_EMPTY, _OTHER, _UNREADABLE = "empty", "other", "unreadable"

logger = logging.getLogger(__name__)


def write(dataset: Dataset, directory: Path, parallel_map: MapFunction) -> None:
    used_names, names = {_EMPTY, _OTHER, _UNREADABLE}, []
    for category in dataset.categories:
        names.append(create_filename(category, used_names))
        used_names.add(fold_filename(names[-1]))
    find_copies = functools.cache(lambda: _find_copies(dataset.export_directory / directory.name))

    def write_clip(clip: Clip) -> bool:
        """Return whether the clip's content still exists."""
        source, copy = clip.try_open_source(), dataset.options.copy
        path = Path((source or clip.video).path or "")
        exists = source is not None and source.fingerprint == clip.fingerprint
        if not exists and clip.fingerprint in find_copies():  # the earlier export may hold the only copy
            path, copy, exists = find_copies()[clip.fingerprint], True, True
        if exists or not (copy or path.exists()):  # a link works again when its card is mounted
            subdirectories = {names[event.category_id - 1] for event in find_events(dataset, clip)}
            for name in subdirectories or [_EMPTY if clip.video.status is Status.EMPTY else _OTHER]:
                _add_entry(path, directory / name / _get_entry_name(clip.video, clip.name, path), copy=copy)
        return exists

    clips = [clip for clip in dataset.clips if clip.video.path]
    if missing := [clip for clip, exists in zip(clips, parallel_map(write_clip, clips), strict=True) if not exists]:
        logger.warning("classes: %d clips are missing or have changed, such as %s", len(missing), missing[0].video.path)
    if array_count := len(dataset.clips) - len(clips):
        logger.warning("classes: %d videos were arrays, and have no file to link", array_count)
    for video in dataset.unreadable_videos:  # copying one may fail as reading it did
        if video.path and (path := Path(video.path)).is_file():
            with suppress(OSError):
                (directory / _UNREADABLE).mkdir(exist_ok=True)
                (directory / _UNREADABLE / _get_entry_name(video, video.name, path)).symlink_to(path)


def _get_entry_name(video: VideoResult, name: str, path: Path) -> str:
    suffix = "" if path.is_dir() else Path(video.path or "").suffix
    return name.removesuffix(suffix) + suffix


def _find_copies(directory: Path) -> dict[str, Path]:
    """Return the clips that an earlier export copied, by fingerprint."""
    paths = (path for path in directory.glob("*/*") if not any(map(Path.is_symlink, (path, *path.glob("*")))))
    sources = {path: try_open_source(path, 1) for path in paths}
    return {source.fingerprint: path for path, source in sources.items() if not isinstance(source, Unreadable)}


def _add_entry(source: Path, target: Path, *, copy: bool) -> None:
    """Link or copy a file, or each file of a frame directory."""
    if source.is_dir():
        for file in filter(Path.is_file, source.iterdir()):
            _add_entry(file, target / file.name, copy=copy)
        return
    target.parent.mkdir(parents=True, exist_ok=True)
    if not copy:
        with suppress(OSError):  # FAT has no links, and Windows requires a privilege for them
            target.symlink_to(source)
    if not target.is_symlink() and source.exists():
        shutil.copyfile(source, target)
        status = source.stat()  # some cameras record the capture time only there
        os.utime(target, ns=(status.st_atime_ns, status.st_mtime_ns))
