"""Time long 1080p footage from a fixed camera, with a subject in 5% of it, and count the visits that are found.

    python benchmarks/still_footage.py BENCH WORK [MINUTES] [OPTION...]

The background is a benchmark frame with sensor noise, swaying foliage and drifting light. Each minute has one visit
of 1, 2, 3 or 6 seconds, by a person who is cut from a benchmark clip. The options are passed to `vcoseg object`.
"""

import itertools
import shutil
import sys
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np
from common import load_true_masks
from processes import measure_command

import vcoseg
from vcoseg.ops.boxes import crop
from vcoseg.ops.masks import mask_to_box

WIDTH, HEIGHT, FPS = 1920, 1080, 25
VISIT_SECONDS = (1, 2, 3, 6)
SEGMENT_SECONDS = 12
"""Each minute is five segments, of which one has a visit. The light and the wind repeat with this period."""
VISIT_START_SECONDS = 3.28


def read_frames(path):
    with av.open(path) as container:
        return [frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)]


def render_segment(bench_directory, visit_seconds):
    random = np.random.default_rng(visit_seconds)
    background = cv2.resize(read_frames(bench_directory / "videos/blank-bear.mp4")[0], (WIDTH, HEIGHT))
    people, masks = (
        read_frames(bench_directory / "videos/hike.mp4"),
        load_true_masks(bench_directory / "truth/hike.truth.npz"),
    )
    noise = [random.integers(0, 9, background.shape, np.uint8) for _ in range(7)]
    y, x = np.mgrid[: HEIGHT // 2, : WIDTH // 2].astype(np.float32)
    sway = 7 * (1 - y / y.max()) * (1 - x / x.max()) ** 0.5
    for index in range(SEGMENT_SECONDS * FPS):
        seconds, rgb = index / FPS, background.copy()
        shift = sway * np.sin(2 * np.pi * 0.75 * seconds + x / 90, dtype=np.float32)
        rgb[: HEIGHT // 2, : WIDTH // 2] = cv2.remap(
            background, x + shift, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT
        )
        if 0 <= (step := index - round(VISIT_START_SECONDS * FPS)) < visit_seconds * FPS:
            source = len(people) - 1 - abs(step % (2 * len(people) - 2) - len(people) + 1)
            box = mask_to_box(masks[source])
            sprite, mask = (
                cv2.resize(crop(image, box), None, fx=1.4, fy=1.4)
                for image in (people[source], masks[source].view(np.uint8))
            )
            left, top = 500 + 7 * step, 1000 - len(mask)
            cv2.copyTo(sprite, mask, crop(rgb, (left, top, left + mask.shape[1], 1000)))
        gain = 0.85 + 0.12 * np.sin(2 * np.pi * seconds / SEGMENT_SECONDS)
        yield cv2.addWeighted(rgb, gain, noise[random.integers(len(noise))], 1, -4)


def write_footage(bench_directory, path, minutes):
    """Encode each kind of segment once, and join copies of their packets. Return the true visits, in seconds."""
    segments = {seconds: path.with_name(f"segment-{seconds}.mp4") for seconds in (0, *VISIT_SECONDS)}
    for seconds, segment in segments.items():
        if not segment.exists():
            with av.open(segment, "w") as output:
                stream = output.add_stream(
                    "libx264", FPS, {"preset": "veryfast", "g": "50"}, width=WIDTH, height=HEIGHT
                )
                for rgb in render_segment(bench_directory, seconds):
                    output.mux(stream.encode(av.VideoFrame.from_ndarray(rgb)))
                output.mux(stream.encode(None))
    durations = itertools.cycle(VISIT_SECONDS)
    sequence = [next(durations) if slot == minute % 5 else 0 for minute in range(minutes) for slot in range(5)]
    with av.open(path, "w") as output:
        for index, seconds in enumerate(sequence):
            with av.open(segments[seconds]) as container:
                stream = output.streams[0] if index else output.add_stream_from_template(container.streams[0])
                for packet in (packet for packet in container.demux() if packet.size):
                    offset = int(Fraction(index * SEGMENT_SECONDS) / packet.time_base)
                    packet.pts, packet.dts, packet.stream = packet.pts + offset, packet.dts + offset, stream
                    output.mux(packet)
    starts = SEGMENT_SECONDS * np.arange(len(sequence)) + VISIT_START_SECONDS
    return [(start, start + seconds) for start, seconds in zip(starts, sequence, strict=True) if seconds]


def main(bench_directory, work_directory, minutes, options):
    work_directory.mkdir(parents=True, exist_ok=True)
    path, output_directory = work_directory / "footage.mp4", work_directory / "out"
    visits = write_footage(bench_directory, path, minutes)
    shutil.rmtree(output_directory, ignore_errors=True)
    measure_command(f"{minutes} minutes", ["object", path, "-o", output_directory, *options], output_directory)
    spans = np.array([(s.start_seconds, s.end_seconds) for s in vcoseg.load(output_directory).videos[0].spans]).reshape(
        -1, 2
    )
    overlaps = np.array([np.ptp(spans.clip(*visit), axis=1).sum() for visit in visits])
    extra_seconds = np.ptp(spans, axis=1).sum() - overlaps.sum()
    print(f"{np.count_nonzero(overlaps)} of {len(visits)} visits found", end="; ")
    print(f"{overlaps.sum():.1f} of their {np.ptp(visits, axis=1).sum():.0f} s, and {extra_seconds:.1f} s besides")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3]) if sys.argv[3:] else 60, sys.argv[4:])
