"""Link the tracklets of consecutive chunks into tracks."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from vcoseg.ops.images import get_size, resize
from vcoseg.ops.masks import compute_mask_iou
from vcoseg.tracking.tracklets import TrackletMasks


@dataclass(frozen=True)
class LinkingParameters:
    min_iou: float = 0.3
    """In the frame that two chunks share."""
    min_reid_similarity: float = 0.7
    """With a track that is not visible in that frame."""
    max_active_tracks: int = 32


class ChunkTracklets(NamedTuple):
    records: np.ndarray
    """`(n,)` of `TRACKLET_DTYPE`."""
    embeddings: Mapping[str, np.ndarray]
    """`(n, D)` for each name of `TrackTable.embeddings`."""
    shots: np.ndarray
    """`(S, 2)` half-open frame ranges. The last exceeds `end_frame` if it continues in the next chunk."""
    end_frame: int
    load_masks: Callable[[int], TrackletMasks]


def link_tracklets(chunks: Sequence[ChunkTracklets], parameters: LinkingParameters) -> list[np.ndarray]:
    """Return, for each chunk of one video, its tracklets' track numbers. Those count from 0 in order of appearance."""
    numbers: list[np.ndarray] = []
    active: dict[int, tuple[ChunkTracklets, int]] = {}  # the last tracklet of each track in the continuing shot
    track_count = 0
    for chunk in chunks:
        tracks, shot_starts = np.full(len(chunk.records), -1), chunk.records["shot_start_frame"]
        continuing = np.flatnonzero(shot_starts == chunk.shots[0, 0]).tolist()
        if active and continuing:
            from scipy.optimize import linear_sum_assignment  # slow to import, and unused for short clips

            scores = np.array(
                [[_score_link(*last, chunk, i, parameters) for i in continuing] for last in active.values()]
            )
            for row, column in zip(*linear_sum_assignment(scores, maximize=True), strict=True):
                tracks[continuing[column]] = list(active)[row] if scores[row, column] else -1
        new = np.flatnonzero(tracks < 0)
        tracks[new], track_count = track_count + np.arange(len(new)), track_count + len(new)
        numbers.append(tracks)

        latest = {int(tracks[i]): (chunk, i) for i in np.flatnonzero(shot_starts == chunk.shots[-1, 0]).tolist()}
        earlier = [item for item in active.items() if item[0] not in latest and len(chunk.shots) == 1]
        is_continued = chunk.shots[-1, 1] > chunk.end_frame
        active = dict([*latest.items(), *earlier][: parameters.max_active_tracks]) if is_continued else {}
    return numbers


def _score_link(before: ChunkTracklets, i: int, after: ChunkTracklets, j: int, parameters: LinkingParameters) -> float:
    """1 + IoU if both are visible in the shared frame, and otherwise the cosine; 0 if that is too low."""
    if before.records[i]["end_frame"] > after.records[j]["start_frame"]:
        last, first = before.load_masks(i).logits[-1], after.load_masks(j).logits[0]
        iou = compute_mask_iou(resize(last, get_size(first)) > 0, first > 0)
        return 1 + iou if iou >= parameters.min_iou else 0
    similarity = float(before.embeddings["appearance"][i] @ after.embeddings["appearance"][j])
    return similarity if similarity >= parameters.min_reid_similarity else 0
