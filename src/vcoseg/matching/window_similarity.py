"""The logit that two windows show one action, from their motion and from what their crops mean."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from vcoseg.embeddings.visible_segments import Windows
from vcoseg.ops.vectors import sigmoid

_MAX_COUNTED_STEPS = 250  # the longest in the fitted data


@dataclass(frozen=True)
class WindowSimilarityParameters:
    """The first two sets of coefficients are fitted by `benchmarks/calibrate_actions.py`."""

    motion_coefficients: tuple[float, ...] = (-18.51, 26.55)
    """Of 1 and the motion similarity."""
    meaning_coefficients: tuple[float, ...] = (-1.97, 7.18, 9.77, -0.93)
    """Of 1, the motion similarity, the similarity of the profiles, and `log_pair_count`."""
    scene_coefficients: tuple[float, ...] = (-30.0, 30.0, 8.0, -40.0)
    """Of 1, the scene similarity, the periodicity and the agreement: the logit that meaning is uninformative."""
    min_speed: float = 0.06
    """In the unit of `Windows.speeds`. A slower actor is idle."""
    idle_penalty: float = 8.0
    """The logit that an actor without any motion loses."""


class PairFeatures(NamedTuple):
    """`(A, B)` tables."""

    motion: np.ndarray
    """The descriptors' cosine, with or without mirroring."""
    meaning: np.ndarray
    agreement: np.ndarray
    """The probability that both show the same activity."""
    scene: np.ndarray
    periodicity: np.ndarray
    idleness: np.ndarray
    log_pair_count: np.ndarray
    """Of the steps of their two segments, up to a limit. Each pair is a chance of a false match."""


class WindowSimilarity(NamedTuple):
    motion: np.ndarray
    agreement: np.ndarray
    logits: np.ndarray


def compute_idleness(windows: Windows, parameters: WindowSimilarityParameters) -> np.ndarray:
    """Return `(W,)` values from 0, for an actor that moves, to 1."""
    return (1 - windows.speeds / parameters.min_speed).clip(0)


def compute_pair_features(a: Windows, b: Windows, parameters: WindowSimilarityParameters) -> PairFeatures:
    idleness = np.maximum.outer(compute_idleness(a, parameters), compute_idleness(b, parameters))
    return PairFeatures(
        np.maximum(a.descriptors @ b.descriptors.T, a.descriptors @ b.mirrored_descriptors.T) * (1 - idleness),
        a.profiles @ b.profiles.T,
        a.activities @ b.activities.T,
        a.scenes @ b.scenes.T,
        np.maximum.outer(a.periodicity, b.periodicity),
        idleness,
        np.add.outer(*(np.log(windows.segment_lengths.clip(max=_MAX_COUNTED_STEPS)) for windows in (a, b))),
    )


def compute_motion_logits(motion: np.ndarray, parameters: WindowSimilarityParameters) -> np.ndarray:
    return _combine(parameters.motion_coefficients, motion)


def compute_logits(features: PairFeatures, parameters: WindowSimilarityParameters) -> np.ndarray:
    """Equal motion is conclusive. Meaning adds what survives a change of viewpoint.

    In one scene the crops are alike whatever the actors do, and the viewpoint is the same, so meaning is discounted,
    unless the crops clearly show one activity.
    """
    by_motion = compute_motion_logits(features.motion, parameters)
    by_meaning = _combine(parameters.meaning_coefficients, features.motion, features.meaning, features.log_pair_count)
    weight = sigmoid(-_combine(parameters.scene_coefficients, features.scene, features.periodicity, features.agreement))
    return by_motion + weight * (by_meaning - parameters.idle_penalty * features.idleness - by_motion).clip(0)


def compare_windows(a: Windows, b: Windows, parameters: WindowSimilarityParameters) -> WindowSimilarity:
    features = compute_pair_features(a, b, parameters)
    return WindowSimilarity(features.motion, features.agreement, compute_logits(features, parameters))


def _combine(coefficients: tuple[float, ...], *features: np.ndarray) -> np.ndarray:
    return np.asarray(sum((c * f for c, f in zip(coefficients[1:], features, strict=True)), start=coefficients[0]))
