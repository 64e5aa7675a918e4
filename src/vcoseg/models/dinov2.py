"""DINOv2: patch and image embeddings."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from vcoseg.models.backends.base import Model
from vcoseg.ops.images import get_size
from vcoseg.ops.vectors import l2_normalize

PATCH_PIXELS = 14
# Dot products of multiples of 1/2048 are exact in float32, so the order of summation cannot break a tie.
_TOKEN_QUANTIZATION_STEPS = 2048


class DinoFeatures(NamedTuple):
    patch_tokens: np.ndarray
    """float32 `(rows, columns, 384)`, L2-normalized. Merged patches share one token."""
    cls_token: np.ndarray
    """float32 `(384,)`, L2-normalized."""
    attention: np.ndarray
    """float32 `(rows, columns)`: the last layer's CLS attention, with a mean of 1."""


class DinoEncoder(Model):
    def extract_features(self, images: Sequence[np.ndarray]) -> list[DinoFeatures]:
        """Encode RGB uint8 images of one size, whose sides are multiples of `PATCH_PIXELS`."""
        if len(images) == 0:
            return []
        width, height = get_size(images[0])
        grid_shape = height // PATCH_PIXELS, width // PATCH_PIXELS
        features = []
        for tokens, attention in self.backend.run("encoder", [{"rgb": rgb[None]} for rgb in images], (width, height)):
            tokens = (l2_normalize(tokens[0]) * _TOKEN_QUANTIZATION_STEPS).round() / _TOKEN_QUANTIZATION_STEPS
            attention = attention.reshape(grid_shape)
            features.append(DinoFeatures(tokens[1:].reshape(*grid_shape, -1), tokens[0], attention / attention.mean()))
        return features
