"""The first steps of every method's analysis: decoding, letterbox removal, optical flow and shot detection."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from vcoseg.execution.mapping import MapFunction, serial_map
from vcoseg.motion.flow import compute_optical_flow, to_gray
from vcoseg.motion.shots import ShotParameters, compute_warp_error, detect_shots
from vcoseg.ops.boxes import Box, crop, get_box_size, rescale_box
from vcoseg.ops.images import Size, get_size, resize, scale_to_area
from vcoseg.video.chunks import Chunk
from vcoseg.video.letterbox import detect_content_box


@dataclass(frozen=True)
class PreprocessingParameters:
    flow_pixels: int | None = None
    """Area at which flow is computed; `None` for the size of the frames."""
    finest_scale: int = 1
    """Flow is resolved to `2 ** finest_scale` pixels."""
    letterbox_inset_pixels: int | None = None
    """Crop all frames this far inside the chunk's letterbox; `None` leaves the letterbox to `crop_shot`."""
    shots: ShotParameters = field(default_factory=ShotParameters)


@dataclass(frozen=True, eq=False)
class PreprocessedChunk:
    frames: list[np.ndarray]
    """RGB uint8 `(H, W, 3)`, including the frame that overlaps the next chunk. Empty unless `keep_frames` was set."""
    grays: list[np.ndarray]
    """uint8 `(H, W)`."""
    flows: list[np.ndarray]
    """float32 `(h, w, 2)`, from each frame to the next."""
    shots: list[tuple[int, int]]
    """Half-open ranges of indices into `grays`."""
    content_box_xyxy: Box
    """The part of the decoded frames, at the requested size, that the other fields cover."""


def preprocess_chunk(
    chunk: Chunk,
    size_wh: Size,
    parameters: PreprocessingParameters,
    parallel_map: MapFunction = serial_map,
    *,
    keep_frames: bool = True,
) -> PreprocessedChunk:
    """Decode a chunk at `size_wh`, and compute its forward flows and shots."""
    frames, grays = [], []
    for rgb in chunk.source.read(chunk.timeline, size_wh):
        grays.append(to_gray(rgb))
        frames += [rgb] if keep_frames else []
    box = (0, 0, *size_wh)
    if (inset := parameters.letterbox_inset_pixels) is not None:
        x0, y0, x1, y1 = detect_content_box(grays)
        inset = inset if min(x1 - x0, y1 - y0) > 4 * inset else 0
        box = x0 + inset, y0 + inset, x1 - inset, y1 - inset
        frames, grays = ([np.ascontiguousarray(crop(image, box)) for image in images] for images in (frames, grays))
    flow_size = parameters.flow_pixels and scale_to_area(chunk.source.size_wh, parameters.flow_pixels)
    flow_inputs = [resize(gray, flow_size) for gray in grays] if flow_size else grays

    def compute_step(pair: tuple[np.ndarray, np.ndarray]) -> tuple[np.ndarray, float]:
        flow = compute_optical_flow(*pair, finest_scale=parameters.finest_scale)
        return flow, compute_warp_error(*pair, flow)

    steps = parallel_map(compute_step, itertools.pairwise(flow_inputs))
    flows, errors = [flow for flow, _ in steps], np.array([error for _, error in steps])
    fps = chunk.timeline.frame_count / np.ptp(chunk.timeline.seconds)
    return PreprocessedChunk(frames, grays, flows, detect_shots(flow_inputs, flows, errors, fps, parameters.shots), box)


@dataclass(frozen=True, eq=False)
class ShotFrames:
    """The frames of one shot within one chunk, without their letterbox."""

    start_frame: int
    frames: list[np.ndarray]
    flows: list[np.ndarray]
    seconds: np.ndarray
    """`(T + 1,)`: the start time of each frame, and the end time of the last."""
    content_box_xyxy: Box
    """The part of the full-size frames that `frames` cover."""


def crop_shot(
    chunk: Chunk, preprocessed: PreprocessedChunk, shot: tuple[int, int], get_decode_size: Callable[[Size], Size]
) -> ShotFrames:
    """Extract one of `preprocessed.shots`. A letterboxed shot is decoded again, at `get_decode_size(content_size)`."""
    (start, end), size_wh, grays = shot, chunk.source.size_wh, preprocessed.grays
    box = rescale_box(detect_content_box(grays[start:end]), get_size(grays[0]), size_wh)
    frames, flows = preprocessed.frames[start:end], preprocessed.flows[start : end - 1]
    if box != (0, 0, *size_wh):
        offset = chunk.start_frame
        frames = list(chunk.read(offset + start, offset + end, box, get_decode_size(get_box_size(box))))
        flows = [crop(flow, rescale_box(box, size_wh, get_size(flow))) for flow in flows]
    return ShotFrames(chunk.start_frame + start, frames, flows, chunk.timeline.seconds[start : end + 1], box)
