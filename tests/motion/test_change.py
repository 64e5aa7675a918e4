import cv2
import numpy as np
import pytest
from synthetic import TEXTURE

from vcoseg.motion.change import ChangeParameters, find_still_ranges

SECONDS = np.arange(40) * 0.32
SCENE = np.dstack([TEXTURE[:90, :160].clip(20, 235)] * 3)
NO_SUBJECT = np.zeros((90, 160), bool)


def render_samples(draw=lambda rgb, index: None, seed=0):
    """The light drifts by a third and by region, the top left corner sways, and there is sensor noise."""
    rng, (y, x), images = np.random.default_rng(seed), np.mgrid[:90, :160].astype(np.float32), []
    for index in range(len(SECONDS)):
        rgb = cv2.remap(
            SCENE, x + np.float32(rng.uniform(-1.5, 1.5)) * (x < 50) * (y < 40), y, 1, None, cv2.BORDER_REFLECT
        )
        draw(rgb, index)
        gain = 0.85 + 0.15 * np.sin(index / 5 + x[..., None] / 120)
        images.append((gain * rgb + rng.normal(0, 1.5, rgb.shape)).clip(0, 255).astype(np.uint8))
    return images


def find_ranges(images, subjects=NO_SUBJECT, seconds=SECONDS):
    return find_still_ranges(images, seconds, lambda _: subjects, ChangeParameters())


@pytest.mark.parametrize("seed", range(3))
def test_noise_wind_and_lighting_are_no_change(seed):
    assert find_ranges(render_samples(seed=seed)) == [(0, 39)]


@pytest.mark.parametrize("left", [10, 100], ids=["in_the_wind", "elsewhere"])
def test_small_visit_of_one_second_is_in_no_still_range(left):
    def draw(rgb, index):
        if 20 <= index < 23:
            rgb[15:21, left + index : left + index + 5] = (200, 30, 30)

    assert find_ranges(render_samples(draw)) == [(0, 19), (23, 39)]


def test_subject_that_stops_starts_a_new_still_range():
    def draw(rgb, index):
        rgb[60:75, 4 * min(index, 15) : 4 * min(index, 15) + 10] = 0

    assert find_ranges(render_samples(draw)) == [(15, 39)]


def test_slow_subject_moves_by_at_most_two_pixels_within_a_still_range():
    def draw(rgb, index):
        rgb[60:75, 80 + index // 8 : 90 + index // 8] = 0

    assert max(last // 8 - first // 8 for first, last in find_ranges(render_samples(draw))) <= 2


def test_detected_subject_that_moves_on_one_spot_is_not_wind():
    subjects = NO_SUBJECT.copy()
    subjects[5:35, 10:40] = True
    assert find_ranges(render_samples(), subjects) == []


def test_moving_camera_has_no_still_range():
    assert find_ranges([np.roll(SCENE, 9 * index, axis=1).astype(np.uint8) for index in range(40)]) == []


def test_still_range_does_not_bridge_a_gap_between_samples():
    assert find_ranges(render_samples(), seconds=SECONDS + (np.arange(40) >= 20)) == [(0, 19), (20, 39)]
