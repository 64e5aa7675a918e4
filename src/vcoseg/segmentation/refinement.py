"""Align a soft mask with the image's edges, by a color model and a guided filter."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from vcoseg.ops.masks import dilate_mask
from vcoseg.ops.vectors import sigmoid

_LEVELS_PER_CHANNEL = 16
_COLOR_COUNT = _LEVELS_PER_CHANNEL**3


@dataclass(frozen=True)
class RefinementParameters:
    band_pixels: int = 12
    """Colors are counted within this distance of a known boundary."""
    prior_blur_pixels: float = 2.0
    """The blur that lets the color model move a boundary."""
    max_color_logit: float = 3.0
    guide_pixels: int = 2
    guide_variance: float = 0.01
    """The guided filter's radius and regularization."""


def count_boundary_colors(rgb: np.ndarray, probabilities: np.ndarray, parameters: RefinementParameters) -> np.ndarray:
    """Return `(2, colors)` histograms of the colors just inside and just outside a soft mask's boundary."""
    radius = parameters.band_pixels
    band = dilate_mask(probabilities > 0.5, radius) & dilate_mask(probabilities <= 0.5, radius)
    bins, inside = _quantize_colors(rgb[band]), probabilities[band]
    return np.stack([np.bincount(bins, weights, _COLOR_COUNT) for weights in (inside, 1 - inside)])


def apply_color_model(
    probabilities: np.ndarray, rgb: np.ndarray, histograms: Sequence[np.ndarray], parameters: RefinementParameters
) -> np.ndarray:
    """Correct a soft mask near its boundary by each color's likelihood ratio in `histograms`."""
    total = np.sum(histograms, axis=0)
    inside, outside = total / (total.sum(axis=1, keepdims=True) + 1e-6) + 1 / _COLOR_COUNT
    logits = np.log(inside / outside).clip(-parameters.max_color_logit, parameters.max_color_logit).astype(np.float32)
    prior = cv2.GaussianBlur(probabilities, (0, 0), parameters.prior_blur_pixels).clip(0.002, 0.998)
    return sigmoid(np.log(prior / (1 - prior)) + cv2.GaussianBlur(logits[_quantize_colors(rgb)], (0, 0), 1))


def apply_guided_filter(probabilities: np.ndarray, rgb: np.ndarray, parameters: RefinementParameters) -> np.ndarray:
    """He et al.'s guided filter, with one variance for the three color channels."""

    def blur(image: np.ndarray) -> np.ndarray:
        return cv2.blur(image, (2 * parameters.guide_pixels + 1,) * 2)

    channels = [channel.astype(np.float32) / 255 for channel in cv2.split(rgb)]
    means, mask_mean = [blur(channel) for channel in channels], blur(probabilities)
    variance = blur(np.sum(np.square(channels), axis=0)) - np.sum(np.square(means), axis=0) + parameters.guide_variance
    slopes = [(blur(c * probabilities) - mean * mask_mean) / variance for c, mean in zip(channels, means, strict=True)]
    offset = mask_mean - np.sum(np.multiply(slopes, means), axis=0)
    return blur(offset) + np.sum([blur(slope) * c for slope, c in zip(slopes, channels, strict=True)], axis=0)


def _quantize_colors(rgb: np.ndarray) -> np.ndarray:
    levels = (rgb // (256 // _LEVELS_PER_CHANNEL)).astype(np.uint16)
    return (levels[..., 0] * _LEVELS_PER_CHANNEL + levels[..., 1]) * _LEVELS_PER_CHANNEL + levels[..., 2]
