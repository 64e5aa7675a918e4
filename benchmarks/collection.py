"""Measure hints, the ranking of mislabeled clips, or the time and memory of matching by video count.

    python benchmarks/collection.py BENCH CACHE hints|labels|scale

A case is a clip and a hint for `hints`, a label for `labels`, and a distinct clip for `scale`.
"""

import csv
import itertools
import time
import tracemalloc
from pathlib import Path

from common import (
    analyze_videos,
    compute_mean_iou,
    create_method,
    create_parser,
    load_suites,
    load_true_masks,
    map_in_parallel,
)

import vcoseg
from vcoseg.ops.masks import mask_to_box

# The last clip of each group lacks its action.
ACTION_GROUPS = {
    "walk": ["daria-walk", "eli-walk", "ira-walk", "ido-pjump"],
    "run": ["denis-run", "ira-run", "stage-eli-jack-side-run", "daria-bend"],
    "bend": ["daria-bend", "ido-bend", "unbroken-eli-bend-wave2", "eli-walk"],
    "wave": ["denis-wave2", "unbroken-eli-bend-wave2", "unbroken-ido-wave2-jack", "denis-run"],
    "biking": ["Biking_g01_c01", "Biking_g01_c04", "Biking_g19_c01", "Fencing_g15_c01"],
    "fencing": ["Fencing_g01_c06", "Fencing_g15_c01", "LongJump_g01_c04"],
    "long jump": ["LongJump_g01_c04", "LongJump_g04_c03", "Biking_g19_c01"],
}
SCALE_CLIPS = {
    "object": ["hike", "lucia", "hockey", "rollerblade", "bear"],
    "action": ["daria-walk", "eli-walk", "ira-walk", "stage-eli-walk-wave2-pjump", "ido-pjump"],
}
VIDEO_COUNTS = (10, 100, 1000)


def measure_hints(bench_directory, cache_directory, quality, max_cases):
    """Segment each two-object clip alone, with one object's true box in the middle frame as the hint."""
    entries = itertools.chain(*load_suites(bench_directory)["object-rivals"])
    options = {"quality": quality, "overwrite": True, "report": False, "progress": False}
    for truth_path, video in sorted({entry["truth"]: entry["video"] for entry in entries}.items())[:max_cases]:
        truth, name = load_true_masks(bench_directory / truth_path), Path(video).stem
        hint = vcoseg.Hint(name, len(truth) // 2, mask_to_box(truth[len(truth) // 2]))
        [result] = vcoseg.common_object(
            bench_directory / video, like=hint, out=cache_directory / name, **options
        ).videos
        iou = compute_mean_iou(map(result.mask, range(len(truth))), truth)
        print(f"{Path(truth_path).stem:50}iou={iou:.2f}", flush=True)


def measure_labels(bench_directory, cache_directory, quality, max_cases):
    """Print whether each group's mislabeled clip has the highest `doubt`."""
    groups, table_path = list(ACTION_GROUPS.items())[:max_cases], cache_directory / "labels.csv"
    rows = [(bench_directory.absolute() / f"videos/{name}.mp4", label) for label, names in groups for name in names]
    with table_path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("path", "label"), *rows])
    options = {"quality": quality, "masks": False, "overwrite": True, "report": False, "progress": False}
    batch = vcoseg.batch("action", table_path, cache_directory / "labels", **options)
    for label, names in groups:
        ranked = [row for row in batch.rows if row.label == label]
        print(f"{label:10}first={ranked[0].name == names[-1]}", *(f"{row.name}:{row.doubt:.2f}" for row in ranked))


def measure_scale(bench_directory, cache_directory, quality, max_cases):
    """Match many copies of a few clips' analyses. Memory is the peak that Python and NumPy allocate."""
    for task, names in SCALE_CLIPS.items():
        method = create_method(task, quality)
        paths = {name: bench_directory / f"videos/{name}.mp4" for name in names[:max_cases]}
        analyses = list(analyze_videos(method, paths, cache_directory).values())
        for video_count in VIDEO_COUNTS:
            videos = {str(index): analyses[index % len(analyses)] for index in range(video_count)}
            start_time = time.perf_counter()
            [match] = map_in_parallel(method.match, [videos])
            seconds = time.perf_counter() - start_time
            tracemalloc.start()  # in a second call, because tracing slows it down
            map_in_parallel(method.match, [videos])
            megabytes = tracemalloc.get_traced_memory()[1] / 2**20
            tracemalloc.stop()
            found_count = sum(bool(video.tracks) for video in match.videos.values())
            frame_count = sum(chunks[-1].chunk.end_frame for chunks in videos.values())
            print(f"{task} {video_count:5} videos, {frame_count} frames:", end=" ")
            print(f"{seconds:.2f} s, {megabytes:.0f} MB, found in {found_count}", flush=True)


def main():
    measurements = {"hints": measure_hints, "labels": measure_labels, "scale": measure_scale}
    parser = create_parser(__doc__)
    parser.add_argument("measurement", choices=measurements)
    arguments = vars(parser.parse_args())
    arguments["cache_directory"].mkdir(parents=True, exist_ok=True)
    measurements[arguments.pop("measurement")](**arguments)


if __name__ == "__main__":
    main()
