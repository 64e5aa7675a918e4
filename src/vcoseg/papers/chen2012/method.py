"""The `Method` implementation. It owns this package's file I/O and parallelism."""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields

import numpy as np

from vcoseg.execution.cancellation import raise_if_cancelled
from vcoseg.execution.thread_pool import parallel_map
from vcoseg.io.cache import compute_key
from vcoseg.methods.base import Analyses, Arrays, ChunkAnalysis, ChunkSegmentation, MatchResult, MethodSpec, TrackMask
from vcoseg.motion.preprocessing import PreprocessingParameters, preprocess_chunk
from vcoseg.ops.boxes import Box, rescale_box
from vcoseg.ops.images import limit_to_area
from vcoseg.ops.masks import resolve_instance_masks
from vcoseg.papers.chen2012.analysis import analyze_blocks
from vcoseg.papers.chen2012.blocks import Block, BlockRef
from vcoseg.papers.chen2012.candidates import BACKGROUND
from vcoseg.papers.chen2012.labeling import label_frame
from vcoseg.papers.chen2012.learning import create_frame_mrf
from vcoseg.papers.chen2012.matching import TRACK_ID, Selection, match_objects
from vcoseg.papers.chen2012.parameters import ChenParameters
from vcoseg.results.sidecars import dataclass_to_arrays
from vcoseg.results.supervoxels import SUPERVOXELS, Role, SuperVoxels
from vcoseg.video.chunks import Chunk

SCHEMA_VERSION = 1
"""Increment it with every change to the cached arrays or the masks that is not a change of parameters."""

_PREPROCESSING = PreprocessingParameters(finest_scale=0, letterbox_inset_pixels=0)


@dataclass(frozen=True)
class Chen2012:
    parameters: ChenParameters

    @property
    def spec(self) -> MethodSpec:
        key = compute_key("chen2012", SCHEMA_VERSION, self.parameters, _PREPROCESSING)
        return MethodSpec(4.0, key, key, cache_analysis=False, sidecar_directories=(SUPERVOXELS,))

    def analyze(self, chunk: Chunk) -> Arrays:
        size_wh = limit_to_area(chunk.source.size_wh, self.parameters.working_pixels)
        preprocessed = preprocess_chunk(chunk, size_wh, _PREPROCESSING, parallel_map)
        blocks, bounds = analyze_blocks(preprocessed, chunk.frame_count, self.parameters, parallel_map)
        box = rescale_box(preprocessed.content_box_xyxy, size_wh, chunk.source.size_wh)
        arrays = {f"{i}.{name}": array for i, block in enumerate(blocks) for name, array in vars(block).items()}
        return arrays | {"bounds": np.array(bounds) + chunk.start_frame, "content_box_xyxy": np.array(box)}

    def match(self, videos: Analyses) -> MatchResult:
        blocks = {name: _list_blocks(analyses) for name, analyses in videos.items()}
        return match_objects(blocks, self.parameters, parallel_map)

    def segment(self, analysis: ChunkAnalysis, selection: Selection) -> ChunkSegmentation:
        box = tuple(analysis.load("content_box_xyxy")[0].tolist())
        sidecar = dataclass_to_arrays(self._collect_supervoxels(analysis, selection, box))
        return ChunkSegmentation(self._iter_masks(analysis, selection, box), {SUPERVOXELS: sidecar})

    def _iter_masks(
        self, analysis: ChunkAnalysis, selection: Selection, box: Box
    ) -> Iterator[tuple[int, list[TrackMask]]]:
        for ref, candidates in zip(_list_blocks([analysis]), selection.candidates, strict=True):
            raise_if_cancelled()
            block = ref.load()
            for frame_offset, fine in enumerate(block.fine):
                mrf = create_frame_mrf(block, frame_offset, candidates, selection.scaler)
                labels = np.zeros(len(block.sizes), np.float32)
                labels[mrf.supervoxels], confidence = label_frame(mrf, selection.mixtures, self.parameters)
                [mask] = resolve_instance_masks([(box, labels[fine])], analysis.chunk.source.size_wh)
                yield ref.start_frame + frame_offset, [TrackMask(TRACK_ID, mask, confidence)]

    def _collect_supervoxels(self, analysis: ChunkAnalysis, selection: Selection, box: Box) -> SuperVoxels:
        fine, coarse, clusters, roles = [], [], [], []
        fine_offset = coarse_offset = 0
        for index, candidates in enumerate(selection.candidates):
            block = _load_block(analysis, index)
            fine.append(block.fine.astype(np.uint32) + fine_offset)
            coarse.append(block.coarse + coarse_offset)
            clusters.append(block.clusters + index * self.parameters.clusters)
            role = np.where(block.candidates == BACKGROUND, Role.BACKGROUND, Role.CANDIDATE)
            roles.append(np.where(np.isin(block.candidates, candidates), Role.MATCHED, role).astype(np.uint8))
            fine_offset, coarse_offset = fine_offset + len(block.sizes), int(coarse[-1].max()) + 1
        return SuperVoxels(analysis.chunk.start_frame, box, *map(np.concatenate, (fine, coarse, clusters, roles)))


def _load_block(analysis: ChunkAnalysis, index: int) -> Block:
    return Block(*analysis.load(*(f"{index}.{field.name}" for field in fields(Block))))


def _list_blocks(analyses: Sequence[ChunkAnalysis]) -> list[BlockRef]:
    return [
        BlockRef(functools.partial(_load_block, analysis, index), chunk_index, start, end, end == shot_end)
        for chunk_index, analysis in enumerate(analyses)
        for index, (start, end, shot_end) in enumerate(analysis.load("bounds")[0].tolist())
    ]
