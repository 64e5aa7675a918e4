"""Conversion of decoded frames to the RGB images that a player displays."""

from collections.abc import Callable, Iterable, Iterator
from fractions import Fraction

import av
import numpy as np
from av.filter import Graph
from av.rational import AVRational
from av.sidedata.sidedata import Type as SideData
from av.video.reformatter import ColorPrimaries, ColorTrc, VideoReformatter

from vcoseg.ops.images import Size
from vcoseg.video.pixels import FULL_16_BIT_RANGE, PixelConversion, estimate_sample_range, has_visible_alpha

_HDR_TRANSFER_FUNCTIONS = (ColorTrc.SMPTE2084, ColorTrc.ARIB_STD_B67)


def _read_orientation(frame: av.VideoFrame) -> tuple[bool, int, int]:
    """Return whether the display matrix transposes the frame, and the row and column steps (1 or -1) after that."""
    matrix = frame.side_data.get(SideData.DISPLAYMATRIX)
    if matrix is None:
        return False, 1, 1
    (a, b, _), (c, d, _), _ = np.frombuffer(bytes(matrix), np.int32).reshape(3, 3).tolist()
    is_transposed = abs(b) > abs(a)
    row_scale, column_scale = (b, c) if is_transposed else (d, a)
    return is_transposed, -1 if row_scale < 0 else 1, -1 if column_scale < 0 else 1


def compute_display_size(frame: av.VideoFrame, sample_aspect_ratio: AVRational) -> Size:
    """Return the frame's size when upright and in square pixels. An unknown `sample_aspect_ratio` is falsy."""
    width = max(round(frame.width * (sample_aspect_ratio or 1)), 1)
    return (frame.height, width) if _read_orientation(frame)[0] else (width, frame.height)


def _has_alpha(pixel_format: av.VideoFormat) -> bool:
    return pixel_format.has_palette or any(component.is_alpha for component in pixel_format.components)


def _get_deep_format(frame: av.VideoFrame) -> str | None:
    """Return the format in which to read 16-bit gray or RGB samples, which cameras may fill with fewer bits."""
    name = frame.format.name
    if not name.startswith(("gray16", "ya16", "rgb48", "bgr48", "gbrp16", "rgba64", "bgra64", "gbrap16")):
        return None
    return "gray16le" if name.startswith("gray") else "rgba64le" if _has_alpha(frame.format) else "rgb48le"


def select_conversion(
    first_frame: av.VideoFrame, iter_frames: Callable[[bool], Iterable[av.VideoFrame]]
) -> PixelConversion:
    """`iter_frames(is_sampled)` decodes the video, or a few of its frames. Opaque 8-bit video needs neither."""
    sample_range = None
    if deep_format := _get_deep_format(first_frame):
        sample_range = estimate_sample_range(frame.to_ndarray(format=deep_format) for frame in iter_frames(True))
    use_alpha = _has_alpha(first_frame.format) and any(
        has_visible_alpha(frame.to_ndarray(format="rgba")) for frame in iter_frames(False)
    )
    return PixelConversion(None if sample_range == FULL_16_BIT_RANGE else sample_range, use_alpha)


def convert_frames(frames: Iterable[av.VideoFrame], size_wh: Size, conversion: PixelConversion) -> Iterator[np.ndarray]:
    """Yield each frame as upright, progressive, opaque, SDR RGB uint8 `(H, W, 3)`, resized to `size_wh`."""
    reformatter = VideoReformatter()  # reused, because building its HDR lookup tables takes seconds
    for frame in frames:
        is_transposed, row_step, column_step = _read_orientation(frame)
        width, height = size_wh[::-1] if is_transposed else size_wh
        is_hdr, is_plain = frame.color_trc in _HDR_TRANSFER_FUNCTIONS, not conversion
        pixels = reformatter.reformat(
            _deinterlace_frame(frame) if frame.interlaced_frame else frame,
            width=width if is_plain else None,
            height=height if is_plain else None,
            format="rgb24" if is_plain else (conversion.sample_range and _get_deep_format(frame)) or "rgba",
            interpolation="AREA",
            dst_color_trc=ColorTrc.BT709 if is_hdr else None,
            dst_color_primaries=ColorPrimaries.BT709 if is_hdr else None,
            threads=1,
        ).to_ndarray()
        rgb = pixels if is_plain else conversion.apply(pixels, (width, height))
        yield np.ascontiguousarray((rgb.transpose(1, 0, 2) if is_transposed else rgb)[::row_step, ::column_step])


def _deinterlace_frame(frame: av.VideoFrame) -> av.VideoFrame:
    """Interpolate the first field. The filter is intra-frame, so its output does not depend on chunk boundaries."""
    graph = Graph()
    graph.threads = 1
    source = graph.add_buffer(width=frame.width, height=frame.height, format=frame.format, time_base=Fraction(1, 1000))
    graph.link_nodes(source, graph.add("estdif", "mode=frame"), graph.add("buffersink")).configure()
    graph.vpush(frame)
    graph.vpush(None)
    return graph.vpull()
