"""Each export format, read back with a third-party reader."""

import csv
import html
import json
import os
import subprocess
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest
import supervision
import webvtt
from media import compute_iou, encode_video, make_car, raise_if_called, render_clip
from PIL import Image
from pycocotools import mask as coco_mask
from pycocotools.coco import COCO
from saved_results import VideoSpec, write_result

import vcoseg
from vcoseg.export import FORMATS
from vcoseg.video.decoder import VideoFile

pytestmark = pytest.mark.filterwarnings("ignore:__array__ implementation:DeprecationWarning")  # in pycocotools

NAME = "=a <b> & #c'"
TICKS = [*range(6), *range(6, 20, 2), *range(20, 27)]
"""Each frame's start, then the last frame's end, in units of 1/25 s."""
SAMPLE_RATE = 48_000


def add_audio_and_rotation(silent_path, path):
    """Copy the video with a 90 degree display rotation, and a tone whose amplitude is half the time in seconds."""
    with av.open(str(silent_path)) as source, av.open(str(path), "w") as output:
        video = output.add_stream_from_template(source.streams.video[0])
        audio = output.add_stream("pcm_s16le", SAMPLE_RATE, layout="stereo")
        video.set_display_rotation(90)
        for packet in source.demux():
            if packet.size:
                packet.stream = video
                output.mux(packet)
        seconds = np.arange(SAMPLE_RATE * TICKS[-1] // 25) / SAMPLE_RATE
        tone = np.tile(np.float32(seconds / 2 * np.sin(2000 * np.pi * seconds)), (2, 1))
        frame = av.AudioFrame.from_ndarray(tone, format="fltp", layout="stereo")
        frame.sample_rate, frame.pts, frame.time_base = SAMPLE_RATE, 0, Fraction(1, SAMPLE_RATE)
        output.mux([*audio.encode(frame), *audio.encode(None)])
    return path


def decode_video(path, pixel_format):
    """Return the frames' times, the frames as one array, and the duration in seconds."""
    with av.open(str(path)) as container:
        decoded = [(frame.time, frame.to_ndarray(format=pixel_format)) for frame in container.decode(video=0)]
        times, images = zip(*decoded, strict=True)
        stream = container.streams.video[0]
        return times, np.array(images), float(stream.duration * stream.time_base)


@pytest.fixture(scope="module")
def rendered():
    """Three shots, with a car in the second: frames 6 to 13, or 0.24 to 0.84 s."""
    shots = (
        render_clip("shore", frames=6),
        render_clip("meadow", make_car((0, 0.3, 0.6), (1, 0.4, 0.6)), frames=8),
        render_clip("desert", frames=5),
    )
    return [np.concatenate(arrays) for arrays in zip(*shots, strict=True)]


@pytest.fixture(scope="module")
def frames(rendered):
    return rendered[0]


@pytest.fixture(scope="module")
def masks(rendered):
    return rendered[1] > 0


@pytest.fixture(scope="module")
def boxes(masks):
    pixels_xy = [np.argwhere(mask)[:, ::-1] for mask in masks[6:14]]
    return [(*pixels.min(0), *(pixels.max(0) + 1)) for pixels in pixels_xy]


@pytest.fixture(scope="module")
def video_spec(frames, masks, tmp_path_factory):
    """A rotated video with audio and a variable frame rate."""
    directory = tmp_path_factory.mktemp("source")
    rotated = np.rot90(frames, -1, axes=(1, 2))
    silent_path = encode_video(directory / "silent.mov", rotated, ticks=TICKS[:-1], options={"crf": "8", "bf": "0"})
    path = add_audio_and_rotation(silent_path, directory / f"{NAME}.mov")
    return VideoSpec(path, masks, seconds=[tick / 25 for tick in TICKS])


@pytest.fixture
def result(video_spec, tmp_path):
    return write_result(tmp_path / "out", video_spec)


def test_coco_has_exact_masks_boxes_and_times(result, masks, boxes, frames):
    [directory] = result.export("coco")
    coco = COCO(directory / "annotations.json")
    assert [image["seconds"] for image in coco.dataset["images"]] == [tick / 25 for tick in TICKS[:-1]]
    for annotation, (x0, y0, x1, y1) in zip(coco.dataset["annotations"], boxes, strict=True):
        mask = masks[coco.imgs[annotation["image_id"]]["frame"]]
        assert np.array_equal(coco.annToMask(annotation), mask)
        assert (annotation["bbox"], annotation["area"]) == ([x0, y0, x1 - x0, y1 - y0], mask.sum())
    dataset = supervision.DetectionDataset.from_coco(str(directory / "images"), str(directory / "annotations.json"))
    _, bgr, detections = dataset[7]
    assert np.abs(bgr[..., ::-1].astype(int) - frames[7]).mean() < 4
    assert tuple(detections.xyxy[0]) == boxes[1]


def test_coco_with_polygons_and_no_images_has_exact_masks(result, masks):
    [directory] = result.export("coco", polygons=True, images=False)
    coco = COCO(directory / "annotations.json")
    assert all(isinstance(annotation["segmentation"], list) for annotation in coco.anns.values())
    assert np.array_equal([coco.annToMask(annotation) for annotation in coco.anns.values()], masks[6:14])
    assert [path.name for path in directory.iterdir()] == ["annotations.json"]


def test_ytvis_has_uncompressed_rle_in_annotations_and_compressed_rle_in_results(result, masks):
    [directory] = result.export("ytvis")
    content = json.loads((directory / "annotations.json").read_text())
    [annotation], [prediction] = content["annotations"], json.loads((directory / "results.json").read_text())
    assert all((directory / "JPEGImages" / name).exists() for name in content["videos"][0]["file_names"])
    for uncompressed, compressed, area, mask in zip(
        annotation["segmentations"], prediction["segmentations"], annotation["areas"], masks, strict=True
    ):
        assert (uncompressed is None, compressed is None, area or 0) == (not mask.any(), not mask.any(), mask.sum())
        if uncompressed:
            assert np.array_equal(coco_mask.decode(coco_mask.frPyObjects(uncompressed, *mask.shape)), mask)
            assert np.array_equal(coco_mask.decode(compressed), mask)


def test_yolo_loads_in_supervision_with_exact_boxes(result, masks, boxes):
    [directory] = result.export("yolo")
    paths = (str(directory / name) for name in ("images/train", "labels/train", "data.yaml"))
    dataset = supervision.DetectionDataset.from_yolo(*paths, force_masks=True)
    assert (dataset.classes, len(dataset)) == (["object"], len(masks))
    for path, _, detections in dataset:
        index = int(Path(path).stem[-5:])
        assert len(detections) == masks[index].any()
        if len(detections):
            assert detections.xyxy[0] == pytest.approx(boxes[index - 6], abs=1e-3)
            assert detections.mask[0][masks[index]].all()


def test_mot_has_1_based_frames_and_origins(result, boxes):
    rows = np.loadtxt(result.export("mot")[0] / f"{NAME}.txt", delimiter=",")
    expected = [(number, 1, x0 + 1, y0 + 1, x1 - x0, y1 - y0) for number, (x0, y0, x1, y1) in enumerate(boxes, 7)]
    assert (rows.shape, list(map(tuple, rows[:, :6]))) == ((8, 10), expected)


def test_csv_has_exact_geometry_and_escapes_formulas(result, masks, boxes):
    with (result.export("csv")[0] / "tracks.csv").open(newline="") as file:
        row = list(csv.DictReader(file))[1]
    assert (row["video"], row["frame"], row["seconds"], int(row["area"])) == (f"'{NAME}", "7", "0.32", masks[7].sum())
    assert tuple(int(row[name]) for name in ("x0", "y0", "x1", "y1")) == boxes[1]
    centroid_yx = float(row["centroid_y"]), float(row["centroid_x"])
    assert centroid_yx == pytest.approx(np.argwhere(masks[7]).mean(0) + 0.5, abs=0.01)


def test_detections_have_the_frames_boxes_and_masks(result, masks, boxes):
    detections = result.videos[0].detections(7)
    assert (tuple(detections.xyxy[0]), detections.tracker_id.tolist()) == (boxes[1], [1])
    assert np.array_equal(detections.mask[0], masks[7])
    assert not len(result.videos[0].detections(0))


@pytest.mark.parametrize(("handles", "start", "end"), [(0, 6, 14), (0.08, 4, 16)])
def test_clips_are_frame_accurate_with_synchronized_audio(result, frames, handles, start, end):
    [path] = result.export("clips", handles=handles)[0].glob("*/*.mp4")
    times, images, duration = decode_video(path, "rgb24")
    assert [*times, duration] == pytest.approx(np.subtract(TICKS[start : end + 1], TICKS[start]) / 25, abs=1e-3)
    assert np.abs(images.astype(int) - frames[start:end]).mean(axis=(1, 2, 3)).max() < 4
    with av.open(str(path)) as container:
        samples = np.concatenate([frame.to_ndarray()[0] for frame in container.decode(audio=0)])
    assert len(samples) / SAMPLE_RATE == pytest.approx(duration, abs=0.03)
    assert np.abs(samples[4800:5280]).max() == pytest.approx((TICKS[start] / 25 + 0.11) / 2, abs=0.008)


def test_cutout_has_feathered_straight_alpha(result, masks, frames):
    times, images, _ = decode_video(result.export("cutout")[0] / f"{NAME}.mov", "rgba")
    alpha = images[..., 3]
    assert times == pytest.approx(np.divide(TICKS[:-1], 25))
    assert compute_iou(alpha > 127, masks) > 0.97
    assert 0.01 < ((alpha > 10) & (alpha < 245)).sum() / masks.sum() < 0.3
    assert np.abs(images[..., :3].astype(int) - frames)[alpha > 10].mean() < 8


@pytest.mark.parametrize(("width", "height", "frame_count"), [(853, 480, 2), (853, 479, 2), (6144, 3160, 1)])
def test_cutout_keeps_odd_and_6k_sizes(tmp_path, width, height, frame_count):
    mask = np.zeros((height, width), bool)
    mask[100:400, -300:] = True
    (tmp_path / "frames").mkdir()
    image = Image.fromarray(mask.view(np.uint8))
    image.putpalette([30, 60, 90, 200, 40, 40])
    for index in range(frame_count):
        image.save(tmp_path / f"frames/{index}.png", compress_level=1)
    result = write_result(tmp_path / "out", VideoSpec(tmp_path / "frames", np.stack([mask] * frame_count)))
    _, images, _ = decode_video(result.export("cutout")[0] / "frames.mov", "rgba")
    assert images.shape == (frame_count, height, width, 4)
    assert compute_iou(images[-1, ..., 3] > 127, mask) > 0.99
    assert images[-1, 250, -1] == pytest.approx([200, 40, 40, 255], abs=3)


def test_vtt_has_a_cue_for_the_span(result):
    [cue] = webvtt.read(result.export("vtt")[0] / f"{NAME}.vtt")
    assert (cue.start, cue.end, html.unescape(cue.text)) == ("00:00:00.240", "00:00:00.840", "object")


def read_otio_clips(path):
    """Return the start seconds, end seconds and media URL of each clip, from the file's JSON."""
    timeline = json.loads(path.read_text())
    track = timeline["tracks"]["children"][0]
    assert [item["OTIO_SCHEMA"] for item in (timeline, timeline["tracks"], track)] == [
        "Timeline.1",
        "Stack.1",
        "Track.1",
    ]
    clips = []
    for clip in track["children"]:
        times = clip["source_range"]["start_time"], clip["source_range"]["duration"]
        start, duration = (time["value"] / time["rate"] for time in times)
        clips.append([start, start + duration, clip["media_reference"]["target_url"]])
    return clips


def read_otio_clips_with_library(path):
    """Return the same through opentimelineio, which has no wheel for this project's Python."""
    if "OTIO_PYTHON" not in os.environ:
        pytest.skip("OTIO_PYTHON must name an interpreter that has opentimelineio")
    code = """
import json, sys, opentimelineio
clips = opentimelineio.adapters.read_from_file(sys.argv[1]).video_tracks()[0].find_clips()
ranges = [(clip.source_range, clip.media_reference.target_url) for clip in clips]
print(json.dumps([[r.start_time.to_seconds(), r.end_time_exclusive().to_seconds(), url] for r, url in ranges]))
"""
    return json.loads(subprocess.check_output([os.environ["OTIO_PYTHON"], "-I", "-c", code, path]))


@pytest.mark.parametrize("read_clips", [read_otio_clips, read_otio_clips_with_library])
@pytest.mark.parametrize(
    ("options", "expected"), [({}, [(0.24, 0.84)]), ({"handles": 0.08}, [(0.16, 0.92)]), ({"min_confidence": 1}, [])]
)
def test_otio_has_a_clip_linked_to_the_source_for_each_span(result, video_spec, read_clips, options, expected):
    clips = read_clips(result.export("otio", **options)[0] / f"{NAME}.otio")
    assert clips == [pytest.approx([*span, video_spec.path.as_uri()], abs=0.003) for span in expected]


def test_exports_are_valid_and_empty_when_every_track_is_filtered(result):
    result.export(FORMATS, min_confidence=1)
    directory = result.folder
    assert not COCO(directory / "coco/annotations.json").imgs
    assert json.loads((directory / "ytvis/annotations.json").read_text())["videos"] == []
    assert json.loads((directory / "ytvis/results.json").read_text()) == []
    assert not len(webvtt.read(directory / f"vtt/{NAME}.vtt"))
    assert (directory / f"mot/{NAME}.txt").read_text() == ""
    assert not [path for suffix in ("mp4", "mov") for path in directory.glob(f"*/*.{suffix}")]
    assert not [*directory.glob("clips/*/*"), *directory.rglob("*.jpg")]
    assert not list(directory.glob("yolo*/labels/*/*"))


def test_run_on_an_array_exports_every_format(frames, tmp_path):
    vcoseg.common_object(frames[6:10], out=tmp_path, export=FORMATS, report=False, progress=False)
    file_counts = {name: len(list((tmp_path / name).rglob("*.*"))) for name in FORMATS}
    expected = {"davis": 4, "coco": 5, "ytvis": 8, "yolo": 9, "yolo-boxes": 9, "mot": 4, "clips": 2, "reel": 2}
    assert file_counts == dict.fromkeys(FORMATS, 1) | expected | {"classes": 0}


def test_export_after_a_run_does_not_scan_the_source_again(video_spec, tmp_path, monkeypatch):
    result = vcoseg.common_object(video_spec.path, out=tmp_path, start=0.24, end=0.56, report=False, progress=False)
    monkeypatch.setattr(VideoFile, "read_timeline", raise_if_called)
    assert sorted(int(path.stem) for path in result.export("ytvis")[0].rglob("*.jpg")) == [6, 7, 8, 9]


def test_export_refuses_a_source_of_another_length(video_spec, frames, tmp_path):
    path = encode_video(tmp_path / "shorter.mp4", frames[:5])
    with pytest.raises(vcoseg.InputError, match=r"shorter\.mp4"):
        write_result(tmp_path / "other", video_spec._replace(path=path)).export("yolo")
