"""Write a downscaled video with mask overlays, and the report's thumbnails, in one decoding pass."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np

from vcoseg.execution.thread_pool import count_idle_workers
from vcoseg.ops.images import get_size, resize, scale_to_area
from vcoseg.report.overlays import ImageAndFrame, draw_supervoxels, draw_trajectories
from vcoseg.report.thumbnails import Thumbnail, ThumbnailWriter, save_image, select_thumbnails
from vcoseg.results.frames import Frame
from vcoseg.results.manifest import ResultManifest
from vcoseg.results.review import get_predicted_video
from vcoseg.results.supervoxels import SUPERVOXELS
from vcoseg.results.video import VideoResult
from vcoseg.video.encoder import PREVIEW, write_video
from vcoseg.video.source import Source, Timeline

_TRACK_COLORS = ((0, 235, 255), (255, 48, 108), (255, 204, 0), (80, 230, 100), (180, 110, 255), (255, 130, 30))
_MAX_PREVIEW_PIXELS = 480 * 270
_MAX_PANEL_PIXELS = 320 * 180
_MAX_STILL_PIXELS = 960 * 540
_TINT_OPACITY, _BACKGROUND_BRIGHTNESS = 0.2, 0.6


def get_track_color(track_id: int) -> tuple[int, int, int]:
    return _TRACK_COLORS[(track_id - 1) % len(_TRACK_COLORS)]


def draw_overlay(rgb: np.ndarray, frame: Frame) -> np.ndarray:
    """Return a copy of `rgb`, the frame at any size, with instances tinted and outlined and the background dimmed."""
    overlay = cv2.convertScaleAbs(rgb, alpha=_BACKGROUND_BRIGHTNESS if frame.instances else 1)
    for instance in frame.instances:
        color = get_track_color(instance.track_id)
        mask = cv2.resize(instance.region.view(np.uint8), get_size(rgb), interpolation=cv2.INTER_NEAREST_EXACT)
        tint_matrix = np.column_stack([np.eye(3) * (1 - _TINT_OPACITY), np.multiply(color, _TINT_OPACITY)])
        cv2.copyTo(cv2.transform(rgb, tint_matrix), mask, overlay)
        contours, _ = cv2.findContours(mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
        cv2.drawContours(overlay, contours, -1, color, 1, cv2.LINE_AA)
    return overlay


def get_preview_path(video_name: str) -> str:
    return f"previews/{video_name}.mp4"


def has_preview_videos(manifest: ResultManifest) -> bool:
    """A discovery without masks decodes no dense frames, so it has only thumbnails."""
    return manifest.has_masks or not manifest.options.get("discover")


def write_preview(
    manifest: ResultManifest, video: VideoResult, source: Source, timeline: Timeline, directory: Path
) -> None:
    """Write the preview and thumbnails of one video's prediction. `timeline` covers its analyzed frames."""
    video = get_predicted_video(video)
    has_panels = bool(video.get_sidecar_paths(SUPERVOXELS))
    pixel_count = min(_MAX_PANEL_PIXELS if has_panels else _MAX_PREVIEW_PIXELS, video.width * video.height)
    size_wh = scale_to_area(source.size_wh, pixel_count, multiple=2)
    poster, *thumbnails = select_thumbnails(manifest, video, timeline.first_frame)
    writer = ThumbnailWriter(thumbnails, directory)
    if not has_preview_videos(manifest):
        for rgb, frame in _read_thumbnail_frames([poster, *thumbnails], video, source, timeline):
            writer.add_frame(rgb, frame)
            if frame.index == poster.frame_index:
                save_image(draw_overlay(resize(rgb, size_wh), frame), directory / poster.path)
        return

    # A still range is one long frame, apart from the frames that its thumbnails show.
    is_shown = np.ones(video.frames, bool)
    for start, end in video.still_ranges:
        is_shown[start + 1 : end - 1] = False
    is_shown[[index for thumbnail in (poster, *thumbnails) for index in thumbnail.frame_indices]] = True
    offsets = np.flatnonzero(is_shown[timeline.first_frame : timeline.first_frame + timeline.frame_count])

    def iter_overlays() -> Iterator[ImageAndFrame]:
        for run in np.split(offsets + timeline.first_frame, np.flatnonzero(np.diff(offsets) > 1) + 1):
            images = source.read(timeline.slice_frames(run[0], run[-1] + 1), size_wh)
            for rgb, frame in zip(images, map(video.frame, run.tolist()), strict=False):
                writer.add_frame(rgb, frame)
                yield draw_overlay(rgb, frame), frame

    def iter_images() -> Iterator[np.ndarray]:
        overlays = draw_trajectories(iter_overlays(), video.iter_trajectories())
        for rgb, frame in draw_supervoxels(overlays, video.iter_supervoxels()) if has_panels else overlays:
            if frame.index == poster.frame_index:
                save_image(rgb, directory / poster.path)
            yield rgb

    path = directory / get_preview_path(video.name)
    write_video(path, iter_images(), timeline.seconds[[*offsets, -1]], PREVIEW, thread_count=1 + count_idle_workers())


def _read_thumbnail_frames(
    thumbnails: Sequence[Thumbnail], video: VideoResult, source: Source, timeline: Timeline
) -> Iterator[ImageAndFrame]:
    """Yield each frame that the thumbnails show once, with one seek per thumbnail."""
    size_wh = scale_to_area(source.size_wh, min(_MAX_STILL_PIXELS, video.width * video.height), multiple=2)
    remaining = {index for thumbnail in thumbnails for index in thumbnail.frame_indices}
    for thumbnail in sorted(thumbnails, key=lambda thumbnail: -len(thumbnail.frame_indices)):
        if indices := remaining.intersection(thumbnail.frame_indices):
            images = source.read(timeline.slice_frames(min(indices), max(indices) + 1), size_wh)
            yield from ((rgb, video.frame(index)) for index, rgb in enumerate(images, min(indices)) if index in indices)
            remaining -= indices
