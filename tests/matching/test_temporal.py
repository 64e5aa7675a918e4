import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from vcoseg.embeddings.visible_segments import VisibleSegment, Windows
from vcoseg.matching.temporal import smooth_labels, windows_to_detections


@given(st.integers(0, 10_000), st.integers(1, 2), st.integers(1, 5), st.floats(0, 2))
def test_smooth_labels_equals_brute_force(seed, class_count, window_count, switch_cost):
    gains = np.random.default_rng(seed).normal(size=(class_count, window_count))

    def compute_total(labels):
        span_count = sum(label > 0 and label != previous for previous, label in itertools.pairwise([0, *labels]))
        return sum(gains[label - 1, index] for index, label in enumerate(labels) if label) - switch_cost * span_count

    expected = max(map(compute_total, itertools.product(range(class_count + 1), repeat=window_count)))
    assert compute_total(smooth_labels(list(gains), switch_cost)) == pytest.approx(expected)


def detect_spans(*margins, switch_cost=0.1):
    """Return the class, frames and logit of each detection, for a window per 25 frames from frame 100."""
    count = len(margins[0])
    frames = 100 + np.arange(25 * count)[:, None] + [0, 1]
    windows = Windows(*[np.ones(count)] * len(Windows._fields))
    segment = VisibleSegment(7, frames, 25 * np.arange(count) + 12, windows)
    return [found[1:5] for found in windows_to_detections(segment, *[np.array(margins, float)] * 2, 1, switch_cost)]


def test_span_extends_one_window_beyond_its_matching_windows():
    assert detect_spans([-1, -1, 1, 3, -1, -1]) == [(0, 125, 225, 3)]


def test_spans_of_two_classes_are_adjacent_and_include_the_last_frame():
    assert detect_spans([1, 1, -1, -1], [-1, -1, 2, 2]) == [(0, 100, 150, 1), (1, 150, 201, 2)]


def test_switch_cost_bridges_a_weak_gap_and_drops_a_weak_span():
    margins = [2, -0.1, -0.1, -0.1, 2, -5, -5, -5, 0.5]
    assert [span[1:3] for span in detect_spans(margins, switch_cost=1)] == [(100, 250)]
    assert len(detect_spans(margins, switch_cost=0.01)) == 3
