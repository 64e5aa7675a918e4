"""Time every feature through the command line and through the Python API. It requires ffmpeg.

    python benchmarks/features.py BENCH_DIR WORK_DIR [small] [large]

`small` is two clips of about 3 seconds, and `large` is 30 seconds of many shots with one of them. The API is called
in one other process, which has already imported everything and opened the models.
"""

import multiprocessing
import shutil
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from length import create_long_video
from processes import measure_command

import vcoseg

HINT = "lucia:0:380,120,520,420"
QUERY = "a hiker with a backpack"
RUNS = [
    ("object", [], {}),
    ("object", ["--no-masks"], {"masks": False}),
    ("object", ["--like", HINT], {"like": HINT}),
    ("object", ["--method", "paper"], {"method": "paper"}),
    ("action", [], {}),
    ("action", ["--method", "paper"], {"method": "paper"}),
]


def time_api_call(name, *arguments, **options):
    start_time = time.perf_counter()
    if name in ("export", "search"):
        getattr(vcoseg.load(arguments[0]), name)(arguments[1])
    else:
        getattr(vcoseg, name)(*arguments, **options)
    return time.perf_counter() - start_time


def get_formats():
    from vcoseg.export import FORMATS

    return FORMATS


def time_features(videos, work_directory, api):
    def time_cli_and_api(title, command, output_directory, *call, **options):
        """Delete `output_directory` before each call. The API's output remains."""
        shutil.rmtree(output_directory, ignore_errors=True)
        measure_command(title, command, output_directory)
        shutil.rmtree(output_directory, ignore_errors=True)
        print(f"{'  through the API':32}{api.submit(time_api_call, *call, **options).result():7.1f} s", flush=True)

    for index, (task, flags, options) in enumerate(RUNS):
        output_directory, title = work_directory / f"run-{index}", " ".join([task, *flags])[:31]
        command = [task, *videos, "-o", output_directory, *flags]
        time_cli_and_api(
            title, command, output_directory, f"common_{task}", videos, out=output_directory, progress=False, **options
        )

    batch_root, output_directory = work_directory / "labeled", work_directory / "batch"
    (batch_root / "person").mkdir(parents=True, exist_ok=True)
    for video in videos:
        shutil.copy(video, batch_root / "person")
    call = "batch", "object", batch_root
    time_cli_and_api(
        "batch", [*call, "-o", output_directory], output_directory, *call, output_directory, progress=False
    )

    output_directory = work_directory / "discovery"
    command, call = (
        ["discover", "object", *videos, "-o", output_directory, "--no-masks"],
        ("discover", "object", videos),
    )
    time_cli_and_api("discover", command, output_directory, *call, out=output_directory, masks=False, progress=False)
    time_cli_and_api(
        "search", ["search", output_directory, QUERY], work_directory / "nothing", "search", output_directory, QUERY
    )

    result = work_directory / "run-0"
    for name in api.submit(get_formats).result():
        time_cli_and_api(f"export {name}", ["export", result, name], result / name, "export", result, name)
    ground_truth = result / "davis"
    command = ["evaluate", result, "--truth", ground_truth]
    time_cli_and_api("evaluate", command, result / "evaluation", "evaluate", result, ground_truth)


def main(bench_directory, work_directory, sizes):
    work_directory.mkdir(parents=True, exist_ok=True)
    short = bench_directory / "videos/lucia.mp4"
    # This process stays small, since a child's peak memory starts from its parent's.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as api:
        api.submit(time_api_call, "common_object", short, progress=False).result()
        for command in ("--help", "info"):
            measure_command(command, [command], work_directory / "nothing")
        for size in sizes:
            print(f"\n{size}")
            other = (
                create_long_video(bench_directory / "videos", work_directory, "shots", 30)
                if size == "large"
                else bench_directory / "videos/hike.mp4"
            )
            time_features([other, short], work_directory / size, api)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:] or ["small", "large"])
