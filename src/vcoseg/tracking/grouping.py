"""Group the tracks that are one object: a rider and a bicycle, or a head and its body."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from vcoseg.detection.objectness import Regions, Shot
from vcoseg.detection.prompting import SamMask
from vcoseg.models.vocabulary import load_vocabulary
from vcoseg.ops.boxes import crop
from vcoseg.ops.masks import compute_centroid, dilate_mask, mask_to_box


@dataclass(frozen=True)
class GroupingParameters:
    min_contact_fraction: float = 0.75
    """Of the keyframes that show the smaller track."""
    max_relative_speed: float = 0.4
    """Of their centroids, in object lengths per keyframe."""
    min_motion: float = 0.15
    min_vertical_offset: float = 0.3
    """Both must move, or be of mobile classes with one this many object lengths above the other."""
    min_score_ratio: float = 0.7
    """The foreground score of their union, relative to the better one's."""
    max_class_similarity: float = 0.5
    min_containment: float = 0.5
    """Tracks of more similar classes are grouped only if one is mostly inside the other."""


def group_tracks(
    shot: Shot, tracks: Sequence[Regions], posteriors: np.ndarray, parameters: GroupingParameters
) -> list[list[int]]:
    """Partition the indices of `tracks`, given their `(n, C)` class posteriors."""
    labels, is_mobile = np.arange(len(tracks)), posteriors @ load_vocabulary().is_mobile >= 0.5
    for a, b in itertools.combinations(range(len(tracks)), 2):
        if np.sqrt(posteriors[a] * posteriors[b]).sum() > parameters.max_class_similarity:
            is_grouped = _is_contained(tracks[a], tracks[b], parameters)
        else:
            is_grouped = _is_attached(shot, tracks[a], tracks[b], is_mobile[a] and is_mobile[b], parameters)
        if is_grouped:
            labels[labels == labels[b]] = labels[a]
    return [np.flatnonzero(labels == label).tolist() for label in dict.fromkeys(labels.tolist())]


def select_actors(tracks: Sequence[Regions], parameters: GroupingParameters) -> list[list[int]]:
    """Return a group for each track but the halos: the background that moves with a better detected actor."""
    scores = [np.mean([region.detection_score for region in track.values()]) for track in tracks]

    def is_halo(outer: int, inner: int) -> bool:
        shared = tracks[outer].keys() & tracks[inner].keys()
        inside = [
            crop(tracks[inner][i].mask, mask_to_box(tracks[outer][i].mask)).sum() / tracks[inner][i].mask.sum()
            for i in shared
        ]
        is_enclosing = sum(inside) > parameters.min_containment * len(tracks[outer])
        return bool(is_enclosing and scores[outer] <= scores[inner] / 2)

    return [[index] for index in range(len(tracks)) if not any(is_halo(index, other) for other in range(index))]


def merge_tracks(shot: Shot, tracks: Sequence[Regions]) -> Regions:
    """Return the union of the tracks' regions in each keyframe."""
    merged = {}
    for index in sorted({index for track in tracks for index in track}):
        parts = [track[index] for track in tracks if index in track]
        predicted_iou = np.average([p.predicted_iou for p in parts], weights=[p.mask.sum() for p in parts])
        union = SamMask(np.max([part.logits for part in parts], axis=0), float(predicted_iou))
        merged[index] = shot.score_region(index, union) if len(parts) > 1 else parts[0]
    return merged


def _is_attached(shot: Shot, a: Regions, b: Regions, is_mobile: bool, parameters: GroupingParameters) -> bool:
    shared = sorted(a.keys() & b.keys())
    contact_count = sum((dilate_mask(a[index].mask, 1) & b[index].mask).any() for index in shared)
    if contact_count < max(parameters.min_contact_fraction * min(len(a), len(b)), 2):
        return False
    offsets = np.array([compute_centroid(a[i].mask) - compute_centroid(b[i].mask) for i in shared])
    length = np.mean([(a[index].mask | b[index].mask).sum() for index in shared]) ** 0.5
    motion = min(np.mean([track[index].motion for index in shared]) for track in (a, b))
    relative_speed = np.median(np.linalg.norm(np.diff(offsets, axis=0), axis=1)) / length
    scores = [
        np.mean([track[index].foreground_score for index in shared]) for track in (a, b, merge_tracks(shot, [a, b]))
    ]
    # A camera that follows a rider over plain ground hides the motion, but one of the two is above the other.
    is_stacked = abs(offsets[:, 1].mean()) > max(abs(offsets[:, 0].mean()), parameters.min_vertical_offset * length)
    return bool(
        (motion >= parameters.min_motion or (is_stacked and is_mobile))
        and relative_speed <= parameters.max_relative_speed
        and scores[2] >= parameters.min_score_ratio * max(scores[:2])
    )


def _is_contained(a: Regions, b: Regions, parameters: GroupingParameters) -> bool:
    shared = a.keys() & b.keys()
    smaller = sum(min(a[index].mask.sum(), b[index].mask.sum()) for index in shared)
    return sum((a[index].mask & b[index].mask).sum() for index in shared) > parameters.min_containment * smaller
