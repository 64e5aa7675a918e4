"""The `match` step: from co-saliency to each video's labels, active frames and tracks."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from vcoseg.errors import InputError
from vcoseg.execution.mapping import MapFunction, serial_map
from vcoseg.methods.base import MatchResult, TrackLabel, VideoMatch
from vcoseg.papers.guo2013.foreground import ChunkRef
from vcoseg.papers.guo2013.labeling import find_active_frames, label_common_action, normalize_co_saliency
from vcoseg.papers.guo2013.parameters import GuoParameters
from vcoseg.papers.guo2013.references import compute_video_co_saliency
from vcoseg.papers.guo2013.tracks import group_across_chunks, smooth_co_saliency

OUTLIER, UNASSIGNED = -1, 0
"""The track ids of an action outlier, and of common action in a group that is too small to be a track."""


class Selection(NamedTuple):
    """The labeling of one chunk."""

    track_ids: np.ndarray
    """int32, per foreground trajectory."""
    co_saliency: np.ndarray
    """float16 in [0, 1], per foreground trajectory."""
    is_active: np.ndarray
    """Boolean, per frame."""


def match_actions(
    videos: Mapping[str, Sequence[ChunkRef]], parameters: GuoParameters, parallel_map: MapFunction = serial_map
) -> MatchResult:
    rejected = {name: reason for name, refs in videos.items() if (reason := _get_rejection_reason(refs, parameters))}
    usable = {name: refs for name, refs in videos.items() if name not in rejected}
    if len(usable) < 2:
        message = f"Guo et al.'s method can use {len(usable)} of {len(videos)} videos; it requires 2"
        raise InputError("\n".join([message, *(f"{name}: {reason}" for name, reason in rejected.items())]))
    matches = {name: VideoMatch({}, {}, has_foreground=False, warnings=[reason]) for name, reason in rejected.items()}
    for name, co_saliency in compute_video_co_saliency(usable, parameters, parallel_map).items():
        matches[name] = _label_video(usable[name], normalize_co_saliency(co_saliency), parameters)
    return MatchResult(matches)


def _get_rejection_reason(refs: Sequence[ChunkRef], parameters: GuoParameters) -> str | None:
    min_frames = max(parameters.least_frames, parameters.window_frames + 1)
    if (frame_count := sum(ref.frame_count for ref in refs)) < min_frames:
        return f"it has too few frames ({frame_count}); a trajectory requires {min_frames}"
    if sum(len(ref.clusters) for ref in refs) < parameters.least_track_trajectories:
        return "nothing in it moves relative to the background"
    return None


def _label_video(refs: Sequence[ChunkRef], primary_co_saliency: np.ndarray, parameters: GuoParameters) -> VideoMatch:
    counts = np.array([(len(ref.clusters), ref.auxiliary_count) for ref in refs])
    is_primary, splits = np.tile([True, False], len(refs)).repeat(counts.ravel()), counts.sum(axis=1).cumsum()[:-1]
    co_saliency = np.zeros(len(is_primary))
    co_saliency[is_primary] = primary_co_saliency
    smoothed = co_saliency
    if parameters.spread_from < 1:
        is_member = np.split((co_saliency >= parameters.spread_from) | ~is_primary, splits)
        groups = group_across_chunks(refs, is_member, parameters.spread_reach)
        weights = np.concatenate([ref.load_graph()[0].lengths for ref in refs]) * is_primary
        smoothed = normalize_co_saliency(smooth_co_saliency(co_saliency, weights, groups))
        co_saliency = np.where(is_primary, co_saliency, smoothed)

    labels, point_counts = [], []
    for ref, scores in zip(refs, np.split(smoothed, splits), strict=True):
        foreground, neighbors = ref.load_graph()
        labels.append(label_common_action(foreground, scores, neighbors, parameters.gamma, parameters.smoothness))
        frames = foreground.select(labels[-1]).frames
        point_counts.append(np.bincount(frames, minlength=ref.frame_count)[: ref.frame_count])

    ids = np.where(np.concatenate(labels), group_across_chunks(refs, labels, parameters.track_reach) + 1, OUTLIER)
    sizes = np.bincount(ids.clip(UNASSIGNED))
    ids[(ids > UNASSIGNED) & (sizes[ids] < parameters.least_track_trajectories)] = UNASSIGNED
    confidences = np.zeros(len(sizes))
    np.maximum.at(confidences, ids.clip(UNASSIGNED), co_saliency)
    is_active = find_active_frames(np.concatenate(point_counts), parameters.eta)

    chunk_ids, chunk_scores = np.split(ids.astype(np.int32), splits), np.split(co_saliency.astype(np.float16), splits)
    chunk_activity = np.split(is_active, np.cumsum([ref.frame_count for ref in refs])[:-1])
    selections = map(Selection, chunk_ids, chunk_scores, chunk_activity, strict=True)
    tracks = {track: TrackLabel(1, float(confidences[track])) for track in np.unique(ids[ids > UNASSIGNED]).tolist()}
    return VideoMatch(tracks, dict(enumerate(selections)), has_foreground=True)
