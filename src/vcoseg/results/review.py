"""Apply a directory's stored corrections to its result. `result.json` and the frames files keep the prediction."""

import dataclasses
import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from vcoseg.results.batch_table import get_label_class_ids
from vcoseg.results.class_names import assign_distinct_names
from vcoseg.results.manifest import AppliedReview, ResultManifest, summarize_classes
from vcoseg.results.other_labels import OTHER_LABELS_DIRECTORY
from vcoseg.results.review_anchors import ClipIndex, match_anchor, translate_class_keys
from vcoseg.results.review_file import (
    CORRECTIONS_FILENAME,
    ClassCorrection,
    Correction,
    Review,
    read_corrections,
)
from vcoseg.results.review_video import CorrectedFramesFile, Decision, correct_video
from vcoseg.results.video import VideoResult

_MAX_LISTED_CORRECTIONS = 10

logger = logging.getLogger(__name__)


class Target(NamedTuple):
    """What a correction applies to. A later correction of the same target replaces an earlier one."""

    video_name: str
    track_id: int | None
    frames: tuple[int, int] | None


def get_class_keys(prediction: ResultManifest, label: str | None) -> dict[int, str]:
    """Return the key of each class id. In the group `label` of a batch, only the classes of a label have one."""
    if label is not None:
        return dict.fromkeys(get_label_class_ids(prediction), label)
    return assign_distinct_names({item.id: item.name for item in prediction.classes}, prediction.task)


def compute_class_names(keys: Iterable[str], classes: Iterable[ClassCorrection]) -> dict[str, str]:
    """Return the corrected name of each key. Classes of equal name are one."""
    corrections, names = {item.class_key: item for item in classes}, {}
    for key in keys:
        chain = [key]
        while (item := corrections.get(chain[-1])) and item.merge_into and item.merge_into not in chain:
            chain.append(item.merge_into)
        names[key] = (item and item.name) or chain[-1]
    return names


def iter_class_keys(corrections: Iterable[Correction]) -> Iterator[str]:
    """Yield the classes that tracks were moved to or accepted in."""
    for item in corrections:
        if item.decision in (None, "accept"):
            yield from filter(None, (item.class_key, *(anchor.class_key for anchor in item.anchors or ())))


def resolve_correction(correction: Correction, clips: ClipIndex) -> Iterator[tuple[Target, Decision]]:
    """Yield each clip or track of a prediction that an anchored correction applies to."""
    for video in clips.find_videos(correction.clip, correction.fingerprint):
        reviewed = {
            track_id: anchor.class_key
            for anchor in correction.anchors or ()
            for track_id in match_anchor(video, anchor)
        }
        is_accepted = correction.decision != "reject"
        if correction.track is None and correction.decision in (None, "accept") and not reviewed and video.tracks:
            continue  # the reviewer saw none of these tracks
        for track_id in (None,) if correction.track is None else reviewed:
            decision = Decision(track_id, correction.frames, is_accepted, correction.class_key, reviewed)
            yield Target(video.name, track_id, correction.frames), decision


def apply_corrections(prediction: ResultManifest, review: Review) -> ResultManifest:
    keys = get_class_keys(prediction, review.label)
    review = translate_class_keys(review, prediction, keys)
    decisions, unmatched = _collect_decisions(prediction, review)
    names = compute_class_names([*keys.values(), *iter_class_keys(review.corrections)], review.classes)
    merged_keys = {item.class_key for item in review.classes if item.merge_into}
    ids: dict[str, int] = {}  # by corrected name: that of the class that had the name, or that others merge into
    for class_id, key in sorted(keys.items(), key=lambda item: (names[item[1]] != item[1], item[1] in merged_keys)):
        ids.setdefault(names[key], class_id)
    corrected_ids = {class_id: ids[names[key]] for class_id, key in keys.items() if names[key] != key}
    new_classes: dict[int, str] = {}
    first_new_id = max((item.id for item in prediction.classes), default=0) + 1

    def get_class_id(predicted_id: int, key: str | None) -> int:
        if key is None or key == keys.get(predicted_id):
            return corrected_ids.get(predicted_id, predicted_id)
        if names[key] not in ids:
            ids[names[key]] = first_new_id + len(new_classes)
            new_classes[ids[names[key]]] = key
        return ids[names[key]]

    videos = tuple(
        correct_video(
            video,
            decisions[video.name],
            get_class_id,
            _select_movable_tracks(video, keys, review.label),
            _describe_decisions(decisions[video.name], names),
        )
        if decisions[video.name] or any(track.class_id in corrected_ids for track in video.tracks)
        else video
        for video in prediction.videos
    )
    class_names = {class_id: name for name, class_id in ids.items() if name != keys.get(class_id)}
    unmatched += [
        f"the name {item.name}" for item in review.classes if item.name and item.members and item.class_key not in names
    ]
    applied = AppliedReview(
        prediction.classes, review.label, review.classes, class_names, corrected_ids, new_classes, tuple(unmatched)
    )
    classes = summarize_classes(videos, {item.id: item.name for item in prediction.classes} | class_names)
    return dataclasses.replace(prediction, classes=classes, videos=videos, review=applied)


def _collect_decisions(prediction: ResultManifest, review: Review) -> tuple[dict[str, list[Decision]], list[str]]:
    """Return the decisions in effect by video name, and a description of each correction whose tracks are gone."""
    clips, latest, unmatched = ClipIndex(prediction.videos), dict[Target, Decision](), []
    for correction in review.corrections:
        resolved = list(resolve_correction(correction, clips))
        if not resolved and correction.decision != "restore" and clips.find_videos(correction.clip, None):
            unmatched.append(correction.clip + (f", track {correction.track}" if correction.track else ""))
        for target, decision in resolved:
            latest.pop(target, None)
            if correction.decision != "restore":
                latest[target] = decision
    decisions = defaultdict(list)
    for target, decision in latest.items():
        decisions[target.video_name].append(decision)
    return decisions, unmatched


def _select_movable_tracks(video: VideoResult, keys: Mapping[int, str], label: str | None) -> list[int]:
    """A move of a clip applies to all its tracks or, in a batch, to those of its label, or else those of no label."""
    if label is None:
        return [track.id for track in video.tracks]
    label_tracks = [track.id for track in video.tracks if keys.get(track.class_id) == label]
    return label_tracks or [track.id for track in video.tracks if track.class_id not in keys]


def _describe_decisions(decisions: Sequence[Decision], names: Mapping[str, str]) -> str:
    if len(decisions) != 1 or decisions[0].track_id or decisions[0].frames:
        return "corrected" if decisions else ""
    if key := decisions[0].class_key:
        return f"moved to {names[key]}"
    return "accepted" if decisions[0].is_accepted else "rejected"


def get_prediction[T: ResultManifest](result: T) -> T:
    """Return the result without its corrections."""
    if result.review.predicted_classes is None:
        return result
    videos = tuple(map(get_predicted_video, result.videos))
    return dataclasses.replace(result, classes=result.review.predicted_classes, videos=videos, review=AppliedReview())


def get_predicted_video(video: VideoResult) -> VideoResult:
    return video.file.prediction if isinstance(video.file, CorrectedFramesFile) else video


def get_decisions(video: VideoResult) -> Sequence[Decision]:
    return video.file.decisions if isinstance(video.file, CorrectedFramesFile) else ()


def get_rejected_frames(video: VideoResult) -> frozenset[int]:
    """Return the frames that were rejected or lost an instance, which therefore are not known to be background."""
    return video.file.rejected_frames if isinstance(video.file, CorrectedFramesFile) else frozenset()


def is_confirmed(video: VideoResult) -> bool:
    """Whether a review accepted any part of the video."""
    return any(decision.is_accepted for decision in get_decisions(video))


def describe_review(video: VideoResult) -> str:
    """Return "accepted", "rejected", "moved to NAME", "corrected" or, if the video has no decision, ""."""
    return video.file.description if isinstance(video.file, CorrectedFramesFile) else ""


def correct_categories(
    result: ResultManifest, names: Sequence[str], categories: Mapping[int, int]
) -> tuple[list[str], dict[int, int]]:
    """Correct the names of a prediction's export categories, and the category id, from 1, of each class id."""
    review = result.review
    class_names = {class_id: names[category - 1] for class_id, category in categories.items()} | review.class_names
    merged = {categories[old] for old, new in review.class_ids.items() if old != new and old in categories}
    renamed = {categories[class_id]: name for class_id, name in review.class_names.items() if class_id in categories}
    kept = (renamed.get(category, name) for category, name in enumerate(names, start=1) if category not in merged)
    class_names = {key: name for key, name in class_names.items() if review.class_ids.get(key, key) == key}
    new_categories = {name: index for index, name in enumerate(dict.fromkeys([*kept, *class_names.values()]), start=1)}
    return list(new_categories), {class_id: new_categories[name] for class_id, name in class_names.items()}


def list_reviewed_groups(directory: Path) -> list[Path]:
    """Return the result directories within a batch's that hold corrections."""
    patterns = f"*/{CORRECTIONS_FILENAME}", f"{OTHER_LABELS_DIRECTORY}/*/{CORRECTIONS_FILENAME}"
    return [path.parent for pattern in patterns for path in sorted(directory.glob(pattern))]


def read_label_names(directory: Path, labels: Iterable[str]) -> dict[str, str]:
    """Return the corrected name of each of a batch's `labels`, then of each label that a review added."""
    classes = read_corrections(directory).classes
    reviews = map(read_corrections, list_reviewed_groups(directory))
    used_keys = dict.fromkeys(key for review in reviews for key in iter_class_keys(review.corrections))
    added_keys = (item.class_key for item in classes if item.class_key in used_keys)  # in the order of their addition
    return compute_class_names([*labels, *added_keys, *used_keys], classes)


def warn_unmatched_corrections(result: ResultManifest) -> None:
    if unmatched := result.review.unmatched:
        remainder = len(unmatched) - _MAX_LISTED_CORRECTIONS
        logger.warning(
            "these corrections in %s are kept but have no effect, because their tracks are not in the result: %s%s",
            result.videos[0].directory / CORRECTIONS_FILENAME,
            "; ".join(unmatched[:_MAX_LISTED_CORRECTIONS]),
            f" and {remainder} more" if remainder > 0 else "",
        )
