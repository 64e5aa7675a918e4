"""A result's metrics, per video and overall."""

import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, fields

import numpy as np

from vcoseg.api.result import Result, load
from vcoseg.errors import InputError, format_option
from vcoseg.evaluation import metrics
from vcoseg.evaluation.ground_truth import GroundTruthFrame, find_ground_truth
from vcoseg.io.paths import parse_path
from vcoseg.ops.boxes import Box, crop
from vcoseg.results.frames import Frame
from vcoseg.results.schema import Status
from vcoseg.results.time_ranges import get_video_range
from vcoseg.results.trajectories import Label
from vcoseg.results.video import VideoResult
from vcoseg.video.source import is_in_time_range

_ETAS = tuple(np.linspace(0, 0.95, 20).round(2).tolist())
_FRAME_POOLED_METRICS = ("missed", "false_alarm")


@dataclass(frozen=True)
class Scores:
    """The metrics that docs/evaluation.md defines. One that is undefined for the ground truth or result is `None`."""

    j: float | None = None
    f: float | None = None
    pixel_accuracy: float | None = None
    iou: float | None = None
    tube_iou: float | None = None
    loc: float | None = None
    loc_70: float | None = None
    loc_90: float | None = None
    cov: float | None = None
    aode: float | None = None
    missed: float | None = None
    false_alarm: float | None = None
    empty: float | None = None


@dataclass(frozen=True)
class Evaluation:
    overall: Scores
    videos: dict[str, Scores]
    without_truth: tuple[str, ...]
    eta_curve: tuple[tuple[float, float, float], ...]
    """Rows of eta, miss rate and false-alarm rate. It is empty unless there are both active and inactive frames."""


@dataclass
class _MetricAccumulator:
    """One video's samples of each metric and, per evaluated frame, the inputs of the eta curve."""

    samples: defaultdict[str, list[float]] = field(default_factory=lambda: defaultdict(list))
    prediction_sizes: list[float] = field(default_factory=list)
    is_active: list[bool] = field(default_factory=list)


def evaluate(result: Result | str | os.PathLike[str], truth: str | os.PathLike[str]) -> Evaluation:
    """Evaluate a result, or its directory, against DAVIS masks or MOTChallenge boxes in the directory `truth`."""
    result, root = result if isinstance(result, Result) else load(result), parse_path(truth, format_option("truth"))
    if not root.is_dir():
        raise InputError(f"{format_option('truth', str(root))} is not a directory")
    readable = [video for video in result.videos if video.status is not Status.UNREADABLE]
    ground_truths = [(video, find_ground_truth(root, video)) for video in readable]
    accumulators = {
        video.name: _evaluate_video(
            video, frames, get_video_range(result.options, video.name), has_masks=result.has_masks
        )
        for video, frames in ground_truths
        if frames is not None
    }
    if not accumulators:
        name = result.videos[0].name
        raise InputError(f"{root} has ground truth for none of the videos; expected {name}/00000.png or {name}.txt")
    return Evaluation(
        _aggregate_scores(list(accumulators.values())),
        {name: _aggregate_scores([accumulator]) for name, accumulator in accumulators.items()},
        tuple(video.name for video in result.videos if video.name not in accumulators),
        _compute_eta_curve([accumulator for accumulator in accumulators.values() if any(accumulator.is_active)]),
    )


def _evaluate_video(
    video: VideoResult, ground_truth: Iterable[GroundTruthFrame], range_seconds: tuple[float, float], *, has_masks: bool
) -> _MetricAccumulator:
    accumulator, target_boxes, intersection_and_union = _MetricAccumulator(), {}, np.zeros(2)
    for annotation in ground_truth:
        frame = video.frame(annotation.index)
        if is_in_time_range(frame.seconds, range_seconds):
            intersection_and_union += _accumulate_frame(accumulator, video, frame, annotation, has_masks=has_masks)
            target_boxes[annotation.index] = annotation.boxes
    if any(accumulator.is_active):
        accumulator.samples["tube_iou"] = [np.divide(*intersection_and_union)]
        _accumulate_trajectories(accumulator, video, target_boxes)
    else:
        for name in ("iou", "false_alarm"):
            accumulator.samples.pop(name, None)
        accumulator.samples["empty"] = [not any(accumulator.prediction_sizes)]
    return accumulator


def _rasterize_boxes(boxes: Iterable[Box], video: VideoResult) -> np.ndarray:
    mask = np.zeros((video.height, video.width), bool)
    for box in boxes:
        crop(mask, box)[:] = True
    return mask


def _accumulate_frame(
    accumulator: _MetricAccumulator, video: VideoResult, frame: Frame, annotation: GroundTruthFrame, *, has_masks: bool
) -> tuple[int, int]:
    """Add one frame's samples, and return its intersection and union in pixels."""
    samples, target_box_mask = accumulator.samples, _rasterize_boxes(annotation.boxes, video)
    region = np.zeros_like(target_box_mask)
    for instance in frame.instances:
        region |= instance.region
    if annotation.mask is not None and has_masks:
        prediction, target = region if annotation.void_mask is None else region & ~annotation.void_mask, annotation.mask
        samples["j"].append(metrics.compute_region_similarity(prediction, target))
        samples["f"].append(metrics.compute_boundary_accuracy(prediction, target))
    else:
        prediction = _rasterize_boxes((instance.box_xyxy for instance in frame.instances), video)
        target = target_box_mask
    samples["pixel_accuracy"].append(np.count_nonzero(prediction == target) / prediction.size)
    intersection, union = np.count_nonzero(prediction & target), np.count_nonzero(prediction | target)
    if union:
        samples["iou"].append(intersection / union)
    if is_active := bool(annotation.boxes):
        precision = metrics.compute_precision(region, target_box_mask)
        for name, alpha in (("loc", 0.5), ("loc_70", 0.7), ("loc_90", 0.9)):
            samples[name].append(precision >= alpha)
        samples["cov"].append(metrics.compute_coverage(region, annotation.boxes))
    samples["missed" if is_active else "false_alarm"].append(bool(frame.instances) != is_active)
    accumulator.prediction_sizes.append(int(np.count_nonzero(region)))
    accumulator.is_active.append(is_active)
    return int(intersection), int(union)


def _accumulate_trajectories(
    accumulator: _MetricAccumulator, video: VideoResult, target_boxes: dict[int, list[Box]]
) -> None:
    """Add Guo et al.'s AODE, and replace each frame's predicted area by its count of common-action points."""
    point_counts = np.zeros(video.frames + 1)
    for chunk in video.iter_trajectories():
        is_evaluated, is_inside = np.isin(chunk.frames, list(target_boxes)), np.zeros(len(chunk.points_xy), bool)
        for frame_index in np.unique(chunk.frames[is_evaluated]).tolist():
            _, rows = chunk.find_active(frame_index)
            centers_xy = chunk.points_xy[rows] + 0.5
            for box in target_boxes[frame_index]:
                is_inside[rows] |= ((centers_xy >= box[:2]) & (centers_xy < box[2:])).all(axis=1)
        evaluated_counts = np.bincount(chunk.trajectory_indices, is_evaluated, len(chunk))
        inside_counts = np.bincount(chunk.trajectory_indices, is_inside, len(chunk))
        is_outlier = (chunk.labels != Label.BACKGROUND) & (2 * inside_counts < evaluated_counts)
        accumulator.samples["aode"] += (chunk.labels[is_outlier] == Label.COMMON_ACTION).tolist()
        common_frames = chunk.frames[chunk.labels[chunk.trajectory_indices] == Label.COMMON_ACTION]
        # Consecutive chunks overlap by one frame, which a sum would count twice.
        point_counts = np.maximum(point_counts, np.bincount(common_frames, minlength=len(point_counts)))
        accumulator.prediction_sizes = point_counts[list(target_boxes)].tolist()


def _aggregate_scores(accumulators: Sequence[_MetricAccumulator]) -> Scores:
    means = {}
    for name in (metric.name for metric in fields(Scores)):
        if per_video := [accumulator.samples[name] for accumulator in accumulators if accumulator.samples.get(name)]:
            is_pooled = name in _FRAME_POOLED_METRICS
            means[name] = float(np.mean(np.concatenate(per_video) if is_pooled else list(map(np.mean, per_video))))
    return Scores(**means)


def _compute_eta_curve(accumulators: Sequence[_MetricAccumulator]) -> tuple[tuple[float, float, float], ...]:
    is_active = np.array([value for accumulator in accumulators for value in accumulator.is_active], bool)
    if is_active.all():
        return ()
    sizes = (accumulator.prediction_sizes for accumulator in accumulators)
    ratios = np.concatenate([np.divide(video_sizes, max(*video_sizes, 1)) for video_sizes in sizes])
    return tuple(
        (eta, float((ratios[is_active] <= eta).mean()), float((ratios[~is_active] > eta).mean())) for eta in _ETAS
    )
