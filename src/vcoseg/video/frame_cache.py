"""A run's cache of decoded frames, so that a short video is decoded once instead of four times."""

import threading
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import av

_MAX_BYTES = 256 << 20


@dataclass(eq=False)
class CachedFrames:
    frames: list[av.VideoFrame] = field(default_factory=list)
    byte_count: int = 0
    is_complete: bool = False
    lock: threading.Lock = field(default_factory=threading.Lock)
    """Held while a frame is converted, because PyAV changes its color tags during the conversion."""


class FrameCache:
    """Whole videos by source key, up to `max_bytes` in total. A pickled copy is disabled, so workers retain nothing."""

    def __init__(self, max_bytes: int = _MAX_BYTES) -> None:
        self._max_bytes = max_bytes
        self._videos: dict[str, CachedFrames] = {}
        self._byte_count = 0
        self._lock = threading.RLock()  # the garbage collector may close `store_frames` while it is held

    def __reduce__(self) -> tuple[type[FrameCache], tuple[int]]:
        return FrameCache, (0,)

    def store_frames(self, key: str, frames: Iterable[av.VideoFrame]) -> Iterator[av.VideoFrame]:
        """Yield all frames of a video, and cache them if they fit."""
        entry = CachedFrames()
        with self._lock:
            self._evict_video(key)
            self._videos[key] = entry
        try:
            for frame in frames:
                with self._lock:
                    if self._videos.get(key) is entry:
                        byte_count = sum(plane.buffer_size for plane in frame.planes)
                        entry.frames.append(frame)
                        entry.byte_count += byte_count
                        self._byte_count += byte_count
                        if self._byte_count > self._max_bytes:
                            self._evict_video(key)
                            entry.frames.clear()
                yield frame
            entry.is_complete = True
        finally:
            with self._lock:
                if not entry.is_complete and self._videos.get(key) is entry:
                    self._evict_video(key)

    def _evict_video(self, key: str) -> None:
        if entry := self._videos.pop(key, None):
            self._byte_count -= entry.byte_count

    def get_frames(self, key: str) -> CachedFrames | None:
        entry = self._videos.get(key)
        return entry if entry and entry.is_complete and entry.frames else None

    def clear(self) -> None:
        with self._lock:
            self._videos.clear()
            self._byte_count = 0
