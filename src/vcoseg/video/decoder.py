"""Video files, decoded with PyAV."""

import copy
import functools
import hashlib
import itertools
import math
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, cast

import av
import numpy as np
from av.container import InputContainer
from av.format import Flags as FormatFlags
from av.stream import Disposition

from vcoseg.errors import InputError
from vcoseg.execution.cancellation import raise_if_cancelled
from vcoseg.io.cache import compute_key
from vcoseg.io.checksums import hash_file
from vcoseg.ops.images import Size
from vcoseg.video.frame_cache import FrameCache
from vcoseg.video.frame_conversion import compute_display_size, convert_frames, select_conversion
from vcoseg.video.limits import MAX_PIXELS, validate_frame_area
from vcoseg.video.pixels import PixelConversion
from vcoseg.video.source import Timeline
from vcoseg.video.truncation import has_incomplete_hevc_frame, has_truncated_tail

# FFmpeg renders any text file as a terminal animation.
_TEXT_CODECS = ("ansi", "bintext", "xbin", "idf")
# These keep their frames in other files.
_PLAYLIST_FORMATS = ("concat", "dash", "hls", "imf")
# A recording of a broadcast may start between keyframes, and joined segments restart their packet counters.
_BROADCAST_FORMATS = ("mpegts", "mpeg")
# FFmpeg's own decoders ignore the alpha plane that WebM stores beside each frame.
_ALPHA_DECODERS = {"vp8": "libvpx", "vp9": "libvpx-vp9"}
# Containers round their duration, and the last frame may have none.
_DURATION_TOLERANCE_SECONDS = 0.5
_MAX_REORDERED_FRAMES = 16
_MIN_LONG_SECONDS, _VALIDATED_SECONDS = 60, 2
DAMAGE_WARNING = "the file is cut short or damaged"


class _FrameTiming(NamedTuple):
    pts: int
    duration: int | None


type _FrameReader = Callable[[InputContainer, av.VideoStream, list[str]], Iterable[av.VideoFrame | _FrameTiming]]


@dataclass(eq=False)
class VideoFile:
    """A `Source` for any file that FFmpeg decodes."""

    path: Path
    size_wh: Size
    format_name: str
    """FFmpeg's demuxer, which can depend on the file's suffix."""
    conversion: PixelConversion
    fps: float | None
    """The user's frame rate, if the stream declares none."""
    frame_cache: FrameCache = field(default_factory=lambda: FrameCache(0), repr=False)

    @classmethod
    def open(cls, path: Path, fps: float = 25) -> VideoFile:
        """Decode the first frame, or raise an `InputError` that gives the cause."""
        if path.stat().st_size == 0:
            raise InputError("the file is empty")
        try:
            with open_container(path) as (container, stream):
                first_frame = next(_decode_frames(container, stream, []), None)
                if first_frame is None:
                    raise InputError("none of its frames can be decoded")
                return cls(
                    path,
                    compute_display_size(first_frame, stream.sample_aspect_ratio),
                    container.format.name,
                    select_conversion(first_frame, functools.partial(_iter_frames, path)),
                    None if _has_timing(container, stream) else float(fps),
                )
        except av.FFmpegError as error:
            if isinstance(error, OSError):
                raise
            with path.open("rb") as file:
                is_mp4 = file.read(8)[4:] == b"ftyp"
            missing_index = "it has no usable index, as when a recording or download did not finish"
            raise InputError(missing_index if is_mp4 else "it is not a video, or it is damaged") from error

    @functools.cached_property
    def fingerprint(self) -> str:
        if self.format_name not in _PLAYLIST_FORMATS:
            return hash_file(self.path)
        digest = hashlib.sha256()
        with open_container(self.path) as (container, stream):
            for packet in _demux_packets(container, stream, []):
                digest.update(f"{packet.pts} {packet.size} ".encode() + bytes(packet))
        return digest.hexdigest()

    @property
    def key(self) -> str:
        return compute_key(self.fingerprint, self.format_name, *filter(None, [self.conversion, self.fps]))

    def with_frame_cache(self, frame_cache: FrameCache) -> VideoFile:
        source = copy.copy(self)
        # Hashing here means that neither this copy nor its pickles on Dask workers hash the file again.
        source.fingerprint, source.frame_cache = self.fingerprint, frame_cache
        return source

    def read_timeline(self, start_seconds: float = 0, end_seconds: float = math.inf) -> Timeline:
        # Headers and packet counts are often wrong: only decoding determines which frames a player displays.
        # A long video is trusted to be as regular as the ends of its requested range, since most may be skipped.
        if (packet_timeline := self._build_timeline(_list_packet_timings)).timestamps is not None:
            requested, seconds = packet_timeline.slice_seconds(start_seconds, end_seconds), _VALIDATED_SECONDS
            first, last = requested.seconds[[0, -1]]
            is_long = last - first > _MIN_LONG_SECONDS and not packet_timeline.warnings
            ends = requested.slice_seconds(first, first + seconds), requested.slice_seconds(last - seconds, last)
            is_partial = start_seconds > 0 or end_seconds < math.inf
            if (is_long or is_partial) and all(map(self._has_frames, ends if is_long else [requested])):
                return packet_timeline
        return self._build_timeline(lambda *args: self.frame_cache.store_frames(self.key, _decode_frames(*args)))

    def _has_frames(self, timeline: Timeline) -> bool:
        """Whether decoding gives exactly the timeline's timestamps."""
        expected = [] if timeline.timestamps is None else timeline.timestamps.tolist()
        with closing(self._seek_and_decode(timeline, [])) as frames:
            timestamps = itertools.dropwhile(lambda pts: pts is not None and pts < expected[0], (f.pts for f in frames))
            return list(itertools.islice(timestamps, len(expected))) == expected

    def _build_timeline(self, read_frames: _FrameReader) -> Timeline:
        errors: list[str] = []
        with open_container(self.path) as (container, stream):
            timings = [(frame.pts, frame.duration) for frame in read_frames(container, stream, errors)]
            pts, durations = zip(*timings or [(None, None)], strict=True)
            tick_seconds = to_seconds(1, stream)
            nominal_seconds = 1 / float(self.fps or stream.guessed_rate)
            declared_seconds = _read_declared_duration(container, stream)

        timestamps = None
        intervals = np.full(len(pts) - 1, nominal_seconds)
        if None not in pts and not self.fps:
            gaps = np.diff(np.sort(pts) if _is_in_decode_order(pts) else pts)
            intervals = np.where(gaps > 0, gaps * tick_seconds, nominal_seconds)  # concatenation resets timestamps
            timestamps = np.array(pts) if (np.diff(pts) > 0).all() else None
        last_seconds = durations[-1] * tick_seconds if durations[-1] and timestamps is not None else nominal_seconds
        seconds = np.cumsum([0, *intervals, last_seconds]).round(6)

        warnings = []
        if errors or declared_seconds - seconds[-1] > _DURATION_TOLERANCE_SECONDS or self._is_truncated:
            warnings.append(f"{DAMAGE_WARNING}; its {len(pts)} readable frames were used")
        return Timeline(seconds, 0, timestamps, tuple(warnings))

    @functools.cached_property
    def _is_truncated(self) -> bool:
        if self.format_name in ("hevc", *_BROADCAST_FORMATS):
            with open_container(self.path) as (container, stream):
                if stream.codec_context.name == "hevc" and has_incomplete_hevc_frame(
                    _demux_packets(container, stream, [])
                ):
                    return True
        return has_truncated_tail(self.path, self.format_name)

    def read(self, timeline: Timeline, size_wh: Size) -> Iterator[np.ndarray]:
        start_frame, end_frame = timeline.first_frame, timeline.first_frame + timeline.frame_count
        if cached := self.frame_cache.get_frames(self.key):
            images = convert_frames(cached.frames[start_frame:end_frame], size_wh, self.conversion)
            for _ in range(timeline.frame_count):
                raise_if_cancelled()
                with cached.lock:
                    image = next(images)
                yield image
            return
        frame_index = start_frame
        frames = _align_frames(self._seek_and_decode(timeline, []), timeline)
        with suppress(FileNotFoundError, av.InvalidDataError):
            for image in convert_frames(frames, size_wh, self.conversion):
                frame_index += 1
                yield image
        if frame_index < end_frame:
            raise InputError(f"frame {frame_index} of {self.path.name} is no longer readable; did the file change?")

    def read_selected(
        self,
        timeline: Timeline,
        size_wh: Size,
        is_selected: Callable[[int], bool],
        errors: list[str],
        *,
        skip_nonreference: bool,
    ) -> Iterator[tuple[int, np.ndarray]]:
        """Yield the index and image of each decodable frame whose offset in `timeline` is selected."""
        timestamps, offsets = timeline.timestamps, list[int]()
        decoded = self._seek_and_decode(timeline, errors, skip_nonreference and timestamps is not None)

        def select_frames() -> Iterator[av.VideoFrame]:
            for offset, frame in enumerate(decoded):
                if timestamps is not None:
                    offset = int(np.searchsorted(timestamps, frame.pts or 0)) - ((frame.pts or 0) < timestamps[0])
                if offset >= timeline.frame_count:
                    return
                if offset >= 0 and is_selected(offset):
                    offsets.append(offset)
                    yield frame

        for image in convert_frames(select_frames(), size_wh, self.conversion):
            yield timeline.first_frame + offsets[-1], image

    def _seek_and_decode(
        self, timeline: Timeline, errors: list[str], skip_nonreference: bool = False
    ) -> Generator[av.VideoFrame]:
        """Yield the file's frames from the timeline's first or, if it has timestamps, from an earlier one."""
        if timeline.first_frame and timeline.frame_count and timeline.timestamps is not None:
            target_pts = int(timeline.timestamps[0])
            # Some demuxers seek past the requested time, so retry from earlier times.
            for preroll_seconds in (0, 2, 16):
                with open_container(self.path) as (container, stream):
                    try:
                        container.seek(target_pts - int(preroll_seconds / (stream.time_base or 1)), stream=stream)
                    except av.FFmpegError:
                        break
                    decoded = _decode_frames(container, stream, seek_errors := list[str](), skip_nonreference)
                    keyframe = next((frame for frame in decoded if frame.key_frame), None)
                    if keyframe is not None and keyframe.pts is not None and keyframe.pts <= target_pts:
                        for frame in itertools.chain([keyframe], decoded):
                            # The frames around the keyframe may lack their references.
                            errors += seek_errors if (frame.pts or 0) > target_pts else []
                            seek_errors.clear()
                            yield frame
                        return
        with open_container(self.path) as (container, stream):
            frames = _decode_frames(container, stream, errors, skip_nonreference)
            yield from itertools.islice(frames, timeline.first_frame if timeline.timestamps is None else 0, None)


def _align_frames(frames: Iterator[av.VideoFrame], timeline: Timeline) -> Iterator[av.VideoFrame]:
    """Yield the timeline's frames. As in a player, one that cannot be decoded shows its predecessor."""
    if timeline.timestamps is None:
        yield from itertools.islice(frames, timeline.frame_count)
        return
    previous = frame = next(frames, None)
    for pts in timeline.timestamps.tolist():
        while frame is not None and (frame.pts or 0) < pts:
            previous, frame = frame, next(frames, None)
        if frame is None or previous is None:
            return
        yield frame if frame.pts == pts else previous


@contextmanager
def open_container(path: Path) -> Iterator[tuple[InputContainer, av.VideoStream]]:
    # An absolute path is never parsed as a protocol, and the whitelist stops playlists from opening URLs.
    with av.open(str(path.absolute()), options={"protocol_whitelist": "file"}) as container:
        stream = container.streams.best("video")
        if not isinstance(stream, av.VideoStream):
            raise InputError("it has no video stream")
        if stream.disposition & Disposition.attached_pic:
            raise InputError("it has no video stream, only cover art")
        if (codec := stream.codec_context) is None:
            raise InputError("FFmpeg has no decoder for its video stream")
        if codec.name in _TEXT_CODECS:
            raise InputError("it is text, not a video")
        validate_frame_area((codec.width, codec.height))
        _configure_decoder(codec)
        yield container, stream


def _configure_decoder(decoder: av.VideoCodecContext) -> av.VideoCodecContext:
    decoder.options = {"max_pixels": str(2 * MAX_PIXELS)}  # the resolution can change in mid-stream
    decoder.thread_count = 1  # the executor uses every core, and decoder threads suppress errors
    return decoder


def _select_decoder(stream: av.VideoStream) -> av.VideoCodecContext:
    tags = {name.casefold(): value for name, value in stream.metadata.items()}
    if tags.get("alpha_mode") == "1" and (name := _ALPHA_DECODERS.get(stream.codec_context.name)):
        return _configure_decoder(cast("av.VideoCodecContext", av.CodecContext.create(name, "r")))
    return stream.codec_context


def _has_timing(container: InputContainer, stream: av.VideoStream) -> bool:
    """False for raw streams that declare no frame rate, for which FFmpeg invents 25 frames per second."""
    name = container.format.name
    is_raw = container.format.flags & FormatFlags.no_timestamps.value or name.endswith("_pipe") or name == "mpjpeg"
    return bool(stream.guessed_rate and (stream.codec_context.framerate or not is_raw))


def to_seconds(ticks: int | None, stream: av.VideoStream) -> float:
    """Convert from the stream's time base. An unknown value or time base (0/0, which is falsy) gives 0."""
    return float((ticks or 0) * (stream.time_base or 0))


def _demux_packets(container: InputContainer, stream: av.VideoStream, errors: list[str]) -> Iterator[av.Packet]:
    """Yield the stream's packets, then an empty one that flushes the decoder. Errors are appended to `errors`."""
    try:
        for packet in container.demux(stream):
            raise_if_cancelled()
            yield packet
    except av.FFmpegError as error:
        errors.append(str(error))
        yield av.Packet()


def _decode_frames(
    container: InputContainer, stream: av.VideoStream, errors: list[str], skip_nonreference: bool = False
) -> Iterator[av.VideoFrame]:
    """Yield every decodable frame in presentation order. Errors are appended to `errors`."""
    decoder, is_broadcast = _select_decoder(stream), container.format.name in _BROADCAST_FORMATS
    has_started = not is_broadcast
    if skip_nonreference:
        decoder.skip_frame = "NONREF"
    for packet in _demux_packets(container, stream, errors):
        if packet.is_corrupt and not is_broadcast:
            errors.append("corrupt packet")
        try:
            frames = decoder.decode(packet)
        except av.FFmpegError as error:
            errors += [str(error)] if has_started else []
            continue
        for frame in frames:
            has_started |= frame.key_frame
            errors += ["corrupt frame"] if frame.is_corrupt and has_started else []
            yield frame


def _iter_frames(path: Path, is_sampled: bool) -> Iterator[av.VideoFrame]:
    """Yield all frames or, if `is_sampled`, keyframes at doubling intervals, which needs no duration."""
    with open_container(path) as (container, stream):
        if not is_sampled:
            yield from _decode_frames(container, stream, [])
            return
        keyframes = (packet for packet in _demux_packets(container, stream, []) if packet.is_keyframe)
        sampled = (packet for index, packet in enumerate(keyframes) if index.bit_count() <= 1)
        for packet in itertools.chain(sampled, [None]):
            with suppress(av.FFmpegError):
                yield from stream.decode(packet)


def _list_packet_timings(container: InputContainer, stream: av.VideoStream, errors: list[str]) -> list[_FrameTiming]:
    """List the frames' timings without decoding, if the container has one timestamped packet per frame."""
    if not any(name in container.format.name for name in ("mp4", "matroska")):
        return []
    timings = (
        _FrameTiming(packet.pts, packet.duration)
        for packet in _demux_packets(container, stream, errors)
        if packet.size and packet.pts is not None and not packet.is_discard
    )
    return sorted(timings, key=lambda timing: timing.pts)


def _is_in_decode_order(pts: tuple[int, ...]) -> bool:
    """Whether timestamps are only locally reordered, as in an AVI file with B-frames."""
    return bool(np.abs(np.argsort(pts, kind="stable") - np.arange(len(pts))).max() <= _MAX_REORDERED_FRAMES)


def _read_declared_duration(container: InputContainer, stream: av.VideoStream) -> float:
    """Return the header's duration in seconds, for formats in which a shorter stream means lost frames; else 0."""
    # Matroska's container duration may be that of a longer audio stream. The tag is free text.
    if "matroska" in container.format.name:
        with suppress(ValueError):
            hours, minutes, seconds = map(float, stream.metadata.get("DURATION", "").split(":"))
            return hours * 3600 + minutes * 60 + seconds - to_seconds(stream.start_time, stream)
    return to_seconds(stream.duration, stream) if "mp4" in container.format.name else 0
