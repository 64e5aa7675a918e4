"""Section 4.1: describe a trajectory by the second-order statistics of its motion boundary histograms."""

from collections.abc import Sequence
from dataclasses import dataclass

import numba
import numpy as np

from vcoseg.execution.mapping import MapFunction, serial_map
from vcoseg.motion import mbh_points
from vcoseg.motion.trajectories import Trajectories, lengths_to_offsets
from vcoseg.ops.vectors import l2_normalize

_BATCH_ROWS = 4096


@dataclass(frozen=True, eq=False)
class HistogramSets:
    """Each trajectory's set H of histograms: trajectory `i` has the float32 rows `offsets[i]` to `offsets[i + 1]`."""

    rows: np.ndarray
    offsets: np.ndarray

    @classmethod
    def from_trajectories(cls, trajectories: Trajectories, rows: np.ndarray) -> HistogramSets:
        return cls(rows, lengths_to_offsets(trajectories.lengths - 1))

    def __len__(self) -> int:
        return len(self.offsets) - 1


def compute_packed_histograms(
    trajectories: Trajectories, flows: Sequence[np.ndarray], cell_pixels: int, parallel_map: MapFunction = serial_map
) -> np.ndarray:
    """Figure 3: the MBH around every point but each trajectory's last, as uint8 `(rows, 128)` square roots."""
    packed = np.zeros((len(trajectories.points_xy) - len(trajectories), mbh_points.LENGTH), np.uint8)

    def fill_frame(frame: int) -> None:
        indices, rows = trajectories.find_active(frame, until_frame=frame + 1)
        if len(indices):
            histograms = mbh_points.compute_mbh(flows[frame], trajectories.points_xy[rows], cell_pixels)
            packed[rows - indices] = (np.sqrt(histograms) * 255).round()  # roots, since most bins are small

    parallel_map(fill_frame, range(len(flows)))
    return packed


def unpack_histograms(packed: np.ndarray, *, root: bool) -> np.ndarray:
    """Return L2-normalized float32 histograms or, with `root`, their L2-normalized square roots."""
    rows = packed.astype(np.float32)
    return l2_normalize(rows if root else rows * rows)


def project_histograms(packed: np.ndarray, axes: np.ndarray, *, root: bool) -> np.ndarray:
    """Unpack histograms and project them onto `(128, d)` axes, in batches: all at once would take gigabytes."""
    rows = np.empty((len(packed), axes.shape[1]), np.float32)
    for start in range(0, len(packed), _BATCH_ROWS):
        rows[start : start + _BATCH_ROWS] = unpack_histograms(packed[start : start + _BATCH_ROWS], root=root) @ axes
    return rows


def compute_pca_axes(rows: np.ndarray, count: int) -> np.ndarray:
    """Return the `(d, count)` leading right singular vectors of `(n, d)` rows, which are not centered.

    Decomposing the smaller Gram matrix is 5 times as fast as `scipy.linalg.svd` on the paper's 8,256 dimensions, and
    scikit-learn's `PCA` would center the histograms, which changes equation 3.
    """
    if rows.shape[1] <= len(rows):
        return np.linalg.eigh(rows.T @ rows)[1][:, -count:]
    return np.linalg.qr(rows.T @ np.linalg.eigh(rows @ rows.T)[1][:, -count:])[0]


def compute_descriptors(sets: HistogramSets, indices: np.ndarray) -> np.ndarray:
    """Equation 3: float32 `(n, d(d + 1)/2)`, for each index the upper triangle p of `P = H H' / (L - 1)`."""
    return _compute_upper_triangles(sets.rows, sets.offsets, indices)


def compute_distances(a: HistogramSets, b: HistogramSets, pairs: np.ndarray) -> np.ndarray:
    """Equation 4 for `(m, 2)` pairs of a trajectory in `a` and one in `b`, without computing either p.

    The inner product of two upper triangles is the mean of that of the full matrices and that of their diagonals.
    The former is the mean squared inner product of the two trajectories' histograms.
    """

    def compute_products(first: HistogramSets, second: HistogramSets, i: np.ndarray, j: np.ndarray) -> np.ndarray:
        return _compute_triangle_products(first.rows, first.offsets, second.rows, second.offsets, i, j)

    i, j = np.ascontiguousarray(pairs.T, np.int64)
    (unique_i, inverse_i), (unique_j, inverse_j) = np.unique(i, return_inverse=True), np.unique(j, return_inverse=True)
    squares_a, squares_b = compute_products(a, a, unique_i, unique_i), compute_products(b, b, unique_j, unique_j)
    return np.sqrt((squares_a[inverse_i] + squares_b[inverse_j] - 2 * compute_products(a, b, i, j)).clip(0))


@numba.njit(cache=True, nogil=True)
def _compute_upper_triangles(rows: np.ndarray, offsets: np.ndarray, indices: np.ndarray) -> np.ndarray:
    size = rows.shape[1]
    triangles = np.empty((len(indices), size * (size + 1) // 2), np.float32)
    for output_row, index in enumerate(indices):
        histograms = rows[offsets[index] : offsets[index + 1]]
        moments = np.dot(histograms.T, histograms)
        output_column = 0
        for row in range(size):
            for column in range(row, size):
                triangles[output_row, output_column] = moments[row, column] / len(histograms)
                output_column += 1
    return triangles


@numba.njit(cache=True, nogil=True, fastmath=True)
def _compute_triangle_products(
    rows_a: np.ndarray, offsets_a: np.ndarray, rows_b: np.ndarray, offsets_b: np.ndarray, i: np.ndarray, j: np.ndarray
) -> np.ndarray:
    products = np.empty(len(i))
    diagonals = np.empty((2, rows_a.shape[1]), np.float32)
    for pair in range(len(i)):
        a, b = rows_a[offsets_a[i[pair]] : offsets_a[i[pair] + 1]], rows_b[offsets_b[j[pair]] : offsets_b[j[pair] + 1]]
        total = 0.0
        for product in np.dot(a, b.T).ravel():
            total += product * product
        diagonals[:] = 0
        for side, histograms in enumerate((a, b)):
            for row in range(len(histograms)):
                for column in range(histograms.shape[1]):
                    diagonals[side, column] += histograms[row, column] ** 2
        products[pair] = (total + np.dot(diagonals[0], diagonals[1])) / (2 * len(a) * len(b))
    return products
