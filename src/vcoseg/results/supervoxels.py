"""The super-voxels and motion clusters that Chen et al.'s method saves beside its masks."""

from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path

import numpy as np

from vcoseg.ops.boxes import Box
from vcoseg.results.sidecars import read_arrays

SUPERVOXELS = "supervoxels"


class Role(IntEnum):
    BACKGROUND = 0
    CANDIDATE = 1
    MATCHED = 2


@dataclass(frozen=True, eq=False)
class SuperVoxels:
    """The super-voxels of one chunk. Index `coarse`, `clusters` or `roles` with `fine` to get label images."""

    start_frame: int
    box_xyxy: Box
    """The region of the frames that `fine` covers."""
    fine: np.ndarray
    """`(T, h, w)` at the working size: each voxel's fine super-voxel index."""
    coarse: np.ndarray
    clusters: np.ndarray
    roles: np.ndarray
    """Each `(N,)`, by fine super-voxel: its coarse super-voxel, its motion cluster, and its `Role`."""


def read_supervoxels(path: Path) -> SuperVoxels:
    start_frame, box_xyxy, *arrays = read_arrays(path, SuperVoxels)
    return SuperVoxels(int(start_frame), tuple(box_xyxy.tolist()), *arrays)
