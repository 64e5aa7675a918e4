"""An on-disk cache of timelines, since building one decodes the whole video."""

import errno
import math
from pathlib import Path

import numpy as np

from vcoseg.errors import InputError, format_option
from vcoseg.io.atomic import save_arrays
from vcoseg.io.cache import get_cache_path
from vcoseg.video.source import Source, Timeline


def load_timeline(
    source: Source, cache_directory: Path, range_seconds: tuple[float, float] = (0, math.inf)
) -> Timeline:
    """Return the source's whole timeline from `cache_directory`, rebuilding a missing or corrupt file."""
    path = get_cache_path(cache_directory, "timeline.npz", source.key, *map(float, range_seconds))
    if (timeline := _read_cached_timeline(path)) is None:
        timeline = source.read_timeline(*range_seconds)
        arrays = {"seconds": timeline.seconds, "warnings": np.array(timeline.warnings, str)}
        try:
            save_arrays(path, arrays if timeline.timestamps is None else arrays | {"timestamps": timeline.timestamps})
        except OSError as error:
            if not isinstance(error, PermissionError) and error.errno != errno.EROFS:  # a result may be read-only
                raise
    if not timeline.slice_seconds(*range_seconds).frame_count:
        start, end = format_option("start", range_seconds[0]), format_option("end", range_seconds[1])
        raise InputError(f"it lasts {timeline.seconds[-1]:.2f} seconds, and no frame starts between {start} and {end}")
    return timeline


def _read_cached_timeline(path: Path) -> Timeline | None:
    try:
        with path.open("rb") as file, np.load(file) as arrays:
            return Timeline(arrays["seconds"], 0, arrays.get("timestamps"), tuple(arrays["warnings"].tolist()))
    except Exception:  # zipfile, zlib and numpy each raise several types for a corrupt file
        return None
