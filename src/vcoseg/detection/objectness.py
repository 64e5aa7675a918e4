"""A region is one object's mask in one keyframe, with its embedding and scores."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from vcoseg.detection.detector import ScoredBoxes
from vcoseg.detection.keyframes import Keyframe
from vcoseg.detection.prompting import PromptModes, PromptParameters, SamMask, segment_coarse_mask
from vcoseg.detection.saliency import SaliencyMaps
from vcoseg.execution.mapping import MapFunction, serial_map
from vcoseg.models.sam2 import Sam2
from vcoseg.ops.images import get_size, resize
from vcoseg.ops.masks import dilate_mask
from vcoseg.ops.vectors import l2_normalize


@dataclass(frozen=True)
class ObjectnessParameters:
    surround_patches: int = 2
    """Width of the ring that a region is compared with."""
    full_weight_area: float = 0.03
    """Regions below this fraction of the image are weighted down."""
    detection_iou: float = 0.65
    """A box with this IoU gives a region its detection score."""
    static_weight: float = 0.15
    """Foreground score of an object that never moves, relative to its objectness."""


@dataclass(frozen=True, eq=False)
class Region:
    logits: np.ndarray
    """`(h, w)` on SAM's mask grid, positive inside."""
    patch_coverage: np.ndarray
    """`(rows, columns)`: the fraction of each patch that is inside."""
    embedding: np.ndarray
    """The L2-normalized mean of its patch tokens."""
    predicted_iou: float
    detection_score: float
    """The best score among the detector's boxes that fit it."""
    objectness: float
    motion: float
    """In [0, 1]: its motion probability in this keyframe, minus that of its surround."""
    foreground_score: float
    """Objectness, weighted by its motion in any keyframe."""

    @property
    def mask(self) -> np.ndarray:
        return self.logits > 0


type Regions = dict[int, Region]
"""One object's regions, by the index of each keyframe in which it is visible."""


def compute_mean_objectness(regions: Regions) -> float:
    return float(np.mean([region.objectness for region in regions.values()] or [0]))


@dataclass(frozen=True, eq=False)
class Shot:
    """A shot's features, from which regions are segmented and scored."""

    keyframes: list[Keyframe]
    saliency: SaliencyMaps
    detections: Sequence[ScoredBoxes]
    """By keyframe."""
    sam: Sam2
    prompting: PromptParameters
    objectness: ObjectnessParameters
    parallel_map: MapFunction = serial_map

    def segment_region(self, keyframe_index: int, coarse_mask: np.ndarray, modes: PromptModes) -> Region | None:
        """Segment the object that a `(rows, columns)` map in [0, 1] marks."""
        keyframe = self.keyframes[keyframe_index]
        if keyframe.is_blank or not (
            mask := segment_coarse_mask(self.sam, keyframe.sam, coarse_mask, modes, self.prompting)
        ):
            return None
        return self.score_region(keyframe_index, mask)

    def score_region(self, keyframe_index: int, sam_mask: SamMask) -> Region:
        keyframe, parameters, mask = self.keyframes[keyframe_index], self.objectness, sam_mask.logits > 0
        coverage = resize(mask, get_size(keyframe.motion))
        center = coverage**2 / (coverage**2).sum()  # edge patches also show background
        ring = dilate_mask(coverage > coverage.max() / 4, parameters.surround_patches) & (coverage < 0.1)
        surround = ring.astype(np.float32) / np.float32(max(ring.sum(), 1))
        embedding = l2_normalize(np.tensordot(center, keyframe.dino.patch_tokens, 2))

        def compute_center_surround_difference(values: np.ndarray) -> float:
            return max(float(((center - surround) * values).sum()), 0)

        contrast = (center * self.saliency.boundary_contrast[keyframe_index]).sum()
        attention = (center * self.saliency.attention[keyframe_index]).sum()
        border_contact = (mask[[0, -1]].sum() + mask[:, [0, -1]].sum()) / (4 * np.sqrt(mask.sum()))
        objectness = float(
            np.sqrt(contrast * attention)
            * compute_center_surround_difference(keyframe.dino.patch_tokens @ embedding)
            * sam_mask.predicted_iou
            * np.exp(-2 * border_contact)
            * min(mask.mean() / parameters.full_weight_area, 1) ** (1 / 3)
        )
        detection_score = 0.0
        if self.detections:
            found = self.detections[keyframe_index]
            detection_score = float(found.scores[found.compute_ious(mask) >= parameters.detection_iou].max(initial=0))
        motion = compute_center_surround_difference(keyframe.motion)
        weight = parameters.static_weight + compute_center_surround_difference(self.saliency.motion[keyframe_index])
        return Region(
            sam_mask.logits,
            coverage,
            embedding,
            sam_mask.predicted_iou,
            detection_score,
            objectness,
            motion,
            objectness * weight,
        )
