"""Fit the logit that two actions match, and report its errors with one class held out at a time.

    python benchmarks/calibrate_actions.py BENCH CACHE

A sample is a pair of sets of windows. Its logit is the mean over its best-matching windows, as a seed's is.
"""

import dataclasses
import itertools
import re
from pathlib import Path

import numpy as np
from calibrate import report_errors
from common import analyze_videos, create_method, create_parser, load_suites, load_true_boxes
from scipy.optimize import minimize
from scipy.special import expit, log_expit

from vcoseg.embeddings.visible_segments import Windows, iter_visible_segments
from vcoseg.matching.window_similarity import PairFeatures, compute_logits, compute_pair_features
from vcoseg.methods.tubes.storage import load_track_table
from vcoseg.ops.boxes import compute_box_iou
from vcoseg.ops.vectors import l2_normalize
from vcoseg.tracking.filtering import compute_foreground_probabilities
from vcoseg.tracking.tracklets import TrackletMasks

NATURAL_SUITES = {"action-jhmdb": "films", "action-sports": "sports", "action-ucf": "sports"}
STAGED_SUITES = ("action-stage", "action-timeline", "action-unbroken", "action-unrelated")
COEFFICIENT_NAMES = ("motion_coefficients", "meaning_coefficients")
ROW_COUNT = 8
PENALTY = 2e-5


def load_windows(method, analyses, truth_path):
    """Return a video's foreground windows, and the fraction of each one's central frames that show a true actor."""
    parameters, actors = method.parameters.matching, load_true_boxes(truth_path)
    table, windows, fractions = load_track_table({"": analyses}, method.parameters.linking), [], []
    for track in np.flatnonzero(compute_foreground_probabilities(table, parameters.foreground) >= 0.5):
        boxes = {}
        for index in table.get_tracklet_indices(track):
            masks = TrackletMasks.from_arrays(table.load_tracklet(index))
            boxes |= masks.compute_pixel_boxes(tuple(table.tracklets[index]["content_box_xyxy"]))
        true_frames = [f for f in boxes if any(f in a and compute_box_iou(a[f], boxes[f]) > 0.25 for a in actors)]
        for segment in iter_visible_segments(table, track, parameters.comparer.windows):
            is_true = np.isin(segment.frames[:, 0], true_frames)
            fractions += [
                is_true[max(center - 9, 0) : center + 11].mean() for center in segment.window_centers.astype(int)
            ]
            windows.append(segment.windows)
    return Windows.concatenate(windows), np.array(fractions)


def create_sample(a, b, parameters):
    """Return `(7, 2 * ROW_COUNT, 2)` features: of the windows and matches that are best by motion and by the logit."""
    features = compute_pair_features(a, b, parameters)
    tables = features.motion, compute_logits(features, parameters)
    rows = np.concatenate([np.resize(np.argsort(-table.max(axis=1)), ROW_COUNT) for table in tables])
    columns = np.column_stack([table[rows].argmax(axis=1) for table in tables])
    return np.array([table[rows[:, None], columns] for table in features])


def compute_sample_logits(samples, parameters):
    logits = compute_logits(PairFeatures(*samples.swapaxes(0, 1)), parameters).max(axis=2)
    return np.sort(logits.reshape(len(logits), 2, -1), axis=2)[..., -5:].mean(axis=2).max(axis=1)


def fit_parameters(samples, labels, weights, initial):
    def create_parameters(values):
        groups = np.split(values, np.cumsum([len(getattr(initial, name)) for name in COEFFICIENT_NAMES]))
        return dataclasses.replace(
            initial, **{n: tuple(g.round(9).tolist()) for n, g in zip(COEFFICIENT_NAMES, groups, strict=False)}
        )

    def compute_loss(values):
        margins = np.where(labels, 1, -1) * compute_sample_logits(samples, create_parameters(values))
        return -np.average(log_expit(margins), weights=weights) + PENALTY * np.square(values).sum()

    start = np.concatenate([getattr(initial, name) for name in COEFFICIENT_NAMES])
    return create_parameters(minimize(compute_loss, start, method="L-BFGS-B", options={"eps": 1e-5, "maxiter": 40}).x)


def main(bench, cache):
    suites, method = load_suites(bench), create_method("action", "balanced")
    initial = method.parameters.matching.comparer.classes.similarity
    entries = [entry for name in (*NATURAL_SUITES, *STAGED_SUITES) for entry in itertools.chain(*suites[name])]
    analyses = analyze_videos(method, {entry["video"]: bench / entry["video"] for entry in entries}, cache)
    windows = {e["truth"]: load_windows(method, analyses[e["video"]], bench / e["truth"]) for e in entries}
    natural = [
        (
            group,
            re.split("-|_g", Path(entry["video"]).stem.removeprefix("jhmdb-").removeprefix("sports-"))[0],
            windows[entry["truth"]][0],
        )
        for name, group in NATURAL_SUITES.items()
        for entry in itertools.chain(*suites[name])
    ]
    is_known = np.ones(natural[0][2].profiles.shape[1])
    for name in {name for _, name, _ in natural}:
        is_known[sum(w.profiles.mean(axis=0) for _, other, w in natural if other == name).argmax()] = 0

    pairs = []  # of a group, two classes, a label and two sets of windows
    for (group, class_a, a), (other, class_b, b) in itertools.combinations(natural, 2):
        if group == other and (class_a == class_b or not {class_a, class_b} <= {"Diving", "CliffDiving"}):
            pairs.append((group, class_a, class_b, class_a == class_b, a, b))
            a, b = (w._replace(profiles=l2_normalize(w.profiles * is_known)) for w in (a, b))
            pairs.append((f"{group}, classes removed", class_a, class_b, class_a == class_b, a, b))
    for case in itertools.chain(*(suites[name] for name in STAGED_SUITES)):
        (a, in_a), (b, in_b) = (windows[entry["truth"]] for entry in case)
        name = Path(case[0]["truth"]).stem.rpartition(".")[2]
        for label, rows, columns in (
            (True, in_a > 0.75, in_b > 0.75),
            (False, in_a < 0.2, in_b >= 0),
            (False, in_a > 0.75, in_b < 0.2),
        ):
            if rows.any() and columns.any():
                pairs.append(("staged", name, name, label, a.select(rows), b.select(columns)))

    groups, first, second, labels = map(np.array, zip(*(pair[:4] for pair in pairs), strict=True))
    samples = np.array([create_sample(*pair[4:], initial) for pair in pairs], float)
    weights = np.array(
        [
            (0.15 if "removed" in g else 1) / ((groups == g) & (labels == y)).sum()
            for g, y in zip(groups, labels, strict=True)
        ]
    )
    fitted, probabilities = fit_parameters(samples, labels, weights, initial), np.zeros(len(labels))
    for name in np.unique(first):
        train = (first != name) & (second != name)
        parameters = fit_parameters(samples[train], labels[train], weights[train], fitted)
        probabilities[first == name] = expit(compute_sample_logits(samples[first == name], parameters))
    for name in COEFFICIENT_NAMES:
        print(name, np.round(getattr(fitted, name), 2).tolist())
    for group in np.unique(groups):
        rows = groups == group
        report_errors(f"{group}, {rows.sum()} pairs", probabilities[rows], labels[rows], weights[rows])


if __name__ == "__main__":
    arguments = create_parser(__doc__).parse_args()
    main(arguments.bench_directory, arguments.cache_directory)
