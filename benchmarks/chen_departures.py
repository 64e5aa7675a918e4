"""Ablate each departure from Chen et al.: restore the paper's choice, keep the other defaults, and measure the IoU.

The suite `rendered` has synthetic pairs that share one colored object and differ in a distractor.
"""

import dataclasses
import json

import numpy as np
from departures import parse_arguments, print_metrics, run_variants

from vcoseg import ChenParameters
from vcoseg.demo.scenes import LANDSCAPES, Actor, Scene, render
from vcoseg.demo.sprites import SPRITES
from vcoseg.papers.chen2012.method import Chen2012

SUITES = ("rendered", "object-pairs", "object-rivals")
ANALYSIS_FIELDS = ("compensate_camera", "join_clusters")
MATCHING_FIELDS = ("strength_weight", "shape_weight", "luma", "start_frames", "start_motion", "motion_weight")
COLORS = [(205, 40, 40), (40, 95, 200), (240, 185, 30), (150, 50, 190), (20, 190, 200)]
VARIANTS = {
    "default": ChenParameters(),
    "cross_video=false": ChenParameters(cross_video=False),
    "published": ChenParameters.published(),
} | {
    name: dataclasses.replace(ChenParameters(), **{name: getattr(ChenParameters.published(), name)})
    for name in ANALYSIS_FIELDS + MATCHING_FIELDS
}


def render_pair(seed):
    """Yield two (frames, ground-truth masks), with the same object and distractors of other classes and colors."""
    rng = np.random.default_rng(seed)
    sprites, colors = np.roll(list(SPRITES), seed), rng.permutation(COLORS).tolist()
    for distractor, landscape in enumerate(rng.permutation(list(LANDSCAPES))[:2], start=1):
        x_ranges = rng.permutation([(0.14, 0.33), (0.86, 0.67)])
        actors = [
            Actor(sprites[i], colors[i], rng.uniform(0.4, 0.55), [(0, x0, rng.uniform(0.4, 0.7)), (1, x1, 0.6)])
            for i, (x0, x1) in zip((0, distractor), x_ranges, strict=True)
        ]
        scene = Scene(landscape, actors, pan=rng.uniform(-0.05, 0.05), seed=2 * seed + distractor)
        frames, labels = map(np.stack, zip(*render(scene), strict=True))
        yield frames, labels == 1


def score_video(chunks, ground_truth):
    """Return the mean IoU over the frames in which the prediction or the ground truth is non-empty."""
    intersections, unions = np.zeros(len(ground_truth)), ground_truth.sum(axis=(1, 2))
    for _, segmentation in chunks:
        for frame, [prediction] in segmentation.frames:
            intersections[frame] = np.count_nonzero(prediction.mask & ground_truth[frame])
            unions[frame] = np.count_nonzero(prediction.mask | ground_truth[frame])
    return {"iou": [np.mean(intersections[unions > 0] / unions[unions > 0])]}


def score_case(case):
    """`case` is a seed, or a list of (video path, ground-truth path)."""
    pairs = render_pair(case) if isinstance(case, int) else [(video, np.load(path)["masks"]) for video, path in case]
    videos, ground_truths = zip(*pairs, strict=True)
    variants = [
        (
            Chen2012(parameters),
            Chen2012(ChenParameters(**{name: getattr(parameters, name) for name in ANALYSIS_FIELDS})),
        )
        for parameters in VARIANTS.values()
    ]
    return [[*map(score_video, outputs, ground_truths, strict=True)] for outputs in run_variants(videos, variants)]


def main():
    arguments = parse_arguments(__doc__, SUITES)
    directory = arguments.bench_directory
    entries = json.loads((directory / "cases.json").read_text())
    cases = {"rendered": range(8)} | {
        suite: [[(directory / entry["video"], directory / entry["truth"]) for entry in case] for case in entries[suite]]
        for suite in SUITES[1:]
    }
    for suite in arguments.suites or SUITES:
        print_metrics(suite, VARIANTS, score_case, cases[suite][: arguments.max_cases])


if __name__ == "__main__":
    main()
