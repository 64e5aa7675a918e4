"""Link a video's candidates across blocks into tracks."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from vcoseg.papers.chen2012.blocks import Block, BlockRef
from vcoseg.papers.chen2012.candidates import BACKGROUND, link_candidates
from vcoseg.papers.graphs import label_components


@dataclass(frozen=True, eq=False)
class CandidateTracks:
    by_block: list[np.ndarray]
    """For each block, the track index of each of its candidates."""
    motion_saliency: np.ndarray
    """Per track, summed over its blocks."""

    def find_occurrences(self, track: int) -> list[tuple[int, int]]:
        """Return a (block index, candidate index) for each block in which a track occurs."""
        return [(index, int(np.argmax(ids == track))) for index, ids in enumerate(self.by_block) if track in ids]

    def select_candidates(self, track: int) -> list[tuple[int, ...]]:
        """Return for each block the track's candidate or, where it has none, those that never co-occur with it."""
        concurrent = np.unique(np.concatenate([ids for ids in self.by_block if track in ids]))
        return [tuple(np.flatnonzero((ids == track) | ~np.isin(ids, concurrent)).tolist()) for ids in self.by_block]


def compute_motion_saliency(block: Block) -> np.ndarray:
    """Score each candidate by size and speed, with a penalty for contact with the frame border."""
    is_foreground = block.candidates != BACKGROUND
    count, frame_count = block.candidates.max() + 1, len(block.fine)
    candidates, sizes, speeds = (array[is_foreground] for array in (block.candidates, block.sizes, block.speeds))
    speeds = speeds / np.quantile(speeds, 0.9) if count else speeds
    moving_area = np.bincount(candidates, sizes * speeds.clip(0, 1), count) / block.fine[0].size
    border = block.candidates[np.concatenate([block.fine[:, [0, -1]].ravel(), block.fine[:, :, [0, -1]].ravel()])]
    border_voxels = np.bincount(border[border != BACKGROUND], minlength=count)
    border_contact = border_voxels / np.sqrt(np.bincount(candidates, sizes, count) * frame_count)
    return np.sqrt(moving_area * frame_count) * np.exp(-border_contact)


def track_candidates(refs: Sequence[BlockRef]) -> CandidateTracks:
    """Link overlapping candidates of consecutive blocks, since the paper's clusters span the whole video."""
    saliencies, links, offset = [], [np.zeros((0, 2), int)], 0
    previous = None
    for ref in refs:
        block = ref.load()
        ids = np.where(block.candidates == BACKGROUND, BACKGROUND, block.candidates + offset)
        first, last = ids[block.fine[[0, -1]]]
        if previous is not None and previous.shape == first.shape:
            links.append(link_candidates(previous, first))
        previous = None if ref.ends_shot else last
        saliencies.append(compute_motion_saliency(block))
        offset += len(saliencies[-1])
    tracks = label_components(offset, np.concatenate(links))
    by_block = np.split(tracks, np.cumsum([len(scores) for scores in saliencies])[:-1])
    return CandidateTracks(by_block, np.bincount(tracks, np.concatenate(saliencies)))


def compute_motion_prior(block: Block, candidates: Sequence[int]) -> np.ndarray:
    """Return `(n,)` in [0, 1]: each super-voxel's speed over the mean speed of `candidates`, and 0 outside them."""
    is_inside = np.isin(block.candidates, candidates)
    if not is_inside.any():
        return np.zeros(len(is_inside))
    speeds = block.speeds[is_inside]
    return (block.speeds / np.average(speeds, weights=speeds * block.sizes[is_inside])).clip(0, 1) * is_inside
