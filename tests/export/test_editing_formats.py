"""Timecode, frame rates and events in the formats for editors."""

import json
import os
import subprocess
from fractions import Fraction

import av
import numpy as np
import pytest
import webvtt
from export_results import read_rows, write_class_result, write_source
from media import make_numbered_frames, read_frame_number
from PIL import Image

NTSC = Fraction(30_000, 1001)


def read_video(path):
    """Return the tags, the exact frame times and the frames."""
    with av.open(str(path)) as container:
        stream, frames = container.streams.video[0], list(container.decode(video=0))
        time_base = Fraction(stream.time_base.numerator, stream.time_base.denominator)
        images = [frame.to_ndarray(format="rgb24") for frame in frames]
        return dict(container.metadata) | dict(stream.metadata), [frame.pts * time_base for frame in frames], images


def read_tracks(path):
    return {track["kind"]: track["children"] for track in json.loads(path.read_text())["tracks"]["children"]}


def get_range(item):
    start, duration = item["source_range"]["start_time"], item["source_range"]["duration"]
    return start["value"], duration["value"], start["rate"]


def evaluate_with_otio(path, expression):
    """Evaluate an expression of `timeline` in opentimelineio, which has no wheel for this project's Python."""
    if "OTIO_PYTHON" not in os.environ:
        pytest.skip("OTIO_PYTHON must name an interpreter that has opentimelineio")
    code = "import json, sys, opentimelineio; timeline = opentimelineio.adapters.read_from_file(sys.argv[1])"
    command = [os.environ["OTIO_PYTHON"], "-I", "-c", f"{code}; print(json.dumps({expression}))", path]
    return json.loads(subprocess.check_output(command))


@pytest.mark.parametrize(
    ("name", "fps", "timecode", "expected_frame", "expected_timecodes"),
    [
        ("a.mov", 25, "10:00:00:00", 900_007, ("10:00:00:07", "10:00:00:03")),
        ("a.mp4", NTSC, "00:00:59;25", 1802, ("00:01:00;04", "00:00:59;28")),
        ("a.mkv", NTSC, "01:00:00:00", 108_007, ("01:00:00:07", "01:00:00:03")),
        ("a.mkv", Fraction(25, 2), None, 7, ("00:00:00:07", "00:00:00:03")),
    ],
)
def test_timecode_and_exact_rate_reach_every_format(tmp_path, name, fps, timecode, expected_frame, expected_timecodes):
    source = write_source(tmp_path / name, rate=fps, tags={"timecode": timecode} if timecode else {})
    result = write_class_result(tmp_path / "out", {source: [("jump", 7, 18)]}, start=float(2.5 / fps))
    clips, cutout, otio = result.export(["clips", "cutout", "otio"])
    paths = clips / "a/00007.mp4", cutout / "a.mov"
    for path, expected_timecode, frame_count in zip(paths, expected_timecodes, (11, 17), strict=True):
        tags, times, _ = read_video(path)
        assert (tags["timecode"], times) == (expected_timecode, [Fraction(i) / fps for i in range(frame_count)])
    [item] = read_tracks(otio / "a.otio")["Video"]
    assert get_range(item) == (expected_frame, 11, float(fps))
    assert get_range({"source_range": item["media_reference"]["available_range"]})[:2] == (expected_frame - 7, 20)


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    """Two classes back to back in a video with audio, and a silent portrait video at half the rate."""
    directory = tmp_path_factory.mktemp("events")
    tracks = {
        write_source(directory / "silent.mp4", 10, Fraction(25, 2), size_wh=(48, 64)): [("run", 2, 5)],
        write_source(directory / "a.mov", amplitude=0.5, tags={"timecode": "10:00:00:00"}): [
            ("run", 4, 9),
            ("jump", 9, 14),
            ("wave", 9, 12),
        ],
    }
    return write_class_result(directory / "out", tracks)


def test_adjacent_classes_have_their_own_clips_and_cues(result):
    clips, vtt = result.export(["clips", "vtt"])
    cues = [(cue.start[-6:], cue.end[-6:], cue.text) for cue in webvtt.read(vtt / "a.vtt")]
    assert cues == [("00.160", "00.360", "run"), ("00.360", "00.560", "jump"), ("00.360", "00.480", "wave")]
    rows = read_rows(clips / "index.csv")[1:]
    assert [(row["file"], row["class"], row["source_timecode"]) for row in rows] == [
        ("a/00004.mp4", "run", "10:00:00:04"),
        ("a/00009.mp4", "jump", "10:00:00:09"),
        ("a/00009-3.mp4", "wave", "10:00:00:09"),
    ]
    tags, _, images = read_video(clips / rows[2]["file"])
    assert (tags["title"], list(map(read_frame_number, images))) == ("wave", [9, 10, 11])


@pytest.mark.parametrize(
    ("boundaries", "expected"), [([], (3, 17)), ([6, 13], (6, 13)), ([2, 8, 12], (8, 12)), ([10], (3, 17))]
)
def test_handles_stop_at_shot_boundaries(tmp_path, boundaries, expected):
    tracks = {write_source(tmp_path / "a.mp4"): [("run", 8, 12)]}
    result = write_class_result(tmp_path / "out", tracks, fields={"shot_boundaries": boundaries})
    clips, otio = result.export(["clips", "otio"], handles=0.2)
    assert list(map(read_frame_number, read_video(clips / "a/00008.mp4")[2])) == list(range(*expected))
    assert get_range(read_tracks(otio / "a.otio")["Video"][0]) == (expected[0], expected[1] - expected[0], 25)


def test_reel_conforms_size_rate_and_audio(result):
    [directory] = result.export("reel")
    _, times, images = read_video(directory / "reel.mp4")
    assert times == [Fraction(index, 25) for index in range(19)]
    assert max(image[:, :22].max() for image in images[:6]) < 8
    assert [read_frame_number(image[:, 24:72]) for image in images[:6]] == [2, 2, 3, 3, 4, 4]
    assert list(map(read_frame_number, images[6:])) == [*range(4, 14), 9, 10, 11]
    starts = [(row["class"], float(row["reel_start_seconds"])) for row in read_rows(directory / "index.csv")]
    assert starts == [("run", 0), ("run", 0.24), ("jump", 0.44), ("wave", 0.64)]
    with av.open(str(directory / "reel.mp4")) as container:
        samples = np.concatenate([frame.to_ndarray()[0] for frame in container.decode(audio=0)])
    audible_seconds = np.flatnonzero(np.abs(samples) > 0.15) / 48_000
    assert audible_seconds[[0, -1]] == pytest.approx([0.24, 0.76], abs=0.005)


def test_timeline_has_all_videos_and_an_aligned_audio_track(result):
    path = result.export("timeline")[0] / "timeline.otio"
    tracks = read_tracks(path)
    assert list(map(get_range, tracks["Video"])) == [(2, 3, 12.5), (900_004, 5, 25), (900_009, 5, 25), (900_009, 3, 25)]
    assert (get_range(tracks["Audio"][0]), tracks["Audio"][1:]) == ((0, 3, 12.5), tracks["Video"][1:])
    fields = "c.range_in_parent().start_time.to_seconds(), c.source_range.start_time.to_timecode()"
    expression = f"[[{fields}, c.metadata['vcoseg']['class']] for c in timeline.audio_tracks()[0].find_clips()]"
    assert evaluate_with_otio(path, expression)[0] == [pytest.approx(0.24), "10:00:00:04", "run"]


def export_frame_directory(directory, names):
    (directory / "frames").mkdir()
    for name, rgb in zip(names, make_numbered_frames(len(names)), strict=True):
        Image.fromarray(rgb).save(directory / "frames" / name)
    return write_class_result(directory / "out", {directory / "frames": [("run", 1, 3)]}).export("otio")[0]


@pytest.mark.parametrize("names", [["9.png", "10.png", "11.png"], [f"cam 2_{i:04d}_v1.jpg" for i in (5, 10, 15)]])
def test_evenly_numbered_frames_are_an_image_sequence(tmp_path, names):
    path = export_frame_directory(tmp_path, names) / "frames.otio"
    [item] = read_tracks(path)["Video"]
    assert (item["media_reference"]["OTIO_SCHEMA"], get_range(item)) == ("ImageSequenceReference.1", (1, 2, 25))
    references = "(c.media_reference for c in timeline.find_clips())"
    expression = (
        f"[r.target_url_for_image_number(i) for r in {references} for i in range(r.number_of_images_in_sequence())]"
    )
    assert evaluate_with_otio(path, expression) == [(tmp_path / "frames" / name).as_uri() for name in names]


def test_unevenly_numbered_frames_are_stills(tmp_path):
    items = read_tracks(export_frame_directory(tmp_path, ["1.png", "2.png", "7.png"]) / "frames.otio")["Video"]
    assert [(item["media_reference"]["target_url"][-5:], get_range(item)) for item in items] == [
        ("2.png", (0, 1, 25)),
        ("7.png", (0, 1, 25)),
    ]
