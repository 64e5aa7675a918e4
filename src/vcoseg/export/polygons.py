"""Convert masks to polygons, for formats that support neither holes nor multiple components."""

import cv2
import numpy as np

from vcoseg.ops.boxes import crop
from vcoseg.results.frames import Instance

_MAX_BRIDGE_SAMPLES = 300
"""Per ring, the number of vertices among which the shortest bridge is searched."""


def mask_to_polygon(instance: Instance, tolerance: float = 0) -> np.ndarray:
    """Return one ring along the mask's pixel edges, as integer `(n, 2)` vertices in the coordinates of `box_xyxy`.

    Zero-width bridges join it to each hole and further component, so it contains exactly the mask's pixel centers.
    With a `tolerance` in pixels, each ring is simplified first, and further rings that are no larger are dropped.
    """
    # findContours traces pixel centers. At twice the resolution, each boundary pixel identifies one original corner.
    upsampled = crop(instance.mask, instance.box_xyxy).view(np.uint8).repeat(2, axis=0).repeat(2, axis=1)
    contours, _ = cv2.findContours(upsampled, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    rings = (_remove_repeated_vertices((contour[:, 0] + 1) // 2) for contour in contours)
    polygon, *other_rings = sorted(rings, key=lambda ring: np.ptp(ring, axis=0).sum(), reverse=True)
    if tolerance:
        polygon = _simplify_ring(polygon, tolerance)
        other_rings = [
            _simplify_ring(ring, tolerance) for ring in other_rings if np.ptp(ring, axis=0).max() > tolerance
        ]
    for ring in other_rings:
        strides = len(polygon) // _MAX_BRIDGE_SAMPLES + 1, len(ring) // _MAX_BRIDGE_SAMPLES + 1
        distances = np.square(polygon[:: strides[0], None] - ring[:: strides[1]]).sum(axis=2)
        index, ring_index = np.multiply(np.unravel_index(distances.argmin(), distances.shape), strides)
        polygon = np.concatenate([polygon[: index + 1], ring[ring_index:], ring[: ring_index + 1], polygon[index:]])
    return polygon + instance.box_xyxy[:2]


def _simplify_ring(ring: np.ndarray, tolerance: float) -> np.ndarray:
    """Apply Douglas-Peucker simplification, with a lower tolerance if the ring would lose most of its area."""
    min_area = cv2.contourArea(ring) / 2
    while cv2.contourArea(simplified := cv2.approxPolyDP(ring, tolerance, closed=True)[:, 0]) < min_area:
        tolerance /= 2
    return simplified


def _remove_repeated_vertices(ring: np.ndarray) -> np.ndarray:
    return ring[(ring != np.roll(ring, 1, axis=0)).any(axis=1)]
