import pytest
from hypothesis import given
from hypothesis import strategies as st

from vcoseg.matching.bystanders import BystanderParameters, suppress_bystanders
from vcoseg.matching.consensus import Detection

PARAMETERS = BystanderParameters(min_score_ratio=0.4, max_logit_deficit=0.15, min_speed_ratio=0.5)
SUBJECT = Detection(track=0, class_index=0, start_frame=0, end_frame=50, logit=0.3, area_weighted_score=1, speed=2)


@pytest.mark.parametrize(
    ("changes", "is_kept"),
    [
        ({}, True),
        ({"area_weighted_score": 0.5}, True),
        ({"area_weighted_score": 0.3}, False),
        ({"area_weighted_score": 0.9, "logit": 0.1}, False),
        ({"area_weighted_score": 0.3, "class_index": 1}, True),
        ({"area_weighted_score": 0.3, "start_frame": 20, "end_frame": 70}, False),
        ({"area_weighted_score": 0.3, "start_frame": 30, "end_frame": 80}, True),
        ({"logit": 0.2, "speed": 1.8}, True),
        ({"logit": 0.2, "speed": 0.2}, False),
        ({"logit": 0.4, "speed": 0.2}, True),
        ({"logit": 0.2, "speed": 0.2, "start_frame": 60, "end_frame": 90}, True),
    ],
    ids=str,
)
def test_detection_is_removed_only_if_a_concurrent_one_of_its_class_dominates_it(changes, is_kept):
    other = SUBJECT._replace(track=1, **changes)
    assert suppress_bystanders([SUBJECT, other], set(), PARAMETERS) == [SUBJECT, other][: 1 + is_kept]
    assert suppress_bystanders([SUBJECT, other], {1}, PARAMETERS) == [SUBJECT, other]


def test_large_detection_and_fast_detection_do_not_suppress_each_other():
    fast = SUBJECT._replace(track=1, logit=0.4, area_weighted_score=0.1, speed=9)
    assert suppress_bystanders([SUBJECT, fast], set(), PARAMETERS) == [SUBJECT]


@given(st.lists(st.tuples(st.integers(0, 40), st.integers(1, 40), *[st.floats(0, 1)] * 3), min_size=1, max_size=6))
def test_suppression_keeps_a_detection_and_does_not_depend_on_order(rows):
    detections = [Detection(i, 0, start, start + length, *values) for i, (start, length, *values) in enumerate(rows)]
    kept = suppress_bystanders(detections, set(), PARAMETERS)
    assert kept
    assert suppress_bystanders(detections[::-1], set(), PARAMETERS) == kept[::-1]
