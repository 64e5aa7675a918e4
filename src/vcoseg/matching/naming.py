"""The name of a class: the vocabulary's most probable term for its tracks."""

import functools
from collections.abc import Sequence

import numpy as np

from vcoseg.io.cache import compute_key
from vcoseg.models.vocabulary import load_vocabulary
from vcoseg.ops.vectors import l2_normalize
from vcoseg.tracking.filtering import compute_area_weighted_scores
from vcoseg.tracking.table import TrackTable

_MIN_POSTERIORS = {"object": 0.2, "action": 0.12}


@functools.cache
def compute_vocabulary_key(task: str) -> str:
    """Return a key that changes with the columns of the task's class posteriors."""
    vocabulary = load_vocabulary(task)
    return compute_key(vocabulary.terms, vocabulary.class_starts.tolist())


def name_tracks(table: TrackTable, tracks: Sequence[int] | np.ndarray, task: str) -> str | None:
    """Return `None` if no term is probable enough. Averaging the roots favors a term on which the tracks agree."""
    vocabulary, rows = load_vocabulary(task), np.asarray(tracks)
    weights = compute_area_weighted_scores(table.best[rows]) ** 0.5 + 1e-9
    root = l2_normalize(np.average(table.embeddings["root_posterior"][rows], axis=0, weights=weights))
    posterior = root**2 * vocabulary.is_object
    return vocabulary.get_name(int(posterior.argmax())) if posterior.max() >= _MIN_POSTERIORS[task] else None
