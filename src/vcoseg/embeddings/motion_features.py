"""Per-step motion features of a tracklet, measured in its box and in body lengths per second."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from vcoseg.execution.mapping import MapFunction, serial_map
from vcoseg.motion.flow import compute_optical_flow
from vcoseg.motion.mbh import compute_flow_gradients, mirror_histograms
from vcoseg.ops.images import get_size, resize
from vcoseg.tracking.tracklets import TrackletMasks

STEPS_PER_SECOND = 25
BIN_COUNT = 8

_GRID_CELLS = 4
_CROP_PIXELS = 64
_FLOW_PIXELS = 32
_ROW_POOLING = np.eye(_GRID_CELLS, dtype=np.float32).repeat(_FLOW_PIXELS // _GRID_CELLS, axis=1)
_CELL_POOLING = np.kron(_ROW_POOLING, _ROW_POOLING) * (_GRID_CELLS / _FLOW_PIXELS) ** 2


@dataclass(frozen=True)
class MotionFeatureParameters:
    crop_scale: float = 1.3
    """The crop's sides, relative to the box's."""
    size_smoothing_seconds: float = 0.4
    """The box size is smoothed, so that a raised arm does not rescale the body."""
    mask_dilation: float = 0.125
    """As a fraction of the crop. Masks lose blurred limbs."""


class MotionFeatures(NamedTuple):
    """A row for each step between two frames, over a 4x4 grid of cells."""

    frames: np.ndarray
    """`(n, 2)`: the frames at which each step starts and ends."""
    flows: np.ndarray
    """`(n, 32)`: each cell's mean flow, relative to the body."""
    hof: np.ndarray
    """`(n, 128)`: histograms of that flow."""
    mbh: np.ndarray
    """`(n, 256)`: its motion boundary histograms."""
    body_motion: np.ndarray
    """`(n, 3)`: the body's velocity relative to the background, and its articulation speed."""

    def mirror(self) -> MotionFeatures:
        flows, hof = (values.reshape(len(values), _GRID_CELLS, _GRID_CELLS, -1)[:, :, ::-1] for values in self[1:3])
        return MotionFeatures(
            self.frames,
            (flows * np.array([-1, 1], np.float32)).reshape(self.flows.shape),
            hof[..., BIN_COUNT // 2 - np.arange(BIN_COUNT)].reshape(self.hof.shape),
            mirror_histograms(self.mbh, _GRID_CELLS),
            self.body_motion * np.array([-1, 1, 1], np.float32),
        )

    def select(self, rows: np.ndarray) -> MotionFeatures:
        return MotionFeatures(*(column[rows] for column in self))

    def to_arrays(self) -> dict[str, np.ndarray]:
        arrays = {name: column.clip(-6e4, 6e4).astype(np.float16) for name, column in self._asdict().items()}
        return arrays | {"frames": self.frames}


def extract_motion_features(
    grays: Sequence[np.ndarray],
    seconds: np.ndarray,
    camera_flows: Sequence[np.ndarray],
    tracklet: TrackletMasks,
    parameters: MotionFeatureParameters,
    parallel_map: MapFunction = serial_map,
) -> MotionFeatures:
    """Describe up to about 25 steps per second in which the object is visible.

    `grays` and `seconds` cover the tracklet's shot. `camera_flows` go from each frame to the next, at any size.
    """
    size, keyframes = np.array(get_size(grays[0])), tracklet.keyframes - tracklet.keyframes[0]
    is_visible, is_keyframe_visible = tracklet.compute_frame_visibility(), tracklet.is_visible
    masks = (tracklet.logits > 0).astype(np.float32)
    corners = tracklet.boxes.reshape(-1, 2, 2) * size
    centers, sides = corners.mean(axis=1), corners[:, 1] - corners[:, 0]

    def describe_step(frames: tuple[int, int]) -> list[np.ndarray]:
        start, end = frames
        kernel = np.exp(-(((seconds - seconds[start]) / parameters.size_smoothing_seconds) ** 2) / 2)
        body_size = np.average(sides, axis=0, weights=kernel * is_visible).clip(4)
        window = np.maximum(body_size, body_size[::-1] / 2) * parameters.crop_scale
        flow = compute_optical_flow(*(_crop_subpixel(grays[i], centers[i], window) for i in frames), finest_scale=0)
        flow = resize(flow, (_FLOW_PIXELS,) * 2) * np.float32(window / _CROP_PIXELS)

        weights = (
            np.array([np.interp(start, keyframes, basis) for basis in np.eye(len(keyframes))]) * is_keyframe_visible
        )
        to_grid = get_size(masks[0]) / size
        weighted = [
            weights[i] * _crop_subpixel(masks[i], centers[keyframes[i]] * to_grid, window * to_grid)
            for i in np.flatnonzero(weights)
        ]
        mask = resize((np.sum(weighted, axis=0) / weights.sum()).astype(np.float32), get_size(flow))
        mean_flow = np.average(flow, axis=(0, 1), weights=mask + 1e-6)
        displacement = mean_flow + centers[end] - centers[start]
        for i in range(start, end):
            grid = np.array(get_size(camera_flows[i]))
            x, y = (centers[i] / size * grid).clip(0, grid - 1).astype(int)
            displacement -= camera_flows[i][y, x] * size / grid
        velocity_scale = np.sqrt(body_size.prod()) * max(seconds[end] - seconds[start], 1e-3)
        relative_flow = ((flow - mean_flow) / velocity_scale).astype(np.float32)
        return _pool_flow(relative_flow, mask, displacement / velocity_scale, parameters)

    stride = max(round(len(seconds) / max(np.ptp(seconds), 1e-3) / STEPS_PER_SECOND), 1)
    endpoints = sorted({*range(0, len(grays), stride), len(grays) - 1})
    steps = [pair for pair in itertools.pairwise(endpoints) if is_visible[list(pair)].all()]
    rows = parallel_map(describe_step, steps)
    widths = (2 * _GRID_CELLS**2, BIN_COUNT * _GRID_CELLS**2, 2 * BIN_COUNT * _GRID_CELLS**2, 3)
    columns = (np.reshape([row[i] for row in rows], (-1, width)) for i, width in enumerate(widths))
    return MotionFeatures(np.array(steps, int).reshape(-1, 2) + tracklet.keyframes[0], *columns)


def _crop_subpixel(image: np.ndarray, center_xy: np.ndarray, window_wh: np.ndarray) -> np.ndarray:
    """Integer crop positions would add jitter to the flow."""
    side = _CROP_PIXELS * int(np.ceil(window_wh.max() / _CROP_PIXELS))
    scale = window_wh / side
    transform = np.column_stack([np.diag(scale), center_xy - window_wh / 2 + scale / 2 - 0.5])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    warped = cv2.warpAffine(image, transform, (side, side), flags=flags, borderMode=cv2.BORDER_REPLICATE)
    return resize(warped, (_CROP_PIXELS,) * 2)


def _pool_flow(
    flow: np.ndarray, mask: np.ndarray, velocity: np.ndarray, parameters: MotionFeatureParameters
) -> list[np.ndarray]:
    kernel_size = 2 * round(parameters.mask_dilation * _FLOW_PIXELS) + 1
    weights = cv2.GaussianBlur(cv2.dilate(mask, np.ones((kernel_size, kernel_size))), (0, 0), 1)
    cell_weights = _CELL_POOLING * weights.ravel()

    def compute_histograms(magnitudes: np.ndarray, bins: np.ndarray) -> np.ndarray:
        distances = np.abs(bins.ravel() - np.arange(BIN_COUNT, dtype=np.float32)[:, None])
        return cell_weights @ (magnitudes.ravel() * np.maximum(1 - np.minimum(distances, BIN_COUNT - distances), 0)).T

    speeds, angles = cv2.cartToPolar(flow[..., 0], flow[..., 1])
    magnitudes, bins = compute_flow_gradients(flow, BIN_COUNT)
    return [
        (cell_weights @ flow.reshape(-1, 2)).ravel(),
        compute_histograms(speeds, angles * np.float32(BIN_COUNT / (2 * np.pi))).ravel(),
        np.ravel([compute_histograms(magnitudes[..., axis], bins[..., axis]) for axis in range(2)]),
        np.append(velocity, np.sqrt(np.average(speeds**2, weights=weights**2 + 1e-9))),
    ]
