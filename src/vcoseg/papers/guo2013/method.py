"""The `Method` implementation. It owns this package's file I/O and parallelism."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from vcoseg.execution.thread_pool import parallel_imap, parallel_map
from vcoseg.io.cache import compute_key
from vcoseg.methods.base import Analyses, Arrays, ChunkAnalysis, ChunkSegmentation, MatchResult, MethodSpec, TrackMask
from vcoseg.motion.preprocessing import PreprocessingParameters, preprocess_chunk
from vcoseg.motion.trajectories import Trajectories
from vcoseg.ops.boxes import rescale_box
from vcoseg.ops.images import Size, limit_to_area
from vcoseg.ops.masks import resolve_instance_masks
from vcoseg.papers.guo2013.analysis import analyze_trajectories
from vcoseg.papers.guo2013.foreground import ChunkRef, Foreground
from vcoseg.papers.guo2013.masks import densify_labels
from vcoseg.papers.guo2013.matching import OUTLIER, UNASSIGNED, Selection, match_actions
from vcoseg.papers.guo2013.parameters import GuoParameters
from vcoseg.results.sidecars import dataclass_to_arrays
from vcoseg.results.trajectories import TRAJECTORIES, Label, LabeledTrajectories
from vcoseg.segmentation.refinement import RefinementParameters
from vcoseg.video.chunks import Chunk

SCHEMA_VERSION = 2
"""Increment it with every change to the cached arrays or the masks that is not a change of parameters."""

_INSET_PIXELS = 3  # the border of the frame, or of its letterbox, is static whatever the camera's motion
_BATCH_PIXELS = 20_000_000  # of full-size masks


@dataclass(frozen=True)
class Guo2013:
    parameters: GuoParameters

    @property
    def spec(self) -> MethodSpec:
        key = compute_key("guo2013", SCHEMA_VERSION, self.parameters, self._preprocessing, RefinementParameters())
        return MethodSpec(8.0, key, key, cache_analysis=False, sidecar_directories=(TRAJECTORIES,))

    def analyze(self, chunk: Chunk) -> Arrays:
        size_wh = self._get_working_size(chunk)
        preprocessed = preprocess_chunk(chunk, size_wh, self._preprocessing, parallel_map, keep_frames=False)
        return analyze_trajectories(preprocessed, self.parameters, parallel_map)

    def match(self, videos: Analyses) -> MatchResult:
        refs = {name: [*map(_create_chunk_ref, analyses)] for name, analyses in videos.items()}
        return match_actions(refs, self.parameters, parallel_map)

    def segment(self, analysis: ChunkAnalysis, selection: Selection) -> ChunkSegmentation:
        chunk, (trajectories, is_foreground) = analysis.chunk, _load_trajectories(analysis)
        ids, co_saliency = np.zeros(len(trajectories), np.int32), np.zeros(len(trajectories), np.float32)
        ids[is_foreground], co_saliency[is_foreground] = selection.track_ids, selection.co_saliency
        labels = np.full(len(trajectories), Label.BACKGROUND, np.uint8)
        labels[is_foreground] = np.where(selection.track_ids == OUTLIER, Label.ACTION_OUTLIER, Label.COMMON_ACTION)
        scale = np.divide(chunk.source.size_wh, self._get_working_size(chunk), dtype=np.float32)
        # Quantization to 1/16 pixel is below the flow's error, and halves the compressed size.
        points_xy = (((trajectories.points_xy + 0.5) * scale - 0.5) * 16).round() / 16
        start_frames = trajectories.start_frames + chunk.start_frame
        sidecar = LabeledTrajectories(start_frames, trajectories.offsets, points_xy, labels, co_saliency)
        masks = self._iter_masks(chunk, trajectories, ids.clip(UNASSIGNED), co_saliency, selection.is_active)
        return ChunkSegmentation(masks, {TRAJECTORIES: dataclass_to_arrays(sidecar)})

    @property
    def _preprocessing(self) -> PreprocessingParameters:
        return PreprocessingParameters(finest_scale=self.parameters.flow_scale, letterbox_inset_pixels=_INSET_PIXELS)

    def _get_working_size(self, chunk: Chunk) -> Size:
        return limit_to_area(chunk.source.size_wh, self.parameters.working_pixels)

    def _iter_masks(
        self, chunk: Chunk, trajectories: Trajectories, ids: np.ndarray, co_saliency: np.ndarray, is_active: np.ndarray
    ) -> Iterator[tuple[int, list[TrackMask]]]:
        size_wh, full_wh = self._get_working_size(chunk), chunk.source.size_wh

        def compute_masks(frame: tuple[int, np.ndarray]) -> tuple[int, list[TrackMask]]:
            frame_offset, rgb = frame
            indices, rows = trajectories.find_active(frame_offset)
            layers = list(densify_labels(rgb, trajectories.points_xy[rows], ids[indices], self.parameters.mask_reach))
            soft_masks = [(rescale_box(box, size_wh, full_wh), soft) for _, box, soft in layers]
            return chunk.start_frame + frame_offset, [
                TrackMask(track, mask, float(co_saliency[indices[ids[indices] == track]].max()))
                for (track, _, _), mask in zip(layers, resolve_instance_masks(soft_masks, full_wh), strict=True)
            ]

        if is_active.any():
            frames = itertools.compress(enumerate(chunk.source.read(chunk.timeline, size_wh)), is_active)
            yield from parallel_imap(compute_masks, frames, _BATCH_PIXELS // math.prod(full_wh) + 1)


def _load_trajectories(analysis: ChunkAnalysis) -> tuple[Trajectories, np.ndarray]:
    *arrays, is_foreground = analysis.load("start_frames", "offsets", "points_xy", "is_foreground")
    return Trajectories(*arrays), is_foreground


def _create_chunk_ref(analysis: ChunkAnalysis) -> ChunkRef:
    clusters, is_foreground = analysis.load("clusters", "is_foreground")

    def load_foreground_with(name: str, count: int | None = None) -> tuple[Trajectories, np.ndarray]:
        trajectories, keep = _load_trajectories(analysis)
        return trajectories.select(keep if count is None else keep & (keep.cumsum() <= count)), analysis.load(name)[0]

    return ChunkRef(
        analysis.chunk.frame_count,
        clusters,
        int(is_foreground.sum()) - len(clusters),
        load_foreground=lambda: Foreground(*load_foreground_with("histograms", len(clusters)), clusters),
        load_graph=lambda: load_foreground_with("neighbors"),
    )
