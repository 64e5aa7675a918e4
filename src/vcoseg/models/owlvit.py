"""OWL-ViT: object boxes whose embeddings can be compared with text."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from vcoseg.models.image_text import ImageTextModel
from vcoseg.ops.images import Size, get_size

PATCH_PIXELS = 32
MAX_GRID_SIDE = 24


class BoxPredictions(NamedTuple):
    """N boxes in one image."""

    boxes: np.ndarray
    """float32 `(N, 4)`: x0, y0, x1, y1 as fractions of the image."""
    embeddings: np.ndarray
    biases: np.ndarray
    """float32 `(N, 512)` and `(N,)`."""

    def compute_logits(self, text_embeddings: np.ndarray) -> np.ndarray:
        """Return the `(N, T)` logits that each box shows each text."""
        return self.embeddings @ text_embeddings.T + self.biases[:, None]

    def select(self, indices: np.ndarray | list[int]) -> BoxPredictions:
        return BoxPredictions(*(column[indices] for column in self))


class OwlVit(ImageTextModel):
    def preload(self, size_wh: Size) -> None:
        self.backend.preload(["detector"], size_wh)

    def predict_boxes(self, images: Sequence[np.ndarray]) -> list[BoxPredictions]:
        """Predict a box per patch of RGB uint8 images of one size, whose sides are 1 to `MAX_GRID_SIDE` patches."""
        outputs = self.backend.run("detector", [{"rgb": rgb[None]} for rgb in images], get_size(images[0]))
        return [BoxPredictions(boxes[0].clip(0, 1), embeddings[0], biases[0]) for boxes, embeddings, biases in outputs]
