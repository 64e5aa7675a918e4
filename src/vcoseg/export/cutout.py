"""Cutouts: `<video>.mov` in ProRes 4444 with an alpha matte, covering the whole analyzed time range."""

import itertools
import math
from pathlib import Path

import cv2
import numpy as np

from vcoseg.execution.mapping import MapFunction
from vcoseg.export import count_encoder_threads
from vcoseg.export.clip import Clip
from vcoseg.export.dataset import Dataset
from vcoseg.export.images import IMAGE_BATCH_SIZE
from vcoseg.export.media import open_media
from vcoseg.ops.boxes import crop
from vcoseg.ops.masks import dilate_mask, mask_to_box
from vcoseg.results.frames import Frame
from vcoseg.segmentation.refinement import RefinementParameters, apply_guided_filter
from vcoseg.video.encoder import WITH_ALPHA, write_video

_FEATHER_FRACTION = 1 / 320  # of the square root of the frame's area


def write(dataset: Dataset, directory: Path, parallel_map: MapFunction) -> None:
    def write_clip(clip: Clip) -> None:
        source, media = open_media(clip)
        segment = media.timeline.slice_seconds(*clip.range_seconds)
        decoded = enumerate(source.read(segment, source.size_wh), segment.first_frame)
        pairs = ((rgb, clip.get_frame(index)) for index, rgb in decoded)
        batches = itertools.batched(pairs, IMAGE_BATCH_SIZE, strict=False)
        images = (rgba for batch in batches for rgba in parallel_map(lambda pair: _apply_matte(*pair), batch))
        write_video(
            directory / f"{clip.name}.mov",
            images,
            segment.seconds,
            WITH_ALPHA,
            thread_count=count_encoder_threads(),
            frame_rate=media.frame_rate,
            timecode=media.get_timecode(segment),
        )

    parallel_map(write_clip, (clip for clip in dataset.clips if clip.tracks))


def _apply_matte(rgb: np.ndarray, frame: Frame) -> np.ndarray:
    """Return uint8 `(H, W, 4)` with straight alpha: the frame's masks, feathered at their edges by a guided filter."""
    rgba = np.zeros((*rgb.shape[:2], 4), np.uint8)
    if not frame.instances:
        return rgba
    mask = np.any([instance.mask for instance in frame.instances], axis=0)
    radius = max(round(_FEATHER_FRACTION * math.sqrt(mask.size)), 1)
    x0, y0, x1, y1 = mask_to_box(mask)
    window = max(x0 - 4 * radius, 0), max(y0 - 4 * radius, 0), x1 + 4 * radius, y1 + 4 * radius
    mask, rgb = np.ascontiguousarray(crop(mask, window)), crop(rgb, window)
    blurred = cv2.GaussianBlur(mask.astype(np.float32), (0, 0), radius / 3)
    filtered = apply_guided_filter(blurred, rgb, RefinementParameters(guide_pixels=radius, guide_variance=0.002))
    is_boundary = dilate_mask(mask, radius) & dilate_mask(~mask, radius)
    alpha = np.where(is_boundary, (1.5 * filtered - 0.25).clip(0, 1), mask)
    crop(rgba, window)[:] = np.dstack([rgb, (alpha * 255).round()])
    return rgba
