"""Motion boundary histograms around many points of one frame, from a compiled integral image."""

import numba
import numpy as np

from vcoseg.motion.mbh import compute_flow_gradients
from vcoseg.ops.vectors import l2_normalize

CELLS = 2
BINS = 16
LENGTH = 2 * CELLS * CELLS * BINS


def compute_mbh(flow: np.ndarray, points_xy: np.ndarray, cell_pixels: int) -> np.ndarray:
    """Return the float32 `(n, 128)` histograms of 2x2 cells around `(n, 2)` points, L2-normalized or zero.

    Gradient magnitudes are interpolated between the two nearest orientation bins. Cells are clipped to the image.
    """
    corners = np.floor(points_xy).astype(np.int64) + 1
    histograms = _sum_cells(*compute_flow_gradients(flow, BINS), corners, cell_pixels).reshape(-1, LENGTH)
    return l2_normalize(histograms)


@numba.njit(cache=True, nogil=True, fastmath=True)
def _sum_cells(magnitudes: np.ndarray, orientations: np.ndarray, corners: np.ndarray, cell: int) -> np.ndarray:
    height, width, _ = magnitudes.shape
    # Fixed point makes the integral image exact, and differences stay correct after unsigned overflow.
    integral = np.zeros((height + 1, width + 1, 2 * BINS), np.uint32)
    for y in range(height):
        row = np.zeros(2 * BINS, np.uint32)
        for x in range(width):
            for component in range(2):
                magnitude, lower = magnitudes[y, x, component] * 16384, int(orientations[y, x, component])
                upper_weight = orientations[y, x, component] - lower
                row[component * BINS + lower % BINS] += np.uint32(magnitude * (1 - upper_weight))
                row[component * BINS + (lower + 1) % BINS] += np.uint32(magnitude * upper_weight)
            for channel in range(2 * BINS):
                integral[y + 1, x + 1, channel] = integral[y, x + 1, channel] + row[channel]

    sums = np.empty((len(corners), 2, 2, 2, BINS), np.float32)
    for point in range(len(corners)):
        for r in range(2):
            for c in range(2):
                top, left = corners[point, 1] + (r - 1) * cell, corners[point, 0] + (c - 1) * cell
                y0, y1 = min(max(top, 0), height), min(max(top + cell, 0), height)
                x0, x1 = min(max(left, 0), width), min(max(left + cell, 0), width)
                for channel in range(2 * BINS):
                    right_sum = integral[y1, x1, channel] - integral[y0, x1, channel]
                    total = right_sum - integral[y1, x0, channel] + integral[y0, x0, channel]
                    sums[point, channel // BINS, r, c, channel % BINS] = np.uint32(total)
    return sums
