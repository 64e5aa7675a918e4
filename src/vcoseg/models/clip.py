"""CLIP: image embeddings that can be compared with text."""

from collections.abc import Sequence

import numpy as np

from vcoseg.models.image_text import ImageTextModel

IMAGE_PIXELS = 224


class Clip(ImageTextModel):
    def embed_images(self, images: Sequence[np.ndarray]) -> np.ndarray:
        """Return L2-normalized float32 `(len(images), 512)` embeddings of RGB uint8 squares of `IMAGE_PIXELS`."""
        outputs = self.backend.run("image_encoder", [{"rgb": rgb[None]} for rgb in images], (IMAGE_PIXELS,) * 2)
        return np.concatenate([embedding for (embedding,) in outputs])
