"""Reopen the video that a result was computed from."""

from pathlib import Path

from vcoseg.errors import InputError, format_option
from vcoseg.results.manifest import ResultManifest
from vcoseg.results.output_directory import OutputDirectory
from vcoseg.results.provenance import is_same_source
from vcoseg.results.time_ranges import get_video_range
from vcoseg.results.video import VideoResult
from vcoseg.video.inputs import Unreadable, try_open_source
from vcoseg.video.source import Source, Timeline
from vcoseg.video.timeline_cache import load_timeline


def reopen_source(video: VideoResult, manifest: ResultManifest) -> tuple[Source, Timeline]:
    """Open the video's input. Raises `InputError` if it is missing, or is not the one that was segmented."""
    if (content := video.get_input()) is None:
        remedy = f"result.with_videos({{{video.name!r}: array}})"
        raise InputError(f"{video.name} was an array, whose frames are not saved; supply them with {remedy}")
    description = content if isinstance(content, Path) else f"the array {video.name}"
    source = try_open_source(content, manifest.options["fps"])
    if isinstance(source, Unreadable):
        raise InputError(f"this requires the frames of {description}: {source.cause}")
    if is_same_source(video, source, manifest):
        cache = OutputDirectory(video.directory).cache
        timeline = load_timeline(source, cache, get_video_range(manifest.options, video.name))
        if timeline.frame_count == video.frames:
            return source, timeline
    option = format_option("overwrite", True)
    raise InputError(f"{description} is no longer the video that was segmented; run again with {option}")
