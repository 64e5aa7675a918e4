"""A `Method` without models, for tests of the pipeline and the output directory. A class is a square's color."""

import zlib
from collections import Counter
from dataclasses import dataclass, field
from types import SimpleNamespace

import numpy as np
import pytest
from media import encode_video

from vcoseg.methods.base import ChunkSegmentation, MatchResult, MethodSpec, TrackLabel, TrackMask, VideoMatch
from vcoseg.methods.tubes import Tubes

RED, GREEN, BLUE = range(3)
COLOR_NAMES = ("red", "green", "blue")
FRAME_COUNT = 3


def write_clip(path, *colors, seed=None):
    """Write a square of each color on a gray background that is unique to the seed, by default the file's name."""
    random = np.random.default_rng(zlib.crc32(path.name.encode(errors="replace")) if seed is None else seed)
    background = random.integers(0, 200, (6, 8, 1), np.uint8).repeat(8, axis=0).repeat(8, axis=1)
    frames = np.tile(background, (FRAME_COUNT, 1, 1, 3))
    for color in colors:
        frames[:, 16:32, 4 + 20 * color : 20 + 20 * color] = 255 * np.eye(3)[color]
    path.parent.mkdir(parents=True, exist_ok=True)
    return encode_video(path, frames)


def read_files(directory):
    """Return the content of each file outside the caches, by relative path."""
    paths = (path for path in directory.rglob("*") if path.is_file() and ".cache" not in path.parts)
    return {path.relative_to(directory).as_posix(): path.read_bytes() for path in paths}


def _compute_masks(chunk):
    frames = np.stack(list(chunk.source.read(chunk.timeline, chunk.source.size_wh))).astype(int)
    return np.moveaxis(2 * frames - frames.sum(axis=-1, keepdims=True) > 120, -1, 0)


@dataclass
class ColorMethod:
    """The classes are the queried colors, or else those in at least half of the videos, the most frequent first.

    A text names a color if it contains, for example, "red square".
    """

    hints: tuple = ()
    calls: Counter = field(default_factory=Counter)
    find: tuple = ()
    label: str | None = None

    @property
    def spec(self):
        return MethodSpec(5, "color", "color", cache_analysis=True, query_stage=self if self.hints else None)

    def analyze(self, chunk):
        self.calls["analyze"] += 1
        return {"is_present": _compute_masks(chunk).any(axis=(1, 2, 3))}

    def plan_requests(self, videos):
        return {(name, 0): "request" for name in videos}

    def extend_analysis(self, analysis, request):
        self.calls["extend_analysis"] += 1
        return {"is_present": analysis.load("is_present")[0]}

    def match(self, videos):
        self.calls["match"] += 1
        assert all(hint.video in videos for hint in self.hints)
        presence = {name: analyses[0].load("is_present")[0] for name, analyses in videos.items()}
        counts = sum(presence.values())
        texts = self.find or ([self.label] if self.label and not self.hints else [])
        queries = {color: text for text in texts for color in range(3) if f"{COLOR_NAMES[color]} square" in text}
        colors = [hint.box_xyxy[0] // 20 for hint in self.hints] + list(queries)
        if not colors and not self.find:
            colors = [
                color for color in np.argsort(-counts, kind="stable").tolist() if counts[color] >= len(videos) / 2
            ]
        matches = {}
        for name, is_present in presence.items():
            tracks = {color: TrackLabel(index + 1, 0.9) for index, color in enumerate(colors) if is_present[color]}
            matches[name] = VideoMatch(tracks, {0: list(tracks)} if tracks else {}, bool(is_present.any()))
        names = {index + 1: queries.get(color, COLOR_NAMES[color]) for index, color in enumerate(colors)}
        return MatchResult(matches, class_names=names, label_is_query=bool(queries and not self.find))

    def segment(self, analysis, selection):
        self.calls["segment"] += 1
        masks, chunk = _compute_masks(analysis.chunk), analysis.chunk
        return ChunkSegmentation(
            (chunk.start_frame + offset, [TrackMask(color, masks[color, offset], 0.9) for color in selection])
            for offset in range(chunk.frame_count)
        )


@pytest.fixture(autouse=True)
def method_calls(monkeypatch):
    """Substitute `ColorMethod` for the default method, and count the calls of its steps."""
    calls = Counter()
    monkeypatch.setattr(
        Tubes, "from_preset", lambda task, models, hints, find, label, **_: ColorMethod(hints, calls, find, label)
    )
    monkeypatch.setattr("vcoseg.api.session.load_models", lambda *_, **__: SimpleNamespace(prepare=lambda **_: {}))
    return calls
