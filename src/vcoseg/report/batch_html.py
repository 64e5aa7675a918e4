"""A batch's `report.html`: its clips by descending doubt. The page renders one page of rows at a time."""

from pathlib import Path
from typing import Any

from vcoseg.report.html import REPORT_FILENAME
from vcoseg.report.messages import format_batch_sentences
from vcoseg.report.page_data import create_class_data, create_clip_data, create_decision_data, create_track_data
from vcoseg.report.templating import compute_anchor, path_to_url, write_template
from vcoseg.results.batch_clips import GroupResults, read_groups
from vcoseg.results.batch_table import FAILED, BatchManifest, Row
from vcoseg.results.other_labels import OTHER_LABELS_DIRECTORY
from vcoseg.results.review import read_label_names
from vcoseg.results.review_file import ClassCorrection, read_corrections
from vcoseg.results.video import VideoResult


def write_batch_report(batch: BatchManifest, directory: Path, batch_directory: Path) -> None:
    """Write the page into `directory`, from the results of the groups in `batch_directory`."""
    groups, folders = read_groups(batch.groups, batch_directory), {group.label: group.folder for group in batch.groups}
    predictions = {label: group.get_prediction() for label, group in groups.items()}
    videos = {(label, video.name): video for label, group in groups.items() for video in group.result.videos}

    def create_row_data(row: Row) -> dict[str, Any]:
        clip: dict[str, Any] = {"name": row.name, "tracks": [], "decisions": [], "player": None}
        if row.status != FAILED and (video := videos.get((row.label, row.name))):
            folder, anchor = folders[row.label], compute_anchor(row.name)
            clip = _create_clip_data(video, groups[row.label], predictions[row.label], folder)
            clip["url"] = f"./{path_to_url(folder)}/{REPORT_FILENAME}#{anchor}"
            if row.holds:
                clip["holdsUrl"] = f"./{OTHER_LABELS_DIRECTORY}/{path_to_url(folder)}/{REPORT_FILENAME}#{anchor}"
        details = {"label": row.label, "status": row.status, "doubt": row.doubt, "holds": row.holds}
        found = row.first_seconds, row.last_seconds, row.most_instances, row.confidence
        return clip | details | {"found": found, "warnings": [row.note] if row.note else []}

    classes = map(ClassCorrection, read_label_names(batch_directory, folders))
    data = {
        "task": batch.task,
        "isBatch": True,
        "classes": create_class_data(classes, read_corrections(batch_directory, batch.task).classes),
        "clips": list(map(create_row_data, batch.rows)),
    }
    write_template(
        directory / REPORT_FILENAME, "batch.html", batch=batch, sentences=format_batch_sentences(batch), data=data
    )


def _create_clip_data(video: VideoResult, group: GroupResults, prediction: GroupResults, folder: str) -> dict[str, Any]:
    """Return a clip with its tracks of other labels, whose ids the page negates to keep them distinct."""
    clip = create_clip_data(group.result, video, prediction.labels, f"{folder}/")
    if other := prediction.select_other_tracks(video):
        for track in other.tracks:
            data = create_track_data(other, track, prediction.other_labels)
            clip["tracks"].append(data | {"id": -track.id, "classId": None, "color": "#97a5b4"})
    if other := group.select_other_tracks(video):
        decisions = (item for item in create_decision_data(other) if item["track"])
        clip["decisions"] += [item | {"track": -item["track"], "reviewedTracks": {}} for item in decisions]
    return clip
