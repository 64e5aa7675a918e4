import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from synthetic import create_mask

from vcoseg.ops.boxes import compute_box_iou, compute_pairwise_iou, crop, get_box_size, rescale_box, shift_box
from vcoseg.ops.masks import compute_mask_iou, mask_to_box

INTERVALS = st.lists(st.integers(0, 48), min_size=2, max_size=2, unique=True).map(sorted)
BOXES = st.tuples(INTERVALS, INTERVALS).map(lambda xy: (xy[0][0], xy[1][0], xy[0][1], xy[1][1]))


@given(st.lists(BOXES, min_size=1, max_size=4), st.lists(BOXES, min_size=1, max_size=4))
def test_pairwise_iou_equals_the_iou_of_the_filled_boxes(first, second):
    expected = [[compute_mask_iou(create_mask(a), create_mask(b)) for b in second] for a in first]
    np.testing.assert_allclose(compute_pairwise_iou(np.array(first), np.array(second)), expected)


def test_iou_of_empty_or_adjacent_boxes_is_zero():
    assert compute_box_iou((3, 3, 3, 3), (3, 3, 3, 3)) == compute_box_iou((0, 0, 2, 2), (2, 0, 4, 2)) == 0
    assert compute_pairwise_iou(np.zeros((0, 4)), np.ones((2, 4))).shape == (0, 2)


def test_iou_of_boxes_in_image_fractions_is_exact():
    assert compute_box_iou((0, 0, 0.01, 0.01), (0, 0, 0.02, 0.01)) == pytest.approx(0.5)


@given(BOXES)
def test_boxes_are_half_open_in_every_function(box):
    mask = create_mask(box)
    assert mask_to_box(mask) == box
    assert crop(mask, box).all()
    assert crop(mask, box).shape == get_box_size(box)[::-1]
    assert mask_to_box(np.pad(mask, ((5, 0), (2, 0)))) == shift_box(box, (2, 5))


@given(BOXES, st.tuples(st.integers(1, 2000), st.integers(1, 2000)))
def test_rescale_box_gives_the_smallest_enclosing_box(box, size_wh):
    growth = (rescale_box(box, (48, 48), size_wh) - np.multiply(box, size_wh * 2) / 48) * [-1, -1, 1, 1]
    assert ((growth >= 0) & (growth < 1)).all()
