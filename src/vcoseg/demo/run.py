"""The demo: the full pipeline on clips with a common object (a car) and a common action (hopping)."""

from pathlib import Path

import numpy as np
from PIL import Image

from vcoseg.api.cosegment import common_action, common_object
from vcoseg.api.result import Result
from vcoseg.demo.scenes import FPS, Actor, Scene, render
from vcoseg.execution.progress import show_progress_bar
from vcoseg.report.preview import draw_overlay
from vcoseg.results.output_directory import lock_output_directory, validate_output_directory
from vcoseg.results.video import VideoResult
from vcoseg.video.encoder import EDITING, write_video

SCENES = {
    "meadow": Scene(
        "meadow",
        [
            Actor("car", (205, 40, 40), 0.62, [(0, 0.25, 0.48), (1, 0.7, 0.5)]),
            Actor("duck", (250, 225, 70), 0.36, [(0, 0.85, 0.77), (1, 0.55, 0.8)]),
        ],
        pan=0.12,
        seed=1,
    ),
    "desert": Scene(
        "desert",
        [
            Actor("ball", (225, 45, 45), 0.32, [(0, 0.15, 0.45), (0.5, 0.25, 0.25), (1, 0.4, 0.4)]),
            Actor("car", (40, 95, 200), 0.7, [(0, 0.72, 0.72), (1, 0.3, 0.76)]),
        ],
        pan=-0.15,
        seed=2,
    ),
    "shore": Scene(
        "shore",
        [
            Actor("car", (240, 185, 30), 0.55, [(0, 0.52, 0.55), (1, 0.88, 0.6)]),
            Actor("walker", (200, 60, 130), 0.55, [(0, 0.15, 0.62), (1, 0.42, 0.64)]),
        ],
        pan=0.1,
        seed=3,
    ),
}
"""Each scene has a car, and a distractor that no other scene has."""


def _create_hop_path(x: float, hop_count: int) -> list[tuple[float, float, float]]:
    return [(step / (2 * hop_count), x, 0.66 - 0.12 * (step % 2)) for step in range(2 * hop_count + 1)]


ACTION_SCENES = {
    "three-walkers": Scene(
        "desert",
        [
            Actor("walker", (200, 60, 130), 0.5, _create_hop_path(0.12, 3)),
            Actor("walker", (200, 60, 130), 0.5, [(0, 0.36, 0.64), (1, 0.66, 0.64)]),
            Actor("walker", (200, 60, 130), 0.5, _create_hop_path(0.9, 3)),
        ],
        frames=40,
        pan=0.02,
        seed=4,
    ),
    "one-hopper": Scene(
        "shore", [Actor("walker", (240, 185, 30), 0.6, _create_hop_path(0.45, 4))], frames=44, pan=0.02, seed=5
    ),
}
"""In the first scene, two actors hop and one walks. In the second, a different actor hops."""

_OVERVIEW_FILENAME = "demo.png"


def write_clip(scene: Scene, path: Path) -> Path:
    write_video(path, (frame.rgb for frame in render(scene)), np.arange(scene.frames + 1) / FPS, EDITING)
    return path


def run_demo(
    output_directory: Path, *, overwrite: bool, models: Path | None, workers: int | None
) -> tuple[list[Result], Path]:
    """Write `clips/`, a result per task and an overview image. Return the results and the image's path."""
    output_directory, scenes = output_directory.absolute(), SCENES | ACTION_SCENES
    is_rerun = (output_directory / "clips").is_dir() and (output_directory / "object").is_dir()
    validate_output_directory(output_directory, overwrite=overwrite or is_rerun)
    with lock_output_directory(output_directory) as output:
        output.validate_replaceable(["clips", _OVERVIEW_FILENAME], [])
        clips = {name: output_directory / "clips" / f"{name}.mp4" for name in scenes}
        with (
            output.stage_files(replace=False) as staged,
            show_progress_bar("Rendering", len(clips), show=True) as advance,
        ):
            for name, clip in clips.items():
                if not clip.exists():
                    write_clip(scenes[name], staged / clip.relative_to(output_directory))
                advance(1)
        results = [
            cosegment(
                [clips[name] for name in names],
                out=output_directory / task,
                overwrite=overwrite,
                models=models,
                workers=workers,
            )
            for task, cosegment, names in (("object", common_object, SCENES), ("action", common_action, ACTION_SCENES))
        ]
        with output.stage_files(replace=False) as staged:
            columns = [_render_column(scenes[video.name], video) for result in results for video in result.videos]
            Image.fromarray(np.hstack(columns)).save(staged / _OVERVIEW_FILENAME)
    return results, output_directory / _OVERVIEW_FILENAME


def _render_column(scene: Scene, video: VideoResult) -> np.ndarray:
    """Stack the clip's middle frame above its mask overlay."""
    middle_frame = scene.frames // 2
    rgb = next(frame.rgb for index, frame in enumerate(render(scene)) if index == middle_frame)
    tiles = rgb, draw_overlay(rgb, video.frame(middle_frame))
    return np.vstack([np.pad(tile, ((2, 2), (2, 2), (0, 0)), constant_values=255) for tile in tiles])
