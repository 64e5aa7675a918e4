"""From a `TrackTable` to the `TrackIndex` that its result stores."""

from collections.abc import Sequence

import numpy as np

from vcoseg.index.store import ROW_DTYPE, IndexMetadata, Prototypes, TrackIndex
from vcoseg.matching.clustering import BLOCK_ROWS
from vcoseg.matching.matcher import TrackMatches
from vcoseg.matching.naming import compute_vocabulary_key
from vcoseg.tracking.table import TrackTable


def create_index(
    table: TrackTable, matches: TrackMatches, task: str, term_embeddings: np.ndarray, classes: Sequence[Prototypes]
) -> TrackIndex:
    """Index every track but the overlays. `track_id` is the method's track number, or -1, and the times are unset."""
    rows, semantic = np.zeros(len(table), ROW_DTYPE), table.embeddings["semantic"]
    rows["video"], rows["track_id"], rows["foreground_probability"] = table.videos, -1, matches.foreground_probabilities
    for selected in matches.selected:
        for number, item in sorted(enumerate(selected), key=lambda pair: pair[1].confidence):
            rows["track_id"][item.track] = number
    tracklets = table.tracklets
    rows["start_frame"] = table.reduce_tracklets(np.minimum, tracklets["start_frame"])
    rows["end_frame"] = table.reduce_tracklets(np.maximum, tracklets["end_frame"])
    rows["best_frame"], rows["best_box_xyxy"] = table.best["best_frame"], table.best["best_box_xyxy"]
    for start in range(0, len(table) if semantic.size else 0, BLOCK_ROWS):
        block, logits = rows[start : start + BLOCK_ROWS], semantic[start : start + BLOCK_ROWS] @ term_embeddings.T
        block["mean_logit"], block["max_logit"] = logits.mean(axis=1), logits.max(axis=1)
    is_kept = (matches.foreground_probabilities > 0) | (rows["track_id"] >= 0)
    metadata = IndexMetadata(task, compute_vocabulary_key(task), tuple((name, None) for name in table.video_names))
    embeddings = {name: matrix.astype(np.float16)[is_kept] for name, matrix in table.embeddings.items()}
    return TrackIndex(metadata, rows[is_kept], embeddings, [item for item in classes if item.class_id])
