"""The analysis of one block of consecutive frames."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

LUMA = 0
"""The column of `Block.features` that the paper does not use."""


@dataclass(frozen=True, eq=False)
class Block:
    """Arrays with a row for each of the block's n fine super-voxels, unless another shape is given."""

    fine: np.ndarray
    """`(T, H, W)`: each voxel's fine super-voxel."""
    coarse: np.ndarray
    sizes: np.ndarray
    """In voxels."""
    features: np.ndarray
    """float32 `(n, 11)`: Y, Cb, Cr, the four MRS4 responses of Cb, and those of Cr."""
    speeds: np.ndarray
    """In pixels per frame, relative to the background."""
    clusters: np.ndarray
    candidates: np.ndarray
    neighbors: np.ndarray
    """`(m, 2)`: the pairs that are adjacent in some frame, in ascending order."""
    relative_motion: np.ndarray
    """`(m,)`: R for each of those pairs."""


class BlockRef(NamedTuple):
    """A block's frame range and loader. Blocks are loaded on demand, which bounds memory on long videos."""

    load: Callable[[], Block]
    chunk_index: int
    start_frame: int
    end_frame: int
    ends_shot: bool
