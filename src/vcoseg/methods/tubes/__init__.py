"""The default method. It connects the pure stages, and owns their file I/O and parallelism."""

import dataclasses
import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from vcoseg.embeddings.semantic import load_term_embeddings
from vcoseg.errors import InputError
from vcoseg.execution.thread_pool import parallel_map
from vcoseg.hints import Hint, RangeHint
from vcoseg.index.store import Embeddings, Prototypes, select_rows
from vcoseg.io.cache import compute_key
from vcoseg.matching.classification import ClassificationRequest, classify_tracks
from vcoseg.matching.consensus import Query, TextQuery
from vcoseg.methods.base import (
    Analyses,
    Arrays,
    ChangeStage,
    ChunkAnalysis,
    ChunkSegmentation,
    MatchResult,
    MethodSpec,
    TrackMask,
)
from vcoseg.methods.tubes.analysis import analyze_chunk
from vcoseg.methods.tubes.indexing import create_index
from vcoseg.methods.tubes.presets import TubesParameters, get_preset
from vcoseg.methods.tubes.query_stage import QueryRequest, extend_analysis, plan_requests
from vcoseg.methods.tubes.selection import TrackletSelection, create_match_result
from vcoseg.methods.tubes.still_chunks import scan_block
from vcoseg.methods.tubes.storage import load_masks, load_track_table
from vcoseg.models.loader import Models
from vcoseg.retrieval.hints import find_main_track, resolve_hint, resolve_range_hint
from vcoseg.retrieval.text import create_text_query, is_class_name
from vcoseg.segmentation.dense import fill_shot_boxes, segment_shot
from vcoseg.tracking.table import TrackTable
from vcoseg.video.chunks import Chunk


@dataclass(frozen=True)
class Tubes:
    models: Models
    parameters: TubesParameters
    hints: tuple[Hint | RangeHint, ...] = ()
    masks: bool = True
    """If false, `segment` fills the interpolated boxes."""
    find: tuple[str, ...] = ()
    """Text queries."""
    label: str | None = None
    """The videos' label in a batch: a text query if it names a class of the vocabulary, and otherwise ignored."""
    exclude: tuple[str, ...] = ()
    """Texts for the classes that must not be selected."""
    discover: bool = False
    """Whether every foreground track gets a class, however few videos share it."""
    prototypes: tuple[Prototypes, ...] = ()
    """Of examples and saved classes."""

    @classmethod
    def from_preset(
        cls,
        task: str,
        models: Models,
        hints: tuple[Hint | RangeHint, ...] = (),
        *,
        quality: str = "balanced",
        masks: bool = True,
        find: tuple[str, ...] = (),
        label: str | None = None,
        exclude: tuple[str, ...] = (),
        discover: bool = False,
    ) -> Tubes:
        parameters = get_preset(task, quality)
        if discover and not masks and task == "object":
            parameters = _thin_keyframes(parameters, get_preset(task, "balanced" if quality == "best" else "fast"))
        return cls(models, parameters, hints, masks, find, label, exclude, discover)

    @property
    def texts(self) -> tuple[str, ...]:
        """The text queries, or else the label if it can be one."""
        label = "" if self.hints else self.label
        return (label,) if label and is_class_name(label, self.parameters.task) else self.find

    @property
    def _detector_texts(self) -> tuple[str, ...]:
        """The texts that may name something without a track. An action's actor is tracked whatever it does."""
        return self.texts if self.parameters.task == "object" else ()

    @property
    def spec(self) -> MethodSpec:
        analysis, change, models = self.parameters.analysis, self.parameters.analysis.change, self.models
        return MethodSpec(
            analysis.max_chunk_seconds,
            compute_key([model.cache_key for model in vars(models).values()], analysis),
            compute_key(self.parameters.segmentation, self.masks),
            cache_analysis=True,
            query_stage=self if self.hints or self._detector_texts else None,
            change_stage=ChangeStage(
                change.min_video_seconds, change.block_seconds, partial(scan_block, models=models, parameters=change)
            ),
        )

    def analyze(self, chunk: Chunk) -> Arrays:
        return analyze_chunk(chunk, self.models, self.parameters.analysis, parallel_map)

    def plan_requests(self, videos: Analyses) -> Mapping[tuple[str, int], QueryRequest]:
        boxes = [hint for hint in self.hints if isinstance(hint, Hint)]
        return plan_requests(videos, boxes, self._detector_texts, self.models, self.parameters)

    def extend_analysis(self, analysis: ChunkAnalysis, request: QueryRequest) -> Arrays:
        return extend_analysis(analysis, request, self.models, self.parameters, parallel_map)

    def match(self, videos: Analyses) -> MatchResult:
        table = load_track_table(videos, self.parameters.linking)
        queries: list[Query | TextQuery] = [self._resolve_hint(hint, table, videos) for hint in self.hints]
        queries += [create_text_query(t, self.parameters.task, self.models, self.parameters.text) for t in self.texts]
        # A class that is only nearly as probable as the best one excludes nothing.
        task, strict = self.parameters.task, dataclasses.replace(self.parameters.text, tolerance=0)
        exclusions = [create_text_query(text, task, self.models, strict) for text in self.exclude]
        request = ClassificationRequest(queries, self.prototypes, exclusions, self.discover)
        matches = classify_tracks(table, request, self.parameters.matching, parallel_map)
        result = create_match_result(table, matches, videos, task, label_is_query=self.texts != self.find)
        index = create_index(table, matches, task, load_term_embeddings(self.models, task), self.prototypes)
        return dataclasses.replace(result, index=index)

    def embed_main_track(self, analyses: Sequence[ChunkAnalysis]) -> Embeddings | None:
        """Return the embeddings of one video's most salient track, as one row."""
        table = load_track_table({"": analyses}, self.parameters.linking)
        return (
            select_rows(
                table.embeddings,
                [find_main_track(table, table.tracklets["visible_seconds"], self.parameters.matching.foreground)],
            )
            if len(table)
            else None
        )

    def segment(self, analysis: ChunkAnalysis, selection: Sequence[TrackletSelection]) -> ChunkSegmentation:
        return ChunkSegmentation(self._iter_masks(analysis, selection))

    def _resolve_hint(self, hint: Hint | RangeHint, table: TrackTable, videos: Analyses) -> Query:
        if isinstance(hint, Hint):
            return resolve_hint(table, hint, self.parameters.analysis.hints)
        chunks = (analysis.chunk for analysis in videos.get(hint.video, ()))
        parts = (chunk.timeline.slice_seconds(hint.start_seconds, hint.end_seconds) for chunk in chunks)
        frames = [part.first_frame + offset for part in parts for offset in range(part.frame_count)]
        if not frames:
            raise InputError(f"the hint {hint} covers no analyzed frame of its video")
        return resolve_range_hint(table, hint, range(frames[0], frames[-1] + 1), self.parameters.matching.foreground)

    def _iter_masks(
        self, analysis: ChunkAnalysis, selection: Sequence[TrackletSelection]
    ) -> Iterator[tuple[int, list[TrackMask]]]:
        chunk, [records] = analysis.chunk, analysis.load("tracklets")
        shot_starts: np.ndarray = records["shot_start_frame"]
        ordered = sorted(selection, key=lambda selected: shot_starts[selected.tracklet_index])
        for _, group in itertools.groupby(ordered, key=lambda selected: shot_starts[selected.tracklet_index]):
            in_shot = list(group)
            box = tuple(records[in_shot[0].tracklet_index]["content_box_xyxy"].tolist())
            requests = [(load_masks(analysis, s.tracklet_index), range(s.start_frame, s.end_frame)) for s in in_shot]
            if self.masks:
                frames = segment_shot(
                    chunk, box, requests, self.models.sam2, self.parameters.segmentation, parallel_map
                )
            else:
                frames = fill_shot_boxes(chunk.source.size_wh, box, requests)
            for frame, masks in frames:
                yield frame, [TrackMask(in_shot[i].track, mask, in_shot[i].confidence * q) for i, mask, q in masks]


def _thin_keyframes(parameters: TubesParameters, sparser: TubesParameters) -> TubesParameters:
    """Classification needs fewer keyframes than mask propagation does, and they are most of the cost of analysis."""
    sampling = {name: getattr(sparser.analysis.keyframes, name) for name in ("interval_seconds", "min_similarity")}
    keyframes = dataclasses.replace(parameters.analysis.keyframes, **sampling)
    return dataclasses.replace(parameters, analysis=dataclasses.replace(parameters.analysis, keyframes=keyframes))
