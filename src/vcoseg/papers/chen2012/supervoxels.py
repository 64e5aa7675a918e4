"""Section 2.1: the space-time graph of a block, and its fine and coarse super-voxels."""

from collections.abc import Sequence
from typing import NamedTuple

import numba
import numpy as np

WEIGHT_STEPS = 16
"""Edge weights are quantized to this many steps per color level, so that they sort in linear time."""


class Granularity(NamedTuple):
    scale: float
    """Felzenszwalb and Huttenlocher's k, in color levels times voxels. A larger value merges more."""
    min_voxels: int


def build_space_time_graph(
    colors: np.ndarray, forward: np.ndarray, backward: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the uint32 `(m, 2)` undirected edges between flat voxel indices, and their uint16 color distances.

    A pixel is joined to its 8 neighbors and, in the next and the previous frame, to the target of its flow
    and that pixel's 8 neighbors. `colors` is `(T, H, W, 3)`. `forward[t]` is the flow from frame t to t + 1, and
    `backward[t]` that from t + 1 to t.
    """
    steps = (np.rint(flow).astype(np.int32).reshape(-1, *colors.shape[1:3], 2) for flow in (forward, backward))
    return _build_edges(colors.astype(np.float32), *steps)


@numba.njit(cache=True, nogil=True)
def _build_edges(colors: np.ndarray, forward: np.ndarray, backward: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    frame_count, height, width, _ = colors.shape
    edges = np.empty((frame_count * height * width * 22, 2), np.uint32)  # unsigned indices skip the wraparound check
    count = 0
    for t in range(frame_count):
        for other in range(max(t - 1, 0), min(t + 2, frame_count)):
            for y in range(height):
                for x in range(width):
                    target_x, target_y = x, y
                    if other != t:
                        step = forward[t, y, x] if other > t else backward[other, y, x]
                        target_x, target_y = x + step[0], y + step[1]
                    for v in range(max(target_y - 1, 0), min(target_y + 2, height)):
                        for u in range(max(target_x - 1, 0), min(target_x + 2, width)):
                            if other == t and (v, u) <= (y, x):
                                continue
                            if other < t:
                                dx, dy = u + forward[other, v, u, 0] - x, v + forward[other, v, u, 1] - y
                                if abs(dx) <= 1 and abs(dy) <= 1:  # the forward flow already added this edge
                                    continue
                            edges[count, 0] = (t * height + y) * width + x
                            edges[count, 1] = (other * height + v) * width + u
                            count += 1
    voxels = colors.reshape(-1, 3)
    weights = np.empty(count, np.uint16)
    for edge in range(count):
        square = np.float32(0)
        for channel in range(3):
            square += (voxels[edges[edge, 0], channel] - voxels[edges[edge, 1], channel]) ** 2
        weights[edge] = np.sqrt(square) * WEIGHT_STEPS + 0.5
    return edges[:count], weights


def segment_supervoxels(
    voxel_count: int, edges: np.ndarray, weights: np.ndarray, levels: Sequence[Granularity]
) -> list[np.ndarray]:
    """Return int32 `(voxel_count,)` region labels for each level, by Felzenszwalb and Huttenlocher's algorithm.

    In ascending order of weight, an edge merges two regions if its weight is at most each one's internal variation
    plus `scale` over its size. Regions below `min_voxels` then merge with their most similar neighbor. Each level
    continues from the previous one, so the levels are nested.
    """
    edges, weights = _sort_edges(edges, weights)
    parents = np.arange(voxel_count, dtype=np.uint32)
    sizes, variations = np.ones(voxel_count, np.int32), np.zeros(voxel_count, np.uint16)
    regions = []
    for scale, min_voxels in levels:
        for criteria in ((float(scale * WEIGHT_STEPS), 0), (-np.inf, min_voxels)):
            remaining = _merge_regions(parents, sizes, variations, edges, weights, *criteria)
            edges, weights = edges[:remaining], weights[:remaining]
        regions.append((np.cumsum(parents == np.arange(voxel_count), dtype=np.int32) - 1)[parents])
    return regions


@numba.njit(cache=True, nogil=True)
def _sort_edges(edges: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Sort by weight. Unlike `argsort`, a counting sort needs no index array as large as the graph."""
    counts = np.zeros(2**16, np.int64)
    for weight in weights:
        counts[weight] += 1
    next_rows = np.cumsum(counts) - counts
    sorted_edges, sorted_weights = np.empty_like(edges), np.empty_like(weights)
    for edge, weight in enumerate(weights):
        row = next_rows[weight]
        sorted_edges[row, 0], sorted_edges[row, 1], sorted_weights[row] = edges[edge, 0], edges[edge, 1], weight
        next_rows[weight] += 1
    return sorted_edges, sorted_weights


@numba.njit(cache=True, nogil=True, inline="always")
def _find_root(parents: np.ndarray, voxel: int) -> int:
    while parents[voxel] != voxel:
        parents[voxel] = parents[parents[voxel]]
        voxel = parents[voxel]
    return voxel


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _merge_regions(
    parents: np.ndarray,
    sizes: np.ndarray,
    variations: np.ndarray,
    edges: np.ndarray,
    weights: np.ndarray,
    scale: float,
    min_voxels: int,
) -> int:
    """Run one pass over the edges. Move those that remain between regions to the front, and return their count."""
    remaining = 0
    for edge, weight in enumerate(weights):
        a, b = parents[edges[edge, 0]], parents[edges[edge, 1]]
        if a != b:
            a, b = _find_root(parents, edges[edge, 0]), _find_root(parents, edges[edge, 1])
        if a == b:
            continue
        if sizes[a] < sizes[b]:
            a, b = b, a
        if sizes[b] < min_voxels:
            parents[b] = a
            sizes[a] += sizes[b]
        elif weight <= min(variations[a] + scale / sizes[a], variations[b] + scale / sizes[b]):
            parents[b] = a
            sizes[a] += sizes[b]
            variations[a] = max(weight, variations[a], variations[b])
        else:
            edges[remaining, 0], edges[remaining, 1], weights[remaining] = a, b, weight
            remaining += 1
    for voxel in range(len(parents)):
        parents[voxel] = _find_root(parents, parents[voxel])
    return remaining
