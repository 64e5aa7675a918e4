import gc
import pickle

import numpy as np
import pytest
from media import encode_video, make_numbered_frames

import vcoseg
from vcoseg.video.decoder import VideoFile
from vcoseg.video.frame_cache import CachedFrames, FrameCache


@pytest.fixture
def video(tmp_path):
    return VideoFile.open(encode_video(tmp_path / "a.mp4", make_numbered_frames(12)))


def fill_cache(video, frame_cache):
    source = video.with_frame_cache(frame_cache)
    return source, source.read_timeline()


def assert_not_cached(source, timeline):
    source.path.unlink(missing_ok=True)
    with pytest.raises(vcoseg.InputError, match=r"frame 0 of a\.mp4 is no longer readable"):
        list(source.read(timeline, source.size_wh))


def test_cached_frames_equal_decoded_frames(video):
    source, timeline = fill_cache(video, FrameCache())
    expected = list(video.read(timeline.slice_frames(3, 9), (48, 32)))
    video.path.unlink()
    assert np.array_equal(list(source.read(timeline.slice_frames(3, 9), (48, 32))), expected)


def test_video_above_max_bytes_is_not_partially_cached(video):
    source, timeline = fill_cache(video, FrameCache(max_bytes=5 * 96 * 64 * 3 // 2))
    assert timeline.frame_count == 12
    assert_not_cached(source, timeline)


def test_clearing_one_cache_keeps_frames_of_another(video):
    caches = FrameCache(), FrameCache()
    (first, timeline), (second, _) = (fill_cache(video, cache) for cache in caches)
    caches[0].clear()
    assert_not_cached(first, timeline)
    assert_not_cached(video, timeline)
    assert len(list(second.read(timeline, second.size_wh))) == 12


def test_pickled_source_neither_carries_nor_caches_frames(video):
    source, _ = fill_cache(video, FrameCache())
    unpickled = pickle.loads(pickle.dumps(source))
    assert_not_cached(unpickled, unpickled.read_timeline())


def test_finished_run_retains_no_frames(pair):
    gc.collect()
    assert not [value for value in gc.get_objects() if type(value) is CachedFrames]
