"""Ablate each departure from Guo et al.: restore the paper's choice, keep the other defaults, and measure the metrics.

As in the paper, the common-action trajectories' points are scored against ground-truth boxes.
"""

import dataclasses
import functools
import json

import numpy as np
from departures import parse_arguments, print_metrics, run_variants

from vcoseg import GuoParameters
from vcoseg.ops.masks import mask_to_box
from vcoseg.papers.guo2013.method import Guo2013
from vcoseg.results.trajectories import Label, LabeledTrajectories

SUITES = ("action-ucf", "action-sports", "action-stage", "action-timeline")
ANALYSIS_VARIANTS = [
    ("return_tolerance", "boundary_tolerance", "boundary_growth"),
    ("most_frames",),
    ("auxiliary_tolerance",),
    ("foreground_vote",),
    ("least_gain",),
    ("min_speed",),
    ("cluster_size",),
]
VARIANTS = [
    (),
    ("root_histograms",),
    ("mirror",),
    ("candidate_share",),
    ("spread_from", "gamma"),
    ("smoothness",),
    ("eta",),
    ("histogram_dimensions",),
    *ANALYSIS_VARIANTS,
]


def create_method(published_fields):
    published = {name: getattr(GuoParameters.published(), name) for name in published_fields}
    return Guo2013(dataclasses.replace(GuoParameters(), **published))


def collect_common_points(chunks):
    """Return the `(n, 2)` common-action points of each active frame."""
    points, start_frame = {}, 0
    for selection, segmentation in chunks:
        trajectories = LabeledTrajectories(**segmentation.sidecars["trajectories"])
        common = trajectories.select(trajectories.labels == Label.COMMON_ACTION)
        for frame in np.flatnonzero(selection.is_active) + start_frame:
            points[frame] = common.points_xy[common.find_active(frame)[1]] + 0.5
        start_frame += len(selection.is_active)
    return points


def load_boxes(path):
    """Return each frame's `(n, 4)` ground-truth boxes."""
    arrays = dict(np.load(path))
    if "masks" in arrays:
        return [np.array([mask_to_box(mask)] if mask.any() else []) for mask in arrays["masks"]]
    return [arrays["boxes"][arrays["boxes"][:, 0] == frame, 1:].clip(0) for frame in range(arrays["shape"][0])]


def score_video(chunks, ground_truth):
    """Return the video's mean `loc` and `cov`, and per-frame values of `missed` and `false_alarm`."""
    points, values = collect_common_points(chunks), {"loc": [], "cov": [], "missed": [], "false_alarm": []}
    for frame, boxes in enumerate(ground_truth):
        if not len(boxes):
            values["false_alarm"].append(frame in points)
            continue
        predicted = points.get(frame, np.zeros((0, 2)))
        inside = [((predicted >= box[:2]) & (predicted < box[2:])).all(axis=1) for box in boxes]
        areas = [np.ptp(predicted[mask], axis=0).prod() if mask.any() else 0 for mask in inside]
        values["missed"].append(frame not in points)
        values["loc"].append(frame in points and np.any(inside, axis=0).mean() >= 0.5)
        values["cov"].append(np.mean(areas / np.prod(boxes[:, 2:] - boxes[:, :2], axis=1)))
    return values | {name: [np.mean(values[name])] for name in ("loc", "cov")}


def score_case(directory, case):
    videos = [directory / entry["video"] for entry in case]
    ground_truths = [load_boxes(directory / entry["truth"]) for entry in case]
    variants = [
        (create_method(names), create_method(names if names in ANALYSIS_VARIANTS else ())) for names in VARIANTS
    ]
    return [[*map(score_video, outputs, ground_truths, strict=True)] for outputs in run_variants(videos, variants)]


def main():
    arguments = parse_arguments(__doc__, SUITES)
    cases = json.loads((arguments.bench_directory / "cases.json").read_text())
    names = [", ".join(fields) or "default" for fields in VARIANTS]
    score = functools.partial(score_case, arguments.bench_directory)
    for suite in arguments.suites or SUITES:
        print_metrics(suite, names, score, cases[suite][: arguments.max_cases])


if __name__ == "__main__":
    main()
