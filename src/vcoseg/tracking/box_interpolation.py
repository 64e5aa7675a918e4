"""Boxes between keyframes, interpolated by median optical flow."""

import itertools
from collections.abc import Mapping, Sequence

import numpy as np

from vcoseg.ops.images import get_size


def interpolate_boxes(
    keyframes: Sequence[int], boxes: Mapping[int, np.ndarray], flows: Sequence[np.ndarray]
) -> np.ndarray:
    """Return `(T, 4)` boxes, as fractions of the image, from the `boxes` of the keyframes that show the object."""
    path = np.zeros((keyframes[-1] + 1, 4), np.float32)
    for start, end in itertools.pairwise(keyframes):
        if start in boxes and end in boxes:
            path[start : end + 1] = _connect_boxes(boxes[start], boxes[end], flows[start:end])
        elif start in boxes:
            path[start : end + 1] = _propagate_box(boxes[start], flows[start:end], 1)
        elif end in boxes:
            path[start : end + 1] = _propagate_box(boxes[end], flows[start:end][::-1], -1)[::-1]
    for frame, box in boxes.items():
        path[frame] = box
    return path


def _connect_boxes(first: np.ndarray, last: np.ndarray, flows: Sequence[np.ndarray]) -> np.ndarray:
    """A box follows the flow, with a linear correction that makes it arrive at `last`, unless there is a jump cut."""
    forward = np.array(_propagate_box(first, flows, 1))
    error, displacement = (
        (box - other).reshape(2, 2).mean(axis=0) for box, other in ((last, forward[-1]), (forward[-1], first))
    )
    if (np.abs(error) < last[2:] - last[:2]).all() or error @ displacement >= 0:
        return forward + np.linspace(0, last - forward[-1], len(forward))
    # Each of the two paths stops moving where it loses the object.
    backward = np.array(_propagate_box(last, flows[::-1], -1)[::-1])
    speeds = [np.linalg.norm(np.diff(path, axis=0), axis=1) for path in (forward, backward)]
    cut = int(np.cumsum([0, *(speeds[0] - speeds[1])[:-1]]).argmax()) + 1
    return np.concatenate([forward[:cut], backward[cut:]])


def _propagate_box(box: np.ndarray, flows: Sequence[np.ndarray], direction: int) -> list[np.ndarray]:
    boxes = [box]
    for flow in flows:
        size = np.array(get_size(flow))
        top_left, bottom_right = boxes[-1].reshape(2, 2) * size
        # The central half of a box is the most likely to be the object.
        x0, y0 = ((3 * top_left + bottom_right) / 4).clip(0, size - 1).astype(int)
        x1, y1 = ((top_left + 3 * bottom_right) / 4).clip(0, size - 1).astype(int) + 1
        shift = np.median(flow[y0:y1, x0:x1].reshape(-1, 2), axis=0) / size
        boxes.append(boxes[-1] + direction * np.tile(shift, 2))
    return boxes
