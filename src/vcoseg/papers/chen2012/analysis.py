"""The `analyze` step: sections 2.1 to 2.3 for one chunk, in blocks of frames."""

import itertools
import math
from collections.abc import Sequence

import cv2
import numpy as np

from vcoseg.execution.mapping import MapFunction, serial_map
from vcoseg.motion.camera import estimate_camera_flow
from vcoseg.motion.flow import compute_optical_flow
from vcoseg.motion.preprocessing import PreprocessedChunk
from vcoseg.ops.images import get_size, resize
from vcoseg.papers.chen2012.blocks import Block
from vcoseg.papers.chen2012.candidates import BACKGROUND, compute_relative_speeds, merge_adjacent, select_foreground
from vcoseg.papers.chen2012.features import compute_mrs4, compute_supervoxel_features
from vcoseg.papers.chen2012.labeling import find_frame_neighbors
from vcoseg.papers.chen2012.parameters import ChenParameters
from vcoseg.papers.chen2012.relative_motion import cluster_by_motion, compute_mean_flows, compute_relative_motion
from vcoseg.papers.chen2012.supervoxels import Granularity, build_space_time_graph, segment_supervoxels

_GRAPH_BLUR_PIXELS = 0.5
_GRAPH_CHANNEL_WEIGHTS = np.array([1, 2, 2], np.float32)  # chroma has a smaller range than luma
_TEXTURE_SCALE = 0.5  # video stores chroma at half resolution


def analyze_blocks(
    chunk: PreprocessedChunk, frame_count: int, parameters: ChenParameters, parallel_map: MapFunction = serial_map
) -> tuple[list[Block], list[tuple[int, int, int]]]:
    """Return the blocks of the first `frame_count` frames, and each one's start, end and shot end as frame offsets."""
    bounds = []
    for start, shot_end in chunk.shots:
        end = min(shot_end, frame_count)
        ends = np.linspace(start, end, math.ceil((end - start) / parameters.block_frames) + 1).round().astype(int)
        bounds += [(first, last, shot_end) for first, last in itertools.pairwise(ends.tolist())]

    def analyze_range(block_bounds: tuple[int, int, int]) -> Block:
        start, end, shot_end = block_bounds
        backward = [compute_optical_flow(b, a, finest_scale=0) for a, b in itertools.pairwise(chunk.grays[start:end])]
        forward = chunk.flows[start : min(end, shot_end - 1)]
        if end == shot_end:  # the last frame of a shot has no forward flow: assume constant velocity
            forward.append(-backward[-1] if backward else np.zeros((*chunk.grays[0].shape, 2), np.float32))
        return _analyze_block(chunk.frames[start:end], np.array(forward), np.array(backward), parameters)

    return parallel_map(analyze_range, bounds), bounds


def _analyze_block(
    rgbs: Sequence[np.ndarray], forward: np.ndarray, backward: np.ndarray, parameters: ChenParameters
) -> Block:
    colors = np.array([cv2.cvtColor(rgb, cv2.COLOR_RGB2YCrCb)[..., [0, 2, 1]] for rgb in rgbs], np.float32, order="C")
    colors[..., 1:] -= 128
    blurred = np.array([cv2.GaussianBlur(image, (0, 0), _GRAPH_BLUR_PIXELS) for image in colors])
    levels = [
        Granularity(parameters.fine_scale * len(rgbs), parameters.fine_pixels * len(rgbs)),
        Granularity(parameters.coarse_scale * len(rgbs), parameters.coarse_pixels * len(rgbs)),
    ]
    regions = segment_supervoxels(
        colors[..., 0].size, *build_space_time_graph(blurred * _GRAPH_CHANNEL_WEIGHTS, forward[:-1], backward), levels
    )
    fine, coarse = (labels.reshape(colors.shape[:3]) for labels in regions)
    parents, sizes = np.zeros(fine.max() + 1, np.int32), np.bincount(fine.ravel())
    parents[fine] = coarse

    if parameters.compensate_camera:
        forward = np.array([flow - estimate_camera_flow(flow) for flow in forward])
    flows = compute_mean_flows(fine, forward)
    relative_motion = compute_relative_motion(flows)
    clusters = cluster_by_motion(relative_motion, parameters.clusters, parameters.least_speed)
    speeds = compute_relative_speeds(flows, clusters, sizes)
    candidates = select_foreground(clusters, speeds, parameters.foreground_speed, parameters.least_speed)
    neighbors = np.unique(np.concatenate([find_frame_neighbors(labels) for labels in fine]), axis=0)
    if parameters.join_clusters:
        candidates = merge_adjacent(candidates, neighbors)
    is_foreground = candidates != BACKGROUND
    candidates[is_foreground] = np.unique(candidates[is_foreground], return_inverse=True)[1]
    return Block(
        fine=fine.astype(np.min_scalar_type(len(sizes))),
        coarse=parents,
        sizes=sizes,
        features=compute_supervoxel_features(fine, parents, colors, np.array([*map(_compute_textures, colors)])),
        speeds=speeds,
        clusters=clusters,
        candidates=candidates,
        neighbors=neighbors.astype(np.int32),
        relative_motion=relative_motion[tuple(neighbors.T)],
    )


def _compute_textures(colors: np.ndarray) -> np.ndarray:
    """Return `(H, W, 8)`: the MRS4 responses of Cb, then of Cr."""
    width, height = get_size(colors)
    small = resize(colors, (math.ceil(width * _TEXTURE_SCALE), math.ceil(height * _TEXTURE_SCALE)))
    return np.dstack([resize(compute_mrs4(small[..., channel], _TEXTURE_SCALE), (width, height)) for channel in (1, 2)])
