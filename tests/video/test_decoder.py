import socket
from fractions import Fraction

import numpy as np
import pytest
from media import encode_video, make_numbered_frames, read_frame_number

from vcoseg import InputError
from vcoseg.video.decoder import VideoFile

FRAMES = make_numbered_frames(40)


def decode_all(path):
    video = VideoFile.open(path)
    timeline = video.read_timeline()
    return np.stack(list(video.read(timeline, video.size_wh))), timeline


@pytest.mark.parametrize(
    ("name", "codec"),
    [
        ("a.mp4", "libx264"),
        ("a.mkv", "libx264"),
        ("a.ts", "libx264"),
        ("a.avi", "libx264"),
        ("a.h264", "libx264"),
        ("a.webm", "libvpx-vp9"),
        ("a.mpg", "mpeg2video"),
    ],
)
def test_read_after_seek_equals_sequential_decoding(tmp_path, name, codec):
    path = encode_video(
        tmp_path / name,
        FRAMES,
        codec=codec,
        options={"g": "12", "bf": "2", "qmin": "1", "qmax": "2"}
        if codec != "libvpx-vp9"
        else {"g": "12", "lossless": "1"},
    )
    video = VideoFile.open(path)
    all_frames, timeline = decode_all(path)
    assert [read_frame_number(rgb) for rgb in all_frames] == list(range(40))
    assert timeline.seconds == pytest.approx(np.arange(41) / 25)
    assert timeline.warnings == ()
    for start in (1, 11, 12, 13, 30, 39):
        excerpt = timeline.slice_frames(start, min(start + 3, 40))
        assert np.array_equal(list(video.read(excerpt, video.size_wh)), all_frames[start : start + 3])


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("quarter_turns", range(4))
def test_read_applies_display_matrix(tmp_path, quarter_turns, mirrored):
    stored = np.rot90(FRAMES[:3, :, ::-1] if mirrored else FRAMES[:3], -quarter_turns, axes=(1, 2))
    path = encode_video(
        tmp_path / "a.mov",
        stored,
        prepare=lambda stream: stream.set_display_rotation(90 * quarter_turns, hflip=mirrored),
    )
    frames, _ = decode_all(path)
    assert frames.shape == FRAMES[:3].shape
    assert np.abs(frames.astype(int) - FRAMES[:3]).mean() < 3


def test_read_applies_sample_aspect_ratio(tmp_path):
    def set_wide_pixels(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(2)

    frames, _ = decode_all(encode_video(tmp_path / "a.mp4", FRAMES[:3, :, ::2], prepare=set_wide_pixels))
    assert frames.shape == FRAMES[:3].shape


def test_timeline_follows_timestamps_from_zero(tmp_path):
    _, timeline = decode_all(encode_video(tmp_path / "a.mkv", FRAMES[:4], ticks=[100, 101, 110, 111]))
    assert timeline.seconds == pytest.approx([0, 0.04, 0.4, 0.44, 0.48])


def test_read_deinterlaces_interlaced_frames(tmp_path):
    combed = FRAMES[:4].copy()
    combed[:, 1::2] = 200
    frames, _ = decode_all(encode_video(tmp_path / "a.ts", combed, options={"flags": "+ildct+ilme", "crf": "8"}))
    assert len(frames) == 4
    assert np.abs(np.diff(frames[:, 24:40].astype(int), axis=1)).mean() < 10


@pytest.mark.parametrize(
    ("name", "container"), [("a.mp4", {"container_options": {"movflags": "faststart"}}), ("a.mkv", {})]
)
def test_truncated_file_yields_decodable_frames_and_a_warning(tmp_path, name, container):
    noisy = FRAMES.copy()
    noisy[:, :, :40] = np.random.default_rng(0).integers(0, 255, (40, 64, 40, 3))
    path = encode_video(tmp_path / name, noisy, options={"bf": "0", "crf": "8"}, **container)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    frames, timeline = decode_all(path)
    assert 15 <= len(frames) <= 21
    assert [read_frame_number(rgb) for rgb in frames[:15]] == list(range(15))
    assert "cut short" in timeline.warnings[0]


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts", "a.avi"])
def test_timeline_for_time_range_equals_full_timeline(tmp_path, name):
    video = VideoFile.open(encode_video(tmp_path / name, FRAMES, options={"g": "12", "bf": "2"}))
    timeline = video.read_timeline(0.6, 1.0)
    assert timeline.seconds == pytest.approx(np.arange(41) / 25)
    assert [read_frame_number(rgb) for rgb in video.read(timeline.slice_seconds(0.6, 1.0), video.size_wh)] == list(
        range(15, 25)
    )


def replace_bytes(path, old, new):
    assert old in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(old, new))


@pytest.mark.parametrize("name", ["a.mkv", "a.avi", "a.mov"])
def test_file_with_non_utf8_tags_is_decoded(tmp_path, name):
    def set_tags(stream):
        stream.container.metadata["title"] = stream.metadata["title"] = stream.metadata["handler_name"] = "cafX"

    path = encode_video(tmp_path / name, FRAMES[:4], prepare=set_tags)
    replace_bytes(path, b"cafX", b"caf\xe9")
    frames, timeline = decode_all(path)
    assert ([read_frame_number(rgb) for rgb in frames], timeline.warnings) == ([0, 1, 2, 3], ())


@pytest.mark.parametrize(
    ("duration", "warning_count"), [(b"00:00:09.160", 1), (b"00:\xe9\xff:00.160", 0), (b"about 9 secs", 0)]
)
def test_duration_tag_beside_non_utf8_tag_is_used_if_valid(tmp_path, duration, warning_count):
    path = encode_video(tmp_path / "a.mkv", FRAMES[:4], prepare=lambda stream: stream.metadata.update(CAFX="cafX"))
    for old, new in (b"CAFX", b"CAF\xc9"), (b"cafX", b"caf\xe9"), (b"00:00:00.160", duration):
        replace_bytes(path, old, new)
    frames, timeline = decode_all(path)
    assert (len(frames), len(timeline.warnings)) == (4, warning_count)


def test_unknown_sample_aspect_ratio_means_square_pixels(tmp_path):
    path = encode_video(tmp_path / "a.y4m", FRAMES[:2], codec="rawvideo")
    assert b" A0:0 " in path.read_bytes()
    assert VideoFile.open(path).size_wh == (96, 64)


def test_playlist_with_url_is_refused_without_connecting(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        url = f"http://127.0.0.1:{server.getsockname()[1]}/a.ts"
        (tmp_path / "a.m3u8").write_text(f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{url}\n#EXT-X-ENDLIST\n")
        with pytest.raises(InputError):
            VideoFile.open(tmp_path / "a.m3u8")
        with pytest.raises(BlockingIOError):
            server.accept()


NOISE = np.random.default_rng(0).integers(0, 255, (20, 64, 96, 3), np.uint8)


@pytest.mark.parametrize(
    ("name", "codec", "pix_fmt"),
    [
        ("a.ts", "libx264", "yuv420p"),
        ("a.ts", "libx265", "yuv420p"),
        ("a.m2ts", "mpeg2video", "yuv420p"),
        ("a.mpg", "mpeg1video", "yuv420p"),
        ("a.vob", "mpeg2video", "yuv420p"),
        ("a.wmv", "wmv2", "yuv420p"),
        ("a.h264", "libx264", "yuv420p"),
        ("a.hevc", "libx265", "yuv420p"),
        ("a.mjpeg", "mjpeg", "yuvj420p"),
        ("a.gif", "gif", "rgb8"),
    ],
)
def test_stream_without_index_gets_a_warning_only_if_truncated(tmp_path, name, codec, pix_fmt):
    path = encode_video(tmp_path / name, NOISE, codec=codec, pix_fmt=pix_fmt)
    assert decode_all(path)[1].warnings == ()
    content = path.read_bytes()
    for length in (len(content) * 3 // 4 // 188 * 188, len(content) // 2 + 1):
        path.write_bytes(content[:length])
        assert "cut short" in decode_all(path)[1].warnings[0]


@pytest.mark.parametrize("codec", ["libx264", "mpeg2video"])
def test_transport_stream_that_is_joined_padded_or_starts_between_keyframes_is_whole(tmp_path, codec):
    path = encode_video(tmp_path / "a.ts", NOISE, codec=codec, options={"g": "5", "bf": "2"})
    content = path.read_bytes()
    for whole in (content * 2, content + bytes(1000), content[188 * 30 :]):
        path.write_bytes(whole)
        assert decode_all(path)[1].warnings == ()


@pytest.mark.parametrize(
    ("name", "encoding", "expected_fps"),
    [
        ("a.hevc", {"codec": "libx265", "options": {"x265-params": "vui-timing-info=0:log-level=0"}}, 10),
        ("a.mjpeg", {"codec": "mjpeg", "pix_fmt": "yuvj420p"}, 10),
        ("a.h264", {}, 25),
        ("a.avi", {"codec": "mjpeg", "pix_fmt": "yuvj420p"}, 25),
    ],
)
def test_fps_applies_only_to_streams_without_timing(tmp_path, name, encoding, expected_fps):
    path = encode_video(tmp_path / name, FRAMES[:5], **encoding)
    video = VideoFile.open(path, 10)
    assert video.read_timeline().seconds == pytest.approx(np.arange(6) / expected_fps)
    assert (video.key == VideoFile.open(path, 30).key) == (expected_fps == 25)
