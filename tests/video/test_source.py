import hashlib
import os
import pickle
import shutil

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from media import encode_video, make_numbered_frames
from PIL import Image

from vcoseg.video.frame_cache import FrameCache
from vcoseg.video.inputs import try_open_source
from vcoseg.video.source import Timeline, is_in_time_range

FRAMES = make_numbered_frames(8)


def identify_source(video, fps=25):
    source = try_open_source(video, fps)
    return source.fingerprint, source.key


def assert_different(identity, other):
    assert identity[0] != other[0]
    assert identity[1] != other[1]


def flip_bit(path, offset):
    """Change one bit, keeping the file's size and modification time."""
    status, content = path.stat(), bytearray(path.read_bytes())
    content[offset] ^= 1
    path.write_bytes(content)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


def save_frames(directory, frames, prefix=""):
    directory.mkdir()
    for index, rgb in enumerate(frames):
        Image.fromarray(rgb).save(directory / f"{prefix}{index}.bmp")
    return directory


def test_file_identity_is_equal_for_a_copy_and_differs_for_one_bit(tmp_path):
    path = encode_video(tmp_path / "a.y4m", FRAMES, codec="rawvideo")
    identity = identify_source(path)
    assert identity[0] == hashlib.sha256(path.read_bytes()).hexdigest()
    assert identify_source(shutil.copyfile(path, tmp_path / "b.y4m")) == identity
    flip_bit(path, -1)
    assert_different(identify_source(path), identity)


def test_frame_directory_identity_depends_on_pixels_and_order_but_not_on_names(tmp_path):
    identity = identify_source(save_frames(tmp_path / "a", FRAMES))
    assert identify_source(save_frames(tmp_path / "b", FRAMES, prefix="frame")) == identity
    assert_different(identify_source(save_frames(tmp_path / "c", FRAMES[::-1])), identity)
    flip_bit(tmp_path / "a/5.bmp", -1)
    assert_different(identify_source(tmp_path / "a"), identity)


def test_array_identity_depends_on_pixels_and_shape():
    identity, edited = identify_source(FRAMES), FRAMES.copy()
    assert identify_source(edited) == identity
    edited[5, 1, 1, 1] ^= 1
    assert_different(identify_source(edited), identity)
    assert_different(identify_source(FRAMES.reshape(8, 96, 64, 3)), identity)


def test_fps_changes_key_but_not_fingerprint(tmp_path):
    for video in FRAMES, save_frames(tmp_path / "a", FRAMES):
        (fingerprint, key), (other_fingerprint, other_key) = identify_source(video, 25), identify_source(video, 30)
        assert (fingerprint == other_fingerprint, key == other_key) == (True, False)


def test_playlist_identity_depends_on_its_segments(tmp_path):
    segment, playlist = encode_video(tmp_path / "a.y4m", FRAMES, codec="rawvideo"), tmp_path / "list.ffconcat"
    playlist.write_text("ffconcat version 1.0\nfile a.y4m\n")
    identity = identify_source(playlist)
    flip_bit(segment, -1)
    assert_different(identify_source(playlist), identity)


def test_copies_of_a_source_do_not_read_the_file_again_for_their_key(tmp_path):
    source = try_open_source(encode_video(tmp_path / "a.mp4", FRAMES), 25)
    unpickled = pickle.loads(pickle.dumps(source.with_frame_cache(FrameCache())))
    source.path.unlink()
    assert unpickled.key == source.key


@given(st.sampled_from([25, 30000 / 1001, 60, 7]), st.integers(0, 40), st.integers(0, 40))
def test_time_range_at_frame_boundaries_is_unaffected_by_rounding(fps, start_frame, frame_count):
    timeline = Timeline((np.arange(101) / fps).round(6))
    range_seconds = start_frame / fps, (start_frame + frame_count) / fps
    sliced = timeline.slice_seconds(*range_seconds)
    assert (sliced.first_frame, sliced.frame_count) == (start_frame, frame_count)
    indices = [index for index, seconds in enumerate(timeline.seconds) if is_in_time_range(seconds, range_seconds)]
    assert indices == list(range(start_frame, start_frame + frame_count))
