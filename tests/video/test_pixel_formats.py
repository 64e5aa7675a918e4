"""Samples that do not fill their type, and alpha channels."""

import av
import cv2
import numpy as np
import pytest
from PIL import Image

from vcoseg.video.inputs import open_inputs
from vcoseg.video.pixels import BACKGROUND_LEVEL

# Frames that brighten over time, which scaling each frame by its own peak would undo.
GRAY = np.stack([np.tile(np.linspace(0, peak, 16).repeat(4), (32, 1)) for peak in (60, 120, 255)]).astype(np.uint8)
COLOR = np.stack([GRAY, GRAY // 2, GRAY // 4], axis=3)
ALPHA = np.zeros_like(GRAY)
ALPHA[1:, :, 32:] = 255  # the first frame is wholly transparent
RGBA = np.concatenate([COLOR, ALPHA[..., None]], axis=3)


def read_frames(path):
    [source] = open_inputs(path, 25).values()
    timeline = source.read_timeline()
    assert timeline.warnings == ()
    return np.stack(list(source.read(timeline, source.size_wh))).astype(int)


def write_images(directory, frames, suffix):
    for index, frame in enumerate(frames):
        bgr = frame[..., [2, 1, 0, 3][: frame.shape[2]]] if frame.ndim == 3 else frame
        assert cv2.imwrite(str(directory / f"{index}{suffix}"), bgr)
    return directory


def write_video(path, frames, input_format, codec, pix_fmt):
    with av.open(str(path), "w") as output:
        stream = output.add_stream(codec, rate=25, width=64, height=32, pix_fmt=pix_fmt)
        for frame in frames:
            output.mux(stream.encode(av.VideoFrame.from_ndarray(np.ascontiguousarray(frame), format=input_format)))
        output.mux(stream.encode(None))
    return path


@pytest.mark.parametrize("frames", [GRAY, COLOR], ids=["gray", "color"])
@pytest.mark.parametrize(
    ("suffix", "dtype", "gain", "offset"),
    [
        (".png", np.uint16, 1, 0),
        (".png", np.uint16, 4, 0),
        (".png", np.uint16, 257, 0),
        (".tif", np.uint16, 16, 0),
        (".tif", np.uint16, 2, 7000),
        (".tif", np.int16, 8, -1000),
        (".tif", np.float32, 1 / 255, 0),
        (".tif", np.float32, 1, 0),
        (".tif", np.float64, 0.05, 20),
        ("pnm", np.uint16, 16, 0),
    ],
)
def test_deep_images_are_scaled_once_per_sequence(tmp_path, frames, suffix, dtype, gain, offset):
    suffix = suffix.replace("pnm", ".pgm" if frames is GRAY else ".ppm")
    decoded = read_frames(write_images(tmp_path, (frames * float(gain) + offset).astype(dtype), suffix))
    assert np.abs(decoded - frames.reshape(3, 32, 64, -1)).max() <= 1


@pytest.mark.parametrize(("dtype", "outlier"), [(np.uint16, 65535), (np.float32, np.nan), (np.float32, np.inf)])
def test_hot_and_invalid_pixels_do_not_affect_the_scale(tmp_path, dtype, outlier):
    frames = GRAY.astype(dtype) * 4
    frames[:, 5, 5] = outlier
    assert np.abs(read_frames(write_images(tmp_path, frames, ".tif"))[:, 8:, :, 0] - GRAY[:, 8:]).max() <= 1


@pytest.mark.parametrize(
    ("frames", "codec", "pix_fmt"), [(GRAY, "ffv1", "gray16le"), (COLOR, "ffv1", "rgb48le")], ids=["gray", "color"]
)
def test_16_bit_video_with_10_bit_samples_is_scaled(tmp_path, frames, codec, pix_fmt):
    frames = frames[::-1]
    path = write_video(tmp_path / "a.mkv", frames.astype(np.uint16) * 4, pix_fmt, codec, pix_fmt)
    assert np.abs(read_frames(path) - frames.reshape(3, 32, 64, -1)).max() <= 1


def assert_composited(decoded, color=COLOR, tolerance=1):
    expected = np.where(ALPHA[..., None] > 0, color, BACKGROUND_LEVEL)
    assert np.abs(decoded - expected).mean() <= tolerance


@pytest.mark.parametrize(("suffix", "gain"), [(".png", 1), (".png", 257), (".tif", 1), (".tif", 257), (".webp", 1)])
def test_transparent_pixels_of_images_are_gray(tmp_path, suffix, gain):
    assert_composited(read_frames(write_images(tmp_path, RGBA * np.min_scalar_type(gain).type(gain), suffix)))


@pytest.mark.parametrize("mode", ["LA", "P"])
def test_transparent_pixels_of_gray_and_palette_images_are_gray(tmp_path, mode):
    for index, frame in enumerate(np.stack([GRAY, ALPHA], axis=3)):
        Image.fromarray(frame).convert("RGBA").convert(mode).save(tmp_path / f"{index}.png")
    assert_composited(read_frames(tmp_path), GRAY[..., None], tolerance=3)


@pytest.mark.parametrize(
    ("name", "codec", "pix_fmt"),
    [
        ("a.mov", "qtrle", "argb"),
        ("a.mov", "prores_ks", "yuva444p10le"),
        ("a.mkv", "ffv1", "bgra"),
        ("a.webm", "libvpx-vp9", "yuva420p"),
        ("a.apng", "apng", "rgba"),
    ],
)
def test_transparent_pixels_of_videos_are_gray(tmp_path, name, codec, pix_fmt):
    assert_composited(read_frames(write_video(tmp_path / name, RGBA, "rgba", codec, pix_fmt)), tolerance=2)


def test_alpha_that_is_zero_in_every_frame_is_ignored(tmp_path):
    frames = RGBA * np.uint8([1, 1, 1, 0])
    assert np.array_equal(read_frames(write_images(tmp_path, frames, ".png")), COLOR)
    assert np.array_equal(read_frames(write_video(tmp_path / "a.mkv", frames, "rgba", "ffv1", "bgra")), COLOR)


def test_single_image_is_one_upright_frame(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(COLOR[2])).save(tmp_path / "photo.png", exif=exif)
    assert np.array_equal(read_frames(tmp_path / "photo.png"), COLOR[2:])
