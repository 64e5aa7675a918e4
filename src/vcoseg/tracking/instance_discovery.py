"""Find the instances in a shot: track the best seed, suppress the proposals that it covers, and repeat."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from vcoseg.detection.objectness import Region, Regions, Shot
from vcoseg.tracking.crossings import CrossingParameters, repair_crossings
from vcoseg.tracking.memory_tracker import TrackerParameters, track_object

type Seed = tuple[int, Region]
"""A keyframe index, and a region in that keyframe."""


@dataclass(frozen=True)
class DiscoveryParameters:
    tracker: TrackerParameters = field(default_factory=TrackerParameters)
    crossings: CrossingParameters = field(default_factory=CrossingParameters)
    max_tracks: int = 10
    min_seed_ratio: float = 0.14
    """Seed score, relative to the best."""
    undetected_weight: float = 0.1
    """Added to the detection score, so that an object that the detector misses can be a seed."""
    enclosing_ratio: float = 0.6
    """A seed is replaced by the largest proposal around it that has this fraction of its score."""


def score_seed(region: Region, parameters: DiscoveryParameters) -> float:
    return region.foreground_score * (parameters.undetected_weight + region.detection_score)


def track_seeds(shot: Shot, scores: Mapping[Seed, float], parameters: DiscoveryParameters) -> list[Regions]:
    """Return a track for each seed that does not overlap the track of a better one."""
    proposals = [[region for other, region in scores if other == index] for index in range(len(shot.keyframes))]
    assigned = np.zeros((len(proposals), *shot.keyframes[0].sam.mask_size_wh[::-1]), bool)
    min_score = parameters.min_seed_ratio * max(scores.values(), default=0)
    tracks: list[Regions] = []
    for index, part in sorted((seed for seed in scores if scores[seed] > min_score), key=lambda seed: -scores[seed]):
        if assigned[index][part.mask].mean() > parameters.tracker.overlap_fraction:
            continue
        enclosing = (
            other
            for other in proposals[index]
            if other.mask[part.mask].mean() > 0.8
            and assigned[index][other.mask].mean() < 0.2
            and scores[index, other] >= parameters.enclosing_ratio * scores[index, part]
        )
        seed = max(enclosing, key=lambda region: region.mask.sum(), default=part)
        tracks.append(track_object(shot, index, seed, assigned, proposals, parameters.tracker))
        for other, region in tracks[-1].items():
            assigned[other] |= region.mask
        if len(tracks) == parameters.max_tracks:
            break
    return repair_crossings(shot, tracks, parameters.crossings)
