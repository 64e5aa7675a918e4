import itertools

import cv2
import numpy as np
import pytest
from media import make_car, render_clip

from vcoseg.motion.flow import compute_optical_flow, to_gray
from vcoseg.motion.shots import ShotParameters, compute_warp_error, detect_shots

WIDTH, HEIGHT = 160, 90
YS, XS = np.mgrid[:HEIGHT, :WIDTH] / np.reshape([HEIGHT, WIDTH], (2, 1, 1))


def make_shot(seed, frame_count, speed=0):
    """Return float `(T, H, W)` frames of a random texture that pans by `speed` pixels per frame."""
    noise = np.random.default_rng(seed).normal(size=(2, HEIGHT, WIDTH + round(speed * frame_count)))
    texture = 120 + sum(
        sigma * 80 * cv2.GaussianBlur(layer, (0, 0), sigma) for layer, sigma in zip(noise, (2, 6), strict=True)
    )
    return np.array([texture[:, round(speed * index) :][:, :WIDTH] for index in range(frame_count)])


def make_progress(frame_count, start, length):
    return ((np.arange(frame_count) + 0.5 - start) / length).clip(0, 1)[:, None, None]


def fade_through(level):
    return lambda a, b, progress: level + np.abs(2 * progress - 1) ** 2 * (np.where(progress < 0.5, a, b) - level)


def wipe_along(coordinates):
    return lambda a, b, progress: np.where(coordinates * 0.999 < progress, b, a)


TRANSITIONS = {
    "dissolve": lambda a, b, progress: a + progress * (b - a),
    "fade_black": fade_through(0),
    "fade_white": fade_through(255),
    "wipe_right": wipe_along(XS),
    "wipe_up": wipe_along(1 - YS),
    "wipe_diagonal": wipe_along((1 - XS + YS) / 2),
}
LIGHTING_GAINS = {
    "ramp": lambda progress: 1 - 0.8 * progress,
    "step": lambda progress: np.where(progress < 0.5, 0.3, 1.3),
    "flicker": lambda progress: np.random.default_rng(0).uniform(0.5, 1.3, progress.shape),
    "dip": lambda progress: 1 - 0.7 * np.sin(np.pi * progress),
    "cloud": lambda progress: np.where(progress > XS, 0.4, 1),
    "lamp": lambda progress: np.where(progress < 0.5, 0.15, 1.4 - 2 * ((XS - 0.5) ** 2 + (YS - 0.5) ** 2)),
    "fade_in": lambda progress: progress,
}


def detect_boundaries(frames, fps=25):
    grays = list(np.clip(frames, 0, 255).astype(np.uint8))
    flows = [compute_optical_flow(*pair) for pair in itertools.pairwise(grays)]
    errors = np.array(list(map(compute_warp_error, grays[:-1], grays[1:], flows, strict=True)))
    shots = detect_shots(grays, flows, errors, fps, ShotParameters())
    boundaries = [start for start, _ in shots[1:]]
    assert shots == list(itertools.pairwise([0, *boundaries, len(grays)]))
    assert all(start < end for start, end in shots)
    return boundaries


@pytest.mark.parametrize("repeat_count", [1, 2])
def test_detect_shots_splits_at_cuts_but_not_at_fast_motion(repeat_count):
    options = {"frames": 10, "size_wh": (WIDTH, HEIGHT)}
    shots = [
        render_clip("meadow", make_car((0, 0.1, 0.6), (1, 1.2, 0.6)), pan=0.6, **options)[0],
        render_clip("desert", seed=1, **options)[0],
        np.zeros((10, HEIGHT, WIDTH, 3), np.uint8),
    ]
    grays = [to_gray(rgb) for rgb in np.repeat(np.concatenate(shots), repeat_count, axis=0)]
    assert detect_boundaries(grays) == [10 * repeat_count, 20 * repeat_count]


@pytest.mark.parametrize("name", TRANSITIONS)
@pytest.mark.parametrize("seed", range(8))
def test_detect_shots_places_one_boundary_at_the_transition_midpoint(name, seed):
    random, fps = np.random.default_rng(seed), (6, 10, 25, 60)[seed % 4]
    length = max(round(random.uniform(0.2, 2) * fps), 3)
    frame_count = length + 12
    # Recall decreases with the motion per frame and per second, so the property holds only up to this speed.
    speeds = random.uniform(0, min(2, 25 / fps), 2)
    first, second = (make_shot(2 * seed + index, frame_count, speed) for index, speed in enumerate(speeds))
    frames = TRANSITIONS[name](first, second[::-1], make_progress(frame_count, 6, length))
    assert detect_boundaries(frames, fps) == [pytest.approx(6 + length / 2, abs=1 + length / 8)]


@pytest.mark.parametrize("name", TRANSITIONS)
@pytest.mark.parametrize("chunk_end", [14, 26])
def test_detect_shots_finds_a_transition_that_two_chunks_share(name, chunk_end):
    frames = TRANSITIONS[name](make_shot(0, 40), make_shot(1, 40), make_progress(40, 10, 20))
    first, second = detect_boundaries(frames[: chunk_end + 1]), detect_boundaries(frames[chunk_end:])
    assert [*first, *(chunk_end + index for index in second)] == [pytest.approx(20, abs=3)]


@pytest.mark.parametrize("name", LIGHTING_GAINS)
@pytest.mark.parametrize("speed", [0, 3])
def test_detect_shots_ignores_lighting_changes(name, speed):
    assert detect_boundaries(make_shot(0, 30, speed) * LIGHTING_GAINS[name](make_progress(30, 7, 16))) == []


@pytest.mark.parametrize("speed", [0, 2])
@pytest.mark.parametrize("object_contrast", [0.1, 1])
def test_detect_shots_ignores_an_object_that_covers_the_whole_frame(speed, object_contrast):
    frames, texture = make_shot(0, 40, speed), 60 + object_contrast * (make_shot(1, 1)[0] - 120)
    for frame, left in zip(frames, range(-200, 200, 10), strict=True):
        is_covered = (np.arange(WIDTH) >= left) & (np.arange(WIDTH) < left + WIDTH)
        frame[:, is_covered] = np.roll(texture, left, axis=1)[:, is_covered]
    assert detect_boundaries(frames) == []


def test_detect_shots_keeps_both_cuts_around_black_frames():
    assert detect_boundaries([*make_shot(0, 8), *np.zeros((8, HEIGHT, WIDTH)), *make_shot(1, 8)]) == [8, 16]


@pytest.mark.parametrize("frame_count", [1, 2, 3])
@pytest.mark.parametrize("fps", [0.1, 25, 1000])
def test_detect_shots_returns_one_shot_for_a_few_blank_frames(frame_count, fps):
    assert detect_boundaries(np.zeros((frame_count, 4, 6)), fps) == []
