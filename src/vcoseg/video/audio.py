"""Sample-accurate decoding of a time range of a file's audio."""

import itertools
from collections.abc import Iterable, Iterator
from pathlib import Path

import av
import numpy as np

from vcoseg.video.decoder import open_container, to_seconds

SAMPLE_RATE = 48_000
_PREROLL_SECONDS = 1  # a decoder's output is wrong just after a seek
_MAX_JITTER_SAMPLES = SAMPLE_RATE // 50


def read_audio(path: Path, start_seconds: float, end_seconds: float) -> Iterator[tuple[int, np.ndarray]]:
    """Yield `(sample_offset, block)` pairs, with stereo float32 `(2, N)` blocks. Times are the video stream's."""
    if not path.is_file():
        return
    with open_container(path) as (container, video_stream):
        stream = container.streams.best("audio")
        if not isinstance(stream, av.AudioStream) or stream.codec_context is None:
            return
        origin_seconds = to_seconds(video_stream.start_time, video_stream) + start_seconds
        if start_seconds > _PREROLL_SECONDS and "mpeg" not in container.format.name:
            container.seek(round((origin_seconds - _PREROLL_SECONDS) * av.time_base))
        sample_count = round((end_seconds - start_seconds) * SAMPLE_RATE)
        resampler = av.AudioResampler("fltp", "stereo", SAMPLE_RATE)
        offset = None
        for packet in container.demux(stream):
            try:
                frames = packet.decode()
            except av.InvalidDataError:
                continue
            for block in (block for frame in frames for block in resampler.resample(frame)):
                timestamp_offset = round(((block.time or 0) - origin_seconds) * SAMPLE_RATE)
                # Timestamps are rounded, so blocks are contiguous unless the gap exceeds the jitter.
                if offset is None or timestamp_offset - offset > _MAX_JITTER_SAMPLES:
                    offset = timestamp_offset
                if offset >= sample_count:
                    return
                if offset + block.samples > 0:
                    samples = block.to_ndarray()[:, max(-offset, 0) : sample_count - offset]
                    yield max(offset, 0), np.ascontiguousarray(samples)
                offset += block.samples


def fill_audio_gaps(blocks: Iterable[tuple[int, np.ndarray]], sample_count: int) -> Iterator[tuple[int, np.ndarray]]:
    """Yield the blocks of `read_audio`, cropped or padded with silence to exactly `sample_count` contiguous samples."""
    end = 0
    for offset, block in itertools.chain(blocks, [(sample_count, np.zeros((2, 0), np.float32))]):
        for start in range(end, gap_end := min(offset, sample_count), SAMPLE_RATE):
            yield start, np.zeros((2, min(gap_end - start, SAMPLE_RATE)), np.float32)
        if (samples := block[:, : sample_count - gap_end]).size:
            yield offset, np.ascontiguousarray(samples)
        end = gap_end + samples.shape[1]
