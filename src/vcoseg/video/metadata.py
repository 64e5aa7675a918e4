"""What a source's tags say about its recording: the capture time, the timecode and whether it has audio."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

import av
from PIL import ExifTags, Image

from vcoseg.errors import InputError
from vcoseg.video.decoder import open_container
from vcoseg.video.image_sequence import ImageSequence
from vcoseg.video.source import Source
from vcoseg.video.timecode import Timecode

# By priority. QuickTime's own tag has the local time and its offset, which `creation_time` lacks.
_CAPTURE_TIME_TAGS = ("com.apple.quicktime.creationdate", "creation_time", "date")
_MIN_CAPTURE_YEAR = 1971  # containers without a date hold their epoch: 1904 or 1970


class SourceMetadata(NamedTuple):
    capture_time: str | None = None
    """In ISO 8601, with a UTC offset only if the file has one."""
    timecode: Timecode | None = None
    """Of the first frame."""
    declared_rate: Fraction | None = None
    has_audio: bool = False


def read_metadata(source: Source) -> SourceMetadata:
    """Return the tags of a video file, or the EXIF time of a frame directory's first image. Absent tags are `None`."""
    with suppress(OSError, av.FFmpegError, InputError):
        if isinstance(source, ImageSequence):
            with Image.open(source.files[0]) as image:
                text = image.getexif().get_ifd(ExifTags.IFD.Exif).get(ExifTags.Base.DateTimeOriginal, "")
            return SourceMetadata(_parse_capture_time([str(text)]))
        if source.path:
            return _read_container_metadata(source.path)
    return SourceMetadata()


def _read_container_metadata(path: Path) -> SourceMetadata:
    with open_container(path) as (container, stream):
        tables = (*(data.metadata for data in container.streams.data), container.metadata, stream.metadata)
        tags = {key.lower(): value for table in tables for key, value in table.items()}  # the last takes precedence
        rate = stream.guessed_rate
        return SourceMetadata(
            _parse_capture_time(tags.get(name, "") for name in _CAPTURE_TIME_TAGS),
            Timecode.parse(tags.get("timecode", "")),
            Fraction(rate.numerator, rate.denominator) if rate else None,
            any(audio_stream.codec_context for audio_stream in container.streams.audio),
        )


def _parse_capture_time(texts: Iterable[str]) -> str | None:
    """Return the first of `texts` that has a date and a time of day, in ISO 8601."""
    for text in texts:
        with suppress(ValueError):
            time = datetime.fromisoformat(re.sub(r"^(\d{4})[:/](\d\d)[:/]", r"\1-\2-", text.strip("\0 \n")))
            if ":" in text and time.year >= _MIN_CAPTURE_YEAR:
                return time.isoformat(timespec="seconds")
    return None
