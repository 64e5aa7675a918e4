"""The query stage: track what a hint or a text asks for and analysis missed, in only the shots that may contain it."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from vcoseg.detection.detector import suppress_boxes
from vcoseg.detection.objectness import Shot
from vcoseg.detection.proposals import propose_boxes, propose_similar
from vcoseg.errors import InputError
from vcoseg.execution.mapping import MapFunction
from vcoseg.hints import Hint
from vcoseg.methods.base import Analyses, Arrays, ChunkAnalysis
from vcoseg.methods.tubes.analysis import AnalysisParameters, decode_shots, extract_shot
from vcoseg.methods.tubes.description import describe_tracks
from vcoseg.methods.tubes.presets import TubesParameters
from vcoseg.methods.tubes.storage import (
    StoredTracklet,
    load_detections,
    load_masks,
    load_track_table,
    load_tracklets,
    pack_tracklets,
)
from vcoseg.models.loader import Models
from vcoseg.ops.boxes import Box, compute_box_iou, get_box_size
from vcoseg.retrieval.hints import embed_box, find_candidate_shots, find_hinted_track
from vcoseg.retrieval.text import TextEmbeddings, embed_query
from vcoseg.tracking.instance_discovery import Seed, track_seeds
from vcoseg.video.chunks import Chunk

_HINT_SEED_SCORE = 2.0


class QueryRequest(NamedTuple):
    patch_embeddings: list[np.ndarray]
    """Of the hints that no moving track matches."""
    texts: Sequence[str]
    shots: dict[int, list[tuple[int, Sequence[float]]]]
    """By shot index: the frame offset and the box of each of those hints in it."""


def plan_requests(
    videos: Analyses, hints: Sequence[Hint], texts: Sequence[str], models: Models, parameters: TubesParameters
) -> dict[tuple[str, int], QueryRequest]:
    keyframes, hint_parameters = _refine_patch_grid(parameters.analysis).keyframes, parameters.analysis.hints
    chunks = {hint: _find_chunk(videos, hint) for hint in hints}
    tables = {hint.video: load_track_table({hint.video: videos[hint.video]}, parameters.linking) for hint in hints}

    def needs_search(hint: Hint) -> bool:
        """Analysis keeps a static object only where nothing more salient moves."""
        track, iou = find_hinted_track(table := tables[hint.video], hint)
        is_static = iou > 0 and table.best[track]["motion"] < parameters.matching.foreground.max_static_motion
        return iou < hint_parameters.match_iou or (bool(is_static) and parameters.task == "object")

    unresolved = list(filter(needs_search, chunks))

    def embed_hint(hint: Hint) -> np.ndarray:
        size_wh = chunks[hint].source.size_wh
        [rgb] = chunks[hint].read(hint.frame, hint.frame + 1, (0, 0, *size_wh), keyframes.get_sam_size(size_wh))
        return embed_box(rgb, hint.box_xyxy, size_wh, models, keyframes)

    embeddings, queries, requests = list(map(embed_hint, unresolved)), [embed_query(text, models) for text in texts], {}
    for name, analyses in videos.items():
        for chunk_index, analysis in enumerate(analyses):
            bounds, samples = analysis.load("shots", "background_tokens")
            shots: dict[int, list[tuple[int, Sequence[float]]]] = {
                i: [] for e in embeddings for i in find_candidate_shots(samples, e, hint_parameters)
            }
            for frame in _find_untracked_frames(analysis, queries, parameters) if queries else ():
                shots[int(np.searchsorted(bounds[:, 0], frame, "right")) - 1] = []
            for hint in (hint for hint in unresolved if chunks[hint] is analysis.chunk):
                index = int(np.searchsorted(bounds[:, 0], hint.frame, "right")) - 1
                offset = 0 if analysis.chunk.is_still else hint.frame - int(bounds[index, 0])
                shots.setdefault(index, []).append((offset, hint.box_xyxy))
            if shots:
                requests[name, chunk_index] = QueryRequest(embeddings, texts, shots)
    return requests


def extend_analysis(
    analysis: ChunkAnalysis,
    request: QueryRequest,
    models: Models,
    parameters: TubesParameters,
    parallel_map: MapFunction,
) -> Arrays:
    """Add the requested objects' tracklets, in place of any that they overlap."""
    chunk, discovery, added = analysis.chunk, parameters.analysis.discovery, []
    decoded, queries = (
        decode_shots(chunk, parameters.analysis, parallel_map),
        [embed_query(t, models) for t in request.texts],
    )
    extraction = _refine_patch_grid(parameters.analysis) if request.patch_embeddings else parameters.analysis
    for index, hinted in sorted(request.shots.items()):
        shot = extract_shot(decoded[index], [offset for offset, _ in hinted], models, extraction, parallel_map)
        seeds = _propose_seeds(shot, request.patch_embeddings, queries, parameters)
        tracks = track_seeds(shot, seeds | _segment_hints(shot, hinted, decoded[index].content_box_xyxy), discovery)
        added += describe_tracks(
            chunk, decoded[index], shot, tracks, models, parameters.analysis.description, is_query=True
        )
    kept = [
        t
        for t in load_tracklets(analysis)
        if all(_compute_overlap(t, a) <= discovery.tracker.overlap_fraction for a in added)
    ]
    return {"shots": analysis.load("shots")[0], **pack_tracklets([*added, *kept])}


def _refine_patch_grid(parameters: AnalysisParameters) -> AnalysisParameters:
    """An object that analysis missed is often smaller than its patches."""
    keyframes = dataclasses.replace(parameters.keyframes, patch_count=parameters.hints.patch_count)
    return dataclasses.replace(parameters, keyframes=keyframes)


def _segment_hints(shot: Shot, hinted: Sequence[tuple[int, Sequence[float]]], content_box: Box) -> dict[Seed, float]:
    """A hint's own box is the best prompt, and its seed outranks any that a search proposes."""
    offsets, seeds = [keyframe.frame_offset for keyframe in shot.keyframes], dict[Seed, float]()
    for index, box in ((offsets.index(offset), box) for offset, box in hinted):
        fractions = (np.subtract([box], content_box[:2] * 2) / (get_box_size(content_box) * 2)).clip(0, 1)
        seeds |= {(index, region): _HINT_SEED_SCORE for region in propose_boxes(shot, index, fractions)}
    return seeds


def _propose_seeds(
    shot: Shot, patch_embeddings: Sequence[np.ndarray], queries: Sequence[TextEmbeddings], parameters: TubesParameters
) -> dict[Seed, float]:
    seeds: dict[Seed, float] = {}
    for index in range(len(shot.keyframes)):
        for embedding in patch_embeddings:
            regions = propose_similar(shot, index, embedding, parameters.analysis.hints.proposals)
            seeds |= {(index, region): float(region.embedding @ embedding) for region in regions}
        for query in queries:
            predictions = shot.detections[index].predictions
            scores = query.score_boxes(predictions, parameters.text)
            for kept in suppress_boxes(predictions.boxes, scores, parameters.analysis.detector):
                seeds |= {
                    (index, r): scores[kept] * r.predicted_iou
                    for r in propose_boxes(shot, index, predictions.boxes[[kept]])
                }
    return seeds


def _find_untracked_frames(
    analysis: ChunkAnalysis, queries: Sequence[TextEmbeddings], parameters: TubesParameters
) -> set[int]:
    """The keyframes with a box that matches a text, but is not the box of an unmerged tracklet."""
    (frames, predictions), [records] = load_detections(analysis), analysis.load("tracklets")
    detector = parameters.analysis.detector
    scores = np.max([query.score_boxes(predictions, parameters.text) for query in queries], axis=0)
    if not (is_match := scores >= 2 * detector.min_score).any():
        return set()
    tracklets = [load_masks(analysis, index) for index in np.flatnonzero(records["part_count"] == 1).tolist()]

    def is_tracked(frame: int, box: np.ndarray) -> bool:
        boxes = (t.boxes[frame - t.keyframes[0]] for t in tracklets if frame in t.keyframes[t.is_visible])
        return any(compute_box_iou(tracked, box.tolist()) >= detector.match_iou for tracked in boxes)

    return {
        int(f) for f, box in zip(frames[is_match], predictions.boxes[is_match], strict=True) if not is_tracked(f, box)
    }


def _find_chunk(videos: Analyses, hint: Hint) -> Chunk:
    if hint.video not in videos:
        raise InputError(f"the hint {hint} is on a video that cannot be read")
    chunks = [analysis.chunk for analysis in videos[hint.video]]
    first, last = chunks[0].start_frame, chunks[-1].end_frame - 1
    if not first <= hint.frame <= last:
        raise InputError(f"the hint {hint} must be on one of the frames {first} to {last}, got {hint.frame}")
    return next(chunk for chunk in chunks if hint.frame < chunk.end_frame)


def _compute_overlap(a: StoredTracklet, b: StoredTracklet) -> float:
    """The intersection of two tracklets over the smaller one's area, in the keyframes that they share."""
    shared, i, j = np.intersect1d(a.arrays["keyframes"], b.arrays["keyframes"], return_indices=True)
    if not len(shared):
        return 0
    masks = a.arrays["logits"][i] > 0, b.arrays["logits"][j] > 0
    return np.count_nonzero(masks[0] & masks[1]) / max(min(int(mask.sum()) for mask in masks), 1)
