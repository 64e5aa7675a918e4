"""A result's `report.html`. Its scripts render one page of clips at a time."""

from pathlib import Path

from vcoseg.hints import Hint
from vcoseg.report import thumbnails
from vcoseg.report.page_data import create_class_data, create_clip_data, supports_hints
from vcoseg.report.preview import get_preview_path
from vcoseg.report.templating import write_template
from vcoseg.results.manifest import ResultManifest
from vcoseg.results.review import get_class_keys, get_prediction
from vcoseg.results.review_anchors import create_class_members
from vcoseg.results.review_file import ClassCorrection

REPORT_FILENAME = "report.html"


def get_report_paths(video_name: str) -> tuple[str, str]:
    """Return the relative paths of a video's preview and of its thumbnail directory."""
    return get_preview_path(video_name), f"{thumbnails.THUMBNAIL_DIRECTORY}/{video_name}"


def write_report(manifest: ResultManifest, directory: Path) -> None:
    prediction = get_prediction(manifest)
    keys, members = get_class_keys(prediction, manifest.review.label), create_class_members(prediction)
    classes = (ClassCorrection(key, members=members[class_id]) for class_id, key in keys.items())
    reports_outliers = prediction.classes and not manifest.options.get("discover")
    write_template(
        directory / REPORT_FILENAME,
        "report.html",
        manifest=manifest,
        closest=[
            (video, thumbnail)
            for video in manifest.videos
            for thumbnail in thumbnails.select_closest_thumbnails(manifest, video)
        ],
        flagged_videos=[
            video for video in prediction.videos if video.warnings or (reports_outliers and not video.tracks)
        ],
        data={
            "task": manifest.task,
            "label": manifest.review.label,
            "supportsHints": supports_hints(manifest),
            "classes": create_class_data(classes, manifest.review.classes),
            "clips": [create_clip_data(manifest, video, keys) for video in manifest.videos],
        },
        Hint=Hint,
    )
