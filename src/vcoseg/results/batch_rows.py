"""Create and rank the rows of a batch's table."""

import itertools
from collections.abc import Iterable, Mapping, Sequence

from vcoseg.results.batch_clips import GroupResults
from vcoseg.results.batch_table import FAILED, UNCHECKED, Row, get_excerpt, get_label_class_ids, is_unchecked
from vcoseg.results.manifest import ResultManifest
from vcoseg.results.review import describe_review, get_predicted_video
from vcoseg.results.schema import Span, Status, merge_spans
from vcoseg.results.video import VideoResult
from vcoseg.video.label_list import LabeledClip


def create_rows(clips: Mapping[str, LabeledClip], group: GroupResults | None, cause: str) -> list[Row]:
    """Return the row of each named clip, from the prediction. One that the group's result lacks failed with `cause`."""
    rows = {}
    if group:
        prediction, by_excerpt = group.get_prediction(), {clip.excerpt: clip for clip in clips.values()}
        unchecked = is_unchecked(prediction.result)
        for video in group.result.videos:
            if clip := by_excerpt.get(get_excerpt(group.result, video)):
                rows[clip] = _create_row(clip, video, prediction, unchecked)
    return [rows.get(clip) or _create_failed_row(clip, name, cause) for name, clip in clips.items()]


def _create_row(clip: LabeledClip, corrected: VideoResult, prediction: GroupResults, unchecked: bool) -> Row:
    video, result = get_predicted_video(corrected), prediction.result
    tracks = [track for track in video.tracks if track.class_id in get_label_class_ids(result)]
    track_spans = [span for track in tracks for span in track.spans]
    spans = merge_spans(track_spans)
    first, last = (spans[0].start_seconds, spans[-1].end_seconds) if spans else (None, None)
    confidence = max((track.confidence for track in tracks), default=0.0)
    status: str = Status.HOLDS_SOMETHING_ELSE if video.tracks and not tracks else video.status
    doubt, notes = None, [*video.warnings]
    if unchecked and status != Status.UNREADABLE:
        status = UNCHECKED
        notes.append("its label has no other distinct, readable clip; add one, or confirm it with a hint")
    elif status != Status.UNREADABLE:
        has_reference = result.classes or result.text_queries
        doubt = _compute_mislabel_score(video, bool(tracks), confidence) if has_reference else 0.5
    if not result.classes and not unchecked:
        notes.append(
            "no clip of its group matches the text" if result.text_queries else "its group has nothing in common"
        )
    other = prediction.select_other_tracks(video)
    holds = tuple(dict.fromkeys(prediction.other_labels[t.class_id] for t in other.tracks)) if other else ()
    if doubt is not None and not tracks and (names := holds or _name_subjects(video, result)):
        notes.insert(0, f"it holds {', '.join(names)}")
    return Row(
        *(clip.label, video.name, str(clip.path), clip.split, str(status), doubt, confidence, first, last),
        *(count_max_overlap(track_spans), "; ".join(notes), holds, clip.start_seconds, clip.end_seconds),
        review=describe_review(corrected),
    )


def _name_subjects(video: VideoResult, result: ResultManifest) -> tuple[str, ...]:
    """Return the names of the video's classes, or else that of its best rejected candidate, if it is foreground."""
    class_ids = {track.class_id for track in video.tracks}
    names = [item.name for item in result.classes if item.id in class_ids]
    if video.status is Status.HOLDS_SOMETHING_ELSE:
        names += [candidate.name for candidate in video.passed_over[:1]]
    return tuple(dict.fromkeys(filter(None, names)))


def _create_failed_row(clip: LabeledClip, name: str, cause: str) -> Row:
    identifiers, bounds = (clip.label, name, str(clip.path), clip.split), (clip.start_seconds, clip.end_seconds)
    return Row(*identifiers, FAILED, None, 0.0, None, None, 0, cause, (), *bounds)


def rank_rows(rows: Iterable[Row]) -> tuple[Row, ...]:
    return tuple(sorted(rows, key=lambda row: (row.doubt is None, -(row.doubt or 0), row.label, row.name)))


def _compute_mislabel_score(video: VideoResult, is_found: bool, confidence: float) -> float:
    """Return a score above 0.5 if the clip lacks its group's class, and at most 0.5 if it contains it."""
    similarity = min(max(video.likeness or 0, 0), 0.99)
    return round((2 - confidence - similarity) / 4 if is_found else 1 - similarity / 2, 3)


def count_max_overlap(spans: Sequence[Span]) -> int:
    """Return the highest number of spans that contain one frame."""
    changes = sorted([*((span.start_frame, 1) for span in spans), *((span.end_frame, -1) for span in spans)])
    return max(itertools.accumulate(change for _, change in changes), default=0)
