"""The sentences that summarize a result or batch, in the terminal and in the reports."""

from collections.abc import Sequence

from vcoseg.results.batch_table import FAILED, UNCHECKED, BatchManifest, Row
from vcoseg.results.class_names import assign_distinct_names
from vcoseg.results.manifest import ResultManifest
from vcoseg.results.review import get_prediction
from vcoseg.results.schema import ClosestMatch, Span, Status

STATUS_TEXT = {status.value: status.value.replace("_", " ") for status in Status}
STATUS_TEXT |= {UNCHECKED: "unchecked", FAILED: "group failed"}

_MAX_SPANS = 3
_MAX_CLASSES = 5
_MISLABEL_THRESHOLD = 0.5


def format_summary(manifest: ResultManifest) -> str:
    if manifest.options.get("discover"):
        return _format_discovery_summary(manifest)
    if manifest.text_queries:
        return _format_text_query_summary(manifest)
    names = format_class_names(manifest)
    return f"{_format_outcome(manifest)}: {names}." if names else f"{_format_outcome(manifest)}."


def _format_outcome(manifest: ResultManifest) -> str:
    video_count = len(manifest.videos)
    found_count = sum(video.status is Status.FOUND for video in manifest.videos)
    ratio = f"{found_count} of {format_count(video_count, 'video')}"
    if not found_count and manifest.review.predicted_classes:
        return "The review rejected everything that was found"
    if manifest.options.get("example"):
        return f"Found the example's {manifest.task} in {ratio}"
    if manifest.options.get("like"):
        return f"Found the marked {manifest.task} in {ratio}"
    if video_count == 1:
        return "Found the main object" if found_count else "Found no object that moves or is a clear subject"
    if not found_count:
        return "Nothing in common"
    if len(manifest.classes) > 1:
        return f"Found {len(manifest.classes)} common {manifest.task}s in {ratio}"
    return f"Found a common {manifest.task} in {ratio}"


def _format_discovery_summary(manifest: ResultManifest) -> str:
    videos, names = format_count(len(manifest.videos), "video"), get_class_names(manifest)
    if not (classes := sorted(manifest.classes, key=lambda item: -len(item.videos))):
        return f"Found no {manifest.task} in {videos}."
    counts = ", ".join(f"{names[item.id]} ({len(item.videos):,})" for item in classes[:_MAX_CLASSES])
    remainder = f" and {len(classes) - _MAX_CLASSES} more" if len(classes) > _MAX_CLASSES else ""
    found_count, noun = sum(bool(video.tracks) for video in manifest.videos), "classes" if classes[1:] else "class"
    return f"Found {len(classes):,} {noun} in {found_count:,} of {videos}: {counts}{remainder}."


def _format_text_query_summary(manifest: ResultManifest) -> str:
    names, sentences = get_class_names(manifest), []
    if counts := [f"{names[common_class.id]} in {len(common_class.videos)}" for common_class in manifest.classes]:
        counts[0] += f" of {format_count(len(manifest.videos), 'video')}"
        sentences.append(f"Found {', '.join(counts)}.")
    prediction = get_prediction(manifest)
    if unmatched := [f'"{text}"' for text in manifest.text_queries if not prediction.get_text_class(text)]:
        sentences.append(f"Nothing matches {' or '.join(unmatched)}.")
    return " ".join(sentences) or f"{_format_outcome(manifest)}."


def get_class_names(manifest: ResultManifest) -> dict[int, str]:
    """Return a distinct name for each class id."""
    return assign_distinct_names({item.id: item.name for item in manifest.classes}, manifest.task)


def format_class_names(manifest: ResultManifest, video_name: str | None = None) -> str:
    """List the classes of one video, or of all. The text is empty if no class of the result has a name."""
    if not any(common_class.name for common_class in manifest.classes):
        return ""
    names = get_class_names(manifest)
    return ", ".join(names[item.id] for item in manifest.classes if video_name is None or video_name in item.videos)


def format_closest_match(manifest: ResultManifest) -> str:
    """Name the closest pair and why it was rejected, or return an empty string if the result has none."""
    if not (match := manifest.closest_match):
        return ""
    pairs = zip(match.videos, match.candidates, strict=True)
    candidates = " and ".join(f"{name} (frame {candidate.frame})" for name, candidate in pairs)
    return f"The closest were {candidates}: {_format_rejection_cause(match, manifest)}."


def _format_rejection_cause(match: ClosestMatch, manifest: ResultManifest) -> str:
    if match.likeness < match.needed_likeness:
        return f"their likeness is {match.likeness:.2f}; {match.needed_likeness:.2f} is required"
    if match.video_count is None or match.needed_video_count is None:
        return f"they match, but too briefly or in too few of the {len(manifest.videos)} videos"
    if match.video_count < match.needed_video_count:
        ratio = f"{match.video_count} of {len(manifest.videos)} videos"
        return f"they match, but in {ratio}; {match.needed_video_count} are required"
    return "they match, but too briefly or too weakly to form a class"


def format_full_summary(manifest: ResultManifest) -> str:
    return f"{format_summary(manifest)} {format_closest_match(manifest)}".strip()


def select_mislabeled_rows(batch: BatchManifest) -> list[Row]:
    return [row for row in batch.rows if (row.doubt or 0) > _MISLABEL_THRESHOLD and not row.review]


def format_batch_sentences(batch: BatchManifest) -> list[str]:
    """Return a headline that counts only the checked clips, then a sentence for each cause of a missing check."""
    checked_count = sum(row.doubt is not None for row in batch.rows)
    sentences = [
        f"{len(select_mislabeled_rows(batch)):,} of {format_count(checked_count, 'checked clip')} may be mislabeled."
        if checked_count
        else "No clip could be checked."
    ]
    if reviewed_count := sum(bool(row.review) for row in batch.rows):
        sentences.append(f"{format_count(reviewed_count, 'clip')} reviewed.")
    if unchecked_count := sum(row.status == UNCHECKED and not row.review for row in batch.rows):
        sentences.append(f"{format_count(unchecked_count, 'clip')} unchecked: a label needs 2 distinct readable clips.")
    if batch.failures:
        sentences.append(f"{format_count(len(batch.failures), 'clip')} unreadable or in a failed group.")
    return sentences


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def format_spans(spans: Sequence[Span]) -> str:
    ranges = (
        f"{format_timestamp(span.start_seconds)}-{format_timestamp(span.end_seconds)}" for span in spans[:_MAX_SPANS]
    )
    return ", ".join(ranges) + (f" and {len(spans) - _MAX_SPANS} more" if len(spans) > _MAX_SPANS else "")


def format_timestamp(seconds: float) -> str:
    minutes, hundredths = divmod(round(seconds * 100), 6000)
    return f"{minutes}:{hundredths / 100:05.2f}"
