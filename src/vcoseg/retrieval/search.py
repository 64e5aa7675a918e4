"""Rank the stored tracks of a result or batch by a text or by an example's embeddings."""

import functools
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np

from vcoseg.errors import InputError
from vcoseg.index.store import Embeddings, concatenate_indices, read_index
from vcoseg.io.cache import get_file_stamp
from vcoseg.matching.clustering import MatchModel
from vcoseg.models.loader import Models
from vcoseg.models.vocabulary import load_vocabulary
from vcoseg.ops.vectors import sigmoid
from vcoseg.results.batch_table import read_batch_manifest
from vcoseg.results.directory_record import BATCH_MANIFEST_FILENAME, EMBEDDINGS_FILENAME
from vcoseg.results.manifest import read_manifest
from vcoseg.results.review import get_predicted_video
from vcoseg.results.review_file import CORRECTIONS_FILENAME
from vcoseg.results.schema import SearchHit, Span
from vcoseg.retrieval.text import TextParameters, embed_query, find_terms

_MATCH_RATIO = 0.75
"""Where a matching phrase's logit lies, from a track's mean logit over the vocabulary (0) to its highest (1)."""
_LOGITS_PER_RATIO = 12


class SearchIndex:
    """The tracks of one result, or of a batch's groups. Each embedding is read on first use."""

    def __init__(self, directories: Sequence[tuple[str | None, Path]]) -> None:
        indices = [read_index(directory, ()) for _, directory in directories]
        self.metadata = {directory: i.metadata for (_, directory), i in zip(directories, indices, strict=True)}
        self._index = concatenate_indices(indices)
        self.task, self._embeddings = self._index.metadata.task, dict[str, np.ndarray]()
        self._labels = [label for label, directory in directories for _ in self.metadata[directory].videos]
        self._corrected_spans = {
            (label, name, track_id): spans
            for label, path in directories
            for name, track_id, spans in _iter_corrected_tracks(path)
        }

    def __len__(self) -> int:
        return len(self._index.rows)

    def score_text(self, text: str, get_models: Callable[[], Models], parameters: TextParameters) -> np.ndarray:
        """Return the `(N,)` logits that each track is what the text names. A class's name needs no model."""
        vocabulary, terms = load_vocabulary(self.task), find_terms(text, self.task)
        if terms and (is_target := terms[0][vocabulary.class_starts]).any():
            posteriors = (self._posteriors @ is_target.astype(np.float32)).astype(float).clip(1e-30, 1 - 1e-6)
            return np.log(posteriors / (1 - posteriors)) + parameters.tolerance
        query = embed_query(text, get_models(), self.task)
        logits = np.max([np.vecdot(self._get_embedding("semantic"), target) for target in query.targets], axis=0)
        # Unlike a posterior, this ratio does not penalize a track for being recognized confidently as a synonym.
        means, maxima = self._index.rows["mean_logit"], self._index.rows["max_logit"]
        return _LOGITS_PER_RATIO * ((logits - means) / (maxima - means + 1e-6) - _MATCH_RATIO)

    def score_example(self, example: Embeddings, model: MatchModel) -> np.ndarray:
        return model.compute_logits({name: self._get_embedding(name) for name in model.weights}, example)[:, 0]

    def iter_hits(self, logits: np.ndarray) -> Iterator[SearchHit]:
        """Yield the tracks by descending score, which is reduced by up to a half for the background."""
        rows, seen = self._index.rows, set()
        scores = sigmoid(logits.astype(float)) * np.minimum(rows["foreground_probability"] + 0.5, 1)
        for index in np.argsort(-scores):
            row = rows[index]
            (name, path), label = self._index.metadata.videos[row["video"]], self._labels[row["video"]]
            track_id, frame, box = int(row["track_id"]), int(row["best_frame"]), tuple(row["best_box_xyxy"].tolist())
            span = Span(*row[["start_frame", "end_frame", "start_seconds", "end_seconds"]].tolist())
            spans = self._corrected_spans.get((label, name, track_id), [span])
            if spans and (path or name, frame, box) not in seen:
                seen.add((path or name, frame, box))  # a clip may be in several groups
                yield SearchHit(
                    video=name,
                    path=path,
                    label=label,
                    track_id=track_id or None,
                    start_seconds=spans[0].start_seconds,
                    end_seconds=spans[-1].end_seconds,
                    start_frame=spans[0].start_frame,
                    end_frame=spans[-1].end_frame,
                    score=round(float(scores[index]), 4),
                    frame=frame,
                    box_xyxy=box,
                )

    @functools.cached_property
    def _posteriors(self) -> np.ndarray:
        return np.square(roots := self._read_embedding("root_posterior"), out=roots)

    def _get_embedding(self, name: str) -> np.ndarray:
        if name not in self._embeddings:
            self._embeddings[name] = self._read_embedding(name)
        return self._embeddings[name]

    def _read_embedding(self, name: str) -> np.ndarray:
        parts = (read_index(directory, [name]).embeddings[name] for directory in self.metadata)
        return np.concatenate([part for part in parts if len(part)], dtype=np.float32)


def open_search_index(directory: Path) -> SearchIndex:
    """The most recent index stays in memory until one of its files changes."""
    batch_path = directory / BATCH_MANIFEST_FILENAME
    directories = _list_groups(get_file_stamp(batch_path)) if batch_path.is_file() else ((None, directory),)
    paths = (path / name for _, path in directories for name in (EMBEDDINGS_FILENAME, CORRECTIONS_FILENAME))
    return _load_index(directories, tuple(get_file_stamp(path) for path in paths if path.is_file()))


@functools.lru_cache(maxsize=1)
def _load_index(directories: tuple[tuple[str | None, Path], ...], _stamps: object) -> SearchIndex:
    return SearchIndex(directories)


@functools.lru_cache(maxsize=1)
def _list_groups(manifest_stamp: tuple[str, int, int]) -> tuple[tuple[str | None, Path], ...]:
    directory = Path(manifest_stamp[0]).parent
    if not (groups := [group for group in read_batch_manifest(directory).groups if not group.error]):
        raise InputError(f"{directory} has no tracks to search, because every group failed")
    return tuple((group.label, directory / group.folder) for group in groups)


def _iter_corrected_tracks(directory: Path) -> Iterator[tuple[str, int, Sequence[Span]]]:
    """Yield the video name, the id and the remaining spans of each track that a review shortened or rejected."""
    for video in read_manifest(directory).videos if (directory / CORRECTIONS_FILENAME).is_file() else ():
        kept = {track.id: track.spans for track in video.tracks}
        for track in get_predicted_video(video).tracks:
            if (spans := kept.get(track.id, ())) != track.spans:
                yield video.name, track.id, spans
