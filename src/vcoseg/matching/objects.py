"""Objects are compared by their class posteriors and their appearance, in one calibrated logit."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from vcoseg.index.store import select_rows
from vcoseg.matching.clustering import OBJECT_MATCH_MODEL, MatchModel
from vcoseg.matching.consensus import Detection, Query, SeedScores, TextQuery, Thresholds
from vcoseg.matching.naming import name_tracks
from vcoseg.ops.vectors import sigmoid
from vcoseg.tracking.filtering import compute_area_weighted_scores
from vcoseg.tracking.table import TrackTable

_MAX_SEEDS = 512
_MAX_EXEMPLARS = 64  # these two limits keep matching linear in the number of videos


@dataclass(frozen=True)
class ObjectParameters:
    match_model: MatchModel = OBJECT_MATCH_MODEL
    thresholds: Thresholds = field(default_factory=lambda: Thresholds(0.0, 2.0))


class ObjectClass(NamedTuple):
    is_member: np.ndarray
    logits: np.ndarray
    """`(R,)`: that each row is of the class."""
    text: str | None = None


class ObjectComparer:
    """A `Comparer` with a row for each candidate track."""

    selects_whole_tracks = True

    def __init__(
        self, table: TrackTable, tracks: np.ndarray, weights: np.ndarray, parameters: ObjectParameters
    ) -> None:
        self.table, self.tracks, self.parameters, self.video_count = table, tracks, parameters, len(table.video_names)
        self.videos, self.weights = table.videos[tracks], weights[tracks]
        self.embeddings = {name: table.embeddings[name][tracks] for name in parameters.match_model.weights}

    def compare(self, rows: np.ndarray) -> np.ndarray:
        """Return the `(len(rows), R)` logits that two rows are of one class."""
        return self.parameters.match_model.compute_logits(select_rows(self.embeddings, rows), self.embeddings)

    def score_seeds(self, is_unassigned: np.ndarray, classes: Sequence[ObjectClass], threshold: float) -> SeedScores:
        rows = np.flatnonzero(is_unassigned)
        scores = self.weights * compute_area_weighted_scores(self.table.best[self.tracks]) ** 0.25
        rows = rows[np.argsort(-scores[rows], kind="stable")[:_MAX_SEEDS]]
        logits = self.compare(rows)
        return SeedScores(rows, logits, sigmoid(logits) * scores, scores[rows], np.arange(len(rows))[:, None])

    def expand_seed(
        self, seed: int, videos: np.ndarray, is_unassigned: np.ndarray, threshold: float
    ) -> tuple[ObjectClass, np.ndarray]:
        ranked = np.argsort(-sigmoid(self.compare(np.array([seed]))[0]) * self.weights, kind="stable")
        ranked = ranked[(is_unassigned & np.isin(self.videos, videos))[ranked]]
        best_by_video = ranked[np.sort(np.unique(self.videos[ranked], return_index=True)[1])]
        exemplars = np.append(seed, best_by_video[:_MAX_EXEMPLARS])
        table = np.sort(np.where(self.videos[exemplars, None] != self.videos, self.compare(exemplars), -np.inf), axis=0)
        logits = table[-(len(exemplars) // 2) :].mean(axis=0)  # the more similar half, because a class varies
        is_member = is_unassigned & (logits >= threshold)
        return ObjectClass(is_member, logits), is_member

    def expand_queries(self, queries: Sequence[Query | TextQuery]) -> list[ObjectClass]:
        """Each hinted track and each text is a class of its own, and each row joins the most probable."""
        rows = np.searchsorted(self.tracks, list(dict.fromkeys(q.track for q in queries if isinstance(q, Query))))
        texts = [query for query in queries if isinstance(query, TextQuery)]
        semantic = self.table.embeddings["semantic"][self.tracks]
        logits = np.vstack([self.compare(rows), *(query.compute_logits(semantic) for query in texts)])
        best = logits.argmax(axis=0)
        best[rows] = np.arange(len(rows))
        names = [*[None] * len(rows), *(query.text for query in texts)]
        return [ObjectClass((best == i) & (logits[i] >= 0), logits[i], name) for i, name in enumerate(names)]

    def find_main_classes(self) -> list[ObjectClass]:
        if not len(self.tracks):
            return []
        seconds = self.table.reduce_tracklets(np.add, self.table.tracklets["visible_seconds"])
        scores = (self.table.best["foreground_score"] * seconds**0.5)[self.tracks] * self.weights
        [logits] = self.compare(scores.argmax(keepdims=True))
        return [ObjectClass(logits >= 0, logits)]

    def detect(self, video: int, classes: Sequence[ObjectClass]) -> tuple[list[Detection], float | None]:
        rows, detections = range(*np.searchsorted(self.videos, [video, video + 1])), []
        for class_index, found in enumerate(classes):
            for row in (row for row in rows if found.is_member[row]):
                track, logit = int(self.tracks[row]), float(found.logits[row])
                tracklets = self.table.tracklets[self.table.get_tracklet_indices(track)]
                shots = tracklets[["shot_start_frame", "shot_end_frame"]].tolist()
                for shot, score in zip(shots, compute_area_weighted_scores(tracklets).tolist(), strict=True):
                    detections.append(Detection(track, class_index, shot[0], shot[1], logit, score))
        return detections, max((float(found.logits[row]) for found in classes for row in rows), default=None)

    def name_class(self, found: ObjectClass, tracks: Sequence[int]) -> str | None:
        return found.text or name_tracks(self.table, tracks, "object")
