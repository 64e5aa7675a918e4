"""Measure the CPU time of each export, at two lengths of a synthetic result.

Usage: python benchmarks/exports.py [FRAME_COUNT ...]

The video has 96x64 pixels and audio. A new track of one of two classes starts every 50 frames and lasts 40, so the
number of tracks and events grows with the length. No model runs.
"""

import os
import sys
import tempfile
from pathlib import Path

import numpy as np

import vcoseg
from vcoseg.export import FORMATS
from vcoseg.io.checksums import hash_file
from vcoseg.results.frames import Frame, FramesFile, Instance, write_frames
from vcoseg.results.manifest import ResultManifest, get_frames_filename, write_manifest
from vcoseg.results.schema import CommonClass, Status, Track, frames_to_spans, merge_spans
from vcoseg.results.video import VideoResult
from vcoseg.video.audio import SAMPLE_RATE, fill_audio_gaps
from vcoseg.video.encoder import PREVIEW, write_video

SIZE_WH, FPS = (96, 64), 25
TRACK_PERIOD, TRACK_LENGTH = 50, 40
CASES = [(name, {}) for name in FORMATS] + [("yolo", {"max_frames": 20}), ("coco", {"simplify": 1, "per_split": True})]


def create_mask(index: int) -> np.ndarray:
    y, x = np.indices(SIZE_WH[::-1])
    return np.hypot(x - 20 - index % TRACK_PERIOD, y - 30) < 12 * (index % TRACK_PERIOD < TRACK_LENGTH)


def create_frame(index: int) -> Frame:
    mask = create_mask(index)
    instances = (Instance.from_mask(index // TRACK_PERIOD + 1, mask, 0.9),) if mask.any() else ()
    return Frame(index, index / FPS, SIZE_WH, instances)


def write_result(directory: Path, frame_count: int) -> vcoseg.Result:
    path, seconds = directory / "source.mp4", np.arange(frame_count + 1) / FPS
    images = (np.uint8(create_mask(index)[..., None] * (200, 40, 40)) for index in range(frame_count))
    write_video(path, images, seconds, PREVIEW, fill_audio_gaps([], frame_count * SAMPLE_RATE // FPS))
    file = FramesFile(directory / "out" / get_frames_filename("source"), SIZE_WH)
    write_frames(file.path, map(create_frame, range(frame_count)))
    tracks = tuple(
        Track(index + 1, index % 2 + 1, 0.9, frames_to_spans(range(start, start + TRACK_LENGTH), seconds))
        for index, start in enumerate(range(0, frame_count, TRACK_PERIOD))
    )
    spans = tuple(merge_spans(span for track in tracks for span in track.spans))
    fields = Status.FOUND, 0.9, None, (), spans, tracks, (), (), file, hash_file(path)
    video = VideoResult("source", str(path), frame_count, *SIZE_WH, *fields)
    classes = (CommonClass(1, 0.9, ("source",), "dog"), CommonClass(2, 0.9, ("source",), "car"))
    manifest = ResultManifest(vcoseg.__version__, "object", {"fps": FPS}, {}, "", classes, None, (video,))
    write_manifest(manifest, directory / "out")
    return vcoseg.load(directory / "out")


def measure_exports(frame_count: int) -> list[str]:
    """Return each case's CPU seconds, as user+system. Each has its own destination, so none replaces files."""
    cpu_seconds = []
    with tempfile.TemporaryDirectory() as directory:
        result = write_result(Path(directory), frame_count)
        result.export("coco", max_frames=1)  # caches the timeline, as a run does
        for index, (name, options) in enumerate(CASES):
            start = os.times()
            result.export(name, destination=Path(directory) / str(index), **options)
            user, system = np.subtract(os.times(), start)[:2]
            cpu_seconds.append(f"{user:.2f}+{system:.2f}")
    return cpu_seconds


if __name__ == "__main__":
    frame_counts = list(map(int, sys.argv[1:])) or [100, 10_000]
    measure_exports(TRACK_PERIOD)  # imports every module
    for case, *row in zip(CASES, *map(measure_exports, frame_counts), strict=True):
        print(case[0], *(f"{key}={value}" for key, value in case[1].items()), *row)
