"""Motion boundary histograms (Dalal, Triggs and Schmid, ECCV 2006): the flow's gradient directions, per cell.

A histogram's axes are the flow's component, the cell's row, its column, and the gradient's direction.
"""

import cv2
import numpy as np


def compute_flow_gradients(flow: np.ndarray, bins: int) -> tuple[np.ndarray, np.ndarray]:
    """Return each flow component's gradient magnitude and direction, in [0, `bins`]. Both are `(H, W, 2)`."""
    gradient_x, gradient_y = (cv2.Sobel(flow, cv2.CV_32F, *axis, ksize=1) for axis in ((1, 0), (0, 1)))
    magnitudes, angles = cv2.cartToPolar(gradient_x, gradient_y)
    return magnitudes, angles * np.float32(bins / (2 * np.pi))


def mirror_histograms(histograms: np.ndarray, cells: int) -> np.ndarray:
    """Return the `(N, 2 * cells * cells * bins)` histograms of the horizontally flipped motion."""
    grids = histograms.reshape(len(histograms), 2, cells, cells, histograms.shape[1] // (2 * cells**2))[:, :, :, ::-1]
    # Flipping negates x and u. So u's gradient is reflected about the x axis, and v's about the y axis.
    bins = np.arange(grids.shape[-1])
    return np.stack([grids[:, 0][..., -bins], grids[:, 1][..., len(bins) // 2 - bins]], axis=1).reshape(
        histograms.shape
    )
