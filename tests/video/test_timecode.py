from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from vcoseg.video.timecode import FrameRate, Timecode, estimate_frame_rate

NTSC = Fraction(30_000, 1001)
RATES = (*map(Fraction, ("1/60", "7", "25/2", "24000/1001", "24", "25", "30", "60000/1001", "90", "240")), NTSC)


@pytest.mark.parametrize("fps", RATES)
def test_rate_is_exact_despite_millisecond_timestamps(fps):
    assert estimate_frame_rate((np.arange(2001) / float(fps)).round(3)) == FrameRate(fps, True)


@given(st.sampled_from(RATES), st.integers(1, 12))
def test_declared_rate_decides_for_a_short_clip(fps, frame_count):
    assert estimate_frame_rate((np.arange(frame_count + 1) / float(fps)).round(3), fps) == FrameRate(fps, True)


def test_dropped_frame_makes_the_rate_variable():
    assert estimate_frame_rate(np.delete(np.arange(50), 20) / float(NTSC), NTSC) == FrameRate(NTSC, False)


@pytest.mark.parametrize(
    ("start", "frame_count", "fps", "expected"),
    [
        ("10:00:00:00", 26, 25, "10:00:01:01"),
        ("23:59:59:24", 1, 25, "00:00:00:00"),
        ("00:00:59:29", 1, NTSC, "00:01:00:00"),
        ("00:00:59;29", 1, NTSC, "00:01:00;02"),
        ("00:09:59;29", 1, NTSC, "00:10:00;00"),
        ("00:00:59;59", 1, 2 * NTSC, "00:01:00;04"),
        ("00:00:00;00", 107_892, NTSC, "01:00:00;00"),
    ],
)
def test_timecode_advances_by_frames(start, frame_count, fps, expected):
    assert str(Timecode.parse(start).add_frames(frame_count, Fraction(fps))) == expected


@given(st.sampled_from(RATES), st.booleans(), st.floats(0, 0.99))
def test_frame_count_inverts_the_timecode(fps, is_drop_frame, day_fraction):
    frame_count = int(day_fraction * 86_400 * fps)
    assert Timecode(is_drop_frame=is_drop_frame).add_frames(frame_count, fps).count_frames(fps) == frame_count
