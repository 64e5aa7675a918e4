"""Time, peak memory and disk against a video's length and size, for all four methods. It requires ffmpeg.

    python benchmarks/length.py BENCH_DIR WORK_DIR [RUN...]

A run is named as in `object:balanced:unbroken:60`, with `paper` or any quality as its second field. Each matches the
long video with one short clip, and leaves its result in WORK_DIR.
`unbroken` is one clip played back and forth, `shots` is eight in turn, and `4k` is the first upscaled.
"""

import shutil
import subprocess
import sys
from pathlib import Path

from processes import measure_command

SHOTS = ("hike", "bear", "car-turn", "mallard-water", "hockey", "elephant", "scooter-gray", "drift-turn")
RUNS = [
    f"{task}:{method}:{footage}:{seconds}"
    for method, lengths in (("balanced", (60, 600)), ("paper", (6, 60)))
    for task in ("object", "action")
    for footage, seconds in (
        *((footage, length) for footage in ("unbroken", "shots") for length in lengths),
        ("4k", 20),
    )
]


def run_ffmpeg(*arguments):
    subprocess.run(["ffmpeg", "-v", "error", "-y", *map(str, arguments)], check=True)


def create_long_video(videos, work_directory, footage, seconds):
    loop, path = work_directory / f"{footage}.mp4", work_directory / f"{footage}-{seconds}.mp4"
    if not loop.exists():
        names = SHOTS if footage == "shots" else SHOTS[:1]
        graph = f"concat=n={len(names)}" if footage == "shots" else "split[a][b];[b]reverse[c];[a][c]concat"
        inputs = [part for name in names for part in ("-i", videos / f"{name}.mp4")]
        run_ffmpeg(
            *inputs, "-lavfi", graph + ",scale=3840:2160" * (footage == "4k"), "-preset", "superfast", "-g", 50, loop
        )
    run_ffmpeg("-stream_loop", -1, "-i", loop, "-t", seconds, "-c", "copy", path)
    return path


def main(bench_directory, work_directory, runs):
    work_directory.mkdir(parents=True, exist_ok=True)
    for run in runs:
        task, method, footage, seconds = run.split(":")
        video, output_directory = (
            create_long_video(bench_directory / "videos", work_directory, footage, seconds),
            work_directory / run.replace(":", "-"),
        )
        shutil.rmtree(output_directory, ignore_errors=True)
        flags = ["--method", method] if method == "paper" else ["--quality", method]
        measure_command(
            run, [task, video, bench_directory / "videos/lucia.mp4", "-o", output_directory, *flags], output_directory
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:] or RUNS)
