"""Dense point trajectories, after Sundaram, Brox and Keutzer (ECCV 2010)."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from vcoseg.ops.images import get_size

_MAX_REMAP_POINTS = 32_000  # cv2.remap requires dimensions below 2 ** 15

type TrackingStep = tuple[np.ndarray, np.ndarray, np.ndarray]
"""A uint8 `(H, W)` frame, with the float32 `(H, W, 2)` flows to the next frame and back."""


@dataclass(frozen=True)
class TrackingParameters:
    """The defaults of the three tolerances are Sundaram et al.'s."""

    grid_step: int = 4
    min_frames: int = 8
    max_frames: int = 0
    """Trajectories end after between half and all of this many frames; 0 disables the limit."""
    min_cornerness: float = 0.3
    """The minimum smaller eigenvalue of a seed's structure tensor, as a fraction of the frame's mean."""
    consistency_tolerance: float = 0.5
    """The squared error, in pixels, that the forward-backward check allows a static point."""
    boundary_tolerance: float = 0.002
    boundary_growth: float = 0.01
    """The maximum squared flow gradient at a static point, and its increase per unit of squared speed."""


@dataclass(frozen=True, eq=False)
class Trajectories:
    """Point tracks of varying length. Trajectory `i` has the rows `offsets[i]` to `offsets[i + 1]` of `points_xy`."""

    start_frames: np.ndarray
    offsets: np.ndarray
    points_xy: np.ndarray
    """float32 `(p, 2)`: one point per frame, in pixels, with the top left pixel's center at 0, 0."""

    def __len__(self) -> int:
        return len(self.start_frames)

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.offsets)

    @functools.cached_property
    def trajectory_indices(self) -> np.ndarray:
        """int32 `(p,)`: each point's trajectory."""
        return np.repeat(np.arange(len(self), dtype=np.int32), self.lengths)

    @functools.cached_property
    def frames(self) -> np.ndarray:
        """int32 `(p,)`: each point's frame."""
        shifts = self.start_frames - self.offsets[:-1]
        return (np.arange(len(self.points_xy)) + shifts[self.trajectory_indices]).astype(np.int32)

    def points(self, index: int) -> np.ndarray:
        """Return one trajectory's points, as `(length, 2)`."""
        return self.points_xy[self.offsets[index] : self.offsets[index + 1]]

    def find_active(self, frame: int, until_frame: int | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Return the trajectories that exist from `frame` to `until_frame`, inclusive, and their rows in `frame`."""
        last = frame if until_frame is None else until_frame
        indices = np.flatnonzero((self.start_frames <= frame) & (self.start_frames + self.lengths > last))
        return indices, self.offsets[indices] + frame - self.start_frames[indices]

    def select(self, keep: np.ndarray) -> Trajectories:
        """Return the trajectories for which the boolean `(n,)` mask `keep` is true."""
        return Trajectories(
            self.start_frames[keep],
            lengths_to_offsets(self.lengths[keep]),
            self.points_xy[keep[self.trajectory_indices]],
        )


def lengths_to_offsets(lengths: np.ndarray) -> np.ndarray:
    """Return the int64 `(n + 1,)` boundaries of concatenated sequences with `(n,)` lengths."""
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])


def concatenate_trajectories(parts: Sequence[Trajectories]) -> Trajectories:
    return Trajectories(
        np.concatenate([part.start_frames for part in parts]),
        lengths_to_offsets(np.concatenate([part.lengths for part in parts])),
        np.concatenate([part.points_xy for part in parts]),
    )


def sample_bilinear(image: np.ndarray, points_xy: np.ndarray) -> np.ndarray:
    """Interpolate an image at float32 `(n, 2)` points."""
    values = np.empty((len(points_xy), *image.shape[2:]), image.dtype)
    for start in range(0, len(points_xy), _MAX_REMAP_POINTS):
        batch = np.s_[None, start : start + _MAX_REMAP_POINTS]
        values[batch] = cv2.remap(image, points_xy[batch], None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    return values


def seed_points(gray: np.ndarray, existing_xy: np.ndarray, step: int, min_cornerness: float) -> np.ndarray:
    """Return the float32 `(n, 2)` centers of the grid cells that are textured and contain no existing point."""
    cornerness = cv2.cornerMinEigenVal(gray, 5)
    is_seed = np.zeros((gray.shape[0] // step + 1, gray.shape[1] // step + 1), bool)
    is_textured = cornerness[step // 2 :: step, step // 2 :: step] > min_cornerness * cornerness.mean() + 1e-7
    is_seed[: is_textured.shape[0], : is_textured.shape[1]] = is_textured
    columns, rows = ((existing_xy + 0.5) // step).astype(int).T
    is_seed[rows, columns] = False
    return (np.argwhere(is_seed)[:, ::-1] * step + step // 2).astype(np.float32)


def advance_points(
    points_xy: np.ndarray, forward: np.ndarray, backward: np.ndarray, parameters: TrackingParameters
) -> tuple[np.ndarray, np.ndarray]:
    """Move `(n, 2)` points by the forward flow. Return their new positions and a boolean validity mask.

    A point is invalid if it leaves the image, fails the forward-backward check (an occlusion), or lies on a motion
    boundary, where it would drift to the other side.
    """
    step = sample_bilinear(forward, points_xy)
    moved = points_xy + step
    back = sample_bilinear(backward, moved)
    squared_speed = (step**2).sum(axis=1)
    max_error = 0.01 * (squared_speed + (back**2).sum(axis=1)) + parameters.consistency_tolerance
    is_consistent = ((step + back) ** 2).sum(axis=1) < max_error
    gradients = (cv2.Sobel(forward, cv2.CV_32F, *axis, ksize=1, scale=0.5) for axis in ((1, 0), (0, 1)))
    squared_gradient = sum((sample_bilinear(gradient, points_xy) ** 2).sum(axis=1) for gradient in gradients)
    is_inside = ((moved >= 0) & (moved <= np.subtract(get_size(forward), 1))).all(axis=1)
    is_smooth = squared_gradient <= parameters.boundary_growth * squared_speed + parameters.boundary_tolerance
    return moved, is_inside & is_consistent & is_smooth


class PointTracker:
    """Tracks a grid of points, reseeding empty cells in every frame."""

    def __init__(self, parameters: TrackingParameters) -> None:
        self._parameters = parameters
        self._points, self._ids = np.zeros((0, 2), np.float32), np.zeros(0, np.int64)
        self._start_frames = np.zeros(0, np.int64)
        self._history: list[tuple[np.ndarray, np.ndarray]] = []

    def advance_frame(self, step: TrackingStep | None) -> None:
        """Move to the next frame. A step of `None` is a shot boundary."""
        parameters, frame, ids, points = self._parameters, len(self._history), self._ids, self._points
        if step is None:
            self._history.append((ids, points))
            self._ids, self._points = ids[:0], points[:0]
            return
        gray, forward, backward = step
        seeds = seed_points(gray, points, parameters.grid_step, parameters.min_cornerness)
        ids, points = np.append(ids, len(self._start_frames) + np.arange(len(seeds))), np.concatenate([points, seeds])
        self._start_frames = np.append(self._start_frames, np.full(len(seeds), frame))
        self._history.append((ids, points))
        moved, is_valid = advance_points(points, forward, backward, parameters)
        if parameters.max_frames:
            # Staggered, so that points that were seeded together do not all end in the same frame.
            limits = parameters.max_frames - ids * 5 % (parameters.max_frames // 2 + 1)
            is_valid &= frame + 1 - self._start_frames[ids] < np.maximum(limits, parameters.min_frames)
        self._ids, self._points = ids[is_valid], moved[is_valid]

    def collect_trajectories(self) -> Trajectories:
        """Return the trajectories so far that have at least `min_frames` points."""
        ids, points = map(np.concatenate, zip(*self._history, (self._ids, self._points), strict=True))
        lengths = np.bincount(ids, minlength=len(self._start_frames))
        tracked = Trajectories(self._start_frames, lengths_to_offsets(lengths), points[np.argsort(ids, kind="stable")])
        return tracked.select(lengths >= self._parameters.min_frames)
