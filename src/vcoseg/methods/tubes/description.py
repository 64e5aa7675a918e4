"""From a shot's tracks to stored tracklets: their grouping, statistics and embeddings."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from vcoseg.detection.objectness import Regions, Shot
from vcoseg.embeddings.appearance import compute_appearance_embedding, compute_scene_embedding
from vcoseg.embeddings.motion_features import MotionFeatureParameters, extract_motion_features
from vcoseg.embeddings.semantic import (
    SemanticParameters,
    compute_action_profiles,
    compute_class_posteriors,
    compute_semantic_embedding,
    embed_action_crops,
    load_term_embeddings,
)
from vcoseg.methods.tubes.still_chunks import extend_still_tracklet
from vcoseg.methods.tubes.storage import StoredTracklet
from vcoseg.models.loader import Models
from vcoseg.motion.camera import estimate_camera_flow
from vcoseg.motion.flow import to_gray
from vcoseg.motion.preprocessing import ShotFrames
from vcoseg.ops.boxes import get_box_size
from vcoseg.ops.images import limit_to_area
from vcoseg.tracking.grouping import GroupingParameters, group_tracks, merge_tracks, select_actors
from vcoseg.tracking.tracklets import TrackletMasks, TrackletParameters, create_tracklet_masks, create_tracklet_record
from vcoseg.video.chunks import Chunk

_MAX_CROP_SOURCE_PIXELS = 1280 * 720


@dataclass(frozen=True)
class DescriptionParameters:
    grouping: GroupingParameters = field(default_factory=GroupingParameters)
    tracklets: TrackletParameters = field(default_factory=TrackletParameters)
    semantic: SemanticParameters = field(default_factory=SemanticParameters)
    min_crop_score_ratio: float = 0.2
    """Below this fraction of the shot's best foreground score, an object gets no image crop, and an actor one."""
    motion_features: MotionFeatureParameters | None = None
    """Set for actions."""


def describe_tracks(
    chunk: Chunk,
    frames: ShotFrames,
    shot: Shot,
    parts: Sequence[Regions],
    models: Models,
    parameters: DescriptionParameters,
    *,
    is_query: bool,
) -> list[StoredTracklet]:
    """Embed the tracks and, unless a query defined them, merge the objects that move as one."""
    if not parts:
        return []
    scores = np.array([np.mean([region.foreground_score for region in regions.values()]) for regions in parts])
    is_salient = is_query | (scores >= parameters.min_crop_score_ratio * scores.max())
    areas = np.array([sum(region.mask.sum() for region in regions.values()) for regions in parts])

    @functools.cache
    def read_frame(index: int) -> np.ndarray:
        frame, box = frames.start_frame + shot.keyframes[index].frame_offset, frames.content_box_xyxy
        return next(chunk.read(frame, frame + 1, box, limit_to_area(get_box_size(box), _MAX_CROP_SOURCE_PIXELS)))

    def embed(i: int) -> np.ndarray:
        has_crops = is_salient[i] and not parameters.motion_features
        return compute_semantic_embedding(
            shot, parts[i], read_frame if has_crops else None, models, parameters.semantic
        )

    semantic = np.array(shot.parallel_map(embed, range(len(parts))))
    posteriors = compute_class_posteriors(semantic @ load_term_embeddings(models).T)
    describe_action = parameters.motion_features and _create_action_describer(
        frames, shot, read_frame, models, parameters.semantic, parameters.motion_features
    )

    def describe(group: list[int]) -> StoredTracklet:
        regions, posterior = merge_tracks(shot, [parts[i] for i in group]), areas[group] @ posteriors[group]
        masks, posterior = create_tracklet_masks(frames, shot, regions), posterior / posterior.sum()
        record = create_tracklet_record(frames, shot, regions, posterior, len(group), parameters.tracklets)
        embedding, arrays = semantic[group[areas[group].argmax()]], masks.to_arrays()
        if describe_action:
            arrays |= describe_action(regions, masks, any(is_salient[group]))
            embedding = arrays["crop_embeddings"].mean(axis=0, dtype=np.float32)
            [posterior] = compute_class_posteriors(embedding[None] @ load_term_embeddings(models, "action").T, "action")
        embeddings = {
            "appearance": compute_appearance_embedding(regions),
            "root_posterior": posterior**0.5,
            "profile": compute_action_profiles(np.log(posterior + 1e-12)) if describe_action else np.zeros(0),
            "semantic": embedding,
        }
        tracklet = StoredTracklet(record, embeddings, arrays)
        return extend_still_tracklet(tracklet, chunk) if chunk.is_still else tracklet

    if is_query:
        groups = [[index] for index in range(len(parts))]
    elif describe_action:
        groups = select_actors(parts, parameters.grouping)
    else:
        groups = group_tracks(shot, parts, posteriors, parameters.grouping)
    return shot.parallel_map(describe, groups)


def _create_action_describer(
    frames: ShotFrames,
    shot: Shot,
    read_frame: Callable[[int], np.ndarray],
    models: Models,
    semantic: SemanticParameters,
    motion_features: MotionFeatureParameters,
) -> Callable[[Regions, TrackletMasks, bool], dict[str, np.ndarray]]:
    """Return a function that computes the arrays from which a track's windows are described."""
    grays, camera_flows = list(map(to_gray, frames.frames)), shot.parallel_map(estimate_camera_flow, frames.flows)
    seconds = frames.seconds[:-1]
    keyframe_seconds = seconds[[keyframe.frame_offset for keyframe in shot.keyframes]]

    def describe_action(regions: Regions, masks: TrackletMasks, is_salient: bool) -> dict[str, np.ndarray]:
        motion = extract_motion_features(grays, seconds, camera_flows, masks, motion_features, shot.parallel_map)
        count = max(
            round(np.ptp(keyframe_seconds[list(regions)]) / semantic.action_crop_seconds), semantic.min_action_crops
        )
        crops = embed_action_crops(regions, count if is_salient else 1, read_frame, models, semantic)
        embeddings = np.array(list(crops.values()))
        posteriors = compute_class_posteriors(embeddings @ load_term_embeddings(models, "action").T, "action")
        return motion.to_arrays() | {
            "step_seconds": seconds[motion.frames - frames.start_frame],
            "scene_embedding": compute_scene_embedding(shot, regions).astype(np.float16),
            "crop_seconds": keyframe_seconds[list(crops)],
            "crop_embeddings": embeddings.astype(np.float16),
            "crop_log_posteriors": np.log(posteriors + 1e-12).astype(np.float16),
        }

    return describe_action
