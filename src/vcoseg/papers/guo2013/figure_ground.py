"""Section 3: separate foreground from background trajectories by their 2D motion."""

import numba
import numpy as np

from vcoseg.motion.trajectories import Trajectories

_MAX_REFERENCES = 64
_MAX_FIT_VALUES = 512
_EM_ITERATIONS = 30


def compute_motion_saliency(displacements: np.ndarray, window_frames: int) -> np.ndarray:
    """Equation 1: each trajectory's median distance from the others, given `(n, 2)` displacements in pixels.

    Above 64 trajectories, the median is over an even sample of 64.
    """
    count = len(displacements)
    references = np.unique(np.linspace(0, count - 1, _MAX_REFERENCES).round().astype(int))
    u, v = displacements.T
    distances = ((u[:, None] - u[references]) ** 2 + (v[:, None] - v[references]) ** 2) / window_frames
    distances.sort(axis=1)
    skipped = np.zeros(count, int)
    skipped[references] = 1  # a reference's distance from itself, which sorts first
    middle, rows = len(references) - 1 + skipped, np.arange(count)
    return (distances[rows, middle // 2] + distances[rows, (middle + 1) // 2]) / 2


@numba.njit(cache=True, nogil=True)
def fit_two_gaussians(values: np.ndarray) -> tuple[float, float]:
    """Fit two Gaussians to `(n,)` values by EM, starting from a split at their mean. Return the sorted means.

    This runs several times per frame, and scikit-learn's `GaussianMixture` takes about 15 times as long.
    """
    upper = (values > values.mean()).astype(np.float64)
    means = np.full(2, values.mean())
    for _ in range(_EM_ITERATIONS):
        if not 1e-6 < upper.mean() < 1 - 1e-6:
            break
        log_odds = np.zeros(len(values))
        for component in range(2):
            weights = upper if component else 1 - upper
            means[component] = (weights * values).sum() / weights.sum()
            squares = (values - means[component]) ** 2
            variance = (weights * squares).sum() / weights.sum() + 1e-6
            log_odds += (2 * component - 1) * (np.log(weights.sum()) - (np.log(variance) + squares / variance) / 2)
        upper = (1 + np.tanh(log_odds / 2)) / 2
    return means.min(), means.max()


def compute_saliency_threshold(saliencies: np.ndarray, rho: float) -> float:
    """Equation 2: the threshold psi, which is the midpoint of the mixture's means if they are more than `rho` apart."""
    step = len(saliencies) // _MAX_FIT_VALUES + 1
    lower, upper = fit_two_gaussians(np.sort(saliencies)[::-step].astype(np.float64))
    return (lower + upper) / 2 if upper - lower > rho else lower + rho / 2


def find_moving(displacements: np.ndarray, window_frames: int, rho: float) -> np.ndarray:
    """Algorithm 1's inner loop: remove salient trajectories until none remains. Return their boolean `(n,)` mask."""
    is_moving = np.zeros(len(displacements), bool)
    while len(remaining := np.flatnonzero(~is_moving)) > 1:
        saliencies = compute_motion_saliency(displacements[remaining], window_frames)
        salient = saliencies > compute_saliency_threshold(saliencies, rho)
        if not salient.any():
            break
        is_moving[remaining[salient]] = True
    return is_moving


def compute_mean_speeds(trajectories: Trajectories) -> np.ndarray:
    """Return `(n,)` speeds in the image, in pixels per frame. That of a logo is 0, even if the camera pans."""
    indices = trajectories.trajectory_indices
    steps = np.hypot(*np.diff(trajectories.points_xy, axis=0).T) * (indices[1:] == indices[:-1])
    return np.bincount(indices[1:], steps, len(trajectories)) / (trajectories.lengths - 1)


def separate_foreground(
    trajectories: Trajectories, window_frames: int, rho: float, min_vote_fraction: float
) -> np.ndarray:
    """Algorithm 1: return the boolean `(n,)` mask of the foreground trajectories.

    With `min_vote_fraction` 0, a trajectory that moves in one window is foreground and is excluded from later
    windows, as in the paper. Otherwise it is tested in all its windows, and must move in that fraction of them.
    """
    votes, window_counts = np.zeros((2, len(trajectories)), int)
    for frame in range(int((trajectories.start_frames + trajectories.lengths).max(initial=0)) - window_frames):
        indices, rows = trajectories.find_active(frame, until_frame=frame + window_frames)
        if not min_vote_fraction:
            indices, rows = indices[votes[indices] == 0], rows[votes[indices] == 0]
        displacements = trajectories.points_xy[rows + window_frames] - trajectories.points_xy[rows]
        votes[indices] += find_moving(displacements, window_frames, rho)
        window_counts[indices] += 1
    return (votes > 0) & (votes >= min_vote_fraction * window_counts)
