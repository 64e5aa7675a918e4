"""The DINOv2 embeddings of a track and of its scene. The dot product of two is their similarity."""

import numpy as np

from vcoseg.detection.objectness import Regions, Shot
from vcoseg.ops.vectors import l2_normalize


def compute_appearance_embedding(regions: Regions) -> np.ndarray:
    """Return the mean patch token."""
    return l2_normalize(np.sum([region.embedding for region in regions.values()], axis=0))


def compute_scene_embedding(shot: Shot, regions: Regions) -> np.ndarray:
    """Return the mean CLS token of the keyframes that show a track."""
    return l2_normalize(np.sum([shot.keyframes[index].dino.cls_token for index in regions], axis=0))
