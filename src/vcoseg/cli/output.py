"""The summaries and tables that commands print when they finish."""

import json
import logging
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from rich.console import Console
from rich.table import Table
from rich.text import Text

from vcoseg.api.result import Result
from vcoseg.io.text import escape_control_characters
from vcoseg.report import messages
from vcoseg.report.html import REPORT_FILENAME
from vcoseg.results.batch_table import FAILED
from vcoseg.results.output_directory import MANIFEST_FILENAME
from vcoseg.results.schema import SearchHit, Status

if TYPE_CHECKING:
    from vcoseg.api.batch_result import Batch
    from vcoseg.evaluation.scoring import Evaluation

logger = logging.getLogger(__name__)

_MAX_CLIP_ROWS = 10
_STATUS_COLORS = {Status.FOUND: "green", Status.UNREADABLE: "red", FAILED: "red"}


def print_line(line: str) -> None:
    print(escape_control_characters(line))


def print_summary(result: Result) -> None:
    for video in result.videos:
        for warning in video.warnings:
            logger.warning("%s: %s", video.path or video.name, warning)
    (_print_classes if result.options.get("discover") else _print_videos)(result)
    print_line(messages.format_full_summary(result))
    _print_paths("Result", result.folder / MANIFEST_FILENAME)
    if (visits_path := result.folder / "visits" / "visits.csv").is_file():
        print_line(f"Visits: {visits_path}")


def _print_classes(result: Result) -> None:
    """Print a row for each class, then one for each status of the videos without a class."""
    names = messages.get_class_names(result)
    track_counts = Counter(track.class_id for video in result.videos for track in video.tracks)
    rows: list[Sequence[str | Text]] = [
        (str(item.id), names[item.id], f"{len(item.videos):,}", f"{track_counts[item.id]:,}", f"{item.confidence:.2f}")
        for item in result.classes
    ]
    counts = Counter(video.status for video in result.videos if not video.tracks)
    rows += [("", _format_status(status), f"{counts[status]:,}") for status in Status if counts[status]]
    _print_table(("id", "class", "videos", "tracks", "confidence"), rows, text_column_count=2)


def _print_videos(result: Result) -> None:
    rows: list[Sequence[str | Text]] = []
    headings = ["video", "result", "when", *(["class"] if messages.format_class_names(result) else [])]
    for video in result.videos:
        texts = filter(None, (messages.format_spans(video.spans), messages.format_class_names(result, video.name)))
        details = *texts, str(len(video.tracks)), f"{video.confidence:.2f}"
        rows.append((video.name, _format_status(video.status), *(details if video.tracks else ())))
    _print_table((*headings, "tracks", "confidence"), rows, text_column_count=len(headings))


def print_hits(hits: Sequence[SearchHit], *, as_json: bool) -> None:
    if as_json:
        print(json.dumps(list(map(vars, hits)), indent=1))
    elif hits:
        headings = ["video", *["label"] * bool(hits[0].label)]
        rows = (
            (
                *filter(None, (hit.video, hit.label)),
                *map(messages.format_timestamp, (hit.start_seconds, hit.end_seconds)),
                str(hit.track_id or "-"),
                f"{hit.score:.3f}",
            )
            for hit in hits
        )
        _print_table((*headings, "start", "end", "track", "score"), rows, text_column_count=len(headings))
    else:
        print_line("There are no tracks to search.")


def print_batch(batch: Batch) -> None:
    from vcoseg.api.batch import TABLE_FILENAME

    for group in batch.groups:
        if group.error:
            logger.warning("group %s failed: %s", group.label, group.error)
    for row in batch.rows:
        if row.note and row.status != FAILED:
            logger.warning("%s: %s", row.path, row.note)
    if mislabeled := messages.select_mislabeled_rows(batch)[:_MAX_CLIP_ROWS]:
        rows = ((row.label, row.name, _format_status(row.status), f"{row.doubt:.2f}") for row in mislabeled)
        _print_table(("label", "clip", "result", "doubt"), rows, text_column_count=3)
    print_line(" ".join(messages.format_batch_sentences(batch)))
    _print_paths("Table", batch.folder / TABLE_FILENAME)


def print_evaluation(evaluation: Evaluation) -> None:
    for name in evaluation.without_truth:
        logger.warning("%s has no ground truth, and was skipped", name)
    metrics = [name for name, value in vars(evaluation.overall).items() if value is not None]
    rows = (
        (name, *("-" if (value := getattr(scores, metric)) is None else f"{value:.3f}" for metric in metrics))
        for name, scores in (*evaluation.videos.items(), ("overall", evaluation.overall))
    )
    _print_table(("video", *metrics), rows, text_column_count=1)


def _print_paths(title: str, path: Path) -> None:
    """Print `path`, and the report in the same directory if there is one."""
    print_line(f"{title}: {path}")
    if (report_path := path.with_name(REPORT_FILENAME)).is_file():
        print_line(f"Report: {report_path}")


def _print_table(headings: Sequence[str], rows: Iterable[Sequence[str | Text]], text_column_count: int) -> None:
    table = Table(box=None, pad_edge=False, header_style="bold")
    for index, heading in enumerate(headings):
        table.add_column(heading, overflow="fold", justify="left" if index < text_column_count else "right")
    for row in rows:
        table.add_row(*(Text(escape_control_characters(cell)) if isinstance(cell, str) else cell for cell in row))
    console = Console(highlight=False)
    if not console.is_terminal:
        console.width = 500  # keeps each row of a log on one line
    console.print(table)


def _format_status(status: str) -> Text:
    return Text(messages.STATUS_TEXT[status], _STATUS_COLORS.get(status, "yellow"))
