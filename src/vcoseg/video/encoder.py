"""Video encoding that preserves each frame's presentation time."""

import itertools
from collections.abc import Iterable, Iterator, Mapping
from fractions import Fraction
from pathlib import Path
from typing import Any, NamedTuple

import av
import numpy as np

from vcoseg.errors import InputError
from vcoseg.io.atomic import atomic_write
from vcoseg.video.audio import SAMPLE_RATE
from vcoseg.video.timecode import FrameRate, Timecode, estimate_frame_rate

_VARIABLE_RATE_TIME_BASE = Fraction(1, 120_000)
_MAX_TIMECODE_FPS = 255  # a QuickTime timecode track stores the rate in one byte
_BT709 = 1


class Encoding(NamedTuple):
    codec: str
    pixel_format: str
    max_side_pixels: int
    options: dict[str, str]


PREVIEW = Encoding("libx264", "yuv420p", 16_384, {"preset": "ultrafast", "crf": "28", "g": "50"})
EDITING = Encoding("libx264", "yuv420p", 16_384, {"preset": "superfast", "crf": "17"})
# A fixed quantizer of 2 (in FFmpeg's units of 1/118) skips the search per slice, which takes four fifths of the time.
WITH_ALPHA = Encoding("prores_ks", "yuva444p10le", 65_534, {"profile": "4", "global_quality": str(2 * 118)})


def write_video(
    path: Path,
    images: Iterable[np.ndarray],
    seconds: np.ndarray,
    encoding: Encoding,
    audio_blocks: Iterator[tuple[int, np.ndarray]] | None = None,
    *,
    thread_count: int = 1,
    frame_rate: FrameRate | None = None,
    timecode: Timecode | None = None,
    tags: Mapping[str, str] = {},
) -> None:
    """Encode `N` RGB or RGBA uint8 images, starting at time 0. For yuv420p, odd sides are padded by one pixel.

    `seconds` is `(N + 1,)`: each image's start, then the last one's end. `audio_blocks` are from `read_audio`.
    `frame_rate` is by default estimated from `seconds`; a constant one replaces them. `timecode` is the first image's.
    """
    fps, is_constant = frame_rate or estimate_frame_rate(seconds)
    time_base, indices = Fraction(1, fps.numerator), np.arange(len(seconds))
    ticks = (indices * fps.denominator).tolist()
    if not is_constant:
        time_base = _VARIABLE_RATE_TIME_BASE
        rounded = np.round((seconds - seconds[0]) / float(time_base)).astype(int)
        ticks = (np.maximum.accumulate(rounded - indices) + indices).tolist()  # strictly rising
    durations = dict(zip(ticks, np.diff(ticks).tolist(), strict=False))
    block = next(audio_blocks, None) if audio_blocks else None
    with atomic_write(path) as temporary_path, av.open(str(temporary_path.absolute()), "w") as container:
        stream: Any = container.add_stream(encoding.codec, rate=fps, options=encoding.options)
        container.metadata.update(tags)
        if timecode and 1 <= fps <= _MAX_TIMECODE_FPS:
            stream.metadata["timecode"] = str(timecode)
        codec = stream.codec_context
        codec.pix_fmt, codec.time_base = encoding.pixel_format, time_base
        codec.thread_count, codec.thread_type = thread_count, "FRAME"
        codec.colorspace = codec.color_primaries = codec.color_trc = _BT709
        audio_stream = container.add_stream("aac", rate=SAMPLE_RATE, layout="stereo") if block else None
        reformatter = av.video.reformatter.VideoReformatter()

        def mux_packets(packets: Iterable[av.Packet]) -> None:
            for packet in packets:
                packet.duration = durations[packet.pts or 0]
                container.mux(packet)

        for (start_tick, end_tick), image in zip(itertools.pairwise(ticks), images, strict=True):
            frame = _create_frame(image, encoding)
            if not start_tick:
                codec.width, codec.height = frame.width, frame.height
            frame = reformatter.reformat(frame, format=encoding.pixel_format, dst_colorspace=_BT709, threads=1)
            frame.pts, frame.time_base = start_tick, time_base
            mux_packets(stream.encode(frame))
            while audio_blocks and audio_stream and block and block[0] <= end_tick * time_base * SAMPLE_RATE:
                samples = av.AudioFrame.from_ndarray(block[1], format="fltp", layout="stereo")
                samples.pts, samples.sample_rate, samples.time_base = block[0], SAMPLE_RATE, Fraction(1, SAMPLE_RATE)
                container.mux(audio_stream.encode(samples))
                block = next(audio_blocks, None)
        mux_packets(stream.encode(None))
        if audio_stream:
            container.mux(audio_stream.encode(None))


def _create_frame(image: np.ndarray, encoding: Encoding) -> av.VideoFrame:
    height, width, channel_count = image.shape
    if max(width, height) > encoding.max_side_pixels:
        raise InputError(f"{encoding.codec} cannot encode {width}x{height}: the max side is {encoding.max_side_pixels}")
    if encoding.pixel_format == "yuv420p" and (width % 2 or height % 2):
        image = np.pad(image, ((0, height % 2), (0, width % 2), (0, 0)), mode="edge")
    return av.VideoFrame.from_ndarray(image, format="rgba" if channel_count == 4 else "rgb24")
