"""Conversion of samples with more than 8 bits, and of alpha channels, to RGB uint8."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import cv2
import numpy as np

from vcoseg.ops.images import Size, resize

type SampleRange = tuple[float, float]
"""The sample values that are displayed as black and as white."""

FULL_16_BIT_RANGE = (0.0, 65535.0)
BACKGROUND_LEVEL = 128  # black would hide dark objects, and would be cropped as a letterbox

_MIN_RANGE_FRACTION = 0.25


@dataclass(frozen=True)
class PixelConversion:
    """Chosen once per video, so that its brightness does not flicker."""

    sample_range: SampleRange | None = None
    """For samples that are not uint8."""
    use_alpha: bool = False
    """False if every frame is wholly transparent: some programs write zeros into an alpha channel that they ignore."""

    def __bool__(self) -> bool:
        """False for opaque 8-bit frames."""
        return self.use_alpha or self.sample_range is not None

    def apply(self, pixels: np.ndarray, size_wh: Size) -> np.ndarray:
        """Convert `(H, W)` or `(H, W, 1 to 4)` pixels to RGB uint8, composited over gray and then resized."""
        if pixels.dtype != np.uint8:
            pixels = _scale_to_uint8(pixels, self.sample_range or FULL_16_BIT_RANGE)
        color, alpha = split_alpha(pixels)
        rgb = np.ascontiguousarray(np.broadcast_to(color, (*color.shape[:2], 3)))
        if alpha is not None and self.use_alpha:
            opacity = alpha * np.float32(1 / 255)
            rgb = cv2.blendLinear(rgb, np.full_like(rgb, BACKGROUND_LEVEL), opacity, 1 - opacity)
        return resize(rgb, size_wh)


def has_visible_alpha(pixels: np.ndarray) -> bool:
    """Whether there is an alpha channel, and it is not all zero."""
    alpha = split_alpha(pixels)[1]
    return alpha is not None and bool(alpha.any())


def split_alpha(pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
    """Split gray, gray-alpha, RGB or RGBA pixels into `(H, W, 1 or 3)` color and `(H, W)` alpha, if they have any."""
    pixels = np.atleast_3d(pixels)
    return (pixels, None) if pixels.shape[2] % 2 else (pixels[..., :-1], pixels[..., -1])


def estimate_sample_range(images: Iterable[np.ndarray]) -> SampleRange:
    """Return the range of the fewest bits, from 8, that hold the samples; for floating point, 0 to 1 if that does.

    If samples are negative or span less than a quarter of that range, as a thermal camera's do, return their extremes.
    """
    low, high, is_float = math.inf, -math.inf, False
    for image in images:
        # The median removes hot and dead pixels.
        color = cv2.medianBlur(split_alpha(image)[0].astype(np.float32), 3)
        finite = color[np.isfinite(color)]
        low, high = min(low, float(finite.min(initial=math.inf))), max(high, float(finite.max(initial=-math.inf)))
        is_float |= image.dtype.kind == "f"
    peak = 1 if is_float and high <= 1 else 2 ** max(math.ceil(max(high, 0)).bit_length(), 8) - 1
    if low < high and (low < 0 or high - low < _MIN_RANGE_FRACTION * peak):
        return low, high
    return 0.0, float(peak)


def _scale_to_uint8(pixels: np.ndarray, sample_range: SampleRange) -> np.ndarray:
    """Map `sample_range` of the color channels, and the type's whole range of alpha, to 0..255. NaN is black."""
    (color, alpha), (low, high) = split_alpha(pixels), sample_range
    channels = [(color.astype(np.float32).clip(low, high) - low) / (high - low)]
    if alpha is not None:
        channels.append(alpha / (1 if alpha.dtype.kind == "f" else np.iinfo(alpha.dtype).max))
    return (np.nan_to_num(np.dstack(channels)).clip(0, 1) * 255).round().astype(np.uint8)
