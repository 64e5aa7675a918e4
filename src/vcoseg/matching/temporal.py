"""From per-window margins to spans, by Viterbi smoothing."""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from vcoseg.embeddings.motion_features import STEPS_PER_SECOND
from vcoseg.embeddings.visible_segments import VisibleSegment
from vcoseg.matching.consensus import Detection


def windows_to_detections(
    segment: VisibleSegment,
    margins: Sequence[np.ndarray],
    logits: Sequence[np.ndarray],
    area_weighted_score: float,
    switch_cost: float,
) -> Iterator[Detection]:
    """`margins` and `logits` have, for each class, a value for each of the segment's windows."""
    centers = segment.window_centers
    boundaries = np.ceil([0, *(centers[1:] + centers[:-1]) / 2, len(segment.frames)]).astype(int)
    labels = smooth_labels([values * (np.diff(boundaries) / STEPS_PER_SECOND) for values in margins], switch_cost)
    # A window matches only when most of it shows the action, so each span is extended by one window at each end.
    padded = np.pad(labels, 1)
    dilated = np.where(labels > 0, labels, np.maximum(padded[:-2], padded[2:]))
    frames = np.append(segment.frames[:, 0], segment.frames[-1, 1] + 1)[boundaries].tolist()
    for first, last in itertools.pairwise([0, *(np.flatnonzero(np.diff(dilated)) + 1), len(dilated)]):
        if label := int(dilated[first]):
            logit = float(logits[label - 1][first:last].max())
            speed = float(np.median(segment.windows.speeds[first:last]))
            yield Detection(segment.track, label - 1, frames[first], frames[last], logit, area_weighted_score, speed)


def smooth_labels(gains: Sequence[np.ndarray], switch_cost: float) -> np.ndarray:
    """Return the label sequence with the highest total gain: class index + 1 for each window, or 0 for none.

    `gains` has an array for each class. Starting a span costs `switch_cost`, also in the first window.
    """
    rewards = np.column_stack([np.zeros(len(gains[0])), *gains])
    costs = switch_cost * (1 - np.eye(rewards.shape[1])) * (np.arange(rewards.shape[1]) > 0)
    totals, backpointers = rewards[0] - costs[0], []
    for reward in rewards[1:]:
        candidates = totals[:, None] - costs
        backpointers.append(candidates.argmax(axis=0))
        totals = candidates.max(axis=0) + reward
    labels = [totals.argmax()]
    for previous in reversed(backpointers):
        labels.append(previous[labels[-1]])
    return np.array(labels[::-1])
