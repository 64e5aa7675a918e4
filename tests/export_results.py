"""Hand-built results with several classes, and sources with tags, for the tests of the exports."""

import csv
import json
from fractions import Fraction

import av
import numpy as np
from media import make_numbered_frames
from saved_results import VideoSpec, write_result

import vcoseg
from vcoseg.video.inputs import try_open_source
from vcoseg.video.metadata import read_metadata

WIDTH, HEIGHT = 96, 64


def write_source(path, frame_count=20, rate=25, *, size_wh=(WIDTH, HEIGHT), tags=None, amplitude=0, seed=0):
    """Write numbered frames at a constant rate, with container tags and, for a nonzero `amplitude`, a tone."""
    path.parent.mkdir(parents=True, exist_ok=True)
    frames, rate = make_numbered_frames(frame_count, *size_wh), Fraction(rate)
    frames[:, 20:40, :20] = np.random.default_rng(seed).integers(256, size=3)
    options = {"movflags": "use_metadata_tags"} if any("." in key for key in tags or ()) else {}
    with av.open(str(path), "w", options=options) as container:
        container.metadata.update(tags or {})
        stream = container.add_stream("libx264", rate=rate, options={"crf": "8", "preset": "ultrafast"})
        stream.codec_context.width, stream.codec_context.height = size_wh
        audio = container.add_stream("pcm_s16le", 48_000, layout="mono") if amplitude else None
        for index, rgb in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(rgb, format="rgb24")
            frame.pts, frame.time_base = index, 1 / rate
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
        if audio:
            tone = np.float32(amplitude * np.sin(np.arange(int(48_000 * frame_count / rate)) / 8))[None]
            frame = av.AudioFrame.from_ndarray(tone, format="fltp", layout="mono")
            frame.sample_rate, frame.pts, frame.time_base = 48_000, 0, Fraction(1, 48_000)
            container.mux([*audio.encode(frame), *audio.encode(None)])
    return path


def write_class_result(directory, tracks_by_path, *, fields=None, **options):
    """Write a result whose tracks are `(class_name, start_frame, end_frame)`, with masks side by side, and load it.

    Track `i`, from 0, has the box `(10 * i, 8, 10 * i + 8, 24)`. `fields` overrides those of every video.
    """
    specs, sources = [], [try_open_source(path, options.get("fps", 25)) for path in tracks_by_path]
    for source, tracks in zip(sources, tracks_by_path.values(), strict=True):
        seconds = source.read_timeline().seconds.tolist()
        track_ids = np.zeros((len(seconds) - 1, *source.size_wh[::-1]), np.uint8)
        for index, (_, start, end) in enumerate(tracks):
            track_ids[start:end, 8:24, 10 * index : 10 * index + 8] = index + 1
        specs.append(VideoSpec(source.path, track_ids, (0.9,) * len(tracks), seconds))
    write_result(directory, *specs, **options)
    manifest = json.loads((directory / "result.json").read_text())
    names = list(dict.fromkeys(name for tracks in tracks_by_path.values() for name, *_ in tracks))
    manifest["classes"] = [{"id": i, "confidence": 0.9, "videos": [], "name": n} for i, n in enumerate(names, start=1)]
    for video, source, tracks in zip(manifest["videos"], sources, tracks_by_path.values(), strict=True):
        video |= {"fingerprint": source.fingerprint, "capture_time": read_metadata(source).capture_time} | (
            fields or {}
        )
        for track, (name, *_) in zip(video["tracks"], tracks, strict=True):
            track["class_id"] = names.index(name) + 1
    (directory / "result.json").write_text(json.dumps(manifest))
    return vcoseg.load(directory)


def read_rows(path):
    with path.open(newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))
