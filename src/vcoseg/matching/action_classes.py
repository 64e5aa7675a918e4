"""An action class is a set of exemplar windows, grown from a seed."""

from dataclasses import dataclass, field

import numpy as np

from vcoseg.embeddings.visible_segments import Windows
from vcoseg.matching.consensus import TextQuery, reduce_by_video
from vcoseg.matching.window_similarity import (
    WindowSimilarity,
    WindowSimilarityParameters,
    compare_windows,
    compute_idleness,
)


@dataclass(frozen=True)
class ActionClassParameters:
    similarity: WindowSimilarityParameters = field(default_factory=WindowSimilarityParameters)
    min_window_logit: float = -2.0
    """Lower than what a video needs, because an action has phases that match less well."""
    min_text_logit: float = -0.5
    seed_motion_range: tuple[float, float] = (0.52, 0.7)
    motion_threshold_range: tuple[float, float] = (0.1, 0.62)
    """The motion similarity that a window needs. Motion times an action only as well as it matches the seed."""
    agreement_weight: float = 0.7
    """An activity has many movements, so this multiple of the agreement counts as motion similarity."""
    exemplar_margin: float = 0.6
    """The logit that an exemplar needs beyond both thresholds."""
    neighbor_count: int = 5
    """A seed's match must hold for this many similar windows of its video."""
    overlap_windows: int = 4
    """The number of windows on each side that share frames with one."""
    expansion_rounds: int = 2
    max_phase_periodicity: float = 0.7
    min_phase_similarity: float = 0.45
    """An adjacent window is a phase of the action unless it is more periodic, and less similar, than these."""


@dataclass(frozen=True, eq=False)
class ActionClass:
    exemplars: Windows
    videos: np.ndarray
    """Each exemplar's video."""
    motion_threshold: float

    def score_windows(
        self, windows: Windows, video: int, parameters: ActionClassParameters
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return each window's margin and logit, against the exemplars of other videos than `video`."""
        is_other = self.videos != video
        similarity = compare_windows(windows, self.exemplars.select(is_other), parameters.similarity)
        margins = _compute_margins(similarity, self.motion_threshold, parameters)
        return _average_top_half(margins, self.videos[is_other]), _average_top_half(
            similarity.logits, self.videos[is_other]
        )


@dataclass(frozen=True, eq=False)
class TextClass:
    query: TextQuery

    def score_windows(
        self, windows: Windows, video: int, parameters: ActionClassParameters
    ) -> tuple[np.ndarray, np.ndarray]:
        idleness = compute_idleness(windows, parameters.similarity)
        logits = self.query.compute_logits(windows.semantic) - parameters.similarity.idle_penalty * idleness
        return logits - parameters.min_text_logit, logits


class WindowGraph:
    """The pairwise similarities of R windows, which are grouped by video and track and in order of time."""

    def __init__(self, windows: Windows, videos: np.ndarray, parameters: ActionClassParameters) -> None:
        self.windows, self.videos, self.parameters = windows, videos, parameters
        is_cross_video, rows = videos[:, None] != videos, np.arange(len(videos))
        self.motion, agreement, logits = compare_windows(windows, windows, parameters.similarity)
        self.cross_video = WindowSimilarity(
            np.where(is_cross_video, self.motion, -1), agreement, np.where(is_cross_video, logits, -99)
        )
        order = np.argsort(np.where(is_cross_video, np.inf, -self.motion), axis=1, kind="stable")
        nearest = order[:, : parameters.neighbor_count]
        self.neighbors = np.where(np.take_along_axis(is_cross_video, nearest, axis=1), nearest[:, :1], nearest)
        self.is_adjacent = np.abs(rows[:, None] - rows) <= parameters.overlap_windows
        self.is_adjacent &= (windows.tracks[:, None] == windows.tracks) & ~is_cross_video

    def expand_class(
        self, seeds: np.ndarray, videos: np.ndarray, seed_motion: float, is_unassigned: np.ndarray
    ) -> tuple[ActionClass, np.ndarray]:
        """Grow `seeds`, whose matches have the similarity `seed_motion`, with exemplars from `videos`.

        Returns the class, and a boolean `(R,)` array of the rows that it assigns.
        """
        parameters = self.parameters
        threshold = float(np.interp(seed_motion, parameters.seed_motion_range, parameters.motion_threshold_range))
        margins = _compute_margins(self.cross_video, threshold, parameters)

        def score_against(is_exemplar: np.ndarray) -> np.ndarray:
            scores = np.zeros(len(margins), np.float32)
            for video in np.unique(self.videos):
                rows, columns = self.videos == video, is_exemplar & (self.videos != video)
                scores[rows] = _average_top_half(margins[np.ix_(rows, columns)], self.videos[columns])
            return scores

        is_allowed = is_unassigned & np.isin(self.videos, videos)
        members = is_unassigned & np.isin(np.arange(len(margins)), seeds)
        for _ in range(parameters.expansion_rounds):
            members |= is_allowed & (score_against(members) >= parameters.exemplar_margin)

        # Add what precedes or follows the action in the other videos too, as rising follows bending.
        is_phase = self.windows.periodicity < parameters.max_phase_periodicity
        is_phase |= self.motion[:, members].max(axis=1) >= parameters.min_phase_similarity
        while True:
            extended = members | (is_allowed & is_phase & self.is_adjacent[:, members].any(axis=1))
            added = extended & ~members & (score_against(extended) >= parameters.exemplar_margin)
            if not added.any():
                break
            members |= added
        is_assigned = self.is_adjacent[:, members | (score_against(members) >= 0)].any(axis=1)
        return ActionClass(self.windows.select(members), self.videos[members], threshold), is_assigned


def _compute_margins(
    similarity: WindowSimilarity, motion_threshold: float, parameters: ActionClassParameters
) -> np.ndarray:
    motion = similarity.motion + parameters.agreement_weight * similarity.agreement
    by_motion = parameters.similarity.motion_coefficients[1] * (motion - motion_threshold)
    return np.minimum(by_motion, similarity.logits - parameters.min_window_logit)


def _average_top_half(table: np.ndarray, videos: np.ndarray) -> np.ndarray:
    """Each row's best value in each video of the columns, averaged over the better half, because an action varies."""
    if not len(videos):
        return np.full(len(table), -99, np.float32)
    by_video = np.sort(reduce_by_video(table, videos), axis=1)
    return by_video[:, by_video.shape[1] // 2 :].mean(axis=1)
