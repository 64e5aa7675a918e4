import numpy as np

from vcoseg.tracking.box_interpolation import interpolate_boxes


def create_box(left):
    return np.array([left, 10, left + 10, 30]) / 100


def interpolate_lefts(true_lefts):
    """The object moves 2 pixels to the right per frame, and only its own pixels have flow."""
    flows = np.zeros((len(true_lefts) - 1, 100, 100, 2), np.float32)
    for flow, left, following in zip(flows, true_lefts, true_lefts[1:], strict=False):
        flow[10:30, left : left + 10, 0] = 2 * (following == left + 2)
    keyframes = [0, len(true_lefts) - 1]
    return 100 * interpolate_boxes(keyframes, {k: create_box(true_lefts[k]) for k in keyframes}, flows)[:, 0]


def test_box_follows_the_flow():
    np.testing.assert_allclose(interpolate_lefts(range(20, 40, 2)), range(20, 40, 2), atol=0.01)


def test_box_jumps_at_a_jump_cut_instead_of_crossing_the_image():
    true_lefts = [70, 72, 74, 76, 10, 12, 14, 16, 18, 20]
    np.testing.assert_allclose(interpolate_lefts(true_lefts), true_lefts, atol=0.01)
