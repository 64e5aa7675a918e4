"""The interface between the pipeline and a method."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np

from vcoseg.index.store import TrackIndex
from vcoseg.results.schema import Candidate, ClosestMatch
from vcoseg.video.chunks import Chunk

type Arrays = Mapping[str, np.ndarray]


@dataclass(frozen=True, eq=False)
class ChunkAnalysis:
    """A handle on the arrays that `analyze` returned for a chunk, which stay on disk until they are loaded."""

    chunk: Chunk
    path: Path

    def load(self, *names: str) -> list[np.ndarray]:
        with np.load(self.path) as arrays:
            return [arrays[name] for name in names]


type Analyses = Mapping[str, Sequence[ChunkAnalysis]]
"""By video name, in chunk order."""


class TrackLabel(NamedTuple):
    class_id: int
    confidence: float


@dataclass(frozen=True)
class VideoMatch:
    """What `match` selected in one video."""

    tracks: Mapping[int, TrackLabel]
    """By the method's track numbers. The pipeline renumbers them in order of appearance."""
    selections: Mapping[int, Any]
    """By chunk index: the argument of `segment`, which `compute_key` must accept. Other chunks are skipped."""
    has_foreground: bool
    """Whether the video has any track that could have been selected."""
    rejected_candidates: Sequence[Candidate] = ()
    warnings: Sequence[str] = ()
    similarity: float | None = None
    """The highest similarity of any of its tracks to a common class."""
    shot_boundaries: Sequence[int] = ()
    """The frames that start a new shot."""
    still_ranges: Sequence[tuple[int, int]] = ()


@dataclass(frozen=True)
class MatchResult:
    videos: Mapping[str, VideoMatch]
    closest_match: ClosestMatch | None = None
    class_names: Mapping[int, str] = field(default_factory=dict)
    """By class id. A class that no term fits has no entry."""
    label_is_query: bool = False
    """Whether the videos were checked against the text of their batch label, instead of against each other."""
    index: TrackIndex | None = None
    """The tracks' embeddings, grouped by video. The pipeline converts its track numbers to ids, and adds the times."""


class TrackMask(NamedTuple):
    track: int
    mask: np.ndarray
    """Boolean `(H, W)`, at the video's full size."""
    confidence: float


@dataclass(frozen=True, eq=False)
class ChunkSegmentation:
    frames: Iterator[tuple[int, Sequence[TrackMask]]]
    """Ascending frame indices, each with disjoint masks. They are computed during iteration."""
    sidecars: Mapping[str, Arrays] = field(default_factory=dict)
    """For each of `MethodSpec.sidecar_directories`, the arrays of this chunk's file in it."""


class QueryStage(Protocol):
    """Adds the tracks that a query needs and that `analyze`, which knows no query, did not find."""

    def plan_requests(self, videos: Analyses) -> Mapping[tuple[str, int], Any]:
        """Return a request, which `compute_key` must accept, for each affected (video name, chunk index)."""

    def extend_analysis(self, analysis: ChunkAnalysis, request: Any) -> Arrays:
        """Return the arrays that replace the chunk's analysis in this run."""


class ChangeStage(NamedTuple):
    """Finds the still ranges of a long video, before it is split into chunks."""

    min_video_seconds: float
    block_seconds: float
    scan_block: Callable[[Chunk], Arrays]
    """Returns `still_ranges`, `(n, 2)` half-open frame ranges, and the scalar `is_damaged`."""


@dataclass(frozen=True)
class MethodSpec:
    """How the pipeline schedules and caches a method's steps."""

    max_chunk_seconds: float
    analysis_key: str
    """Changes whenever the output of `analyze` may change."""
    segmentation_key: str
    """Changes whenever the output of `segment` may change, for the same analysis and selection."""
    cache_analysis: bool
    """Whether the analysis is small enough to stay in the result's cache after the run."""
    sidecar_directories: tuple[str, ...] = ()
    query_stage: QueryStage | None = None
    change_stage: ChangeStage | None = None


class Method(Protocol):
    """A picklable object whose three steps are pure functions of their arguments and its parameters."""

    @property
    def spec(self) -> MethodSpec: ...

    def analyze(self, chunk: Chunk) -> Arrays:
        """Extract sparse features from one chunk."""

    def match(self, videos: Analyses) -> MatchResult:
        """Select the common tracks, without decoding. The order of the videos must not affect the result."""

    def segment(self, analysis: ChunkAnalysis, selection: Any) -> ChunkSegmentation:
        """Compute the dense masks of one chunk."""
