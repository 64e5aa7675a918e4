"""Label whole tracks by examples, saved classes and clustering, after the matcher has served hints and texts."""

import dataclasses
import itertools
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from vcoseg.execution.mapping import MapFunction, serial_map
from vcoseg.index.store import Embeddings, Prototypes, concatenate_rows, select_rows
from vcoseg.matching.clustering import BLOCK_ROWS, ClusteringParameters, cluster_rows
from vcoseg.matching.consensus import Query, TextQuery
from vcoseg.matching.matcher import MatchingParameters, SelectedTrack, TrackMatches, match_tracks
from vcoseg.matching.naming import name_tracks
from vcoseg.models.vocabulary import load_vocabulary, normalize_term
from vcoseg.ops.vectors import sigmoid
from vcoseg.tracking.filtering import compute_foreground_probabilities
from vcoseg.tracking.table import TrackTable

_MAX_BACKGROUND_POSTERIOR = 0.5


@dataclass(frozen=True, eq=False)
class ClassificationRequest:
    queries: Sequence[Query | TextQuery] = ()
    prototypes: Sequence[Prototypes] = ()
    exclusions: Sequence[TextQuery] = ()
    discover: bool = False
    """Whether the foreground tracks that match nothing form classes of their own."""


class _Class(NamedTuple):
    tracks: list[SelectedTrack]
    """Their `class_id` is not yet valid."""
    name: str | None = None
    """The user's, or a saved class's."""
    class_id: int | None = None


def classify_tracks(
    table: TrackTable,
    request: ClassificationRequest,
    parameters: MatchingParameters,
    parallel_map: MapFunction = serial_map,
) -> TrackMatches:
    """Without prototypes or `discover`, this is `match_tracks` on the tracks that are not excluded."""
    weights = compute_foreground_probabilities(table, parameters.foreground)
    is_foreground = weights >= parameters.foreground.min_probability
    if request.discover and len(table):  # such as vegetation in the wind
        roots = table.embeddings["root_posterior"]
        is_background = load_vocabulary(parameters.task).sections == "background"
        is_foreground &= np.square(roots[:, is_background]).sum(axis=1) <= _MAX_BACKGROUND_POSTERIOR
    nearest, margins = _find_nearest_classes(table, request.prototypes, parameters.clustering)
    is_excluded = (margins >= 0) & np.array([*(item.is_excluded for item in request.prototypes), False])[nearest]
    for exclusion in request.exclusions if len(table) else ():
        is_excluded |= exclusion.compute_logits(table.embeddings["semantic"]) >= 0

    video_count = len(table.video_names)
    matches = TrackMatches([[]] * video_count, [None] * video_count, is_foreground, weights, {}, None)
    has_classes = request.discover or bool(request.prototypes)
    if request.queries or not has_classes:
        matches = match_tracks(
            table, request.queries, parameters, parallel_map, is_excluded=is_excluded, keep_bystanders=has_classes
        )
    if has_classes:
        is_free = ~is_excluded & (weights > 0)
        is_free[[item.track for selected in matches.selected for item in selected]] = False
        matches = dataclasses.replace(matches, is_foreground=is_foreground)
        matches = _add_classes(table, matches, request, is_free, nearest, margins, parameters)
    return _remove_excluded_classes(table, matches, request) if request.exclusions else matches


def _find_nearest_classes(
    table: TrackTable, classes: Sequence[Prototypes], parameters: ClusteringParameters
) -> tuple[np.ndarray, np.ndarray]:
    """Return each track's index into `classes` and its margin, or -1 and minus infinity if there is no prototype."""
    nearest, margins = np.full(len(table), -1), np.full(len(table), -np.inf)
    owners = np.repeat(np.arange(len(classes)), [len(item.track_counts) for item in classes])
    if len(owners):
        prototypes = concatenate_rows([item.embeddings for item in classes])
        for rows in (slice(start, start + BLOCK_ROWS) for start in range(0, len(table), BLOCK_ROWS)):
            block = parameters.compute_margins(select_rows(table.embeddings, rows), prototypes)
            nearest[rows], margins[rows] = owners[block.argmax(axis=1)], block.max(axis=1)
    return nearest, margins


def _add_classes(
    table: TrackTable,
    matches: TrackMatches,
    request: ClassificationRequest,
    is_free: np.ndarray,
    nearest: np.ndarray,
    margins: np.ndarray,
    parameters: MatchingParameters,
) -> TrackMatches:
    clustering, weights = parameters.clustering, matches.foreground_probabilities
    logits = margins + clustering.min_logit

    def select_tracks(tracks: np.ndarray, *, is_query: bool) -> list[SelectedTrack]:
        confidences = sigmoid(logits[tracks]) * (1 if is_query else weights[tracks])
        return [
            SelectedTrack(track, 0, confidence, _get_shots(table, track))
            for track, confidence in zip(tracks.tolist(), confidences.tolist(), strict=True)
        ]

    by_id: defaultdict[int, list[SelectedTrack]] = defaultdict(list)
    for item in itertools.chain(*matches.selected):
        by_id[item.class_id].append(item)
    texts = {query.text for query in request.queries if isinstance(query, TextQuery)}
    names = {class_id: name for class_id, name in matches.class_names.items() if name in texts}
    classes = [_Class(tracks, names.get(class_id)) for class_id, tracks in sorted(by_id.items())]
    for index, prototypes in enumerate(request.prototypes):
        is_query = prototypes.class_id is None  # as with a text, a background instance counts too
        is_member = is_free & (nearest == index) & (margins >= 0) & (is_query | matches.is_foreground)
        tracks = select_tracks(np.flatnonzero(is_member), is_query=is_query)
        classes.append(_Class(tracks, prototypes.name, prototypes.class_id))
    if request.discover:
        tracks_left = np.flatnonzero(is_free & matches.is_foreground & (margins < 0))
        for members, member_logits in _discover_classes(table, tracks_left, weights, clustering):
            logits[members] = member_logits
            classes.append(_Class(select_tracks(members, is_query=False)))

    selected: list[list[SelectedTrack]] = [[] for _ in table.video_names]
    class_names = {}
    for class_id, found in sorted(_assign_class_ids(classes).items()):
        for item in found.tracks:
            selected[table.videos[item.track]].append(item._replace(class_id=class_id))
        if found.tracks and (
            name := found.name or name_tracks(table, [item.track for item in found.tracks], parameters.task)
        ):
            class_names[class_id] = name
    best_logits = np.full(len(table.video_names), -np.inf)
    np.maximum.at(best_logits, table.videos[is_free], logits[is_free])
    similarities = [
        float(max(sigmoid(logit), similarity or 0)) if np.isfinite(logit) else similarity
        for logit, similarity in zip(best_logits, matches.similarities, strict=True)
    ]
    return dataclasses.replace(matches, selected=selected, similarities=similarities, class_names=class_names)


def _discover_classes(
    table: TrackTable, tracks: np.ndarray, weights: np.ndarray, parameters: ClusteringParameters
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Return each cluster's tracks and their mean logits with it, by descending number of videos."""
    if not len(tracks):
        return []
    names = {"root_posterior", *parameters.match_model.weights}
    embeddings: Embeddings = {name: table.embeddings[name][tracks] for name in names}
    labels, means = cluster_rows(embeddings, np.ones(len(tracks)), parameters)
    clusters = []
    for label, rows in enumerate(np.split(np.argsort(labels, kind="stable"), np.bincount(labels).cumsum()[:-1])):
        logits = parameters.match_model.compute_logits(select_rows(embeddings, rows), select_rows(means, [label]))
        clusters.append((tracks[rows], logits[:, 0]))
    return sorted(clusters, key=lambda cluster: (-len(set(table.videos[cluster[0]])), -weights[cluster[0]].sum()))


def _assign_class_ids(classes: Sequence[_Class]) -> dict[int, _Class]:
    """Saved classes keep their ids, even without tracks. A query joins an earlier class that has its name."""
    by_id = {item.class_id: item for item in classes if item.class_id}
    ids_by_name = {item.name.casefold(): class_id for class_id, item in reversed(by_id.items()) if item.name}
    new_ids = itertools.count(max(by_id, default=0) + 1)
    for item in (item for item in classes if item.tracks and not item.class_id):
        if item.name and (class_id := ids_by_name.get(item.name.casefold())):
            by_id[class_id].tracks.extend(item.tracks)
        else:
            by_id[class_id := next(new_ids)] = item
            ids_by_name |= {item.name.casefold(): class_id} if item.name else {}
    return by_id


def _remove_excluded_classes(table: TrackTable, matches: TrackMatches, request: ClassificationRequest) -> TrackMatches:
    """A class may be what a text excludes, by its name or its mean embedding, although no single track of it is."""
    members: defaultdict[int, list[int]] = defaultdict(list)
    for item in itertools.chain(*matches.selected):
        members[item.class_id].append(item.track)

    def is_excluded(class_id: int, exclusion: TextQuery) -> bool:
        mean = table.embeddings["semantic"][members[class_id]].mean(axis=0, keepdims=True)
        name = normalize_term(matches.class_names.get(class_id, ""))
        return name == normalize_term(exclusion.text) or exclusion.compute_logits(mean)[0] >= 0

    kept = {i for i in members if not any(is_excluded(i, exclusion) for exclusion in request.exclusions)}
    return dataclasses.replace(
        matches, selected=[[item for item in items if item.class_id in kept] for items in matches.selected]
    )


def _get_shots(table: TrackTable, track: int) -> list[tuple[int, int]]:
    return table.tracklets[["shot_start_frame", "shot_end_frame"]][table.get_tracklet_indices(track)].tolist()
