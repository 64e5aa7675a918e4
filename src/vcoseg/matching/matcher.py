"""The one matcher: from a `TrackTable` and any queries to labeled tracks."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from vcoseg.execution.mapping import MapFunction, serial_map
from vcoseg.matching.actions import ActionComparer, ActionParameters
from vcoseg.matching.bystanders import BystanderParameters, suppress_bystanders
from vcoseg.matching.clustering import ClusteringParameters
from vcoseg.matching.consensus import (
    Comparer,
    Detection,
    Query,
    TextQuery,
    find_closest_pair,
    find_common_classes,
    get_min_video_count,
)
from vcoseg.matching.objects import ObjectComparer, ObjectParameters
from vcoseg.ops.vectors import sigmoid
from vcoseg.tracking.filtering import ForegroundParameters, compute_foreground_probabilities
from vcoseg.tracking.table import TrackTable


@dataclass(frozen=True)
class MatchingParameters:
    comparer: ObjectParameters | ActionParameters
    foreground: ForegroundParameters = field(default_factory=ForegroundParameters)
    bystanders: BystanderParameters = field(default_factory=BystanderParameters)
    clustering: ClusteringParameters = field(default_factory=ClusteringParameters)

    @property
    def task(self) -> str:
        return "action" if isinstance(self.comparer, ActionParameters) else "object"


class SelectedTrack(NamedTuple):
    track: int
    class_id: int
    confidence: float
    spans: Sequence[tuple[int, int]]
    """Half-open frame ranges."""


class ClosestPair(NamedTuple):
    tracks: tuple[int, int]
    likeness: float
    needed_likeness: float
    video_count: int
    """The videos that match the first track, including its own."""
    needed_video_count: int


@dataclass(frozen=True, eq=False)
class TrackMatches:
    selected: Sequence[Sequence[SelectedTrack]]
    similarities: Sequence[float | None]
    """Both by video index."""
    is_foreground: np.ndarray
    foreground_probabilities: np.ndarray
    """Both `(N,)`."""
    class_names: dict[int, str]
    closest_pair: ClosestPair | None
    """If there is no common class."""


def match_tracks(
    table: TrackTable,
    queries: Sequence[Query | TextQuery],
    parameters: MatchingParameters,
    parallel_map: MapFunction = serial_map,
    *,
    is_excluded: np.ndarray | bool = False,
    keep_bystanders: bool = False,
) -> TrackMatches:
    weights, thresholds = compute_foreground_probabilities(table, parameters.foreground), parameters.comparer.thresholds
    is_foreground = weights >= parameters.foreground.min_probability
    hints = [query for query in queries if isinstance(query, Query)]
    # The crop of an actor's bystander shows the action too, so only an object's text selects every instance.
    query_tracks, has_text = [query.track for query in hints], len(hints) < len(queries) and parameters.task == "object"
    # A text, or a hint on a background track such as a parked car, asks for background tracks too. Overlays weigh 0.
    is_candidate = is_foreground | (has_text & (weights > 0)) | (not is_foreground[query_tracks].all())
    candidates = np.union1d(np.flatnonzero(is_candidate & np.logical_not(is_excluded)), np.array(query_tracks, int))
    comparer = _create_comparer(table, candidates, weights, queries, parameters, parallel_map)
    video_count, row_videos = len(table.video_names), table.videos[comparer.tracks]
    classes: list[Any]
    if queries:
        classes = comparer.expand_queries(queries)
    else:
        classes = (
            comparer.find_main_classes() if video_count == 1 else find_common_classes(comparer, row_videos, thresholds)
        )

    def detect(video: int) -> tuple[list[Detection], float | None]:
        detections, similarity = comparer.detect(video, classes) if classes else ([], None)
        similarity = None if similarity is None or (video_count == 1 and not queries) else _to_probability(similarity)
        if has_text or keep_bystanders:  # every instance counts
            return detections, similarity
        if comparer.selects_whole_tracks:
            unranked = [detection._replace(logit=0) for detection in detections]
            kept = {detection.track for detection in suppress_bystanders(unranked, query_tracks, parameters.bystanders)}
            return [detection for detection in detections if detection.track in kept], similarity
        return suppress_bystanders(detections, query_tracks, parameters.bystanders), similarity

    by_video, similarities = zip(*parallel_map(detect, range(video_count)), strict=True)
    video_count_by_class = Counter(index for found in by_video for index in {d.class_index for d in found})
    common = sorted(i for i, count in video_count_by_class.items() if queries or count >= min(video_count, 2))
    class_ids = {index: class_id for class_id, index in enumerate(common, start=1)}

    def select_tracks(detections: Sequence[Detection]) -> list[SelectedTrack]:
        groups: defaultdict[tuple[int, int], list[Detection]] = defaultdict(list)
        for detection in detections:
            if detection.class_index in class_ids:
                groups[detection.track, class_ids[detection.class_index]].append(detection)
        selected = []
        for (track, class_id), group in groups.items():
            probability = _to_probability(max(detection.logit for detection in group))
            confidence = probability * (1 if queries else float(weights[track]))
            selected.append(SelectedTrack(track, class_id, confidence, [(d.start_frame, d.end_frame) for d in group]))
        return selected

    closest_pair = None
    if not class_ids and not queries and (pair := find_closest_pair(comparer, row_videos, thresholds.min_similarity)):
        tracks = int(comparer.tracks[pair[0]]), int(comparer.tracks[pair[1]])
        likeness, needed = map(_to_probability, (pair[2], thresholds.min_similarity))
        closest_pair = ClosestPair(tracks, likeness, needed, pair[3], get_min_video_count(comparer.video_count, 0))
    members = {index: [d.track for found in by_video for d in found if d.class_index == index] for index in common}
    names = {class_ids[i]: name for i in common if (name := comparer.name_class(classes[i], members[i]))}
    reported = similarities if class_ids or queries else [None] * video_count
    return TrackMatches(list(map(select_tracks, by_video)), reported, is_foreground, weights, names, closest_pair)


def _to_probability(logit: float) -> float:
    return float(sigmoid(np.array(logit)))


def _create_comparer(
    table: TrackTable,
    candidates: np.ndarray,
    weights: np.ndarray,
    queries: Sequence[Query | TextQuery],
    parameters: MatchingParameters,
    parallel_map: MapFunction,
) -> Comparer[Any]:
    if isinstance(parameters.comparer, ActionParameters):
        return ActionComparer(table, candidates, weights, queries, parameters.comparer, parallel_map)
    return ObjectComparer(table, candidates, weights, parameters.comparer)
