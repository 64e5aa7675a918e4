"""One video's part of a result."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import DTypeLike

from vcoseg.results.frames import Frame, FramesFile
from vcoseg.results.schema import Candidate, Span, Status, Track
from vcoseg.results.supervoxels import SUPERVOXELS, SuperVoxels, read_supervoxels
from vcoseg.results.trajectories import TRAJECTORIES, LabeledTrajectories, read_trajectories


@dataclass(frozen=True)
class VideoResult:
    """The tracks of the common classes in one video. Masks are non-empty exactly inside `spans`."""

    name: str
    path: str | None
    """The input's absolute path; `None` for an array."""
    frames: int
    width: int
    height: int
    status: Status
    confidence: float
    """The highest track confidence; 0 without tracks."""
    likeness: float | None
    """How well its best candidate matches a class or a text; `None` if there is nothing to compare."""
    warnings: tuple[str, ...]
    spans: tuple[Span, ...]
    tracks: tuple[Track, ...]
    passed_over: tuple[Candidate, ...]
    side_files: tuple[str, ...]
    """The paths of the sidecar files, relative to the result directory."""
    file: FramesFile = field(repr=False, compare=False)
    fingerprint: str | None = None
    """The hash of the input's content; `None` if it could not be opened, and in results of vcoseg 0.1.0."""
    shot_boundaries: tuple[int, ...] = ()
    """The indices of the analyzed frames that start a new shot, if the method records them."""
    capture_time: str | None = None
    """When the recording started, in ISO 8601, if the file's metadata has it."""
    still_ranges: tuple[tuple[int, int], ...] = ()
    """Half-open ranges of frames in which nothing changes. Each has the masks of its first frame throughout."""

    @property
    def directory(self) -> Path:
        """The result directory."""
        return self.file.path.parents[1]

    def get_input(self) -> Path | np.ndarray | None:
        """Return the path or the array from which the video's frames can be read, if there is one."""
        return Path(self.path) if self.path else None

    def frame(self, index: int) -> Frame:
        """Return one frame's time and instances. A negative index counts from the end."""
        if not -self.frames <= index < self.frames:
            raise IndexError(f"index must be from 0 to {self.frames - 1} for {self.name}, got {index}")
        return self.file[index % self.frames]

    def iter_frames(self) -> Iterator[Frame]:
        """Yield every frame in order."""
        return iter(self.file)

    def iter_trajectories(self) -> Iterator[LabeledTrajectories]:
        """Yield the trajectories of Guo et al.'s method, by chunk. Other methods have none."""
        return map(read_trajectories, self.get_sidecar_paths(TRAJECTORIES))

    def iter_supervoxels(self) -> Iterator[SuperVoxels]:
        """Yield the super-voxels and motion clusters of Chen et al.'s method, by chunk."""
        return map(read_supervoxels, self.get_sidecar_paths(SUPERVOXELS))

    def get_sidecar_paths(self, sidecar_directory: str) -> list[Path]:
        self.file.validate_unchanged()
        return [self.directory / name for name in self.side_files if name.startswith(f"{sidecar_directory}/")]

    def mask(self, index: int, track_id: int | None = None) -> np.ndarray:
        """Return the boolean `(height, width)` mask of all tracks in a frame, or of one track."""
        self._validate_track_id(track_id)
        return self.frame(index).compute_mask(track_id)

    def load_masks(self, track_id: int | None = None, *, frames: slice = slice(None)) -> np.ndarray:
        """Return the boolean `(T, height, width)` masks of all tracks, or of one track."""
        self._validate_track_id(track_id)
        return self._stack_frames(frames, bool, lambda frame: frame.compute_mask(track_id))

    def load_labels(self, *, frames: slice = slice(None)) -> np.ndarray:
        """Return `(T, height, width)` track ids, with 0 for the background, in the smallest unsigned type."""
        dtype = np.min_scalar_type(max((track.id for track in self.tracks), default=0))
        return self._stack_frames(frames, dtype, Frame.labels)

    def _stack_frames(self, frames: slice, dtype: DTypeLike, decode: Callable[[Frame], np.ndarray]) -> np.ndarray:
        indices = range(self.frames)[frames]
        stack = np.zeros((len(indices), self.height, self.width), dtype)
        for row, frame in enumerate(map(self.frame, indices)):
            if frame.instances:
                stack[row] = decode(frame)
        return stack

    def _validate_track_id(self, track_id: int | None) -> None:
        if track_id is not None and all(track.id != track_id for track in self.tracks):
            raise KeyError(f"{self.name} has no track {track_id}")
