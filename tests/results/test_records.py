import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from pycocotools import mask as coco

from vcoseg.results import rle
from vcoseg.results.schema import frames_to_spans


@given(arrays(bool, array_shapes(min_dims=2, max_dims=2, max_side=12)), st.integers(1, 120))
@example(np.ones((2, 2), bool), 1)
@example(np.zeros((2, 2), bool), 1)
def test_rle_matches_pycocotools_and_round_trips(blocks, scale):
    mask = blocks.repeat(scale, axis=0).repeat(scale, axis=1)
    counts = rle.encode(mask)
    assert counts == coco.encode(np.asfortranarray(mask.astype(np.uint8)))["counts"].decode()
    assert np.array_equal(rle.decode(counts, mask.shape[::-1]), mask)


@pytest.mark.parametrize("counts", ["", "=24", "=2400000;P", "=2400000;5"])
def test_damaged_rle_is_refused(counts):
    assert rle.decode("=2400000;", (8, 6))[1:3, 2:6].all()
    with pytest.raises(ValueError, match="the RLE"):
        rle.decode(counts, (8, 6))


@given(st.sets(st.integers(0, 30)))
def test_spans_cover_exactly_their_frames(frames):
    seconds = [index**2 for index in range(32)]
    spans = frames_to_spans(sorted(frames), seconds)
    assert [frame for span in spans for frame in range(span.start_frame, span.end_frame)] == sorted(frames)
    assert all(span.end_frame not in frames for span in spans)
    assert all((s.start_seconds, s.end_seconds) == (s.start_frame**2, s.end_frame**2) for s in spans)
