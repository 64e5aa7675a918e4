"""Fit the two logistic models of the default method, and report their errors on held-out data.

    python benchmarks/calibrate.py BENCH CACHE

The match model is validated with one class held out at a time, and the foreground model with one clip.
"""

import itertools
import re
import sys
from collections import Counter, defaultdict
from pathlib import Path

import cv2
import numpy as np
from common import analyze_videos, iter_keyframe_masks, load_suites, load_true_masks
from scipy.optimize import minimize
from scipy.special import expit, log_expit
from scipy.stats import mannwhitneyu

from vcoseg.embeddings.semantic import compute_class_posteriors, load_term_embeddings
from vcoseg.methods.tubes import Tubes
from vcoseg.methods.tubes.storage import load_track_table
from vcoseg.models.loader import load_models
from vcoseg.models.vocabulary import load_vocabulary
from vcoseg.ops.masks import mask_to_box
from vcoseg.tracking.filtering import compute_area_weighted_scores, compute_foreground_features
from vcoseg.video.inputs import open_inputs

SHARED_CLASS_SUITES = ("object-pairs", "object-instances", "object-night", "object-groups")
UNKNOWN_CLASS_PRIOR = 0.15
"""The weight of pairs whose classes are removed from the vocabulary."""


def fit_logistic(features, labels, weights, penalty):
    def compute_loss(coefficients):
        margins = np.where(labels, 1, -1) * (features @ coefficients)
        return -np.average(log_expit(margins), weights=weights) + penalty * np.square(coefficients[1:]).sum()

    return minimize(compute_loss, np.zeros(features.shape[1])).x


def report_errors(title, probabilities, labels, weights):
    bins = (probabilities * 10).astype(int).clip(max=9)
    calibration_error = np.abs(np.bincount(bins, weights * (probabilities - labels))).sum() / weights.sum()
    auc = mannwhitneyu(probabilities[labels], probabilities[~labels]).statistic / labels.sum() / (~labels).sum()
    recall, false_positives = (
        np.average(probabilities[rows] >= 0.5, weights=weights[rows]) for rows in (labels, ~labels)
    )
    print(f"{title}: AUC {auc:.3f}, ECE {calibration_error:.3f}", end=", ")
    print(f"recall {recall:.3f}, false positives {false_positives:.3f}")


def compute_containment(table, tracklet_index, truth):
    pairs = [(mask, truth[frame]) for frame, mask in iter_keyframe_masks(table, tracklet_index, truth.shape[1:])]
    return sum((mask & target).sum() for mask, target in pairs) / max(sum(mask.sum() for mask, _ in pairs), 1)


def find_classes(bench, suites):
    """Return each video's class and ground truth. Videos that share a case share a class."""
    classes = {entry["video"]: entry["class"] for entry in suites["object-discover"][0] if entry["class"]}
    truths = {}
    for case in itertools.chain(*(suites[name] for name in SHARED_CLASS_SUITES)):
        found = {entry["video"]: load_true_masks(bench / entry["truth"]) for entry in case}
        found = {video: masks for video, masks in found.items() if np.any(masks)}
        known = [classes[key] for video in found for key in (video, video.replace("night-", "")) if key in classes]
        people = ["person"] if any(re.search("dance|hockey", video) for video in found) else []
        classes |= dict.fromkeys(found, next(iter([*known, *people, *found]), None))
        truths |= found
    return classes, truths


def fit_match_model(bench, suites, method, cache):
    classes, truths = find_classes(bench, suites)
    table = load_track_table(analyze_videos(method, {v: bench / v for v in classes}, cache), method.parameters.linking)
    tracks = {}
    for index in np.argsort(compute_area_weighted_scores(table.tracklets)):  # each video's best true track
        video = table.video_names[table.videos[table.tracklet_tracks[index]]]
        if video not in truths or compute_containment(table, index, truths[video]) > 0.5:
            tracks[video] = table.tracklet_tracks[index]
    rows, labels = list(tracks.values()), np.array([classes[video] for video in tracks])
    appearances, roots = table.embeddings["appearance"][rows], table.embeddings["root_posterior"][rows]

    vocabulary, patterns = load_vocabulary(), {e["name_pattern"] for e in suites["object-discover"][0] if e["class"]}
    is_removed = np.array([any(re.search(pattern, term) for pattern in patterns) for term in vocabulary.terms])
    is_removed = np.logical_or.reduceat(is_removed, vocabulary.class_starts)
    is_removed[roots.argmax(axis=1)] = True
    logits = table.embeddings["semantic"][rows] @ load_term_embeddings(method.models).T
    reduced_roots = compute_class_posteriors(np.where(vocabulary.expand_to_terms(is_removed), -np.inf, logits)) ** 0.5

    sources = [video.replace("night-", "") for video in tracks]  # a darkened copy is no second clip
    a, b = np.array(
        [pair for pair in itertools.combinations(range(len(rows)), 2) if len({sources[i] for i in pair}) > 1]
    ).T
    is_same, counts = labels[a] == labels[b], Counter(map(frozenset, zip(labels[a], labels[b], strict=True)))
    weights = 1 / np.array([counts[frozenset(pair)] for pair in zip(labels[a], labels[b], strict=True)])
    weights /= np.where(is_same, weights[is_same].sum(), weights[~is_same].sum())
    features = np.vstack(
        [
            np.column_stack([np.ones(len(a)), np.vecdot(r[a], r[b]), np.vecdot(appearances[a], appearances[b])])
            for r in (roots, reduced_roots)
        ]
    )
    is_known = np.arange(len(features)) < len(a)
    weights, is_same = (
        np.append((1 - UNKNOWN_CLASS_PRIOR) * weights, UNKNOWN_CLASS_PRIOR * weights),
        np.tile(is_same, 2),
    )
    first, second = np.tile(labels[a], 2), np.tile(labels[b], 2)
    probabilities = np.zeros(len(features))
    for label in np.unique(labels):
        train = (first != label) & (second != label)
        coefficients = fit_logistic(features[train], is_same[train], weights[train], 2e-4)
        probabilities[first == label] = expit(features[first == label] @ coefficients)
    print(f"match model: {len(rows)} tracks, {len(np.unique(labels))} classes, {len(a)} pairs")
    print("  coefficients", fit_logistic(features, is_same, weights, 2e-4).round(2).tolist())
    for title, selected in (("whole vocabulary", is_known), ("classes removed", ~is_known)):
        report_errors(f"  {title}", probabilities[selected], is_same[selected], weights[selected])


def create_still_clips(path, truth):
    """Return a clip of the middle frame, with its truth, and one of the largest area beside the subject."""
    [source] = open_inputs([path], 25).values()
    middle, (height, width) = len(truth) // 2, truth.shape[1:]
    [rgb] = source.read(source.read_timeline().slice_frames(middle, middle + 1), source.size_wh)
    x0, y0, x1, y1 = mask_to_box(truth[middle])
    beside = max(
        rgb[:, :x0],
        rgb[:, x1:],
        rgb[:y0],
        rgb[y1:],
        key=lambda image: min(image.shape[0] * width, image.shape[1] * height),
    )
    scale = min(beside.shape[0] / height, beside.shape[1] / width)
    blank = cv2.resize(beside[: round(scale * height), : round(scale * width)], (width, height))
    noise = np.random.default_rng(0).normal(0, 3, (12, height, width, 1)).astype(np.float32)
    gains = np.linspace(1, 0.7, len(noise), dtype=np.float32)[:, None, None, None]
    frozen, lit = ((image + noise).clip(0, 255).astype(np.uint8) for image in (rgb, gains * blank))
    return (frozen, truth[[middle] * len(noise)]), (lit, np.zeros(noise.shape[:3], bool))


def fit_foreground_model(bench, suites, method, cache):
    truths = defaultdict(bool)
    for name in ("object-solo", "object-instances", "object-text", "object-night", "object-rivals"):
        for entry in itertools.chain(*suites[name]):
            if np.any(masks := load_true_masks(bench / entry["truth"])):
                truths[entry["video"]] = truths[entry["video"]] | masks
    videos = {video: bench / video for video in truths}
    for video in (case[0]["video"] for case in suites["object-solo"]):
        for kind, clip in zip(("frozen", "blank"), create_still_clips(videos[video], truths[video]), strict=True):
            videos[f"{video} {kind}"], truths[f"{video} {kind}"] = clip
    table = load_track_table(analyze_videos(method, videos, cache), method.parameters.linking)
    names = np.array(table.video_names)[table.videos[table.tracklet_tracks]]
    labels = np.array([compute_containment(table, index, truths[name]) > 0.5 for index, name in enumerate(names)])
    # A second subject that was pasted into a clip may have no ground truth.
    is_labeled = labels | np.array(["+" not in name for name in names])
    features, labels, names = compute_foreground_features(table)[is_labeled], labels[is_labeled], names[is_labeled]
    weights, clips = (
        table.tracklets["area"][is_labeled].clip(max=0.05) ** 0.5,
        np.array([n.split()[0].replace("night-", "") for n in names]),
    )
    weights *= np.where(labels, 2, 1)  # a missed subject costs more than a false one, which must also match
    probabilities = np.zeros(len(labels))
    for clip in np.unique(clips):
        train = clips != clip
        probabilities[~train] = expit(
            features[~train] @ fit_logistic(features[train], labels[train], weights[train], 1e-3)
        )
    print(f"foreground model: {labels.sum()} subjects, {(~labels).sum()} other tracks")
    print("  coefficients", fit_logistic(features, labels, weights, 1e-3).round(2).tolist())
    report_errors("  held-out clips", probabilities, labels, weights)
    return table, is_labeled, names, labels, probabilities


def main(bench, cache):
    models = load_models()
    models.prepare(show_progress=False)
    arguments = Path(bench), load_suites(bench), Tubes.from_preset("object", models), cache
    fit_match_model(*arguments)
    return fit_foreground_model(*arguments)


if __name__ == "__main__":
    main(*sys.argv[1:])
