"""Find the clips in directories and glob patterns, and warn about every path that is not used."""

import glob
import logging
import re
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from vcoseg.io.text import escape_control_characters
from vcoseg.video.image_file import IMAGE_SUFFIXES
from vcoseg.video.image_sequence import get_natural_sort_key

_logger = logging.getLogger(__name__)

# These apply only inside directories: a file that is named explicitly may have any suffix.
_VIDEO_SUFFIXES = re.compile(
    r"\.(26[456]|3g2|3gpp?|asf|avi|dav|divx|dv|f4v|flv|gif|h26[456]|hevc|ivf|m[124]v|m2ts?|mj2|mjpe?g|mkv|mod|mov|mp4"
    r"|mpe?g|mts|mxf|nut|og[mv]|qt|rm|rmvb|tod|ts|vob|webm|wmv|wtv|y4m)",
    re.IGNORECASE,
)
_SYSTEM_FILE_PREFIXES = ("._", "__MACOSX", "Thumbs.db", "desktop.ini")
_MAX_THUMBNAILS = 10
_MAX_EXAMPLES = 5
_OUTPUT_REASON = "vcoseg output directory, or inside one"


@dataclass
class _DirectoryTree:
    path: Path
    is_output: bool
    videos: list[Path] = field(default_factory=list)
    images: list[Path] = field(default_factory=list)
    children: list[_DirectoryTree] = field(default_factory=list)
    skipped: dict[Path, str] = field(default_factory=dict)

    @property
    def has_videos(self) -> bool:
        return bool(self.videos) or any(child.has_videos for child in self.children)

    def is_frame_directory(self, *, near_videos: bool) -> bool:
        """Frames may be stored with their source video. A few images are thumbnails if there are videos to use."""
        if len(self.images) > _MAX_THUMBNAILS:
            return len(self.videos) < 2
        min_images = 3 if any(child.images for child in self.children) else 1
        return len(self.images) >= min_images and not (near_videos or self.is_output)


class ClipFinder:
    """Lists clips (video files and frame directories), and collects the skipped paths for `log_skipped`."""

    def __init__(self, output_directory: Path | None = None) -> None:
        self._output_directory = output_directory and output_directory.resolve()
        self._skipped: dict[Path, str] = {}
        self.nested_clips: set[Path] = set()
        """The video files found in a subdirectory of a searched directory."""

    def expand_path(self, path: Path) -> list[Path]:
        """Expand a directory or a glob pattern. Any other path is returned as it is, for opening it to validate."""
        with suppress(OSError):
            if not path.exists():
                return self._expand_pattern(path.expanduser())
            if path.is_dir():
                tree = self._read_tree(path, set())
                return self._select_clips(tree) or ([] if tree.is_output else [path])
        return [path]

    def list_clips_by_label(self, root: Path) -> dict[str, list[Path]]:
        """List the clips in each subdirectory of `root`. Labels without clips are skipped."""
        tree = self._read_tree(root, None)
        self._skip([*tree.videos, *tree.images], "not in a label's subdirectory")
        self._skipped |= tree.skipped
        clips = {child.path.name: self._select_clips(child, allow_frames=False) for child in tree.children}
        self._skip((root / label for label in clips if not clips[label]), "label directory without clips")
        return {label: paths for label, paths in clips.items() if paths}

    def log_skipped(self, used_paths: Iterable[Path]) -> None:
        """Log one warning per reason, with a few example paths per suffix, and every path at debug level."""
        groups: defaultdict[str, defaultdict[str, list[Path]]] = defaultdict(lambda: defaultdict(list))
        used = {path.absolute() for path in used_paths}
        for path, reason in self._skipped.items():
            if path.absolute() not in used:
                groups[reason][re.sub(r"^\.\d+$", "", path.suffix.lower())].append(path)
                _logger.debug("skipped %r: %s", str(path), reason)
        for reason, paths_by_suffix in groups.items():
            examples = "; ".join(
                ", ".join(map(escape_control_characters, paths[:_MAX_EXAMPLES]))
                + (f" and {len(paths) - _MAX_EXAMPLES} more" if len(paths) > _MAX_EXAMPLES else "")
                for paths in paths_by_suffix.values()
            )
            _logger.warning("skipped (%s): %s", reason, examples)

    def _skip(self, paths: Iterable[Path], reason: str) -> None:
        for path in paths:
            self._skipped.setdefault(path, reason)

    def _expand_pattern(self, pattern: Path) -> list[Path]:
        matches = sorted(map(Path, glob.glob(str(pattern), recursive=True)), key=get_natural_sort_key)  # noqa: PTH207
        literal_depth = next((index for index, part in enumerate(pattern.parts) if re.search(r"[*?[]", part)), 0)
        # Directories before the first wildcard are named explicitly, and so are used even if vcoseg wrote them.
        parents = {parent for match in matches for parent in match.parents if len(parent.parts) >= literal_depth}
        outputs = set(filter(self._is_output_directory, parents))
        clips = []
        for match in matches:
            if outputs.intersection(match.parents[0 if match.is_dir() else 1 :]):
                self._skip([match], _OUTPUT_REASON)
            elif not match.is_dir():
                clips.append(match)
            elif found := self._select_clips(self._read_tree(match, set())):
                clips += found
            else:
                self._skip([match], "directory without clips")
        return list(dict.fromkeys(clips)) if matches else [pattern]

    def _read_tree(self, directory: Path, visited: set[Path] | None) -> _DirectoryTree:
        """`visited` holds resolved directories. If it is `None`, each subdirectory is traversed independently."""
        tree = _DirectoryTree(directory, self._is_output_directory(directory))
        for path in sorted(directory.iterdir(), key=get_natural_sort_key):
            is_video = _VIDEO_SUFFIXES.fullmatch(path.suffix)
            if path.name.startswith(_SYSTEM_FILE_PREFIXES):
                continue
            if path.name.startswith("."):
                tree.skipped |= {path: "hidden file"} if is_video else {}
            elif path.is_dir():
                self._add_subdirectory(tree, path, set() if visited is None else visited)
            elif is_video or path.suffix.lower() in IMAGE_SUFFIXES:
                (tree.videos if is_video else tree.images).append(path)
            else:
                tree.skipped[path] = "not a known video or image suffix"
        return tree

    def _add_subdirectory(self, tree: _DirectoryTree, path: Path, visited: set[Path]) -> None:
        target = path.resolve()
        if tree.is_output:  # vcoseg writes videos only into subdirectories, so those at the top level are the user's
            tree.skipped[path] = _OUTPUT_REASON
        elif target in visited or any(parent.resolve().is_relative_to(target) for parent in path.parents):
            tree.skipped[path] = "already listed under another path, through a symbolic link"
        else:
            visited.add(target)
            try:
                tree.children.append(self._read_tree(path, visited))
            except OSError as error:
                tree.skipped[path] = f"cannot be listed: {error.strerror}"

    def _select_clips(
        self, tree: _DirectoryTree, root: _DirectoryTree | None = None, *, allow_frames: bool = True
    ) -> list[Path]:
        """Select video files at any depth. A frame directory must be `root`, or a child of a `root` without videos."""
        root = root or tree
        is_clip = allow_frames and tree.is_frame_directory(near_videos=root.has_videos)
        if tree.is_output and not (is_clip or tree.videos):
            self._skip([tree.path], _OUTPUT_REASON)
            return []
        self._skipped |= tree.skipped
        if is_clip:
            self._skip([*tree.videos, *(child.path for child in tree.children)], "inside a frame directory")
            return [tree.path]
        if tree.videos:
            self._skip(tree.images, "images beside video files")
        elif tree.images:
            self._skip([tree.path], "its images are not used as frames unless this directory is named as a clip")
        self.nested_clips.update(() if tree is root else tree.videos)
        allow_frames = tree is root and not tree.videos
        nested = (self._select_clips(child, root, allow_frames=allow_frames) for child in tree.children)
        return [*tree.videos, *(clip for clips in nested for clip in clips)]

    def _is_output_directory(self, directory: Path) -> bool:
        """Manifests are checked too, because a copy of an output directory may lack its hidden files."""
        for filename in ("result.json", "batch.json"):
            with suppress(OSError), (directory / filename).open("rb") as file:
                if re.search(rb'"(vcoseg_version|run_key)"', file.read(4096)):
                    return True
        return (directory / ".written.json").exists() or directory.resolve() == self._output_directory
