"""SAM 2: masks from box prompts and from memories of other frames."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from vcoseg.models.backends.base import DeviceArray, Inputs, Model, Outputs
from vcoseg.ops.images import Size, get_size

SIZE_MULTIPLE_PIXELS = 32
MAX_SIDE_PIXELS = 1024
MASK_STRIDE_PIXELS = 4


class SamImageFeatures(NamedTuple):
    """One image's feature pyramid: float32 `(1, C, H / stride, W / stride)` maps that stay on the backend's device."""

    stride4: DeviceArray
    stride8: DeviceArray
    stride16: DeviceArray

    @property
    def mask_size_wh(self) -> Size:
        return self.stride4.shape[3], self.stride4.shape[2]

    @property
    def size_wh(self) -> Size:
        """The size of the encoded image."""
        width, height = self.mask_size_wh
        return width * MASK_STRIDE_PIXELS, height * MASK_STRIDE_PIXELS


class BoxPrompt(NamedTuple):
    features: SamImageFeatures
    box_xyxy: tuple[float, ...]
    """In cells of the stride-4 mask grid."""
    mask_logits: np.ndarray | None = None
    """An optional mask prompt `(h, w)` on that grid."""


class MaskCandidates(NamedTuple):
    logits: np.ndarray
    """float32 `(4, h, w)` at stride 4, positive inside."""
    predicted_ious: np.ndarray
    """float32 `(4,)`."""


class MemoryPrediction(NamedTuple):
    logits: np.ndarray
    """float32 `(h, w)` at stride 4, positive inside."""
    predicted_iou: float
    object_score_logit: float
    """Positive if the object is visible."""


class Sam2(Model):
    def preload(self, size_wh: Size) -> None:
        self.backend.preload(self.backend.weights.spec.networks, size_wh)

    def encode_images(self, images: Sequence[np.ndarray]) -> list[SamImageFeatures]:
        """Encode RGB uint8 images of one size, whose sides are multiples of 32, up to `MAX_SIDE_PIXELS`."""
        if len(images) == 0:
            return []
        samples = [{"rgb": rgb[None]} for rgb in images]
        outputs = self.backend.run("image_encoder", samples, get_size(images[0]), keep_on_device=True)
        return [SamImageFeatures(*maps) for maps in outputs]

    def predict_masks(self, prompts: Sequence[BoxPrompt]) -> list[MaskCandidates]:
        """Decode prompts, on one or several images of one size."""
        samples = [_create_prompt_inputs(*prompt) for prompt in prompts]
        outputs = self._run_network("mask_decoder", samples)
        return [MaskCandidates(logits[0], predicted_ious[0]) for logits, predicted_ious in outputs]

    def encode_memories(self, features: Sequence[SamImageFeatures], masks: Sequence[np.ndarray]) -> list[np.ndarray]:
        """Encode each image's mask, which is in [0, 1] and of the image's size, as a float32 `(cells, 64)` memory."""
        samples = [
            {"stride16": image.stride16, "mask": mask[None].astype(np.float32)}
            for image, mask in zip(features, masks, strict=True)
        ]
        return [memory[0] for (memory,) in self._run_network("memory_encoder", samples)]

    def predict_from_memories(
        self, features: Sequence[SamImageFeatures], memories: Sequence[Sequence[np.ndarray]]
    ) -> list[MemoryPrediction]:
        """Segment in each image the object that its memories hold. All are from images of one size."""
        samples = [
            image._asdict() | {"memories": np.stack(image_memories)[None]}
            for image, image_memories in zip(features, memories, strict=True)
        ]
        return [
            MemoryPrediction(logits[0, ious.argmax()], float(ious.max().clip(0, 1)), object_score.item())
            for logits, ious, object_score in self._run_network("memory_mask_predictor", samples)
        ]

    def _run_network(self, network: str, samples: Sequence[Inputs]) -> list[Outputs]:
        if not samples:
            return []
        rows, columns = samples[0]["stride16"].shape[2:]
        return self.backend.run(network, samples, (16 * columns, 16 * rows))


def _create_prompt_inputs(
    features: SamImageFeatures, box_xyxy: tuple[float, ...], mask_logits: np.ndarray | None
) -> Inputs:
    width, height = features.mask_size_wh
    return features._asdict() | {
        "points": np.reshape([*box_xyxy, 0, 0], (1, 3, 2)).astype(np.float32),
        "labels": np.array([[2, 3, -1]], np.int64),
        "mask_logits": (np.zeros((height, width)) if mask_logits is None else mask_logits)[None].astype(np.float32),
        "has_mask": np.array([mask_logits is not None], np.float32),
    }
