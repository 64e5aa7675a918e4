"""The classes of a saved result or batch, as prototypes. They include the user's corrections."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from vcoseg.errors import InputError
from vcoseg.index.store import Prototypes, TrackIndex, concatenate_rows, read_index, select_rows, validate_compatibility
from vcoseg.matching.clustering import ClusteringParameters, cluster_rows
from vcoseg.matching.naming import compute_vocabulary_key
from vcoseg.results.batch_table import get_label_class_ids, read_batch_manifest
from vcoseg.results.directory_record import BATCH_MANIFEST_FILENAME
from vcoseg.results.manifest import ResultManifest, read_manifest


def load_saved_classes(
    directory: Path, task: str, revisions: Mapping[str, str], parameters: ClusteringParameters
) -> list[Prototypes]:
    """Return every class that the result has or has inherited. A batch's classes are its labels."""
    if not (directory / BATCH_MANIFEST_FILENAME).is_file():
        classes = _read_classes(directory, read_manifest(directory), task, revisions)
        return [merge_prototypes(parts, parameters) for _, parts in sorted(classes.items())]
    batch, labels = read_batch_manifest(directory), []
    for group in (group for group in batch.groups if not group.error):
        result = read_manifest(directory / group.folder)
        classes = _read_classes(directory / group.folder, result, task, revisions)
        if parts := [part for class_id in get_label_class_ids(result) for part in classes[class_id]]:
            class_id = batch.categories.index(group.label) + 1
            labels.append(merge_prototypes(parts, parameters)._replace(name=group.label, class_id=class_id))
    return labels


def merge_prototypes(parts: Sequence[Prototypes], parameters: ClusteringParameters) -> Prototypes:
    """Cluster the rows of one class, whose other fields are the last part's. Unlike tracks stay separate rows."""
    track_counts = np.concatenate([part.track_counts for part in parts])
    labels, means = cluster_rows(concatenate_rows([part.embeddings for part in parts]), track_counts, parameters)
    return parts[-1]._replace(embeddings=means, track_counts=np.bincount(labels, track_counts))


def _read_classes(
    directory: Path, result: ResultManifest, task: str, revisions: Mapping[str, str]
) -> dict[int, list[Prototypes]]:
    """Return, by class id, any inherited prototypes and then the class's own tracks."""
    if result.task != task:
        raise InputError(f"{directory} holds classes of {result.task}s, and this run is for {task}s")
    index = read_index(directory)
    validate_compatibility(index.metadata, directory, compute_vocabulary_key(task), revisions)
    classes: defaultdict[int, list[Prototypes]] = defaultdict(list)
    for found in result.review.predicted_classes or ():  # the id of a merged or rejected class is not reused
        classes[found.id].append(Prototypes(None, select_rows(index.embeddings, []), np.zeros(0), found.id))
    for item in index.saved_classes:
        class_id = result.review.class_ids.get(item.class_id or 0, item.class_id or 0)
        classes[class_id].append(item._replace(class_id=class_id))
    rows = _find_class_rows(result, index)
    for found in result.classes:
        embeddings = select_rows(index.embeddings, rows[found.id])
        classes[found.id].append(Prototypes(found.name, embeddings, np.ones(len(rows[found.id])), found.id))
    return classes


def _find_class_rows(result: ResultManifest, index: TrackIndex) -> defaultdict[int, list[int]]:
    class_ids = {(video.name, track.id): track.class_id for video in result.videos for track in video.tracks}
    rows = defaultdict(list)
    for row, (video, track_id) in enumerate(index.rows[["video", "track_id"]].tolist()):
        rows[class_ids.get((index.metadata.videos[video][0], track_id), 0)].append(row)
    return rows
