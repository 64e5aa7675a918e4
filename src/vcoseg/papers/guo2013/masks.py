"""Dense masks from sparse labels, after Ochs and Brox (ICCV 2011), by a marker-based watershed."""

from collections.abc import Iterator

import cv2
import numpy as np

from vcoseg.ops.boxes import Box, crop
from vcoseg.ops.masks import dilate_mask, mask_to_box
from vcoseg.segmentation.refinement import RefinementParameters, apply_guided_filter

_BACKGROUND = 1  # the marker of pixels outside all tracks


def densify_labels(
    rgb: np.ndarray, points_xy: np.ndarray, track_ids: np.ndarray, radius: int
) -> Iterator[tuple[int, Box, np.ndarray]]:
    """Yield each track's id, a box, and its float32 soft mask in that box, given one frame's `(n, 2)` points.

    `track_ids` is `(n,)`, with 0 for no track. A mask extends at most `radius` pixels from its points, since
    textureless background has no points that would bound it.
    """
    unique_ids = np.unique(track_ids[track_ids > 0])
    if not len(unique_ids):
        return
    columns, rows = points_xy.round().astype(int).T
    markers, in_track = np.zeros(rgb.shape[:2], np.int32), track_ids > 0
    markers[rows[~in_track], columns[~in_track]] = _BACKGROUND
    markers[rows[in_track], columns[in_track]] = np.searchsorted(unique_ids, track_ids[in_track]) + _BACKGROUND + 1
    markers[cv2.distanceTransform((markers <= _BACKGROUND).view(np.uint8), cv2.DIST_L2, 3) > radius] = _BACKGROUND

    # OpenCV leaves the outermost pixels, and the lines between basins, unlabeled.
    padded = cv2.copyMakeBorder(cv2.blur(rgb, (3, 3)), 1, 1, 1, 1, cv2.BORDER_REPLICATE)
    basins = cv2.watershed(padded, np.pad(markers, 1))[1:-1, 1:-1]
    for marker, track in enumerate(unique_ids.tolist(), start=_BACKGROUND + 1):
        inside = basins == marker
        box = mask_to_box(dilate_mask(inside, radius))
        if box[2]:
            coverage = crop(inside + (dilate_mask(inside, 1) & (basins < 0)) / np.float32(2), box)
            blurred = cv2.GaussianBlur(coverage.astype(np.float32), (0, 0), 1.5)
            yield track, box, apply_guided_filter(blurred, crop(rgb, box), RefinementParameters())
