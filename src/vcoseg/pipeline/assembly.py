"""Join the segmented chunks of a video into its frames file, and derive its tracks and spans."""

import dataclasses
import shutil
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from vcoseg.index.store import TrackIndex, concatenate_indices, read_index, select_rows
from vcoseg.methods.base import VideoMatch
from vcoseg.ops.images import Size
from vcoseg.pipeline.job import Job
from vcoseg.pipeline.tasks import SegmentedChunk
from vcoseg.results.frames import Frame, FramesFile, decode_frame, write_frames
from vcoseg.results.manifest import get_frames_filename
from vcoseg.results.schema import Status, Track, frames_to_spans
from vcoseg.results.video import VideoResult
from vcoseg.video.inputs import Unreadable
from vcoseg.video.metadata import read_metadata
from vcoseg.video.source import Source, Timeline


def assemble_video(
    name: str, source: Source, timeline: Timeline, match: VideoMatch, chunks: Sequence[SegmentedChunk], directory: Path
) -> tuple[VideoResult, dict[int, int]]:
    """Write the video's frames file and sidecar files into `directory`. `chunks` are in ascending order.

    Also returns the id of each of the method's track numbers that is visible.
    """
    seconds = timeline.seconds.tolist()
    track_ids: dict[int, int] = {}
    frames_by_track: defaultdict[int, list[int]] = defaultdict(list)

    def iter_frames() -> Iterator[Frame]:
        segmented_frames = (frame for chunk in chunks for frame in _read_frames(chunk, source.size_wh))
        next_frame = next(segmented_frames, None)
        for index in range(timeline.frame_count):
            instances = []
            if next_frame and next_frame.index == index:
                for instance in next_frame.instances:
                    frames_by_track[instance.track_id].append(index)
                    track_id = track_ids.setdefault(instance.track_id, len(track_ids) + 1)
                    instances.append(dataclasses.replace(instance, track_id=track_id))
                next_frame = next(segmented_frames, None)
            yield Frame(index, seconds[index], source.size_wh, tuple(sorted(instances, key=lambda i: i.track_id)))

    file = FramesFile(directory / get_frames_filename(name), source.size_wh)
    write_frames(file.path, iter_frames())
    tracks = tuple(
        Track(
            track_id,
            match.tracks[key].class_id,
            round(match.tracks[key].confidence, 3),
            frames_to_spans(frames_by_track[key], seconds),
        )
        for key, track_id in track_ids.items()
    )
    video = VideoResult(
        name=name,
        path=str(source.path) if source.path else None,
        frames=timeline.frame_count,
        width=source.size_wh[0],
        height=source.size_wh[1],
        status=Status.FOUND if tracks else Status.HOLDS_SOMETHING_ELSE if match.has_foreground else Status.EMPTY,
        confidence=max((track.confidence for track in tracks), default=0.0),
        likeness=None if match.similarity is None else round(match.similarity, 3),
        warnings=(*timeline.warnings, *match.warnings),
        spans=frames_to_spans(sorted(set().union(*frames_by_track.values())), seconds),
        tracks=tracks,
        passed_over=tuple(match.rejected_candidates),
        side_files=tuple(file for chunk in chunks for file in _copy_sidecars(chunk, name, directory)),
        file=file,
        fingerprint=source.fingerprint,
        capture_time=read_metadata(source).capture_time,
        shot_boundaries=tuple(match.shot_boundaries),
        still_ranges=tuple(match.still_ranges),
    )
    return video, track_ids


def _read_frames(chunk: SegmentedChunk, size_wh: Size) -> list[Frame]:
    with np.load(chunk.frames_path) as arrays:
        return [decode_frame(line, size_wh) for line in arrays["lines"].tobytes().splitlines()]


def _copy_sidecars(chunk: SegmentedChunk, video_name: str, directory: Path) -> Iterator[str]:
    for name, path in chunk.sidecar_paths.items():
        file = f"{name}/{video_name}/{chunk.start_frame:07d}.npz"
        (directory / file).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, directory / file)
        yield file


def assemble_unreadable_video(name: str, source: Source | Unreadable, cause: str, directory: Path) -> VideoResult:
    file = FramesFile(directory / get_frames_filename(name), (0, 0))
    write_frames(file.path, [])
    path = str(source.path) if source.path else None
    fingerprint = None if isinstance(source, Unreadable) else source.fingerprint
    return VideoResult(name, path, 0, 0, 0, Status.UNREADABLE, 0.0, None, (cause,), (), (), (), (), file, fingerprint)


def assemble_index(
    job: Job,
    index: TrackIndex | None,
    assembled: Sequence[tuple[VideoResult, Mapping[int, int]]],
    timelines: Mapping[str, Timeline],
    revisions: dict[str, str],
) -> TrackIndex | None:
    """Complete the method's index with the new videos' track ids and times, and append it to that of `job.base`."""
    parts = []
    if job.base and job.classes_directory:
        base, paths = read_index(job.classes_directory), {video.name: video.path for video in job.base.videos}
        metadata = dataclasses.replace(base.metadata, videos=tuple((n, paths[n]) for n, _ in base.metadata.videos))
        parts.append(dataclasses.replace(base, metadata=metadata))
    if index:
        numbers = {name: number for number, (name, _) in enumerate(index.metadata.videos)}
        offsets = np.searchsorted(index.rows["video"], np.arange(len(numbers) + 1))
        readable = [(video, track_ids) for video, track_ids in assembled if video.status is not Status.UNREADABLE]
        sources = [job.originals[video.name] for video, _ in readable]  # a copy repeats the rows of its original
        selections = [np.arange(*offsets[numbers[name] : numbers[name] + 2]) for name in sources]
        blocks = [index.rows[selection] for selection in selections]
        for number, (rows, name, (_, track_ids)) in enumerate(zip(blocks, sources, readable, strict=True)):
            rows["video"], rows["track_id"] = number, [track_ids.get(key, 0) for key in rows["track_id"].tolist()]
            rows["start_seconds"], rows["end_seconds"] = timelines[name].seconds[
                [rows["start_frame"], rows["end_frame"]]
            ]
        videos = tuple((video.name, video.path) for video, _ in readable)
        metadata = dataclasses.replace(index.metadata, videos=videos, models=revisions)
        embeddings = select_rows(index.embeddings, np.concatenate(selections))
        parts.append(TrackIndex(metadata, np.concatenate(blocks), embeddings, index.saved_classes))
    return concatenate_indices(parts) if parts else None
