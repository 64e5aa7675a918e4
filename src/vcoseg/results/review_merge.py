"""Validate a review against a prediction, and merge it into the stored corrections."""

from collections.abc import Collection, Iterable, Mapping, Sequence

from msgspec import UNSET
from msgspec.structs import replace

from vcoseg.errors import InputError
from vcoseg.results.manifest import ResultManifest
from vcoseg.results.review import Target, compute_class_names, get_class_keys, iter_class_keys, resolve_correction
from vcoseg.results.review_anchors import (
    ClipIndex,
    create_anchor,
    create_class_members,
    replace_class_keys,
    translate_class_keys,
)
from vcoseg.results.review_file import ClassCorrection, Correction, Review

_MAX_LISTED_CLASSES = 20


def merge_result_reviews(stored: Review, incoming: Review, prediction: ResultManifest) -> Review:
    """Return the corrections of a result that is not part of a batch."""
    keys = get_class_keys(prediction, None)
    stored, incoming = (translate_class_keys(review, prediction, keys) for review in (stored, incoming))
    known_keys = [*keys.values(), *iter_class_keys(stored.corrections)]
    classes, incoming = merge_classes(stored.classes, incoming, known_keys)
    corrections = merge_corrections(stored.corrections, incoming.corrections, prediction, keys)
    # Every class gets members, so that no corrected class can be mistaken for another after a rerun.
    by_key = {key: ClassCorrection(key) for key in keys.values()} | {item.class_key: item for item in classes}
    for class_id, members in create_class_members(prediction).items():
        by_key[keys[class_id]] = replace(by_key[keys[class_id]], members=members)
    return Review(task=prediction.task, classes=tuple(by_key.values()), corrections=corrections)


def merge_classes(
    stored: Iterable[ClassCorrection], incoming: Review, known_keys: Iterable[str]
) -> tuple[tuple[ClassCorrection, ...], Review]:
    """Return the merged class corrections, and `incoming` with any corrected name replaced by that class's key."""
    classes = {item.class_key: item for item in stored}
    keys = dict.fromkeys([*known_keys, *classes, *(item.class_key for item in incoming.classes if item.members)])
    typed_keys = {*iter_class_keys(incoming.corrections), *(item.class_key for item in incoming.classes)} - keys.keys()
    incoming = replace_class_keys(incoming, {key: key.strip() for key in typed_keys})
    incoming = _replace_names_with_keys(incoming, keys, classes)
    added_keys = dict.fromkeys(key for key in iter_class_keys(incoming.corrections) if key not in keys)
    for item in incoming.classes:
        for key in filter(None, (item.class_key, item.merge_into)):
            if key not in keys and key not in added_keys:
                names = list(dict.fromkeys(compute_class_names(keys, classes.values()).values()))
                raise InputError(f"there is no class {key!r}; the classes are {names[:_MAX_LISTED_CLASSES]}")
        if item.name is not UNSET or item.merge_into is not UNSET:
            previous = classes.get(item.class_key, item)
            name = previous.name if item.name is UNSET else item.name
            classes[item.class_key] = replace(
                previous, name=(name and name.strip()) or UNSET, merge_into=item.merge_into or UNSET
            )
        elif item.members:
            classes.setdefault(item.class_key, item)
    _validate_merges(classes)
    incoming = _replace_names_with_keys(incoming, keys | dict.fromkeys(classes), classes)
    for key in iter_class_keys(incoming.corrections):
        if key not in keys:
            classes.setdefault(key, ClassCorrection(key))

    # A class that is renamed to another's name is merged, so that it follows when the other is renamed.
    roots = _get_keys_by_name([*keys, *classes], classes)
    for key, item in classes.items():
        if item.name and not item.merge_into and roots[item.name] != key:
            classes[key] = replace(item, name=UNSET, merge_into=roots[item.name])
    return tuple(classes.values()), incoming


def _get_keys_by_name(keys: Iterable[str], classes: Mapping[str, ClassCorrection]) -> dict[str, str]:
    """Return the class that each corrected name stands for, preferring one that was not renamed."""
    names = compute_class_names(
        (key for key in keys if key not in classes or not classes[key].merge_into), classes.values()
    )
    return {name: key for key, name in sorted(names.items(), key=lambda pair: pair[0] == pair[1])}


def _replace_names_with_keys(review: Review, keys: Collection[str], classes: Mapping[str, ClassCorrection]) -> Review:
    roots = _get_keys_by_name(keys, classes)
    return replace_class_keys(review, {name: key for name, key in roots.items() if name not in keys})


def _validate_merges(classes: Mapping[str, ClassCorrection]) -> None:
    for key in classes:
        chain = [key]
        while (item := classes.get(chain[-1])) and item.merge_into:
            if item.merge_into in chain:
                raise InputError(f"merge_into forms a cycle: {' -> '.join([*chain, item.merge_into])}")
            chain.append(item.merge_into)


def merge_corrections(
    stored: Sequence[Correction], incoming: Sequence[Correction], prediction: ResultManifest, keys: Mapping[int, str]
) -> tuple[Correction, ...]:
    """Anchor the incoming corrections and append them, omitting those that later ones replace."""
    clips = ClipIndex(prediction.videos)
    corrections = dict.fromkeys(reversed([*stored, *(anchor_correction(item, clips, keys) for item in incoming)]))
    kept: list[tuple[Correction, set[Target]]] = []
    decided: set[Target] = set()
    for correction in corrections:
        targets = {target for target, _ in resolve_correction(correction, clips)}
        if not targets or not targets <= decided:
            kept.append((correction, targets))
        decided |= targets
    # A restoration is needed only while an earlier correction, which has other targets too, still has its target.
    overridden = {target for correction, targets in kept if correction.decision != "restore" for target in targets}
    return tuple(item for item, targets in reversed(kept) if item.decision != "restore" or targets & overridden)


def anchor_correction(correction: Correction, clips: ClipIndex, keys: Mapping[int, str]) -> Correction:
    """Add the fingerprint and the anchors to a correction that refers to the present result by name and id."""
    if correction.anchors is not None:
        return correction
    if not (videos := clips.find_videos(correction.clip, correction.fingerprint)):
        raise InputError(f"there is no clip {correction.clip!r}; use a video's name in the result")
    video = videos[0]
    tracks = [track for track in video.tracks if correction.track in (None, track.id)]
    if correction.track is not None and not tracks:
        track_ids = [track.id for track in video.tracks]
        raise InputError(f"{video.name} has no predicted track {correction.track}; its tracks are {track_ids}")
    if correction.frames and correction.frames[1] > video.frames:
        raise InputError(f"frames must end by {video.frames} in {video.name}, got {list(correction.frames)}")
    anchors = tuple(create_anchor(video, track, keys.get(track.class_id)) for track in tracks)
    return replace(correction, fingerprint=video.fingerprint, anchors=anchors)
