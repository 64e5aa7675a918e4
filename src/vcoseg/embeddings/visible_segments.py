"""A visible segment is a gap-free run of a track. Its windows are the rows by which actions are matched."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from vcoseg.embeddings.action import WindowParameters, describe_windows, get_window_starts
from vcoseg.embeddings.motion_features import STEPS_PER_SECOND, MotionFeatures
from vcoseg.embeddings.semantic import compute_action_profiles
from vcoseg.models.vocabulary import load_vocabulary
from vcoseg.ops.vectors import l2_normalize, softmax
from vcoseg.tracking.table import TrackTable

_MAX_SEGMENT_STEPS = 120 * STEPS_PER_SECOND  # bounds memory
_MOVEMENT_SECTIONS = ("locomotion", "posture")  # unlike an activity, these have no tools or setting that a crop shows


class Windows(NamedTuple):
    """A row for each window."""

    descriptors: np.ndarray
    mirrored_descriptors: np.ndarray
    speeds: np.ndarray
    """In body lengths per 25 distinct steps, because the noise of flow is per frame."""
    periodicity: np.ndarray
    """The highest similarity to a nearby window of the same segment that does not overlap it."""
    semantic: np.ndarray
    activities: np.ndarray
    profiles: np.ndarray
    """CLIP's embedding, its posterior over activities, and its profile, from the crops nearest in time."""
    scenes: np.ndarray
    segment_lengths: np.ndarray
    """In distinct steps, which are frames up to 25 per second."""
    tracks: np.ndarray

    def select(self, rows: np.ndarray) -> Windows:
        return Windows(*(column[rows] for column in self))

    @classmethod
    def concatenate(cls, parts: Sequence[Windows]) -> Windows:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


@dataclass(frozen=True, eq=False)
class VisibleSegment:
    track: int
    frames: np.ndarray
    """`(n, 2)`: for each 25th of a second, the frames between which it falls."""
    window_centers: np.ndarray
    """In those steps."""
    windows: Windows


class _Run(NamedTuple):
    """Consecutive steps of one tracklet."""

    features: MotionFeatures
    seconds: np.ndarray
    arrays: Mapping[str, np.ndarray]


def iter_visible_segments(table: TrackTable, track: int, parameters: WindowParameters) -> Iterator[VisibleSegment]:
    runs: list[_Run] = []
    end_seconds, max_gap = -np.inf, parameters.max_gap_seconds
    for index in table.get_tracklet_indices(track):
        arrays = table.load_tracklet(index)
        features, seconds = MotionFeatures(*(arrays[name] for name in MotionFeatures._fields)), arrays["step_seconds"]
        gaps = np.flatnonzero(seconds[1:, 0] - seconds[:-1, 1] > max_gap) + 1
        for first, last in itertools.pairwise([0, *gaps.tolist(), len(seconds)] if len(seconds) else []):
            if seconds[first, 0] - end_seconds > max_gap or sum(len(run.seconds) for run in runs) > _MAX_SEGMENT_STEPS:
                yield from _create_segment(track, runs, parameters)
                runs = []
            # Resample to 25 steps per second. A frame that is shown for long counts as a short step.
            elapsed = np.cumsum(np.diff(seconds[first:last]).clip(max=max_gap / 2)) * STEPS_PER_SECOND
            steps = first + np.searchsorted(elapsed, np.arange(0.5, elapsed[-1]))
            runs.append(_Run(features.select(steps), seconds[steps, 0], arrays))
            end_seconds = seconds[last - 1, 1]
    yield from _create_segment(track, runs, parameters)


def _create_segment(track: int, runs: Sequence[_Run], parameters: WindowParameters) -> Iterator[VisibleSegment]:
    if (step_count := sum(len(run.seconds) for run in runs)) < parameters.min_segment_steps:
        return
    features = MotionFeatures(*map(np.concatenate, zip(*(run.features for run in runs), strict=True)))
    starts = get_window_starts(step_count, parameters)
    descriptors, speeds = describe_windows(features, starts, parameters)
    mirrored, _ = describe_windows(features.mirror(), starts, parameters)

    distances = np.abs(starts[:, None] - starts)
    # If no window is disjoint from one, the farthest is used, unless they share most of their frames.
    is_disjoint = distances >= distances.max(axis=1, keepdims=True).clip(
        parameters.step_count / 2, parameters.step_count
    )
    is_near = distances <= parameters.max_period_seconds * STEPS_PER_SECOND
    periodicity = np.where(is_disjoint & is_near, descriptors @ descriptors.T, 0).max(axis=1)

    def concatenate(name: str) -> np.ndarray:
        return np.concatenate([run.arrays[name] for run in runs])

    centers = starts + (min(parameters.step_count, step_count) - 1) / 2
    offsets = np.concatenate([run.seconds for run in runs])[centers.astype(int), None] - concatenate("crop_seconds")
    weights = softmax(-((offsets / parameters.semantic_seconds) ** 2) / 2).astype(np.float32)
    semantic, logits = weights @ concatenate("crop_embeddings"), weights @ concatenate("crop_log_posteriors")
    scene = l2_normalize(np.sum([run.arrays["scene_embedding"] for run in runs], axis=0, dtype=np.float32))
    scenes, tracks = np.tile(scene, (len(starts), 1)), np.full(len(starts), track)
    lengths = np.full(len(starts), len(np.unique(features.frames[:, 0])), np.float32)
    speeds = speeds * step_count / lengths
    activities = softmax(logits)[:, ~np.isin(load_vocabulary("action").sections, _MOVEMENT_SECTIONS)]
    meanings = semantic, activities, compute_action_profiles(logits)
    windows = Windows(descriptors, mirrored, speeds, periodicity, *meanings, scenes, lengths, tracks)
    yield VisibleSegment(track, features.frames, centers, windows)
