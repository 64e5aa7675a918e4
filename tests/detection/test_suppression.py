import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from vcoseg.detection.detector import DetectorParameters, suppress_boxes
from vcoseg.ops.boxes import compute_pairwise_iou

PARAMETERS = DetectorParameters(min_score=0.1, max_boxes=100, match_iou=0.5)


def test_suppressed_box_does_not_suppress_others():
    boxes = np.array([(x, 0, x + 10, 10) for x in (6, 3, 0, 50)])
    assert suppress_boxes(boxes, np.array([0.5, 0.6, 0.7, 0.05]), PARAMETERS) == [2, 0]


def test_suppress_boxes_without_boxes_is_empty():
    assert suppress_boxes(np.zeros((0, 4)), np.zeros(0), PARAMETERS) == []


@given(st.integers(0, 10_000))
def test_box_is_kept_exactly_if_no_better_kept_box_overlaps_it(seed):
    rng = np.random.default_rng(seed)
    corners, scores = rng.uniform(0, 0.5, (30, 2)), rng.random(30)
    boxes = np.hstack([corners, corners + rng.uniform(0.2, 0.5, (30, 2))])
    kept = suppress_boxes(boxes, scores, PARAMETERS)
    is_covered = ((compute_pairwise_iou(boxes, boxes[kept]) >= 0.5) & (scores[kept] > scores[:, None])).any(axis=1)
    assert kept == sorted(np.flatnonzero((scores >= 0.1) & ~is_covered), key=lambda index: -scores[index])
    assert suppress_boxes(boxes, scores, DetectorParameters(min_score=0.1, max_boxes=3, match_iou=0.5)) == kept[:3]
