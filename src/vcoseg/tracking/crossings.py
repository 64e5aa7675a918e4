"""Undo identity switches between similar instances that cross, by assuming that velocity is continuous."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from vcoseg.detection.objectness import Regions, Shot
from vcoseg.ops.masks import compute_centroid, dilate_mask


@dataclass(frozen=True)
class CrossingParameters:
    min_similarity: float = 0.8
    """SAM's memory tells less similar instances apart."""
    max_cost_ratio: float = 0.5
    """Two tracks are swapped if that reduces their deviation from constant velocity to this fraction."""


def repair_crossings(shot: Shot, tracks: Sequence[Regions], parameters: CrossingParameters) -> list[Regions]:
    tracks = list(tracks)

    def get_velocity(track: Regions, index: int) -> np.ndarray:
        return np.median(shot.keyframes[index].velocity[track[index].mask], axis=0)

    def has_stopped(track: Regions, i: int, j: int) -> bool:
        speeds = [np.linalg.norm(get_velocity(track, k)) for k in range(i, j) if k in track]
        return bool(min(speeds) < parameters.max_cost_ratio * speeds[0])

    def compute_cost(before: Regions, after: Regions, i: int, j: int) -> float:
        frame_count = shot.keyframes[j].frame_offset - shot.keyframes[i].frame_offset
        displacement = compute_centroid(after[j].mask) - compute_centroid(before[i].mask)
        velocities = get_velocity(before, i), get_velocity(after, j)
        return sum(float(np.linalg.norm(displacement - frame_count * velocity)) for velocity in velocities)

    for first, second in itertools.combinations(range(len(tracks)), 2):
        a, b = tracks[first], tracks[second]
        separate = [k for k in sorted(a.keys() & b.keys()) if not (dilate_mask(a[k].mask, 1) & b[k].mask).any()]
        for i, j in itertools.pairwise(separate):
            kept, swapped = (compute_cost(a, x, i, j) + compute_cost(b, y, i, j) for x, y in ((a, b), (b, a)))
            if (
                a[i].embedding @ b[i].embedding >= parameters.min_similarity
                and swapped < parameters.max_cost_ratio * kept
                and not (has_stopped(a, i, j) and has_stopped(b, i, j))  # they met and turned back
            ):
                a, b = (
                    {k: r for k, r in x.items() if k < j} | {k: r for k, r in y.items() if k >= j}
                    for x, y in ((a, b), (b, a))
                )
        tracks[first], tracks[second] = a, b
    return tracks
