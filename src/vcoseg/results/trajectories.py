"""The labeled trajectories that Guo et al.'s method saves beside its masks."""

from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path

import numpy as np

from vcoseg.motion.trajectories import Trajectories
from vcoseg.results.sidecars import read_arrays

TRAJECTORIES = "trajectories"


class Label(IntEnum):
    BACKGROUND = 0
    ACTION_OUTLIER = 1
    COMMON_ACTION = 2


@dataclass(frozen=True, eq=False)
class LabeledTrajectories(Trajectories):
    """Trajectories in the video's frame indices and pixel coordinates."""

    labels: np.ndarray
    """`(N,)`: each trajectory's `Label`."""
    co_saliency: np.ndarray
    """`(N,)`, normalized to [0, 1]; 0 for the background."""


def read_trajectories(path: Path) -> LabeledTrajectories:
    return LabeledTrajectories(*read_arrays(path, LabeledTrajectories))
