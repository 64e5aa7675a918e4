"""Full-size masks for the selected tracklets of one shot, in batches of bounded memory."""

import dataclasses
import functools
import itertools
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from vcoseg.execution.mapping import MapFunction, serial_map
from vcoseg.models.sam2 import Sam2
from vcoseg.ops.boxes import Box, crop, get_box_size, rescale_box, shift_box
from vcoseg.ops.images import Size, limit_to_area
from vcoseg.ops.masks import resolve_instance_masks
from vcoseg.segmentation.crops import CropParameters, FrameBuffer, SoftMask
from vcoseg.segmentation.propagation import MaskPropagator, PropagationParameters
from vcoseg.tracking.tracklets import TrackletMasks
from vcoseg.video.chunks import Chunk

type FrameMasks = tuple[int, list[tuple[int, np.ndarray, float]]]
"""A frame index and, for each visible object, its index in the request, its boolean mask and that mask's quality."""

_MAX_RESOLVED_PIXELS = 16_000_000  # of the full-size masks that are computed concurrently


@dataclass(frozen=True)
class SegmentationParameters:
    max_pixels: int = 1280 * 720
    """Larger frames are downsampled before cropping."""
    max_buffer_bytes: int = 220_000_000
    """For frames, crops and masks: a whole chunk at 480p, with one track."""
    crops: CropParameters = field(default_factory=CropParameters)
    propagation: PropagationParameters = field(default_factory=PropagationParameters)


def segment_shot(
    chunk: Chunk,
    content_box: Box,
    requests: Sequence[tuple[TrackletMasks, range]],
    sam: Sam2,
    parameters: SegmentationParameters,
    parallel_map: MapFunction = serial_map,
) -> Iterator[FrameMasks]:
    """Yield, in frame order, disjoint masks for each requested tracklet and range of frames."""
    if chunk.is_still:
        first = [(tracklet, range(chunk.start_frame, chunk.start_frame + 1)) for tracklet, _ in requests]
        moving = dataclasses.replace(chunk, is_still=False)
        for _, masks in segment_shot(moving, content_box, first, sam, parameters, parallel_map):
            for frame in range(chunk.start_frame, chunk.end_frame):
                yield frame, [item for item in masks if frame in requests[item[0]][1]]
        return
    size_wh = limit_to_area(get_box_size(content_box), parameters.max_pixels)
    keyframes = functools.reduce(np.intersect1d, (tracklet.keyframes for tracklet, _ in requests))
    start, end = min(frames.start for _, frames in requests), max(frames.stop for _, frames in requests)
    keyframes = keyframes[
        max(np.searchsorted(keyframes, start, "right") - 1, 0) : np.searchsorted(keyframes, end - 1) + 1
    ]
    bytes_per_frame = 3 * math.prod(size_wh) + 8 * len(requests) * parameters.crops.side_pixels**2
    batch_count = math.ceil((keyframes[-1] - keyframes[0] + 1) * bytes_per_frame / parameters.max_buffer_bytes)
    bounds = np.unique(keyframes[np.linspace(0, len(keyframes) - 1, batch_count + 1).round().astype(int)]).tolist()
    fps = chunk.timeline.frame_count / max(float(np.ptp(chunk.timeline.seconds)), 1e-3)

    def segment_batch(first: int, last: int) -> list[list[SoftMask]]:
        buffer = FrameBuffer(first, list(chunk.read(first, last + 1, content_box, size_wh)), fps, parameters.crops)
        stop = last + (last == bounds[-1])  # the next batch starts on this one's last frame

        def propagate(request: tuple[TrackletMasks, range]) -> list[SoftMask]:
            frames = range(max(request[1].start, first), min(request[1].stop, stop))
            propagator = MaskPropagator(buffer, request[0], frames, sam, parameters.propagation, parallel_map)
            return propagator.compute_masks() if frames else []

        return parallel_map(propagate, requests)

    def resolve_frame(layer: dict[int, SoftMask]) -> list[tuple[int, np.ndarray, float]]:
        windows = (rescale_box(mask.crop.window_xyxy, size_wh, get_box_size(content_box)) for mask in layer.values())
        placed = [
            (shift_box(w, content_box[:2]), m.probabilities) for w, m in zip(windows, layer.values(), strict=True)
        ]
        masks = resolve_instance_masks(placed, chunk.source.size_wh)
        return [(index, mask, layer[index].quality) for index, mask in zip(layer, masks, strict=True)]

    resolved_frame_count = max(_MAX_RESOLVED_PIXELS // (len(requests) * math.prod(chunk.source.size_wh)), 1)
    for first, last in itertools.pairwise(bounds * 2 if len(bounds) == 1 else bounds):
        layers: defaultdict[int, dict[int, SoftMask]] = defaultdict(dict)
        for index, soft_masks in enumerate(segment_batch(first, last)):
            for mask in soft_masks:
                layers[mask.frame][index] = mask
        for frames in itertools.batched(sorted(layers), resolved_frame_count, strict=False):
            yield from zip(frames, parallel_map(resolve_frame, map(layers.pop, frames)), strict=True)


def fill_shot_boxes(
    size_wh: Size, content_box: Box, requests: Sequence[tuple[TrackletMasks, range]]
) -> Iterator[FrameMasks]:
    """Like `segment_shot`, but fill the interpolated boxes, which needs no decoding. They may overlap."""
    paths = [tracklet.compute_pixel_boxes(content_box) for tracklet, _ in requests]
    for frame in sorted({frame for path in paths for frame in path}):
        masks = []
        for index, (path, (_, frames)) in enumerate(zip(paths, requests, strict=True)):
            if frame in path and frame in frames:
                masks.append((index, np.zeros(size_wh[::-1], bool), 1.0))
                crop(masks[-1][1], path[frame])[:] = True
        yield frame, masks
