"""Actions are discovered in a bounded sample of windows, and then detected in all windows."""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from vcoseg.embeddings.action import WindowParameters
from vcoseg.embeddings.visible_segments import VisibleSegment, Windows, iter_visible_segments
from vcoseg.errors import InputError
from vcoseg.execution.mapping import MapFunction
from vcoseg.matching.action_classes import ActionClass, ActionClassParameters, TextClass, WindowGraph
from vcoseg.matching.consensus import Detection, Query, SeedScores, TextQuery, Thresholds, reduce_by_video
from vcoseg.matching.naming import name_tracks
from vcoseg.matching.temporal import windows_to_detections
from vcoseg.matching.window_similarity import compare_windows, compute_motion_logits
from vcoseg.tracking.filtering import compute_area_weighted_scores
from vcoseg.tracking.table import TrackTable

_QUERY_VIDEO = -1
_LOGITS_PER_LOG_SPEED = 8


@dataclass(frozen=True)
class ActionParameters:
    thresholds: Thresholds = field(default_factory=lambda: Thresholds(-0.5, 1.5))
    windows: WindowParameters = field(default_factory=WindowParameters)
    classes: ActionClassParameters = field(default_factory=ActionClassParameters)
    min_span_logit: float = -1.2
    """What a span's best window needs."""
    switch_cost: float = 1.4
    """What a span must gain, in logits times seconds."""
    min_speed_ratio: float = 0.3
    """An actor is waiting until it reaches this fraction of the median speed of its matches, and after it leaves it."""
    max_explained_similarity: float = 0.35
    """A window whose meaning is more similar to an earlier class starts another only by its motion."""
    max_sampled_videos: int = 16
    max_sampled_windows: int = 2000


class ActionComparer:
    """A `Comparer` with a row for each sampled window of the candidate tracks."""

    selects_whole_tracks = False

    def __init__(
        self,
        table: TrackTable,
        candidates: np.ndarray,
        weights: np.ndarray,
        queries: Sequence[Query | TextQuery],
        parameters: ActionParameters,
        parallel_map: MapFunction,
    ) -> None:
        self.table, self.candidates, self.weights, self.parameters = table, candidates, weights, parameters
        self.query_windows = {query: self._get_query_windows(query) for query in queries if isinstance(query, Query)}
        count = len(table.video_names)
        videos = np.unique(np.linspace(0, count - 1, min(parameters.max_sampled_videos, count)).round().astype(int))
        self.video_count = len(videos)
        is_text_only = len(self.query_windows) == 0 < len(queries)
        self.samples = [] if is_text_only else self._sample_videos(videos.tolist(), parallel_map)
        self.tracks = np.concatenate([np.zeros(0, int), *(sample.tracks for sample in self.samples)])
        self.videos = table.videos[self.tracks]

    @functools.cached_property
    def graph(self) -> WindowGraph:
        return WindowGraph(Windows.concatenate(self.samples), self.videos, self.parameters.classes)

    def score_seeds(self, is_unassigned: np.ndarray, classes: Sequence[ActionClass], threshold: float) -> SeedScores:
        graph, similarity = self.graph, self.graph.cross_video.logits
        if classes:  # the crops of a class's bystanders mean the same as its own
            meaning = graph.windows.profiles @ graph.windows.profiles[~is_unassigned].T
            is_used = meaning.max(axis=1) > self.parameters.max_explained_similarity
            by_motion = compute_motion_logits(graph.cross_video.motion, graph.parameters.similarity)
            similarity = np.where(is_used | is_used[:, None], by_motion, similarity)
        rows, weights = np.arange(len(self.tracks)), self.weights[self.tracks]
        similarity = similarity + np.log(weights[:, None] * weights, dtype=np.float32).clip(
            -1
        )  # either may be no actor
        return SeedScores(rows, similarity, graph.cross_video.motion * weights, weights, graph.neighbors)

    def expand_seed(
        self, seed: int, videos: np.ndarray, is_unassigned: np.ndarray, threshold: float
    ) -> tuple[ActionClass, np.ndarray]:
        neighbors = self.graph.neighbors[seed]
        motion = reduce_by_video(np.where(is_unassigned, self.graph.cross_video.motion[neighbors], -1), self.videos)
        seed_motion = np.median(motion.mean(axis=0)[np.isin(np.unique(self.videos), videos)])
        seeds = np.append(seed, neighbors)
        return self.graph.expand_class(seeds, np.append(videos, self.videos[seed]), seed_motion, is_unassigned)

    def expand_queries(self, queries: Sequence[Query | TextQuery]) -> list[ActionClass | TextClass]:
        classes: list[ActionClass | TextClass] = []
        for query, windows in self.query_windows.items():
            video = int(self.table.videos[query.track])
            if any(action.score_windows(windows, video, self.parameters.classes)[0].mean() >= 0 for action in classes):
                continue
            # The query's windows count as a video of their own, so that the rest of their video is searched too.
            seeds = np.arange(len(windows.speeds))
            videos = np.append(np.full(len(seeds), _QUERY_VIDEO), self.videos)
            graph = WindowGraph(Windows.concatenate([windows, *self.samples]), videos, self.parameters.classes)
            tables = graph.cross_video.logits, graph.cross_video.motion
            logits, motion = (reduce_by_video(table[seeds], videos).mean(axis=0) for table in tables)
            is_supported, unique = logits >= self.parameters.thresholds.min_similarity, np.unique(videos)
            elsewhere = motion[is_supported & (unique != video)]
            seed_motion = np.median(elsewhere if len(elsewhere) else windows.periodicity)
            classes.append(graph.expand_class(seeds, unique[is_supported], seed_motion, np.ones(len(videos), bool))[0])
        return classes + [TextClass(query) for query in queries if isinstance(query, TextQuery)]

    def name_class(self, found: ActionClass | TextClass, tracks: Sequence[int]) -> str | None:
        return found.query.text if isinstance(found, TextClass) else name_tracks(self.table, tracks, "action")

    def find_main_classes(self) -> list[ActionClass]:
        return []  # an action is defined only by comparison

    def detect(self, video: int, classes: Sequence[ActionClass | TextClass]) -> tuple[list[Detection], float | None]:
        detections: list[Detection] = []
        best = -np.inf
        for segment in self._iter_segments(video):
            scores = [action.score_windows(segment.windows, video, self.parameters.classes) for action in classes]
            best = max(best, *(float(logits.max()) for _, logits in scores))
            score = float(compute_area_weighted_scores(self.table.best[segment.track]))
            margins = [self._exclude_waiting(segment.windows, margins) for margins, _ in scores]
            logits = [logits for _, logits in scores]
            detections += windows_to_detections(segment, margins, logits, score, self.parameters.switch_cost)
        detections = [detection for detection in detections if detection.logit >= self.parameters.min_span_logit]
        return detections, best if np.isfinite(best) else None

    def _exclude_waiting(self, windows: Windows, margins: np.ndarray) -> np.ndarray:
        """A crop of someone who waits means the same as one of the action, so only speed tells them apart."""
        if not (margins > 0).any():
            return margins
        min_speed = self.parameters.min_speed_ratio * np.median(windows.speeds[margins > 0]) + 1e-6
        # A pause within the action is a part of it.
        speeds = np.minimum(np.maximum.accumulate(windows.speeds), np.maximum.accumulate(windows.speeds[::-1])[::-1])
        return np.minimum(margins, _LOGITS_PER_LOG_SPEED * np.log(speeds.clip(1e-6) / min_speed))

    def _iter_segments(self, video: int) -> Iterator[VisibleSegment]:
        """Computed on each call, because a long video's windows do not fit in memory."""
        for track in self.candidates[self.table.videos[self.candidates] == video].tolist():
            yield from iter_visible_segments(self.table, track, self.parameters.windows)

    def _get_query_windows(self, query: Query) -> Windows:
        for segment in iter_visible_segments(self.table, query.track, self.parameters.windows):
            if segment.frames[0, 0] <= query.frame <= segment.frames[-1, 1]:
                distances = np.abs(segment.window_centers - np.searchsorted(segment.frames[:, 0], query.frame))
                is_selected = distances <= distances.min() + self.parameters.windows.step_count / 2
                if query.frames:
                    is_inside = np.isin(segment.frames[segment.window_centers.astype(int), 0], query.frames)
                    is_selected = is_inside if is_inside.any() else is_selected
                windows = segment.windows.select(is_selected)
                if windows.speeds.max() < self.parameters.classes.similarity.min_speed:
                    raise InputError(f"the actor of {query.description} does not move; choose a frame in which it acts")
                return windows
        raise InputError(f"the actor of {query.description} is visible too briefly to describe its action")

    def _sample_videos(self, videos: Sequence[int], parallel_map: MapFunction) -> list[Windows]:
        """Each video's windows or, of a long video, those most similar to the queries or to the other videos."""
        limit = self.parameters.max_sampled_windows // len(videos)

        def sample(video: int, references: Sequence[Windows] = ()) -> list[Windows]:
            kept: list[Windows] = []
            scores, random = np.zeros(0), np.random.default_rng(0)
            for segment in self._iter_segments(video):
                tables = (compare_windows(segment.windows, r, self.parameters.classes.similarity) for r in references)
                matches = [table.logits.max(axis=1) for table in tables]
                scores = np.append(
                    scores, np.mean(matches, axis=0) if matches else random.random(len(segment.windows.speeds))
                )
                best = np.sort(np.argsort(-scores, kind="stable")[:limit])
                kept, scores = [Windows.concatenate([*kept, segment.windows]).select(best)], scores[best]
            return kept

        initial = {video: kept[0] for video, kept in zip(videos, parallel_map(sample, videos), strict=True) if kept}

        def resample(video: int) -> Windows:
            references = list(self.query_windows.values()) or [initial[other] for other in initial if other != video]
            return initial[video] if len(initial[video].speeds) < limit else sample(video, references)[0]

        return parallel_map(resample, initial)
