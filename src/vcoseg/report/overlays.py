"""Draw the intermediate results of the papers' methods, in the style of the papers' figures."""

import itertools
from collections.abc import Iterable, Iterator

import cv2
import numpy as np

from vcoseg.ops.boxes import crop, rescale_box
from vcoseg.ops.images import get_size
from vcoseg.results.frames import Frame
from vcoseg.results.supervoxels import SuperVoxels
from vcoseg.results.trajectories import Label, LabeledTrajectories

type ImageAndFrame = tuple[np.ndarray, Frame]
"""An RGB uint8 `(H, W, 3)` image at any size, and the instances of the frame that it shows."""

_LABEL_COLORS = {Label.BACKGROUND: (40, 70, 255), Label.ACTION_OUTLIER: (0, 230, 0), Label.COMMON_ACTION: (255, 0, 0)}
_ROLE_COLORS = np.array([_LABEL_COLORS[label] for label in Label], np.uint8)
_PALETTE = np.random.default_rng(0).integers(30, 256, (4096, 3), np.uint8)


def draw_trajectories(
    images: Iterable[ImageAndFrame], chunks: Iterable[LabeledTrajectories]
) -> Iterator[ImageAndFrame]:
    """Draw each frame's trajectory points in place, as 2x2 dots in the colors of Guo et al."""
    remaining = ((chunk, chunk.frames.max()) for chunk in chunks if len(chunk))
    chunk, last_frame = next(remaining, (None, 0))
    for rgb, frame in images:
        while chunk and last_frame < frame.index:
            chunk, last_frame = next(remaining, (None, 0))
        if chunk:
            active, rows = chunk.find_active(frame.index)
            centers = (chunk.points_xy[rows] + 0.5) * np.divide(get_size(rgb), frame.size_wh)
            x, y = (centers - 1).round().clip(0, np.subtract(get_size(rgb), 2)).astype(int).T
            for label, color in _LABEL_COLORS.items():
                has_label = chunk.labels[active] == label
                for dx, dy in itertools.product(range(2), repeat=2):
                    rgb[y[has_label] + dy, x[has_label] + dx] = color
        yield rgb, frame


def draw_supervoxels(images: Iterable[ImageAndFrame], chunks: Iterable[SuperVoxels]) -> Iterator[ImageAndFrame]:
    """Expand each image to the six panels of Figure 2 in Chen et al., shape `(2 * H, 3 * W, 3)`.

    Top: the image, the fine and the coarse super-voxels. Bottom: the motion clusters, the candidates (red if matched,
    otherwise green) and the mask.
    """
    label_maps = ((chunk, fine_labels) for chunk in chunks for fine_labels in chunk.fine)
    for (rgb, frame), (chunk, fine_labels) in zip(images, label_maps, strict=True):
        panels = np.zeros((6, *rgb.shape), np.uint8)
        panels[0] = rgb
        box = rescale_box(chunk.box_xyxy, frame.size_wh, get_size(rgb))
        nearest = cv2.INTER_NEAREST_EXACT
        resized_labels = cv2.resize(fine_labels.astype(np.int32), get_size(crop(rgb, box)), interpolation=nearest)
        partitions = np.arange(len(chunk.coarse)), chunk.coarse, chunk.clusters
        color_tables = [*(_PALETTE[labels % len(_PALETTE)] for labels in partitions), _ROLE_COLORS[chunk.roles]]
        for panel, color_table in zip(panels[1:5], color_tables, strict=True):
            crop(panel, box)[:] = color_table.take(resized_labels, axis=0)
        for instance in frame.instances:
            panels[5][cv2.resize(instance.mask.view(np.uint8), get_size(rgb), interpolation=nearest) > 0] = 255
        yield np.vstack([np.hstack(list(panels[:3])), np.hstack(list(panels[3:]))]), frame
