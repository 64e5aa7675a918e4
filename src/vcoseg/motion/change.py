"""Change detection for a fixed camera: the runs of frames in which nothing happens but noise, wind and lighting."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from vcoseg.ops.images import get_size
from vcoseg.ops.vectors import l2_normalize

_DARK_LEVEL = 24  # added before the logarithm, so that noise in dark areas is not amplified
_MAX_MODEL_SAMPLES = 32


@dataclass(frozen=True)
class ChangeParameters:
    min_video_seconds: float = 10.0
    """A shorter video is analyzed whole."""
    block_seconds: float = 60.0
    """Each block has its own model of the noise and wind."""
    sample_seconds: float = 0.32
    max_gap_seconds: float = 0.7
    """Anything may happen between samples that are farther apart."""
    pixel_count: int = 240 * 135
    min_contrast: float = 0.08
    """A change in log intensity, relative to the neighborhood's."""
    texture_ratio: float = 0.3
    """That threshold rises by this fraction of the texture's own contrast, which lighting and compression vary."""
    min_area: int = 6
    """Of a changed component, in pixels."""
    min_correlation: float = 0.5
    """Of two samples' textures. Below it the camera moves, or most of the scene does."""
    margin_seconds: float = 0.32
    min_still_seconds: float = 2.0


def find_still_ranges(
    images: Sequence[np.ndarray],
    seconds: np.ndarray,
    find_subjects: Callable[[int], np.ndarray],
    parameters: ChangeParameters,
) -> list[tuple[int, int]]:
    """Return the first and last index of each run of RGB samples that equal the run's first.

    A subject that moves on one spot resembles wind. `find_subjects(index)` returns their boolean mask in a sample.
    """
    textures = np.stack([_normalize_lighting(rgb) for rgb in images])
    low, high = _estimate_wind_range(textures, parameters)
    is_windy, ranges, first = (high > low).any(axis=2), [], 0

    def has_changed(index: int) -> bool:
        texture, reference = textures[index], textures[first]
        if seconds[index] - seconds[index - 1] > parameters.max_gap_seconds:
            return True
        if not _has_blob(is_different := _compare_textures(texture, reference, parameters), parameters):
            return False
        if l2_normalize(texture.ravel()) @ l2_normalize(reference.ravel()) < parameters.min_correlation:
            return True
        is_wind = (low <= np.minimum(texture, reference)) & (np.maximum(texture, reference) <= high)
        return _has_blob(is_different & ~is_wind, parameters)

    def has_moving_subject(last: int) -> bool:
        run = textures[first : last + 1]
        is_moving = _compare_textures(run.min(axis=0), run.max(axis=0), parameters) & is_windy[..., None]
        return _has_blob(is_moving, parameters) and _has_blob(is_moving & find_subjects(first)[..., None], parameters)

    for index in range(1, len(images) + 1):
        if index == len(images) or has_changed(index):
            is_long = seconds[index - 1] - seconds[first] >= parameters.min_still_seconds
            if is_long and not has_moving_subject(index - 1):
                ranges.append((first, index - 1))
            first = index
    return ranges


def _normalize_lighting(rgb: np.ndarray) -> np.ndarray:
    """Return float32 log intensities minus their local mean, which a smooth change of lighting leaves the same."""
    logs, side = cv2.log(cv2.GaussianBlur(rgb, (3, 3), 0).astype(np.float32) + _DARK_LEVEL), max(get_size(rgb)) // 8
    return logs - cv2.blur(logs, (side, side))


def _compare_textures(a: np.ndarray, b: np.ndarray, parameters: ChangeParameters) -> np.ndarray:
    return np.abs(a - b) > parameters.min_contrast + parameters.texture_ratio * np.minimum(np.abs(a), np.abs(b))


def _estimate_wind_range(textures: np.ndarray, parameters: ChangeParameters) -> tuple[np.ndarray, np.ndarray]:
    """Return the values between which each pixel varies. The range is empty unless it changes a third of the time."""
    indices = np.unique(np.linspace(0, max(len(textures) - 2, 0), _MAX_MODEL_SAMPLES).astype(int))
    samples, following = textures[indices], textures[np.minimum(indices + 1, len(textures) - 1)]
    rates = (np.abs(following - samples) > parameters.min_contrast / 2).any(axis=3).mean(axis=0, dtype=np.float32)
    kernel, trimmed = np.ones((5, 5), np.uint8), len(indices) // 8
    ordered, is_windy = np.sort(samples, axis=0), cv2.dilate(rates, kernel)[..., None] > 1 / 3
    low, high = cv2.erode(ordered[trimmed], kernel), cv2.dilate(ordered[-1 - trimmed], kernel)
    return np.where(is_windy, low - parameters.min_contrast, 1), np.where(is_windy, high + parameters.min_contrast, -1)


def _has_blob(is_changed: np.ndarray, parameters: ChangeParameters) -> bool:
    """Whether a boolean `(H, W, 3)` array has a component of at least `min_area` pixels, in any channels."""
    if np.count_nonzero(is_changed) < parameters.min_area:
        return False
    mask = is_changed[..., 0] | is_changed[..., 1] | is_changed[..., 2]
    return bool(cv2.connectedComponentsWithStats(mask.view(np.uint8))[2][1:, 4].max() >= parameters.min_area)
