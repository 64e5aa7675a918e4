"""Measure the recall of actor discovery: the fraction of ground-truth actors that have a track before matching.

    python benchmarks/actor_recall.py BENCH CACHE action-ucf action-stage

An actor is recalled in a keyframe if any track's box reaches the IoU threshold with its box, and in its clip if
that holds in half of the keyframes that show it.
"""

from pathlib import Path

import numpy as np
from common import analyze_videos, create_method, create_parser, iter_keyframe_masks, load_suites, load_true_boxes

from vcoseg.methods.tubes.storage import load_track_table
from vcoseg.ops.boxes import compute_box_iou
from vcoseg.ops.masks import mask_to_box

IOU_THRESHOLDS = (0.3, 0.5)
UNTRACKED_SHOT_STRIDE = 6
"""In frames. It replaces the keyframes of a shot without tracks, which are not stored."""


def load_predicted_boxes(method, analyses):
    """Return the boxes of all tracks of one video, by the frame index of each keyframe."""
    table, boxes = load_track_table({"video": analyses}, method.parameters.linking), {}
    for start, end in np.concatenate([analysis.load("shots")[0] for analysis in analyses]).tolist():
        if start not in table.tracklets["shot_start_frame"]:
            boxes |= {frame: [] for frame in range(start, end, UNTRACKED_SHOT_STRIDE)}
    for index in range(len(table.tracklets)):
        for frame, mask in iter_keyframe_masks(table, index, analyses[0].chunk.source.size_wh[::-1]):
            boxes.setdefault(frame, []).extend([mask_to_box(mask)] if mask.any() else [])
    return boxes


def main():
    parser = create_parser(__doc__)
    parser.add_argument("suites", nargs="+")
    arguments = parser.parse_args()
    bench_directory, method = arguments.bench_directory, create_method("action", arguments.quality)
    for suite in arguments.suites:
        cases = load_suites(bench_directory)[suite][: arguments.max_cases]
        videos = {entry["truth"]: entry["video"] for case in cases for entry in case}
        paths = {video: bench_directory / video for video in videos.values()}
        analyses, ious_by_actor = analyze_videos(method, paths, arguments.cache_directory), []
        for truth_path, video in videos.items():
            predicted = load_predicted_boxes(method, analyses[video])
            for actor in filter(None, load_true_boxes(bench_directory / truth_path)):
                frames = actor.keys() & predicted.keys()
                ious = [max((compute_box_iou(actor[f], box) for box in predicted[f]), default=0) for f in frames]
                ious_by_actor.append(np.array(ious or [0]))
                print(f"    {Path(truth_path).stem}: median IoU {np.median(ious_by_actor[-1]):.2f}")
        for threshold in IOU_THRESHOLDS if ious_by_actor else ():
            recalled_count = sum((ious >= threshold).mean() >= 0.5 for ious in ious_by_actor)
            keyframe_recall = (np.concatenate(ious_by_actor) >= threshold).mean()
            print(f"{suite} at IoU {threshold}: {recalled_count} of {len(ious_by_actor)} actors", end=", ")
            print(f"{keyframe_recall:.2f} of their keyframes", flush=True)


if __name__ == "__main__":
    main()
