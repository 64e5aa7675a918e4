"""Make a copy of the action suites in which each case's second video is mirrored, rescaled or re-timed.

    python benchmarks/variations.py BENCH_DIR WORK_DIR && BENCH_DIR/score.py --data WORK_DIR

Each case gets one of the variations, in turn. It requires ffmpeg.
"""

import json
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

SUITES = ("action-ucf", "action-stage", "action-unbroken")


class Variation(NamedTuple):
    mirror: bool = False
    scale: float = 1
    tempo: float = 1
    frame_step: int = 1
    """Only every nth frame is kept, at the same tempo."""


VARIATIONS = {
    "mirrored": Variation(mirror=True),
    "doubled": Variation(scale=2),
    "faster": Variation(tempo=1.25),
    "shrunk": Variation(scale=0.75),
    "slower": Variation(tempo=0.8),
    "half-rate": Variation(frame_step=2),
}


def transform_ground_truth(ground_truth, variation, size_wh):
    count, _, width = ground_truth["shape"]
    transformed = {"shape": np.array([-(-count // variation.frame_step), *size_wh[::-1]])}
    if "masks" in ground_truth:
        masks = ground_truth["masks"][:: variation.frame_step, :, :: -1 if variation.mirror else 1].astype(np.uint8)
        return transformed | {"masks": np.stack([cv2.resize(mask, size_wh) for mask in masks]) > 0}
    rows = ground_truth["boxes"][ground_truth["boxes"][:, 0] % variation.frame_step == 0]
    boxes = [width, 0, width, 0] + rows[:, [3, 2, 1, 4]] * [-1, 1, -1, 1] if variation.mirror else rows[:, 1:]
    return transformed | {
        "boxes": np.column_stack([rows[:, 0] // variation.frame_step, boxes * variation.scale]).astype(int)
    }


def write_variant(bench_directory, work_directory, entry, name):
    variation, ground_truth = VARIATIONS[name], dict(np.load(bench_directory / entry["truth"]))
    size_wh = tuple(2 * round(side * variation.scale / 2) for side in ground_truth["shape"][:0:-1].tolist())
    paths = {key: work_directory / f"{name}-{Path(path).name}" for key, path in entry.items()}
    graph = f"framestep={variation.frame_step},setpts=PTS/{variation.tempo},scale={size_wh[0]}:{size_wh[1]}"
    output = ["-vf", graph + ",hflip" * variation.mirror, "-fps_mode", "passthrough", "-enc_time_base", "1:6000"]
    subprocess.run(
        ["ffmpeg", "-v", "error", "-y", "-i", bench_directory / entry["video"], *output, paths["video"]], check=True
    )
    np.savez_compressed(paths["truth"], **transform_ground_truth(ground_truth, variation, size_wh))
    return {key: str(path) for key, path in paths.items()}


def main(bench_directory, work_directory):
    work_directory.mkdir(parents=True, exist_ok=True)
    cases, names = json.loads((bench_directory / "cases.json").read_text()), list(VARIATIONS)
    suites = {
        suite: [
            [
                {key: str(bench_directory / path) for key, path in first.items()},
                write_variant(bench_directory, work_directory, second, name),
            ]
            for (first, second), name in zip(cases[suite], names * len(cases[suite]), strict=False)
        ]
        for suite in SUITES
    }
    (work_directory / "cases.json").write_text(json.dumps(suites))


if __name__ == "__main__":
    main(*(Path(argument).absolute() for argument in sys.argv[1:]))
