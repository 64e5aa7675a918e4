"""Measure clustering and search on synthetic tracks, or `vcoseg discover` on rendered clips. It requires POSIX.

python benchmarks/discovery.py DIRECTORY tracks [COUNT]       by default 50000
python benchmarks/discovery.py DIRECTORY clips [COUNT...]     by default 200 and 2000
"""

import argparse
import dataclasses
import os
import resource
import statistics
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
from processes import measure_command

from vcoseg.api.search import search_tracks
from vcoseg.demo.run import SCENES, write_clip
from vcoseg.embeddings.semantic import compute_class_posteriors, load_term_embeddings
from vcoseg.index.store import write_index
from vcoseg.matching.classification import ClassificationRequest, classify_tracks
from vcoseg.methods.tubes.indexing import create_index
from vcoseg.methods.tubes.presets import get_preset
from vcoseg.models.loader import load_models
from vcoseg.models.vocabulary import load_vocabulary
from vcoseg.ops.vectors import l2_normalize
from vcoseg.results.directory_record import MANIFEST_FILENAME
from vcoseg.tracking.table import TrackTable
from vcoseg.tracking.tracklets import TRACKLET_DTYPE

CLASS_COUNT = 300
TRACKS_PER_VIDEO = 5
QUERIES = ("fox", "animal", "poodle", "a fox at night")


def create_table(track_count, terms):
    """Return a table of subjects whose classes follow Zipf's law, and each track's class."""
    random, vocabulary = np.random.default_rng(0), load_vocabulary()
    frequencies = 1 / np.arange(1, CLASS_COUNT + 1)
    classes = random.choice(CLASS_COUNT, track_count, p=frequencies / frequencies.sum())
    class_terms = terms[random.choice(vocabulary.class_starts[vocabulary.is_animate], CLASS_COUNT, replace=False)]
    centers = l2_normalize(random.standard_normal((CLASS_COUNT, 384), np.float32))
    widths = {"semantic": terms.shape[1], "root_posterior": len(vocabulary.sections), "appearance": centers.shape[1]}
    embeddings = {name: np.zeros((track_count, width), np.float32) for name, width in widths.items()}
    for rows in np.array_split(np.arange(track_count), 100):
        noise = {name: random.standard_normal((len(rows), width), np.float32) for name, width in widths.items()}
        semantic = embeddings["semantic"][rows] = 30 * class_terms[classes[rows]] + noise["semantic"]
        embeddings["root_posterior"][rows] = compute_class_posteriors(semantic @ terms.T) ** 0.5
        embeddings["appearance"][rows] = l2_normalize(centers[classes[rows]] + 0.04 * noise["appearance"])
    tracklets, indices = np.zeros(track_count, TRACKLET_DTYPE), np.arange(track_count)
    for name in ("objectness", "foreground_score", "motion", "detection_score", "mobile_probability", "area"):
        tracklets[name] = 0.7
    tracklets["shot_end_frame"] = tracklets["end_frame"] = 100
    tracklets["best_frame"], tracklets["content_box_xyxy"] = indices % TRACKS_PER_VIDEO, (0, 0, 640, 360)
    videos = indices // TRACKS_PER_VIDEO
    names = [f"clip{video}" for video in range(videos[-1] + 1)]
    return TrackTable(names, videos, embeddings, tracklets, indices, np.zeros((track_count, 2), int), None), classes


def count_pairs(*labels):
    counts = np.unique(np.column_stack(labels), axis=0, return_counts=True)[1]
    return (counts * (counts - 1) // 2).sum()


def measure_call(function):
    """Return a function's result, its CPU seconds and its wall-clock seconds."""
    cpu_start, wall_start = time.process_time(), time.perf_counter()
    return function(), time.process_time() - cpu_start, time.perf_counter() - wall_start


def measure_tracks(directory, counts):
    models, [track_count] = load_models(), counts or [50_000]
    models.prepare(show_progress=True)
    table, classes = create_table(track_count, terms := load_term_embeddings(models))
    request, parameters = ClassificationRequest(discover=True), get_preset("object", "balanced").matching
    matches, cpu_seconds, seconds = measure_call(lambda: classify_tracks(table, request, parameters))
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    predicted = np.array([item.class_id for items in matches.selected for item in sorted(items)])
    pair_f1 = 2 * count_pairs(classes, predicted) / (count_pairs(classes) + count_pairs(predicted))
    print(f"clustering: {cpu_seconds:.1f} s of CPU, {seconds:.1f} s, {megabytes:.0f} MB in all", end=", ")
    print(f"{predicted.max()} classes of {len(set(classes))}, pair F1 {pair_f1:.3f}")

    write_index(create_index(table, matches, "object", terms, ()), directory)
    (directory / MANIFEST_FILENAME).touch()  # a search reads it only if there are corrections
    for text in QUERIES:
        command, before = [sys.executable, "-m", "vcoseg", "search", directory, text], sum(os.times()[2:4])
        seconds = measure_call(partial(subprocess.run, command, check=True, capture_output=True))[2]
        print(f"search {text!r}: {sum(os.times()[2:4]) - before:.2f} s of CPU, {seconds:.2f} s", end="; ")
        times = [measure_call(partial(search_tracks, directory, text))[1:] for _ in range(9)]
        cpu_seconds, seconds = map(statistics.median, zip(*times, strict=True))
        print(f"in a warm process: {1000 * cpu_seconds:.0f} ms of CPU, {1000 * seconds:.0f} ms")


def measure_clips(directory, counts):
    scenes = list(SCENES.values())
    for count in counts or [200, 2000]:
        clips, output_directory = directory / f"clips{count}", directory / f"sorted{count}"
        clips.mkdir()
        for index in range(count):
            scene = dataclasses.replace(scenes[index % len(scenes)], size_wh=(192, 108), frames=6, seed=index)
            write_clip(scene, clips / f"{index}.mp4")
        arguments = ["discover", "object", clips, "-o", output_directory, "--no-masks"]
        measure_command(f"discover {count} clips", arguments, output_directory)


def main():
    measurements = {"tracks": measure_tracks, "clips": measure_clips}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("directory", type=Path, help="for the outputs; it must not exist")
    parser.add_argument("measurement", choices=measurements)
    parser.add_argument("counts", type=int, nargs="*")
    arguments = parser.parse_args()
    arguments.directory.mkdir(parents=True)
    measurements[arguments.measurement](arguments.directory, arguments.counts)


if __name__ == "__main__":
    main()
