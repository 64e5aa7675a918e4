"""The cached units of work. Each is picklable, and writes npz files atomically under the key of its input."""

import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from vcoseg.io.atomic import atomic_write, save_arrays
from vcoseg.io.cache import get_cache_path, is_valid_archive
from vcoseg.methods.base import ChangeStage, ChunkAnalysis, Method, QueryStage
from vcoseg.results.frames import Frame, Instance, encode_frame
from vcoseg.video.chunks import Chunk


class SegmentedChunk(NamedTuple):
    start_frame: int
    frames_path: Path
    """An npz file whose uint8 array `lines` has the JSON lines of the non-empty frames."""
    sidecar_paths: dict[str, Path]


def scan_block(stage: ChangeStage, key: str, block: Chunk, cache_directory: Path) -> tuple[list[list[int]], bool]:
    """Return the block's still ranges, and whether it is damaged."""
    path = get_cache_path(cache_directory, "change.npz", key, block.key)
    if not is_valid_archive(path):
        save_arrays(path, stage.scan_block(block), compress=False)
    with np.load(path) as arrays:
        return arrays["still_ranges"].tolist(), bool(arrays["is_damaged"])


def analyze_chunk(method: Method, chunk: Chunk, cache_directory: Path, shared_caches: Sequence[Path] = ()) -> Path:
    """Return the path of the chunk's analysis. If it is not cached, it is copied from `shared_caches` or computed."""
    path = get_cache_path(cache_directory, "analysis.npz", method.spec.analysis_key, chunk.key)
    if is_valid_archive(path):
        return path
    if cached_path := next(filter(is_valid_archive, (other / path.name for other in shared_caches)), None):
        with atomic_write(path) as partial_path:
            shutil.copyfile(cached_path, partial_path)
    else:
        save_arrays(path, method.analyze(chunk), compress=method.spec.cache_analysis)
    return path


def extend_analysis(stage: QueryStage, analysis: ChunkAnalysis, request: Any, cache_directory: Path) -> Path:
    path = get_cache_path(cache_directory, "query.npz", analysis.path.name, request)
    if not is_valid_archive(path):
        save_arrays(path, stage.extend_analysis(analysis, request))
    return path


def segment_chunk(
    method: Method, analysis: ChunkAnalysis, selection: Any, work_directory: Path, masks: bool
) -> SegmentedChunk:
    chunk = analysis.chunk
    path = get_cache_path(
        work_directory, "segmentation.npz", method.spec.segmentation_key, analysis.path.name, selection, masks
    )
    sidecar_paths = {name: path.with_suffix(f".{name}.npz") for name in method.spec.sidecar_directories}
    if not all(map(is_valid_archive, (path, *sidecar_paths.values()))):
        segmentation = method.segment(analysis, selection)
        for name, arrays in segmentation.sidecars.items():
            save_arrays(sidecar_paths[name], arrays)
        frames = (
            Frame(
                index,
                chunk.timeline.seconds[index - chunk.start_frame],
                chunk.source.size_wh,
                tuple(Instance.from_mask(*item, keep_mask=masks) for item in track_masks if item.mask.any()),
            )
            for index, track_masks in segmentation.frames
            if index < chunk.end_frame
        )
        lines = b"".join(encode_frame(frame) for frame in frames if frame.instances)
        save_arrays(path, {"lines": np.frombuffer(lines, np.uint8)}, compress=False)
    return SegmentedChunk(chunk.start_frame, path, sidecar_paths)
