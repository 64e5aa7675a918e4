"""From the matcher's output to the pipeline's `MatchResult`."""

import itertools
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from vcoseg.matching.matcher import TrackMatches
from vcoseg.matching.naming import name_tracks
from vcoseg.methods.base import Analyses, ChunkAnalysis, MatchResult, TrackLabel, VideoMatch
from vcoseg.results.schema import Candidate, ClosestMatch
from vcoseg.tracking.table import TrackTable

_MAX_REJECTED_CANDIDATES = 20


class TrackletSelection(NamedTuple):
    """A half-open range of frames to segment."""

    tracklet_index: int
    """In its chunk."""
    track: int
    confidence: float
    start_frame: int
    end_frame: int


def create_match_result(
    table: TrackTable, matches: TrackMatches, videos: Analyses, task: str, *, label_is_query: bool
) -> MatchResult:
    def create_candidate(track: int) -> Candidate:
        best, score = table.best[track], round(float(matches.foreground_probabilities[track]), 3)
        return Candidate(
            int(best["best_frame"]), tuple(best["best_box_xyxy"].tolist()), score, name_tracks(table, [track], task)
        )

    def create_video_match(video: int, name: str) -> VideoMatch:
        selections: defaultdict[int, list[TrackletSelection]] = defaultdict(list)
        for number, (track, _, confidence, spans) in enumerate(matches.selected[video]):
            for tracklet in table.get_tracklet_indices(track):
                chunk_index, index = table.tracklet_locations[tracklet].tolist()
                shot_start, shot_end = table.tracklets[["shot_start_frame", "shot_end_frame"]][tracklet].tolist()
                for start, end in ((max(start, shot_start), min(end, shot_end)) for start, end in spans):
                    if start < end:
                        selections[chunk_index].append(
                            TrackletSelection(index, number, round(confidence, 3), start, end)
                        )
        tracks = np.arange(*np.searchsorted(table.videos, [video, video + 1]))
        rejected = np.setdiff1d(tracks, [selected.track for selected in matches.selected[video]])
        rejected = rejected[np.argsort(-matches.foreground_probabilities[rejected], kind="stable")]
        is_single_frame = sum(analysis.chunk.frame_count for analysis in videos[name]) == 1
        return VideoMatch(
            {number: TrackLabel(s.class_id, s.confidence) for number, s in enumerate(matches.selected[video])},
            dict(selections),
            bool(matches.is_foreground[tracks].any()),
            list(map(create_candidate, rejected[:_MAX_REJECTED_CANDIDATES])),
            ["it has one frame, so motion cannot be measured"] if is_single_frame else [],
            matches.similarities[video],
            _find_shot_boundaries(videos[name]),
            [(item.chunk.start_frame, item.chunk.end_frame) for item in videos[name] if item.chunk.is_still],
        )

    closest = None
    if pair := matches.closest_pair:
        (name_a, a), (name_b, b) = sorted((table.video_names[table.videos[track]], track) for track in pair.tracks)
        closest = ClosestMatch(
            (name_a, name_b),
            (create_candidate(a), create_candidate(b)),
            round(pair.likeness, 3),
            pair.needed_likeness,
            pair.video_count,
            pair.needed_video_count,
        )
    return MatchResult(
        {name: create_video_match(video, name) for video, name in enumerate(table.video_names)},
        closest,
        matches.class_names,
        label_is_query,
    )


def _find_shot_boundaries(analyses: Sequence[ChunkAnalysis]) -> list[int]:
    """A shot that continues in the next chunk ends after that chunk's first frame."""
    shots = [shot for analysis in analyses for shot in analysis.load("shots")[0].tolist()]
    return [start for (_, end), (start, _) in itertools.pairwise(shots) if end <= start]
