"""Score object suites with the default parameters, and then with each corrective stage disabled.

    python benchmarks/ablate.py BENCH CACHE object-pairs object-instances
    python benchmarks/ablate.py BENCH CACHE object-solo --switch clip --set analysis.discovery.max_tracks=4

Without `--switch` or `--set`, every switch runs. Parentheses hold the change from the defaults.

  iou        A video's mean IoU, over the frames with a predicted or a true mask
  track_iou  The mean volume IoU of a video's true instances, each assigned at most one track
  empty      Whether a video without a true mask has no predicted one
"""

import argparse
import json
from collections import defaultdict
from dataclasses import fields, is_dataclass, replace
from math import inf

import numpy as np
from common import analyze_videos, compute_mean_iou, create_method, create_parser, load_suites, map_in_parallel
from scipy.optimize import linear_sum_assignment

from vcoseg.io.cache import compute_key
from vcoseg.methods.base import ChunkAnalysis
from vcoseg.pipeline.tasks import extend_analysis, segment_chunk
from vcoseg.results.frames import decode_frame

_REFINEMENT = "segmentation.propagation.interpolation.refinement"
SWITCHES = {
    "adaptive-keyframes": {"analysis.keyframes.min_similarity": -inf},
    # Only a keyframe's first blob is kept, which is from the appearance map only if the motion map has none.
    "appearance-proposals": {"analysis.proposals.duplicate_iou": -inf},
    "saliency-proposals": {"analysis.proposals.min_peak_ratio": 1},
    "enclosing-seed": {"analysis.discovery.enclosing_ratio": inf},
    "tracker-similarity": {"analysis.discovery.tracker.min_similarity": -inf},
    "crossing-repair": {"analysis.discovery.crossings.min_similarity": inf},
    "attachment-grouping": {"analysis.description.grouping.min_contact_fraction": inf},
    "containment-grouping": {"analysis.description.grouping.min_containment": 1},
    "clip": {"analysis.description.semantic.confident_posterior": 0},
    "overlays": {"matching.foreground.min_static_correlation": inf},
    "bystanders": {
        "matching.bystanders.min_score_ratio": 0,
        "matching.bystanders.max_logit_deficit": inf,
        "matching.bystanders.min_speed_ratio": 0,
    },
    "keyframe-resegmentation": {"segmentation.propagation.resegment_keyframes": False},
    # OpenCV refuses a sigma of 0; this one gives a kernel of one pixel.
    "color-model": {f"{_REFINEMENT}.max_color_logit": 0, f"{_REFINEMENT}.prior_blur_pixels": 0.01},
}


def parse_override(text):
    path, _, value = text.partition("=")
    try:
        return path, json.loads(value)
    except ValueError:
        raise argparse.ArgumentTypeError(f"expected PATH=VALUE with a JSON value, got {text!r}") from None


def override_fields(parameters, overrides):
    """Return a copy of nested dataclasses, with a value for each dotted path in `overrides`."""
    for path, value in overrides.items():
        name, _, subpath = path.partition(".")
        if not is_dataclass(parameters) or name not in {field.name for field in fields(parameters)}:
            raise ValueError(f"{type(parameters).__name__} has no field {name!r}")
        field_value = override_fields(getattr(parameters, name), {subpath: value}) if subpath else value
        parameters = replace(parameters, **{name: field_value})
    return parameters


def iter_track_ids(method, videos, cache_directory):
    """Yield each video's `(T, H, W)` track ids, with 0 for the background."""
    videos = {name: list(analyses) for name, analyses in videos.items()}
    if stage := method.spec.query_stage:
        cache_directory /= compute_key(method.parameters.text)  # the query stage's keys omit these parameters
        for (name, index), request in stage.plan_requests(videos).items():
            analysis = videos[name][index]
            videos[name][index] = ChunkAnalysis(
                analysis.chunk, extend_analysis(stage, analysis, request, cache_directory)
            )
    match = method.match(videos)
    for name, analyses in videos.items():
        size_wh = analyses[0].chunk.source.size_wh
        track_ids = np.zeros((analyses[-1].chunk.end_frame, *size_wh[::-1]), np.uint16)
        for index, selection in match.videos[name].selections.items():
            with np.load(
                segment_chunk(method, analyses[index], selection, cache_directory, True).frames_path
            ) as arrays:
                lines = arrays["lines"].tobytes().splitlines()
            for frame in (decode_frame(line, size_wh) for line in lines):
                for instance in frame.instances:
                    track_ids[frame.index][instance.mask] = instance.track_id + 1
        yield track_ids


def compute_track_iou(track_ids, true_ids):
    shape = int(true_ids.max()) + 1, int(track_ids.max()) + 1
    cells = (np.ravel_multi_index(pair, shape).ravel() for pair in zip(true_ids, track_ids, strict=True))
    intersections = sum(np.bincount(indices, minlength=shape[0] * shape[1]) for indices in cells).reshape(shape)
    true_volumes = intersections.sum(axis=1)
    ious = intersections / (true_volumes[:, None] + intersections.sum(axis=0) - intersections).clip(1)
    ious = ious[1:, 1:][true_volumes[1:] > 0]
    return ious[linear_sum_assignment(ious, maximize=True)].sum() / len(ious)


def compute_metrics(track_ids, truth_path):
    """Return the metrics that one video's ground truth defines."""
    with np.load(truth_path) as arrays:
        has_ids = "labels" in arrays
        truth = arrays["labels"] if has_ids else arrays.get("masks")
        if truth is None and len(arrays["boxes"]):
            raise ValueError(f"{truth_path} has boxes, but iou requires masks")
    if not np.any(truth):
        return {"empty": not track_ids.any()}
    metrics = {"iou": compute_mean_iou(track_ids > 0, truth > 0)}
    return metrics | ({"track_iou": compute_track_iou(track_ids, truth)} if has_ids else {})


def score_suite(method, cases, bench_directory, cache_directory):
    """Return the mean of each metric over the videos that define it."""
    paths = {entry["video"]: bench_directory / entry["video"] for case in cases for entry in case}
    analyses, parser = analyze_videos(method, paths, cache_directory), argparse.ArgumentParser("a case's options")
    parser.add_argument("--find", action="append", default=[])

    def score_case(case):
        case_method = replace(method, find=tuple(parser.parse_args(case[0].get("options", [])).find))
        videos = {str(index): analyses[entry["video"]] for index, entry in enumerate(case)}
        truth_paths = (bench_directory / entry["truth"] for entry in case)
        return list(
            map(compute_metrics, iter_track_ids(case_method, videos, cache_directory), truth_paths, strict=True)
        )

    values = defaultdict(list)
    for name, value in (
        item for case in map_in_parallel(score_case, cases) for video in case for item in video.items()
    ):
        values[name].append(value)
    return {name: np.mean(column) for name, column in values.items()}


def main():
    parser = create_parser(__doc__)
    parser.add_argument("suites", nargs="+")
    parser.add_argument("--switch", action="append", default=[], choices=SWITCHES, help="may be repeated")
    parser.add_argument(
        "--set",
        action="append",
        default=[],
        type=parse_override,
        metavar="PATH=VALUE",
        help="a field of TubesParameters and a JSON value, such as false or Infinity; all of them form one variant",
    )
    arguments = parser.parse_args()
    suites = load_suites(arguments.bench_directory)
    supported = [name for name, cases in suites.items() if name.startswith("object-") and "truth" in cases[0][0]]
    if unsupported := set(arguments.suites) - set(supported):
        parser.error(f"suites must be among {', '.join(supported)}, got {', '.join(sorted(unsupported))}")

    variants = {"defaults": {}} | {name: SWITCHES[name] for name in arguments.switch}
    variants |= {"--set": dict(arguments.set)} if arguments.set else {} if arguments.switch else SWITCHES
    method, methods = create_method("object", arguments.quality), {}
    for name, overrides in variants.items():
        try:
            methods[name] = replace(method, parameters=override_fields(method.parameters, overrides))
        except ValueError as error:
            parser.error(f"{name}: {error}")

    for suite in arguments.suites:
        cases, baseline = suites[suite][: arguments.max_cases], None
        for name, variant in methods.items():
            metrics = score_suite(variant, cases, arguments.bench_directory, arguments.cache_directory)
            cells = [f"{k}={v:.3f}" + (f" ({v - baseline[k]:+.3f})" if baseline else "") for k, v in metrics.items()]
            print(f"{suite} {name:24}", *cells, flush=True)
            baseline = baseline or metrics


if __name__ == "__main__":
    main()
