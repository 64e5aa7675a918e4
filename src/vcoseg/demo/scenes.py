"""Render sprites that move through a landscape, seen from a panning camera."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from vcoseg.demo.sprites import Color, draw_sprite
from vcoseg.ops.images import Size

FPS = 25

# The colors of the sky, the hills and the ground.
LANDSCAPES: dict[str, tuple[Color, Color, Color]] = {
    "meadow": ((150, 195, 240), (60, 105, 70), (105, 150, 70)),
    "desert": ((200, 215, 235), (170, 115, 80), (210, 180, 130)),
    "shore": ((205, 205, 215), (75, 115, 150), (140, 138, 132)),
}


@dataclass(frozen=True)
class Actor:
    """One of the sprites, on a path across the scene."""

    sprite: str
    color: Color
    size: float
    """As a fraction of the frame's height."""
    path: Sequence[tuple[float, float, float]]
    """Waypoints: the elapsed fraction of the clip, and the center's x and y as fractions of the first frame."""


@dataclass(frozen=True)
class Scene:
    landscape: str
    actors: Sequence[Actor]
    """From back to front."""
    frames: int = 36
    size_wh: Size = (512, 288)
    pan: float = 0.1
    """How far the camera pans to the right during the clip, in frame widths."""
    seed: int = 0


class RenderedFrame(NamedTuple):
    rgb: np.ndarray
    labels: np.ndarray
    """The ground truth, uint8 `(H, W)`: 0 for the background, and otherwise the actor's index plus 1."""


def render(scene: Scene) -> Iterator[RenderedFrame]:
    width, height = scene.size_wh
    margin = round((abs(scene.pan) + 0.05) * width)
    background = _render_landscape(scene, (width + 2 * margin, height + 2 * margin), margin + 0.35 * height)
    for frame_index in range(scene.frames):
        progress = frame_index / max(scene.frames - 1, 1)
        camera_xy = scene.pan * np.array([width * progress, 0.15 * height * np.sin(5 * progress)])
        rgb = cv2.warpAffine(background, np.column_stack([np.eye(2), -margin - camera_xy]), scene.size_wh)
        labels = np.zeros((height, width), np.uint8)
        for label, actor in enumerate(scene.actors, start=1):
            sprite = _render_actor(actor, progress, camera_xy, scene.size_wh)
            rgb = rgb * (1 - sprite[..., 3:] / 255) + sprite[..., :3]  # premultiplied alpha
            labels[sprite[..., 3] > 127] = label
        yield RenderedFrame(rgb.clip(0, 255).astype(np.uint8), labels)


def _render_actor(actor: Actor, progress: float, camera_xy: np.ndarray, size_wh: Size) -> np.ndarray:
    times, xs, ys = np.transpose(actor.path)
    center = np.array([np.interp(progress, times, xs), np.interp(progress, times, ys)])
    distance = np.interp(progress, times, np.cumsum(np.abs(np.diff(xs, prepend=xs[0]))))
    side = round(actor.size * size_wh[1])
    sprite = draw_sprite(actor.sprite, actor.color, phase=20 * distance / actor.size)
    sprite = cv2.resize(sprite if xs[-1] >= xs[0] else sprite[:, ::-1], (side, side), interpolation=cv2.INTER_AREA)
    corner = center * size_wh - camera_xy - side / 2
    return cv2.warpAffine(sprite.astype(np.float32), np.column_stack([np.eye(2), corner]), size_wh)


def _render_landscape(scene: Scene, size_wh: Size, horizon: float) -> np.ndarray:
    rng = np.random.default_rng(scene.seed)
    scale = scene.size_wh[1] / 288

    def sample_noise(*wavelengths: float) -> np.ndarray:
        grids = ([max(round(side / (length * scale)), 2) for side in size_wh[::-1]] for length in wavelengths)
        layers = [cv2.resize(rng.normal(size=grid), size_wh, interpolation=cv2.INTER_CUBIC) for grid in grids]
        return np.mean(layers, axis=0)[..., None]

    sky, hills, ground = map(np.array, LANDSCAPES[scene.landscape])
    rows = np.arange(size_wh[1])[:, None, None]
    ridge = horizon - scale * (35 + 35 * sample_noise(160, 70, 25)[:1])
    image = sky + (255 - sky) * sample_noise(90, 40, 15).clip(0, 1)
    image = np.where(rows > ridge, hills * (1 + 0.2 * sample_noise(30, 10, 4)), image)
    image = np.where(rows > horizon, ground * (1 + 0.2 * sample_noise(50, 16, 5, 2)), image)
    return image.astype(np.float32)
