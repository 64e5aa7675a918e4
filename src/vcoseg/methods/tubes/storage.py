"""The layout of a chunk's analysis file, and the `TrackTable` that is read from those files."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from vcoseg.detection.detector import DetectorParameters, ScoredBoxes, suppress_boxes
from vcoseg.methods.base import Analyses, Arrays, ChunkAnalysis
from vcoseg.models.owlvit import BoxPredictions
from vcoseg.tracking.linking import ChunkTracklets, LinkingParameters
from vcoseg.tracking.table import EMBEDDING_NAMES, TrackTable, create_track_table
from vcoseg.tracking.tracklets import TRACKLET_DTYPE, TrackletMasks

_STORED_BOXES = DetectorParameters(min_score=0.02, max_boxes=16)
_DETECTION_NAMES = ("detection_frames", "detection_boxes", "detection_embeddings", "detection_biases")


class StoredTracklet(NamedTuple):
    record: Any
    """The values of a `TRACKLET_DTYPE` record."""
    embeddings: Arrays
    arrays: Arrays
    """Masks and motion features, which are loaded on demand."""


def pack_tracklets(tracklets: Sequence[StoredTracklet]) -> Arrays:
    return {
        "tracklets": np.array([tuple(tracklet.record) for tracklet in tracklets], TRACKLET_DTYPE),
        **{name: np.array([t.embeddings[name] for t in tracklets], np.float16) for name in EMBEDDING_NAMES},
        **{f"{i}.{name}": array for i, tracklet in enumerate(tracklets) for name, array in tracklet.arrays.items()},
    }


def pack_detections(detections: Mapping[int, ScoredBoxes]) -> Arrays:
    """Keep the best boxes of each keyframe, by frame index, so that a text query can skip most shots."""
    kept = [found.select(suppress_boxes(found.boxes, scores, _STORED_BOXES)) for found, scores in detections.values()]
    frames = np.repeat(list(detections), [len(found.boxes) for found in kept])
    columns = (np.concatenate(column).astype(np.float16) for column in zip(*kept, strict=True))
    return dict(zip(_DETECTION_NAMES, (frames, *columns), strict=True)) if kept else {}


def load_detections(analysis: ChunkAnalysis) -> tuple[np.ndarray, BoxPredictions]:
    """Return the stored boxes, and the frame index of each."""
    frames, *columns = analysis.load(*_DETECTION_NAMES)
    return frames, BoxPredictions(*(column.astype(np.float32) for column in columns))


def load_tracklets(analysis: ChunkAnalysis) -> list[StoredTracklet]:
    rows = enumerate(zip(*analysis.load("tracklets", *EMBEDDING_NAMES), strict=True))
    return [
        StoredTracklet(record, dict(zip(EMBEDDING_NAMES, embeddings, strict=True)), _load_arrays(analysis, i))
        for i, (record, *embeddings) in rows
    ]


def load_masks(analysis: ChunkAnalysis, index: int) -> TrackletMasks:
    return TrackletMasks.from_arrays(_load_arrays(analysis, index))


def load_track_table(videos: Analyses, parameters: LinkingParameters) -> TrackTable:
    def load_chunk(analysis: ChunkAnalysis) -> ChunkTracklets:
        records, shots, *columns = analysis.load("tracklets", "shots", *EMBEDDING_NAMES)
        embeddings = {name: column.astype(np.float32) for name, column in zip(EMBEDDING_NAMES, columns, strict=True)}
        end_frame = analysis.chunk.end_frame
        records["shot_end_frame"] = records["shot_end_frame"].clip(max=end_frame)
        return ChunkTracklets(records, embeddings, shots, end_frame, partial(load_masks, analysis))

    chunks = {name: list(map(load_chunk, analyses)) for name, analyses in videos.items()}
    return create_track_table(chunks, lambda name, chunk, index: _load_arrays(videos[name][chunk], index), parameters)


def _load_arrays(analysis: ChunkAnalysis, index: int) -> Arrays:
    with np.load(analysis.path) as arrays:
        return {name.partition(".")[2]: arrays[name] for name in arrays if name.startswith(f"{index}.")}
