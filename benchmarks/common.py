"""Run the default method's steps on a benchmark's clips, with the analyses cached on disk.

A benchmark directory has `cases.json`, whose suites list cases of entries with a `video` and its `truth`.
Cache keys cover the parameters and the models but not the code, so use an empty cache after you change a stage.
"""

import argparse
import json
from collections import defaultdict
from pathlib import Path

import cv2
import numpy as np

from vcoseg.execution.thread_pool import get_default_worker_count, open_thread_pool
from vcoseg.methods.base import ChunkAnalysis
from vcoseg.methods.tubes import Tubes
from vcoseg.models.loader import load_models
from vcoseg.ops.boxes import crop, get_box_size
from vcoseg.ops.masks import compute_mask_iou, mask_to_box
from vcoseg.pipeline.tasks import analyze_chunk
from vcoseg.tracking.tracklets import TrackletMasks
from vcoseg.video.chunks import split_into_chunks
from vcoseg.video.inputs import open_inputs


def create_parser(description):
    """Return a parser with the arguments that the scripts share."""
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("bench_directory", type=Path, help="holds cases.json, videos/ and truth/")
    parser.add_argument("cache_directory", type=Path, help="for analyses and results; created if it is missing")
    parser.add_argument("--quality", choices=("fast", "balanced", "best"), default="balanced")
    parser.add_argument("--max-cases", type=int, help="per suite")
    return parser


def create_method(task, quality):
    models = load_models()
    models.prepare(show_progress=True)
    return Tubes.from_preset(task, models, quality=quality)


def map_in_parallel(function, items):
    """Map on vcoseg's thread pool, so that idle workers take items from the stages' `parallel_map` calls."""
    with open_thread_pool(get_default_worker_count()) as executor:
        return list(executor.map(function, items))


def compute_mean_iou(predicted, truth):
    """Return the mean IoU of boolean `(H, W)` masks, over the frames in which either is non-empty."""
    return np.mean([compute_mask_iou(a, b) for a, b in zip(predicted, truth, strict=True) if a.any() or b.any()])


def load_suites(bench):
    return json.loads((Path(bench) / "cases.json").read_text(encoding="utf-8"))


def load_true_masks(path):
    """Return boolean `(T, H, W)` masks, or `None` if the ground truth has only boxes."""
    with np.load(path) as arrays:
        return next((arrays[name] > 0 for name in ("labels", "masks") if name in arrays), None)


def analyze_videos(method, videos, cache):
    """Return the analyses of each path or array in the dictionary `videos`, under the same keys."""

    def analyze(video):
        [source] = open_inputs([video], 25).values()
        chunks = split_into_chunks(source, source.read_timeline(), method.spec.max_chunk_seconds)
        return [ChunkAnalysis(chunk, analyze_chunk(method, chunk, Path(cache))) for chunk in chunks]

    return dict(zip(videos, map_in_parallel(analyze, videos.values()), strict=True))


def iter_keyframe_masks(table, tracklet_index, shape):
    """Yield the index and the boolean mask, of `shape`, of each keyframe of a tracklet."""
    masks, box = (
        TrackletMasks.from_arrays(table.load_tracklet(tracklet_index)),
        table.tracklets[tracklet_index]["content_box_xyxy"],
    )
    for frame, logits in zip(masks.keyframes.tolist(), masks.logits, strict=True):
        mask = np.zeros(shape, bool)
        crop(mask, box)[:] = cv2.resize(logits, get_box_size(box.tolist()), interpolation=cv2.INTER_CUBIC) > 0
        yield frame, mask


def load_true_boxes(path):
    """Return each actor's boxes by frame index. True boxes have no ids, so the nth box of each frame is one actor."""
    if (masks := load_true_masks(path)) is not None:
        return [{frame: mask_to_box(mask) for frame, mask in enumerate(masks) if mask.any()}]
    with np.load(path) as arrays:
        rows = arrays["boxes"]
    actors = defaultdict(dict)
    for frame in np.unique(rows[:, 0]).tolist():
        for rank, box in enumerate(rows[rows[:, 0] == frame, 1:].clip(0)):
            actors[rank][frame] = box
    return list(actors.values())
