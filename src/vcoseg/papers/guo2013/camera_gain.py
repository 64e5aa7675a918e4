"""A departure that makes section 3 robust to camera motion."""

from collections.abc import Sequence

import cv2
import numpy as np

from vcoseg.execution.mapping import MapFunction, serial_map
from vcoseg.motion.camera import compute_gain_over_camera, estimate_camera_flow
from vcoseg.motion.trajectories import Trajectories, sample_bilinear

_PATCH_PIXELS = 5


def compute_trajectory_gains(
    trajectories: Trajectories,
    grays: Sequence[np.ndarray],
    flows: Sequence[np.ndarray],
    parallel_map: MapFunction = serial_map,
) -> np.ndarray:
    """Return `(n,)`: the mean reduction in warp error along each trajectory, of the flow over the camera's flow."""
    gains = np.zeros(len(trajectories.points_xy))

    def fill_frame(frame: int) -> None:
        _, rows = trajectories.find_active(frame, until_frame=frame + 1)
        camera_flow = estimate_camera_flow(flows[frame])
        gain = compute_gain_over_camera(grays[frame], grays[frame + 1], flows[frame], camera_flow)
        gains[rows] = sample_bilinear(cv2.blur(gain, (_PATCH_PIXELS, _PATCH_PIXELS)), trajectories.points_xy[rows])

    parallel_map(fill_frame, range(len(flows)))
    return np.bincount(trajectories.trajectory_indices, gains, len(trajectories)) / (trajectories.lengths - 1)
