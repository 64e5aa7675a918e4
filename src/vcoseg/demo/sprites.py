"""Objects drawn from polygons, in any color and at any phase of their animation."""

from collections.abc import Callable, Sequence

import cv2
import numpy as np

Color = tuple[int, int, int]
_SIDE_PIXELS = 256
_DARK, _WHITE, _GLASS = (28, 28, 34), (245, 245, 240), (165, 205, 228)


class _Canvas:
    """An RGBA square, with coordinates from 0 to 100."""

    def __init__(self) -> None:
        self.rgba = np.zeros((_SIDE_PIXELS, _SIDE_PIXELS, 4), np.uint8)

    def draw_polygon(self, points: Sequence[tuple[float, float]] | np.ndarray, color: Color, shade: float = 1) -> None:
        pixels = (np.array(points) * _SIDE_PIXELS / 100).round().astype(np.int32)
        cv2.fillPoly(self.rgba, [pixels], (*(min(channel * shade, 255) for channel in color), 255))

    def draw_ellipse(
        self, x: float, y: float, a: float, b: float, color: Color, shade: float = 1, angle: float = 0
    ) -> None:
        angles = np.linspace(0, 2 * np.pi, 48)
        outline = (a * np.cos(angles) + 1j * b * np.sin(angles)) * np.exp(1j * angle) + complex(x, y)
        self.draw_polygon(np.column_stack([outline.real, outline.imag]), color, shade)


def _draw_car(canvas: _Canvas, color: Color, phase: float) -> None:
    canvas.draw_polygon([(20, 47), (31, 31), (62, 31), (76, 47)], color, 0.9)
    canvas.draw_polygon([(26, 46), (33, 34), (45, 34), (45, 46)], _GLASS)
    canvas.draw_polygon([(48, 46), (48, 34), (60, 34), (70, 46)], _GLASS)
    canvas.draw_polygon([(3, 66), (3, 51), (9, 46), (78, 46), (94, 51), (97, 57), (97, 66)], color)
    canvas.draw_polygon([(2, 63), (98, 63), (98, 67), (2, 67)], color, 0.55)
    canvas.draw_polygon([(46, 47), (47, 47), (47, 63), (46, 63)], color, 0.55)
    canvas.draw_ellipse(93, 54, 3, 2, (255, 240, 170))
    canvas.draw_ellipse(5, 53, 2, 2.5, (230, 40, 30))
    for x in (23, 76):
        canvas.draw_ellipse(x, 66, 10, 10, _DARK)
        canvas.draw_ellipse(x, 66, 5.5, 5.5, _WHITE, 0.8)
        for spoke in range(3):
            canvas.draw_ellipse(x, 66, 5.5, 0.8, _DARK, 2, phase + spoke * np.pi / 3)


def _draw_duck(canvas: _Canvas, color: Color, phase: float) -> None:
    orange = (245, 140, 25)
    for x, swing in ((42, 6 * np.sin(phase)), (52, -6 * np.sin(phase))):
        canvas.draw_polygon(
            [(x - 2, 70), (x + 2, 70), (x + swing + 2, 86), (x + swing + 11, 90), (x + swing - 2, 90)], orange
        )
    canvas.draw_polygon([(24, 66), (4, 40), (34, 47)], color, 0.9)
    canvas.draw_ellipse(46, 59, 32, 19, color)
    canvas.draw_ellipse(68, 42, 9, 18, color)
    canvas.draw_polygon([(78, 21), (97, 28), (94, 32), (78, 32)], orange)
    canvas.draw_ellipse(70, 24, 13, 12, color)
    canvas.draw_ellipse(74, 21, 2.2, 2.2, _DARK)
    for feather in range(3):
        canvas.draw_ellipse(40 + 2 * feather, 55 + 3 * feather, 19 - 2 * feather, 7, color, 0.85 - 0.08 * feather, 0.2)


def _draw_ball(canvas: _Canvas, color: Color, phase: float) -> None:
    angles = np.linspace(0, np.pi / 3, 12)
    for panel, fill in enumerate((color, _WHITE, (40, 90, 210), _WHITE, (250, 205, 40), _WHITE)):
        rim = 40 * np.exp(1j * (angles + panel * np.pi / 3 + phase / 3)) + complex(50, 50)
        canvas.draw_polygon([(50, 50), *zip(rim.real, rim.imag, strict=True)], fill)
    canvas.draw_ellipse(50, 50, 7, 7, _WHITE)


def _draw_walker(canvas: _Canvas, color: Color, phase: float) -> None:
    skin, trousers = (228, 175, 140), (45, 60, 105)

    def draw_limb(y: float, length: float, swing: float, fill: Color, tip_fill: Color, shade: float) -> None:
        dx, dy = length * np.sin(swing), length * np.cos(swing)
        canvas.draw_ellipse(50 + dx / 2, y + dy / 2, length / 7, length * 0.56, fill, shade, -swing)
        canvas.draw_ellipse(51 + dx, y + dy, length / 7, 3, tip_fill, shade)

    for side, shade in ((-1, 0.75), (1, 1)):
        draw_limb(54, 40, side * 0.4 * np.sin(phase), trousers, _DARK, shade)
        canvas.draw_ellipse(50, 39, 11, 19, color)
        draw_limb(26, 28, -side * 0.6 * np.sin(phase), color, skin, shade * 0.85)
    canvas.draw_ellipse(49, 11, 8.5, 8.5, (70, 45, 30))
    canvas.draw_ellipse(52, 14, 7, 8, skin)
    canvas.draw_ellipse(55, 12, 1, 1, _DARK)


SPRITES: dict[str, Callable[[_Canvas, Color, float], None]] = {
    "car": _draw_car,
    "duck": _draw_duck,
    "ball": _draw_ball,
    "walker": _draw_walker,
}


def draw_sprite(name: str, color: Color, phase: float) -> np.ndarray:
    """Draw one of `SPRITES` as RGBA uint8 `(256, 256, 4)`, facing right and lit from above. `phase` is in radians."""
    canvas = _Canvas()
    SPRITES[name](canvas, color, phase)
    light = np.linspace(1.1, 0.8, _SIDE_PIXELS)[:, None, None]
    canvas.rgba[..., :3] = (canvas.rgba[..., :3] * light).clip(0, 255)
    return canvas.rgba
