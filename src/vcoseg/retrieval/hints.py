"""From a hint to the track that it marks or, if analysis found none, to a patch embedding to search for."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from vcoseg.detection.correspondence import deduplicate_tokens
from vcoseg.detection.keyframes import KeyframeParameters
from vcoseg.detection.objectness import Regions, Shot
from vcoseg.detection.proposals import ProposalParameters
from vcoseg.errors import InputError
from vcoseg.hints import Hint, RangeHint
from vcoseg.matching.consensus import Query
from vcoseg.models.loader import Models
from vcoseg.models.sam2 import BoxPrompt
from vcoseg.ops.boxes import compute_box_iou
from vcoseg.ops.images import Size, get_size, resize
from vcoseg.ops.vectors import l2_normalize
from vcoseg.tracking.filtering import (
    ForegroundParameters,
    compute_area_weighted_scores,
    compute_foreground_probabilities,
)
from vcoseg.tracking.table import TrackTable
from vcoseg.tracking.tracklets import TrackletMasks

_INT8_SCALE = 400  # no channel of a normalized token is near 127 / 400


@dataclass(frozen=True)
class HintParameters:
    match_iou: float = 0.4
    """A track whose box has this IoU with a hint's is the hinted object. Otherwise the object is searched for."""
    min_iou: float = 0.1
    """The IoU that is accepted after that search."""
    proposals: ProposalParameters = field(default_factory=ProposalParameters)
    patch_count: int = 560
    """Of the keyframes in which it is searched for."""
    sample_size: int = 64
    min_sample_similarity: float = 0.4
    """A shot is searched if one of its sampled background tokens has this cosine with the query."""


def find_hinted_track(table: TrackTable, hint: Hint) -> tuple[int, float]:
    """Return the track whose box best overlaps the hint's, and their IoU; `(-1, 0)` if there is none."""
    tracklets, best = table.tracklets, (-1, 0.0)
    is_in_shot = (tracklets["shot_start_frame"] <= hint.frame) & (hint.frame < tracklets["shot_end_frame"])
    is_in_video = table.videos[table.tracklet_tracks] == table.video_names.index(hint.video)
    for index in np.flatnonzero(is_in_shot & is_in_video).tolist():
        masks = TrackletMasks.from_arrays(table.load_tracklet(index))
        box = masks.compute_pixel_boxes(tuple(tracklets[index]["content_box_xyxy"])).get(hint.frame)
        if box and (iou := compute_box_iou(box, hint.box_xyxy)) > best[1]:
            best = int(table.tracklet_tracks[index]), iou
    return best


def resolve_hint(table: TrackTable, hint: Hint, parameters: HintParameters) -> Query:
    track, iou = find_hinted_track(table, hint)
    if iou < parameters.min_iou:
        raise InputError(f"no object was found in the box of the hint {hint}; use a tight box on a clear frame")
    return Query(track, hint.frame, f"the hint {hint}")


def resolve_range_hint(table: TrackTable, hint: RangeHint, frames: range, parameters: ForegroundParameters) -> Query:
    """Return the main track of the hint's `frames`, with those of them in which it is visible."""
    starts, ends = (table.tracklets[name].clip(frames.start, frames.stop) for name in ("start_frame", "end_frame"))
    durations = (ends - starts) * (table.videos[table.tracklet_tracks] == table.video_names.index(hint.video))
    if not durations.any():
        raise InputError(f"no subject was found in the range of the hint {hint}; mark it with a box instead")
    track = find_main_track(table, durations, parameters)
    is_visible = (table.tracklet_tracks == track) & (durations > 0)
    longest = (durations * is_visible).argmax()
    visible_frames = range(starts[is_visible].min(), ends[is_visible].max())
    return Query(track, int(starts[longest] + ends[longest]) // 2, f"the hint {hint}", visible_frames)


def find_main_track(table: TrackTable, durations: np.ndarray, parameters: ForegroundParameters) -> int:
    """Return the track that is most salient over the `(M,)` durations of its tracklets."""
    scores = table.reduce_tracklets(np.add, (compute_area_weighted_scores(table.tracklets) + 1e-9) * durations)
    return int((scores * (compute_foreground_probabilities(table, parameters) + 1e-9)).argmax())


def embed_box(
    rgb: np.ndarray, box_xyxy: Sequence[float], size_wh: Size, models: Models, parameters: KeyframeParameters
) -> np.ndarray:
    """Return the mean patch token of the object in a box. `rgb` is at SAM's input size, and the box at `size_wh`."""
    [features] = models.sam2.encode_images([rgb])
    box = np.multiply(box_xyxy, np.tile(np.divide(features.mask_size_wh, size_wh), 2))
    [(masks, predicted_ious)] = models.sam2.predict_masks([BoxPrompt(features, tuple(box))])
    [dino] = models.dinov2.extract_features([resize(rgb, parameters.get_dino_size(get_size(rgb)))])
    logits = masks[predicted_ious.argmax()]
    coverage = resize(logits >= min(logits.max(), 0), get_size(dino.patch_tokens))
    return l2_normalize(np.tensordot(coverage**2, dino.patch_tokens, 2))


def sample_background_tokens(shot: Shot, tracks: Sequence[Regions], parameters: HintParameters) -> np.ndarray:
    """Summarize the patches outside all tracks by farthest-point sampling, as int8 `(sample_size, D)`."""
    coverage = np.zeros_like(shot.saliency.motion)
    for index, region in (item for track in tracks for item in track.items()):
        coverage[index] += region.patch_coverage
    tokens = np.stack([keyframe.dino.patch_tokens for keyframe in shot.keyframes])
    distinct, _ = deduplicate_tokens(tokens[coverage <= max(coverage.min(), 0.5)])
    selected, similarity = [0], np.full(len(distinct), -1, np.float32)
    while len(selected) < parameters.sample_size:
        similarity = np.maximum(similarity, distinct @ distinct[selected[-1]])
        selected.append(int(similarity.argmin()))
    return (distinct[selected] * _INT8_SCALE).round().clip(-127, 127).astype(np.int8)


def find_candidate_shots(samples: np.ndarray, query: np.ndarray, parameters: HintParameters) -> list[int]:
    """Return the indices of the `(S, sample_size, D)` samples that may hold an untracked match of a `(D,)` query."""
    return np.flatnonzero((samples @ query).max(axis=1) >= parameters.min_sample_similarity * _INT8_SCALE).tolist()
