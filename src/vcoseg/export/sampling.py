"""Select the frames that the training formats export."""

from collections.abc import Iterator, Sequence

import numpy as np

from vcoseg.export.clip import Clip
from vcoseg.export.dataset import Dataset
from vcoseg.ops.boxes import crop, rescale_box
from vcoseg.ops.images import get_size, limit_to_area, resize
from vcoseg.results.frames import Frame

_DECODED_PIXELS = 160 * 90
_THUMBNAIL_SIZE = (8, 8)


def iter_sampled_frames(dataset: Dataset, clip: Clip) -> Iterator[Frame]:
    """Yield the training frames that the options `every` and `max_frames` keep."""
    frames = _iter_candidates(clip, dataset.options.every)
    if (max_frames := dataset.options.max_frames) is None:
        return frames
    if clip not in dataset.varied_frames:
        dataset.varied_frames[clip] = _select_varied_frames(clip, dataset.options.every, max_frames)
    return (frame for frame in frames if frame.index in dataset.varied_frames[clip])


def _iter_candidates(clip: Clip, every: int) -> Iterator[Frame]:
    return (frame for frame in clip.iter_training_frames() if frame.index % every == 0)


def _select_varied_frames(clip: Clip, every: int, max_frames: int) -> set[int]:
    scores = {frame.index: sum(item.confidence for item in frame.instances) for frame in _iter_candidates(clip, every)}
    indices = list(scores)
    if len(indices) <= max_frames:
        return set(indices)
    source, timeline = clip.open_source()
    images = source.read(
        timeline.slice_frames(indices[0], indices[-1] + 1), limit_to_area(source.size_wh, _DECODED_PIXELS)
    )
    candidates = (rgb for index, rgb in enumerate(images, indices[0]) if index in scores)
    descriptors = np.array(list(map(_describe_frame, candidates, _iter_candidates(clip, every), strict=True)))
    first = int(np.argmax(list(scores.values())))
    return {indices[row] for row in sample_farthest_points(descriptors, first, max_frames)}


def _describe_frame(rgb: np.ndarray, frame: Frame) -> np.ndarray:
    """Return a uint8 vector of thumbnails: of the frame, of its boxes' layout, and of the content of its boxes."""
    layout, crops = np.zeros(rgb.shape[:2], np.uint8), []
    for instance in frame.instances:
        box = rescale_box(instance.box_xyxy, frame.size_wh, get_size(rgb))
        crop(layout, box)[:] = 255
        crops.append(resize(crop(rgb, box), _THUMBNAIL_SIZE))
    thumbnail = resize(rgb, _THUMBNAIL_SIZE)
    content = np.mean(crops, axis=0).astype(np.uint8) if crops else thumbnail
    return np.dstack([thumbnail, resize(layout, _THUMBNAIL_SIZE), content]).ravel()


def sample_farthest_points(vectors: np.ndarray, first: int, count: int) -> Sequence[int]:
    """Return `count` distinct rows of `(N, D)` vectors: `first`, then each time the farthest from those selected."""
    vectors = vectors.astype(np.float32)
    norms, distances, rows = np.einsum("nd,nd->n", vectors, vectors), np.full(len(vectors), np.inf), [first]
    while len(rows) < count:
        np.minimum(distances, norms + norms[rows[-1]] - 2 * (vectors @ vectors[rows[-1]]), out=distances)
        distances[rows[-1]] = -np.inf
        rows.append(int(distances.argmax()))
    return rows
