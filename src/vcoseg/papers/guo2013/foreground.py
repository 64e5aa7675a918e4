"""The foreground trajectories of a chunk, as matching reads them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from vcoseg.motion.mbh import mirror_histograms
from vcoseg.motion.mbh_points import CELLS
from vcoseg.motion.trajectories import Trajectories, concatenate_trajectories, lengths_to_offsets


@dataclass(frozen=True, eq=False)
class Foreground:
    """Foreground trajectories with their packed histograms and their `(n,)` cluster indices."""

    trajectories: Trajectories
    histograms: np.ndarray
    clusters: np.ndarray

    def __len__(self) -> int:
        return len(self.trajectories)

    def select(self, keep: np.ndarray) -> Foreground:
        histograms = self.histograms[np.repeat(keep, self.trajectories.lengths - 1)]
        return Foreground(self.trajectories.select(keep), histograms, self.clusters[keep])

    def mirror(self) -> Foreground:
        points_xy = self.trajectories.points_xy * np.array([-1, 1], np.float32)
        flipped = Trajectories(self.trajectories.start_frames, self.trajectories.offsets, points_xy)
        return Foreground(flipped, mirror_histograms(self.histograms, CELLS), self.clusters)


class ChunkRef(NamedTuple):
    """A chunk's frame count, clusters and loaders. Loading on demand bounds memory on long videos."""

    frame_count: int
    clusters: np.ndarray
    """Of the primary foreground trajectories, which are the ones that are matched."""
    auxiliary_count: int
    load_foreground: Callable[[], Foreground]
    load_graph: Callable[[], tuple[Trajectories, np.ndarray]]
    """Returns the primary and then the auxiliary foreground trajectories, and their `(m, 2)` neighbor pairs."""


def concatenate_foregrounds(parts: Sequence[Foreground]) -> Foreground:
    """Concatenate with disjoint cluster indices. Frame numbers may overlap, since only clusters are compared."""
    offsets = lengths_to_offsets(np.array([part.clusters.max(initial=-1) + 1 for part in parts]))
    trajectories = concatenate_trajectories([part.trajectories for part in parts])
    clusters = np.concatenate([part.clusters + offset for part, offset in zip(parts, offsets[:-1], strict=True)])
    return Foreground(trajectories, np.concatenate([part.histograms for part in parts]), clusters)
