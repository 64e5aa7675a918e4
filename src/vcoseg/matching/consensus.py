"""The search for common classes, over rows that are tracks (objects) or windows of tracks (actions)."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

_INELIGIBLE = -1000


@dataclass(frozen=True)
class Thresholds:
    """In logits, as every similarity here is."""

    min_similarity: float
    min_further_similarity: float
    """For each class after the first, because every further pair of rows is another chance of a false match."""


class Query(NamedTuple):
    """A track that the user asked for, at one frame."""

    track: int
    frame: int
    description: str
    """For error messages."""
    frames: range | None = None
    """The frames around `frame` that a time range marks."""


class TextQuery(NamedTuple):
    text: str
    compute_logits: Callable[[np.ndarray], np.ndarray]
    """From `(n, D)` semantic embeddings to the `(n,)` logits that each is what the text names."""


class Detection(NamedTuple):
    """A track as an instance of a class, in a half-open range of frames."""

    track: int
    class_index: int
    start_frame: int
    end_frame: int
    logit: float
    area_weighted_score: float
    speed: float = 0.0


class SeedScores(NamedTuple):
    """S candidate seeds against all R rows."""

    rows: np.ndarray
    similarity: np.ndarray
    """`(S, R)`, compared with the threshold."""
    votes: np.ndarray
    """`(S, R)`: the support that a matching row gives a seed."""
    weights: np.ndarray
    neighbors: np.ndarray
    """`(S, k)`: the seeds over which each seed's scores are averaged."""


class Comparer[Class](Protocol):
    """The rows of one task and their similarity."""

    tracks: np.ndarray
    """`(R,)`: each row's track. Rows are grouped by video."""
    video_count: int
    """Of the videos from which rows were drawn, including those without rows."""
    selects_whole_tracks: bool
    """Whether one accepted detection selects all detections of its track."""

    def score_seeds(self, is_unassigned: np.ndarray, classes: Sequence[Class], threshold: float) -> SeedScores: ...

    def expand_seed(
        self, seed: int, videos: np.ndarray, is_unassigned: np.ndarray, threshold: float
    ) -> tuple[Class, np.ndarray]:
        """Return the class of a row that `videos` support, and a boolean `(R,)` array of the rows that it assigns."""

    def expand_queries(self, queries: Sequence[Query | TextQuery]) -> list[Class]:
        """Return the classes of the queries, however few videos contain them."""

    def find_main_classes(self) -> list[Class]:
        """Return the classes of a single video without queries."""

    def detect(self, video: int, classes: Sequence[Class]) -> tuple[list[Detection], float | None]:
        """Return a video's detections, and its highest similarity to any class."""

    def name_class(self, found: Class, tracks: Sequence[int]) -> str | None: ...


def get_min_video_count(video_count: int, class_index: int) -> int:
    """The first class must be in two videos and in half of all; each further class in more than half."""
    return max((video_count + 1) // 2 if class_index == 0 else video_count // 2 + 1, 2)


def find_common_classes[Class](comparer: Comparer[Class], videos: np.ndarray, thresholds: Thresholds) -> list[Class]:
    """Return the classes, the best supported first. `videos` is the `(R,)` video index of each row."""
    classes: list[Class] = []
    is_unassigned = np.ones(len(videos), bool)
    while len(set(videos[is_unassigned].tolist())) > 1:
        threshold = thresholds.min_further_similarity if classes else thresholds.min_similarity
        seeds = comparer.score_seeds(is_unassigned, classes, threshold)
        is_eligible = is_unassigned & (videos[seeds.rows, None] != videos)
        similarity, votes = (
            reduce_by_video(np.where(is_eligible, table, _INELIGIBLE), videos)[seeds.neighbors].mean(axis=1)
            for table in (seeds.similarity, seeds.votes)
        )
        is_supported = (similarity >= threshold) & is_unassigned[seeds.rows, None]
        has_majority = is_supported.sum(axis=1) + 1 >= get_min_video_count(comparer.video_count, len(classes))
        # A sum over videos favors breadth, so that two clips of one individual cannot outvote a class.
        support = (is_supported * votes.clip(0)).sum(axis=1) * seeds.weights * has_majority
        if not support.any():
            break
        seed, supporting_videos = int(seeds.rows[support.argmax()]), np.unique(videos)[is_supported[support.argmax()]]
        found, is_assigned = comparer.expand_seed(seed, supporting_videos, is_unassigned, threshold)
        classes.append(found)
        is_unassigned &= ~is_assigned
        is_unassigned[seed] = False
    return classes


def find_closest_pair(comparer: Comparer, videos: np.ndarray, threshold: float) -> tuple[int, int, float, int] | None:
    """Return the two most similar rows of different videos, their similarity, and the videos that match the first."""
    if len(set(videos.tolist())) < 2:
        return None
    seeds = comparer.score_seeds(np.ones(len(videos), bool), [], threshold)
    similarity = np.where(videos[seeds.rows, None] != videos, seeds.similarity, _INELIGIBLE)
    by_seed = similarity.max(axis=1)[seeds.neighbors].mean(axis=1)
    best = int(by_seed.argmax())
    by_video = reduce_by_video(similarity[seeds.neighbors[best]], videos).mean(axis=0)
    return (
        int(seeds.rows[best]),
        int(similarity[best].argmax()),
        float(by_seed[best]),
        int((by_video >= threshold).sum()) + 1,
    )


def reduce_by_video(table: np.ndarray, videos: np.ndarray) -> np.ndarray:
    """Return the maximum of each row of `(n, R)` values over each run of equal `videos`."""
    return np.maximum.reduceat(table, np.flatnonzero(np.diff(videos, prepend=videos[0] - 1)), axis=1)
