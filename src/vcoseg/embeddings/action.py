"""Phase-invariant descriptors of sliding windows over motion features."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from vcoseg.embeddings.motion_features import BIN_COUNT, STEPS_PER_SECOND, MotionFeatures
from vcoseg.ops.vectors import l2_normalize


@dataclass(frozen=True)
class WindowParameters:
    seconds: float = 0.8
    hop_seconds: float = 0.16
    lag_seconds: float = 0.12
    covariance_weight: float = 2.0
    lag_weight: float = 1.0
    hof_weight: float = 1.0
    mbh_weight: float = 1.0
    body_weight: float = 2.0
    rigidity_range: tuple[float, float] = (0.92, 0.97)
    min_limb_weight: float = 0.3
    """As translation explains that fraction of the flow, the weight of the articulation terms falls to this."""
    max_gap_seconds: float = 0.5
    """A longer gap in a track ends a visible segment."""
    min_segment_steps: int = 8
    max_period_seconds: float = 3.0
    semantic_seconds: float = 2.0
    """The standard deviation of the kernel that averages a track's crops."""

    @property
    def step_count(self) -> int:
        return round(self.seconds * STEPS_PER_SECOND)


def get_window_starts(step_count: int, parameters: WindowParameters) -> np.ndarray:
    """Return evenly spaced window starts that cover all steps. A short sequence is one window."""
    last, hop = max(step_count - parameters.step_count, 0), round(parameters.hop_seconds * STEPS_PER_SECOND)
    return np.linspace(0, last, -(-last // hop) + 1).round().astype(int)


def describe_windows(
    features: MotionFeatures, starts: np.ndarray, parameters: WindowParameters
) -> tuple[np.ndarray, np.ndarray]:
    """Return L2-normalized `(W, D)` descriptors and `(W,)` speeds, for features at 25 steps per second.

    Each term is centered, which removes what noise contributes, and normalized, which removes the tempo.
    """
    length = min(parameters.step_count, len(features.frames))

    def get_windows(values: np.ndarray) -> np.ndarray:
        return sliding_window_view(values, length, axis=0)[starts].astype(np.float32)

    def smooth(values: np.ndarray) -> np.ndarray:
        padded = np.pad(values, ((0, 0), (0, 0), (1, 1)), mode="edge")
        return (padded[..., :-2] + 2 * values + padded[..., 2:]) / 4

    def pool_histograms(values: np.ndarray) -> np.ndarray:
        roots = np.sqrt(get_windows(values).mean(axis=2)).reshape(len(starts), -1, BIN_COUNT)
        return roots - roots.mean(axis=2, keepdims=True)

    flows, body = smooth(get_windows(features.flows)), smooth(get_windows(features.body_motion))
    rows, columns = np.triu_indices(flows.shape[1], 1)

    # The fourth root of the covariance between cells, so that no single mode dominates.
    centered = flows - flows.mean(axis=2, keepdims=True)
    variances, axes = np.linalg.eigh(centered.mT @ centered)
    modes = centered @ axes * variances.clip(1e-6 * variances[:, -1:] + 1e-12)[:, None] ** -0.375
    covariance = (modes @ modes.mT)[:, rows, columns]

    # Lagged cross-correlation: which cell leads which.
    roots, lag = np.sign(flows) * np.sqrt(np.abs(flows)), round(parameters.lag_seconds * STEPS_PER_SECOND)
    lagged = roots[..., lag:] @ roots[..., :-lag].mT

    velocity, velocity_std = body[:, :2].mean(axis=2), body[:, :2].std(axis=2)
    articulation_speed = np.sqrt(np.square(body[:, 2:]).mean(axis=2))
    # The flow of a rigid body holds only the background that passes its edges, and noise.
    velocities = body[:, :2].mT
    explained = np.square(velocities @ np.linalg.pinv(velocities, rtol=0.2) @ flows.mT).sum(axis=(1, 2))
    rigidity = explained / np.square(flows).sum(axis=(1, 2)).clip(1e-12)
    limb_weight = np.interp(rigidity, parameters.rigidity_range, (1, parameters.min_limb_weight))[:, None]
    limb_weight = limb_weight.astype(np.float32)
    signed_velocity = velocity.clip(0), (-velocity).clip(0)
    terms = [
        (parameters.covariance_weight * limb_weight, covariance),
        (parameters.lag_weight * limb_weight, (lagged - lagged.mT)[:, rows, columns]),
        (parameters.mbh_weight * limb_weight, pool_histograms(features.mbh)),
        (parameters.hof_weight, pool_histograms(features.hof)),
        (parameters.body_weight, np.sqrt(np.hstack([*signed_velocity, velocity_std, articulation_speed]))),
    ]
    weighted = [np.float32(weight) ** 0.5 * l2_normalize(term.reshape(len(starts), -1)) for weight, term in terms]
    speeds = np.linalg.norm(np.hstack([velocity, velocity_std, articulation_speed]), axis=1)
    return l2_normalize(np.hstack(weighted)), speeds
