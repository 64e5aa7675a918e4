"""Patch-level evidence for foreground: motion, a boundary prior and attention."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from vcoseg.detection.correspondence import PatchCorrespondences
from vcoseg.detection.keyframes import Keyframe
from vcoseg.execution.mapping import MapFunction, serial_map


@dataclass(frozen=True)
class SaliencyParameters:
    temperature: float = 0.1
    """Of the softmax that averages a map over patch matches."""
    border_fraction: float = 0.05
    """Each patch is compared with this most similar fraction of a border's patches."""


@dataclass(frozen=True, eq=False)
class SaliencyMaps:
    """Each is `(K, rows, columns)`, in [0, 1]."""

    motion: np.ndarray
    """Residual motion, here or at the patch's matches in other keyframes."""
    boundary_contrast: np.ndarray
    """Feature distance from the patches on the image borders."""
    attention: np.ndarray

    def compute_motion_saliency(self, keyframe_index: int) -> np.ndarray:
        """Motion, attenuated on water, foliage and near ground, which move but also reach the borders."""
        return self.motion[keyframe_index] * np.sqrt(self.boundary_contrast[keyframe_index])


def compute_saliency(
    keyframes: Sequence[Keyframe],
    correspondences: PatchCorrespondences,
    parameters: SaliencyParameters,
    parallel_map: MapFunction = serial_map,
) -> SaliencyMaps:
    def smooth_over_matches(maps: Sequence[np.ndarray]) -> list[np.ndarray]:
        labels = dict(enumerate(maps))
        return [correspondences.propagate_labels(labels, target, parameters.temperature) for target in labels]

    tokens = np.stack([keyframe.dino.patch_tokens for keyframe in keyframes])
    channel_count = tokens.shape[-1]

    def compare_with_border(border: np.ndarray) -> np.ndarray:
        cosines = tokens.reshape(-1, channel_count) @ border.reshape(-1, channel_count).T
        count = max(round(parameters.border_fraction * cosines.shape[1]), 1)
        return np.partition(cosines, -count, axis=1)[:, -count:].mean(axis=1)

    by_border = parallel_map(compare_with_border, [tokens[:, 0], tokens[:, -1], tokens[:, :, 0], tokens[:, :, -1]])
    # Background reaches at least two borders, whereas an object often touches one.
    contrast = (1 - np.sort(by_border, axis=0)[-2:].mean(axis=0)).clip(0, 1).reshape(tokens.shape[:3])
    motion = smooth_over_matches(smooth_over_matches([keyframe.motion for keyframe in keyframes]))
    attention = smooth_over_matches([k.dino.attention / (k.dino.attention + 2) for k in keyframes])
    return SaliencyMaps(np.stack(motion), contrast, np.stack(attention))
