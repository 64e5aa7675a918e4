"""Remove the detections that a concurrent instance of the same class dominates."""

from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass

import numpy as np

from vcoseg.matching.consensus import Detection


@dataclass(frozen=True)
class BystanderParameters:
    min_score_ratio: float = 0.35
    """Area-weighted score, relative to a concurrent instance's."""
    max_logit_deficit: float = 3.0
    """A smaller instance may have a logit this much lower."""
    min_speed_ratio: float = 0.55
    """Speed, relative to a concurrent instance of higher similarity."""


def suppress_bystanders(
    detections: Sequence[Detection], protected_tracks: Container[int], parameters: BystanderParameters
) -> list[Detection]:
    """Filter the detections of one video. One is removed if it is dominated for more than half of its frames."""

    def is_larger(other: Detection, detection: Detection) -> bool:
        ratio = 1 if other.logit > detection.logit + parameters.max_logit_deficit else parameters.min_score_ratio
        return ratio * other.area_weighted_score > detection.area_weighted_score

    def is_faster(other: Detection, detection: Detection) -> bool:
        return other.logit > detection.logit and parameters.min_speed_ratio * other.speed > detection.speed

    def suppress(candidates: Sequence[Detection], dominates: Callable[[Detection, Detection], bool]) -> list[Detection]:
        starts, ends = np.array([d.start_frame for d in candidates]), np.array([d.end_frame for d in candidates])

        def is_dominated(detection: Detection) -> bool:
            overlaps = np.minimum(ends, detection.end_frame) - np.maximum(starts, detection.start_frame)
            overlapping = np.flatnonzero(overlaps > 0).tolist()
            concurrent = (i for i in overlapping if candidates[i].class_index == detection.class_index)
            dominated_frames = sum(overlaps[i] for i in concurrent if dominates(candidates[i], detection))
            return 2 * dominated_frames > detection.end_frame - detection.start_frame

        return [d for d in candidates if d.track in protected_tracks or not is_dominated(d)]

    # In two passes, so that a large actor and a fast one cannot suppress each other.
    return suppress(suppress(detections, is_larger), is_faster)
