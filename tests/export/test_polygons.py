import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from pycocotools import mask as coco_mask

from vcoseg.export.polygons import mask_to_polygon
from vcoseg.results.frames import Instance

pytestmark = pytest.mark.filterwarnings("ignore:__array__ implementation:DeprecationWarning")  # in pycocotools

MASKS = arrays(bool, st.tuples(st.integers(1, 24), st.integers(1, 24))).filter(np.any)


def rasterize_polygon(polygon, shape):
    return coco_mask.decode(coco_mask.frPyObjects([polygon.ravel().tolist()], *shape))[..., 0] > 0


@given(MASKS)
@example(np.ones((1, 1), bool))
@example(np.eye(5, dtype=bool))
@example(np.indices((9, 9)).sum(axis=0) % 2 == 0)
@example(np.abs(np.indices((13, 13)) - 6).max(axis=0) % 2 == 0)  # concentric rings
def test_polygon_rasterizes_to_exactly_the_mask(mask):
    assert np.array_equal(rasterize_polygon(mask_to_polygon(Instance.from_mask(1, mask, 1)), mask.shape), mask)


@given(MASKS)
def test_polygon_has_the_box_and_area_of_the_mask(mask):
    polygon, pixels_xy = mask_to_polygon(Instance.from_mask(1, mask, 1)), np.argwhere(mask)[:, ::-1]
    assert np.array_equal([polygon.min(0), polygon.max(0)], [pixels_xy.min(0), pixels_xy.max(0) + 1])
    x, y = polygon.T
    assert abs(x @ np.roll(y, 1) - y @ np.roll(x, 1)) == 2 * mask.sum()


def test_polygon_is_exact_with_long_rings_holes_and_distant_components():
    mask = np.zeros((500, 900), bool)
    distances = np.hypot(*(np.indices((500, 500)) - 250))
    mask[:, :500] = (distances < 240) & (distances > 170)
    mask[10:40, 860:] = np.random.default_rng(0).random((30, 40)) < 0.6
    assert np.array_equal(rasterize_polygon(mask_to_polygon(Instance.from_mask(1, mask, 1)), mask.shape), mask)


@given(MASKS, st.floats(0.1, 30))
def test_simplified_polygon_is_never_degenerate(mask, tolerance):
    polygon = mask_to_polygon(Instance.from_mask(1, mask, 1), tolerance)
    assert len(np.unique(polygon, axis=0)) >= 3
    assert np.ptp(polygon, axis=0).min() > 0


def test_simplified_polygon_keeps_a_hole_with_a_tenth_of_the_vertices():
    distances = np.hypot(*(np.indices((200, 200)) - 100))
    instance = Instance.from_mask(1, mask := (distances < 90) & (distances > 40), 1)
    polygon = mask_to_polygon(instance, 1.5)
    assert len(polygon) < len(mask_to_polygon(instance)) / 10
    assert (rasterize_polygon(polygon, mask.shape) != mask).sum() < 0.03 * mask.sum()
