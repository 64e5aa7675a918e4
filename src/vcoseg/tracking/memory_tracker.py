"""Track one instance from a seed through the keyframes of its shot, with SAM 2's memory."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from vcoseg.detection.objectness import Region, Regions, Shot
from vcoseg.detection.prompting import SamMask
from vcoseg.ops.images import resize
from vcoseg.ops.masks import compute_centroid, compute_mask_iou, find_components


@dataclass(frozen=True)
class TrackerParameters:
    min_similarity: float = 0.5
    """The cosine with the seed or the previous region below which the object is lost."""
    overlap_fraction: float = 0.5
    """Two masks that overlap by more than this are of the same instance."""


def track_object(
    shot: Shot,
    seed_index: int,
    seed: Region,
    assigned: np.ndarray,
    proposals: Sequence[Sequence[Region]],
    parameters: TrackerParameters,
) -> Regions:
    """Return the seed's object in each keyframe. `assigned` is the `(K, h, w)` union of other tracks' masks."""

    def encode_memory(index: int, region: Region) -> np.ndarray:
        features = shot.keyframes[index].sam
        return shot.sam.encode_memories([features], [resize(region.logits, features.size_wh) > 0])[0]

    def track_through(indices: range) -> Regions:
        regions, memories, previous = {}, [seed_memory], seed
        for index in (index for index in indices if not shot.keyframes[index].is_blank):
            [(logits, predicted_iou, object_score)] = shot.sam.predict_from_memories(
                [shot.keyframes[index].sam], [memories]
            )
            if (
                object_score < 0
                or logits.max() <= 0
                or assigned[index][logits > 0].mean() > parameters.overlap_fraction
            ):
                continue
            flow = shot.keyframes[min(index, index - indices.step)].forward_flow
            mask = logits > 0
            shift = flow[previous.mask].mean(axis=0) if indices.step > 0 else -flow[mask].mean(axis=0)
            logits = _remove_other_instances(
                logits, compute_centroid(previous.mask) + shift, proposals[index], parameters
            )
            region = shot.score_region(index, SamMask(logits, predicted_iou))
            if max(region.embedding @ other.embedding for other in (seed, previous)) >= parameters.min_similarity:
                regions[index] = previous = region
                if index != indices[-1]:
                    memories = [seed_memory, encode_memory(index, region)]
        return regions

    seed_memory, directions = (
        encode_memory(seed_index, seed),
        [range(seed_index - 1, -1, -1), range(seed_index + 1, len(shot.keyframes))],
    )
    earlier, later = shot.parallel_map(track_through, directions)
    return dict(sorted({**earlier, seed_index: seed, **later}.items()))


def _remove_other_instances(
    logits: np.ndarray, expected_xy: np.ndarray, proposals: Sequence[Region], parameters: TrackerParameters
) -> np.ndarray:
    """If several components of a mask are each a proposal, keep only the one nearest to `expected_xy`."""
    instances = [
        component
        for component in find_components(logits > 0)
        if any(compute_mask_iou(component, proposal.mask) > parameters.overlap_fraction for proposal in proposals)
    ]
    instances.sort(key=lambda component: float(np.linalg.norm(compute_centroid(component) - expected_xy)))
    return np.where(np.any(instances[1:], axis=0), -logits, logits)
