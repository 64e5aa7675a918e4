"""Square crops around one object, and its masks in them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from vcoseg.motion.flow import to_gray
from vcoseg.ops.boxes import Box, crop, get_box_size
from vcoseg.ops.images import Size, get_size, resize
from vcoseg.ops.masks import mask_to_box


@dataclass(frozen=True)
class CropParameters:
    side_pixels: int = 192
    box_margin: float = 0.15
    image_margin: float = 0.025
    """The margin is the sum of these fractions of the box's size and of the image's."""


class Crop(NamedTuple):
    frame: int
    window_xyxy: Box
    rgb: np.ndarray
    gray: np.ndarray


class SoftMask(NamedTuple):
    crop: Crop
    probabilities: np.ndarray
    quality: float
    """In [0, 1]: SAM's predicted IoU or, between its masks, theirs reduced by their disagreement."""

    @property
    def frame(self) -> int:
        return self.crop.frame

    @property
    def area(self) -> float:
        """In the image's pixels, as `box_xyxy` is."""
        return float(np.mean(self.probabilities > 0.5)) * math.prod(get_box_size(self.crop.window_xyxy))

    @property
    def box_xyxy(self) -> np.ndarray:
        window, box = self.crop.window_xyxy, mask_to_box(self.probabilities > 0.5)
        return np.multiply(box, get_box_size(window) * 2) / len(self.probabilities) + window[:2] * 2


@dataclass(frozen=True, eq=False)
class FrameBuffer:
    """Consecutive RGB frames of one shot."""

    start_frame: int
    images: Sequence[np.ndarray]
    fps: float
    parameters: CropParameters

    @property
    def frames(self) -> range:
        return range(self.start_frame, self.start_frame + len(self.images))

    @property
    def size_wh(self) -> Size:
        return get_size(self.images[0])

    def crop_around_box(self, frame: int, box_xyxy: np.ndarray) -> Crop:
        """Crop the box and a margin, with an aspect ratio of at most 2."""
        size = np.array(self.size_wh)
        top_left, bottom_right = box_xyxy.reshape(2, 2)
        sides = (bottom_right - top_left).clip(1)
        sides += 2 * self.parameters.box_margin * math.sqrt(sides.prod())
        sides += 2 * self.parameters.image_margin * math.sqrt(size.prod())
        sides = np.maximum(sides, sides[::-1] / 2).clip(2, size).round()
        start = ((top_left + bottom_right - sides) / 2).round().clip(0, size - sides)
        x0, y0, x1, y1 = np.concatenate([start, start + sides]).astype(int).tolist()
        return self.crop_window(frame, (x0, y0, x1, y1))

    def crop_window(self, frame: int, window_xyxy: Box) -> Crop:
        rgb = resize(crop(self.images[frame - self.start_frame], window_xyxy), (self.parameters.side_pixels,) * 2)
        return Crop(frame, window_xyxy, rgb, to_gray(rgb))

    def is_truncated(self, mask: SoftMask) -> bool:
        """Whether the mask touches a border of its crop that is not a border of the image."""
        is_touching = np.equal(mask_to_box(mask.probabilities > 0.5), (0, 0, *mask.probabilities.shape))
        return bool((is_touching & np.not_equal(mask.crop.window_xyxy, (0, 0, *self.size_wh))).any())
