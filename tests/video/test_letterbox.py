import cv2
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from vcoseg.video.letterbox import detect_content_box


@given(st.tuples(*[st.integers(0, 30)] * 4))
def test_content_box_excludes_bars_of_any_thickness(bars):
    left, top, right, bottom = bars
    gray = np.pad(np.full((90, 160), 90, np.uint8), ((top, bottom), (left, right)), constant_values=3)
    assert detect_content_box([gray]) == (left, top, left + 160, top + 90)


def test_content_box_of_dark_scene_is_the_full_frame():
    night = np.zeros((90, 160), np.uint8)
    assert detect_content_box([night]) == (0, 0, 160, 90)
    assert detect_content_box([cv2.circle(night, (80, 45), 35, 255, -1)]) == (0, 0, 160, 90)
