import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from media import render_clip

from vcoseg.motion.camera import estimate_camera_flow
from vcoseg.motion.flow import compose_flows, compute_optical_flow, get_pixel_grid, to_gray, warp_backward

SIZE = (80, 48)


@pytest.mark.parametrize("height", [6, 20, 144])
def test_optical_flow_recovers_translation_at_any_size(height):
    gray = to_gray(render_clip("meadow", frames=1)[0][0])[-height:]
    flow = compute_optical_flow(gray[:, 3:303].copy(), gray[:, :300].copy())
    assert np.median(flow, axis=(0, 1)) == pytest.approx([3, 0], abs=0.3)


@given(st.lists(st.tuples(st.integers(-4, 4), st.integers(-4, 4)), min_size=1, max_size=3))
def test_warp_backward_undoes_the_sum_of_composed_flows(shifts):
    flow = compose_flows(np.full((*SIZE[::-1], 2), shift, np.float32) for shift in shifts)
    mask = np.zeros(SIZE[::-1], bool)
    mask[18:30, 30:50] = True
    warped = np.roll(mask, np.sum(shifts, axis=0), axis=(1, 0))
    assert np.array_equal(warp_backward(warped.astype(np.float32), flow) > 0.5, mask)


@given(st.floats(-8, 8), st.floats(-0.03, 0.03), st.floats(4, 10))
def test_camera_flow_ignores_object_covering_a_quarter_of_the_frame(pan, zoom, object_speed):
    camera = (get_pixel_grid(SIZE) - np.divide(SIZE, 2)) * zoom + (pan, 0)
    flow = camera.astype(np.float32)
    flow[12:36, 20:60, 1] += object_speed
    assert np.abs(estimate_camera_flow(flow) - camera).max() < 0.05
