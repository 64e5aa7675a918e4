import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from vcoseg.video.chunks import split_into_chunks
from vcoseg.video.source import Timeline


@given(st.lists(st.tuples(st.integers(1, 700), st.sampled_from([1 / 240, 1 / 25, 1, 3600])), min_size=1, max_size=4))
def test_chunks_are_bounded_and_tile_the_video_at_any_frame_rate(segments):
    timeline = Timeline(np.cumsum([0, *(duration for count, duration in segments for _ in range(count))]))
    chunks = split_into_chunks(None, timeline, 5)
    indices = [index for chunk in chunks for index in range(chunk.start_frame, chunk.end_frame)]
    assert indices == list(range(timeline.frame_count))
    assert [chunk.timeline.frame_count - chunk.frame_count for chunk in chunks] == [1] * (len(chunks) - 1) + [0]
    assert all(chunk.frame_count <= 302 and (np.diff(chunk.timeline.seconds) >= 1).sum() <= 27 for chunk in chunks)
