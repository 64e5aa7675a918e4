import wave
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from media import encode_video, make_numbered_frames, read_frame_number
from PIL import Image

from vcoseg import InputError
from vcoseg.video.inputs import Unreadable, assign_unique_names, open_inputs, try_open_inputs

FRAMES = make_numbered_frames(12)


def read_frames(source):
    return np.stack(list(source.read(source.read_timeline(), source.size_wh)))


def test_open_inputs_lists_every_unreadable_input_with_its_cause(tmp_path):
    valid = encode_video(tmp_path / "valid.mp4", FRAMES)
    (tmp_path / "empty.mp4").touch()
    (tmp_path / "page.mp4").write_text("<html>404</html>")
    (tmp_path / "notes.txt").write_text("some notes\n" * 500)
    (tmp_path / "unfinished.mp4").write_bytes(valid.read_bytes()[:1000])
    (tmp_path / "directory").mkdir()
    with wave.open(str(tmp_path / "audio.wav"), "w") as audio:
        audio.setparams((1, 2, 8000, 0, "NONE", ""))
        audio.writeframes(bytes(1600))
    causes = {
        "missing.mp4": "no such file",
        "empty.mp4": "is empty",
        "page.mp4": "not a video",
        "notes.txt": "not a video",
        "unfinished.mp4": "did not finish",
        "directory": "neither videos nor images",
        "audio.wav": "no video",
    }
    with pytest.raises(InputError) as error:
        open_inputs([valid, *(tmp_path / name for name in causes)], 25)
    for line, (name, cause) in zip(str(error.value).splitlines(), causes.items(), strict=True):
        assert name in line
        assert cause in line


@pytest.mark.parametrize(
    ("videos", "cause"),
    [
        ([], "no videos"),
        (["http://localhost/a.mp4"], "only local files"),
        ([FRAMES[0]], r"shape \(T, H, W, 3\)"),
        ([FRAMES / 255], "uint8"),
        ([FRAMES[:, :8]], "96x8"),
        ([None], "a path or an array"),
    ],
)
def test_open_inputs_refuses_invalid_arguments(videos, cause):
    with pytest.raises(InputError, match=cause):
        open_inputs(videos, 25)


def test_oversized_frames_are_refused_from_their_header(tmp_path):
    (tmp_path / "huge.y4m").write_bytes(b"YUV4MPEG2 W12000 H8000 F25:1 C420\nFRAME\n")
    (tmp_path / "frames").mkdir()
    Image.new("1", (9000, 8000)).save(tmp_path / "frames/0.png")
    with pytest.raises(InputError, match=r"(?s)12000x8000; the limit.*9000x8000; the limit"):
        open_inputs([tmp_path / "huge.y4m", tmp_path / "frames"], 25)


def test_directory_expands_to_its_frame_directories(tmp_path):
    for name in ("bear", "car"):
        (tmp_path / name).mkdir()
        Image.fromarray(FRAMES[0]).save(tmp_path / name / "0.jpg")
    assert list(open_inputs([tmp_path], 25)) == ["bear", "car"]


def test_video_named_twice_is_refused(tmp_path):
    path = encode_video(tmp_path / "a.mp4", FRAMES)
    with pytest.raises(InputError, match="more than once"):
        open_inputs([path, tmp_path], 25)


def test_frame_directory_is_read_in_natural_order_without_other_files(tmp_path):
    for index, rgb in enumerate(FRAMES):
        Image.fromarray(rgb).save(tmp_path / f"frame{index}.{'PNG' if index % 2 else 'png'}")
    for name in ("._frame0.png", "Thumbs.db", "notes.txt"):
        (tmp_path / name).write_text("not a frame")
    [source] = open_inputs([tmp_path], 10).values()
    assert np.array_equal(read_frames(source), FRAMES)
    assert source.read_timeline().seconds[-1] == 1.2


def test_frame_directory_applies_exif_orientation_and_scales_16_bit_gray(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(FRAMES[5])).save(tmp_path / "0.png", exif=exif)
    Image.fromarray(FRAMES[7, :, :, 1].astype(np.uint16) * 257).save(tmp_path / "1.png")
    [source] = open_inputs([tmp_path], 25).values()
    assert [read_frame_number(rgb) for rgb in read_frames(source)] == [5, 7]


def test_directories_and_patterns_expand_to_their_videos(tmp_path):
    for name in ("b10.mp4", "b2.MP4", "a [1].mp4"):
        encode_video(tmp_path / name, FRAMES, format="mp4")
    Image.fromarray(FRAMES[0]).save(tmp_path / "b2.jpg")
    assert list(open_inputs([tmp_path], 25)) == ["a [1]", "b2", "b10"]
    assert list(open_inputs([tmp_path / "*.mp4"], 25))[-1] == "b10"
    assert list(open_inputs([tmp_path / "a [1].mp4"], 25)) == ["a [1]"]


@pytest.mark.parametrize(
    ("paths", "names"),
    [
        (["x/day1/clip.mp4", "x/day2/clip.mp4", "x/day2/other.mp4"], ["day1_clip", "day2_clip", "other"]),
        (["a/cam/clip.mp4", "b/cam/Clip.mp4"], ["a_cam_clip", "b_cam_Clip"]),
        (["a/clip.mp4", "a/clip.mov"], ["clip.mp4", "clip.mov"]),
        (["a/clip.mp4", None], ["clip", "video1"]),
    ],
)
def test_names_include_parents_or_suffix_only_on_collision(paths, names):
    assert assign_unique_names([path and Path(path).absolute() for path in paths]) == names


@given(st.lists(st.none() | st.lists(st.sampled_from(["a", "A", "a_a", "video0", "a.b"]), min_size=1, max_size=3)))
def test_names_are_unique_filenames(inputs):
    names = assign_unique_names([parts and Path("/", *parts) for parts in inputs])
    assert len({name.casefold() for name in names}) == len(inputs)
    assert all(Path(name).name == name for name in names)


def test_keys_of_a_mapping_name_its_videos(tmp_path):
    path = encode_video(tmp_path / "clip.mp4", FRAMES)
    sources = open_inputs({"left cam": FRAMES[:5], "right": path, "again": str(tmp_path)}, 25)
    assert list(sources) == ["left cam", "right", "again"]
    assert [source.path for source in sources.values()] == [None, path, path]
    encode_video(tmp_path / "other.mp4", FRAMES)
    with pytest.raises(InputError, match=r"'all' must be one clip, .* has 2"):
        open_inputs({"all": tmp_path}, 25)


@pytest.mark.parametrize("names", [[""], [".."], ["../a"], ["a\\b"], ["a\n"], [3], ["\u00e9" * 113], ["cam", "CAM"]])
def test_keys_that_are_not_distinct_filenames_are_refused(names):
    with pytest.raises(InputError, match="name"):
        open_inputs(dict.fromkeys(names, FRAMES), 25)


@pytest.mark.parametrize("videos", ["", [""], {"a": ""}])
def test_empty_path_is_not_the_working_directory(videos):
    with pytest.raises(InputError, match="is an empty string"):
        open_inputs(videos, 25)


def test_long_names_are_shortened_and_stay_distinct():
    paths = [Path("/", "\u732b" * 82 + f"{index}.mp4") for index in range(2)]
    paths += [Path("/", directory * 200, "a" * 100 + ".mp4") for directory in "xy"]
    names = assign_unique_names(paths)
    assert len(set(names)) == 4
    assert all(220 <= len(name.encode()) <= 224 for name in names)
    assert names[0].startswith("\u732b" * 71)


def test_try_open_inputs_returns_unreadable_files_but_refuses_missing_ones(tmp_path):
    encode_video(tmp_path / "a.mp4", FRAMES)
    (tmp_path / "b.mp4").touch()
    assert try_open_inputs(tmp_path, 25)["b"] == Unreadable(tmp_path / "b.mp4", "the file is empty")
    with pytest.raises(InputError, match="no such file"):
        try_open_inputs([tmp_path, tmp_path / "c.mp4"], 25)
