import errno

import numpy as np
import pytest
from media import encode_video, make_numbered_frames

from vcoseg import InputError
from vcoseg.video.decoder import VideoFile
from vcoseg.video.timeline_cache import load_timeline


@pytest.fixture
def video(tmp_path):
    return VideoFile.open(encode_video(tmp_path / "a.mp4", make_numbered_frames(4)))


def test_corrupt_cache_file_is_rebuilt(video, tmp_path):
    load_timeline(video, tmp_path)
    [path] = tmp_path.glob("*.timeline.npz")
    content, rng = path.read_bytes(), np.random.default_rng(0)
    truncated = [content[:size] for size in (0, 3, len(content) // 2, len(content) - 1)]
    overwritten = [content[:i] + rng.bytes(4) + content[i + 4 :] for i in rng.integers(len(content), size=20)]
    for corrupt in overwritten + truncated:
        path.write_bytes(corrupt)
        assert load_timeline(video, tmp_path).seconds == pytest.approx(np.arange(5) / 25)
    video.path.unlink()
    assert load_timeline(video, tmp_path).frame_count == 4


def test_time_range_without_frames_is_refused(video, tmp_path):
    with pytest.raises(InputError, match=r"it lasts 0.16 seconds, and no frame starts between start=2 and end=3"):
        load_timeline(video, tmp_path, (2, 3))


def test_timeline_loads_with_read_only_cache(video, tmp_path, monkeypatch):
    def raise_read_only(*_):
        raise OSError(errno.EROFS, "Read-only file system")

    monkeypatch.setattr("vcoseg.video.timeline_cache.save_arrays", raise_read_only)
    assert load_timeline(video, tmp_path).frame_count == 4
