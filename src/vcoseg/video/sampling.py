"""A few frames per second of a source, decoded as cheaply as its type allows."""

from collections.abc import Iterator

import numpy as np

from vcoseg.ops.images import Size
from vcoseg.video.decoder import VideoFile
from vcoseg.video.source import Source, Timeline

_MIN_SKIPPING_FPS = 20  # at a lower rate, reference frames may be too far apart


def sample_frames(
    source: Source, timeline: Timeline, size_wh: Size, interval_seconds: float, errors: list[str]
) -> Iterator[tuple[int, np.ndarray]]:
    """Yield the index and the RGB image of about one frame per interval. Decoding errors are appended to `errors`."""
    slots, last_slot = ((timeline.seconds - timeline.seconds[0]) / interval_seconds + 1e-6).astype(int), -1

    def is_sampled(offset: int) -> bool:
        nonlocal last_slot
        previous, last_slot = last_slot, slots[offset]
        return last_slot > previous

    if isinstance(source, VideoFile):
        may_skip = timeline.frame_count >= _MIN_SKIPPING_FPS * np.ptp(timeline.seconds)
        yield from source.read_selected(timeline, size_wh, is_sampled, errors, skip_nonreference=bool(may_skip))
    else:
        for frame in (timeline.first_frame + offset for offset in range(timeline.frame_count) if is_sampled(offset)):
            yield frame, next(source.read(timeline.slice_frames(frame, frame + 1), size_wh))
