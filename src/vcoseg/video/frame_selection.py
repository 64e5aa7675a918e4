"""Tell the frames of a directory from the covers, masks and other images that are stored beside them."""

import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from vcoseg.errors import InputError
from vcoseg.video.image_file import read_image

_NUMBER = re.compile(r"\d+")
_ANNOTATION_WORD = re.compile(r"mask|label|annot|matte|depth|(?<![a-z])(gt|seg|segmentation|alpha|flow)(?![a-z])")
_MAX_MASK_COLORS = 8
_MIN_MASK_FRACTION = 0.9  # of the pixels that have those colors; the rest are soft edges or JPEG artifacts


class _Series(NamedTuple):
    """The files whose names differ only in their numbers."""

    pattern: str
    files: list[Path]
    frame_numbers: set[int]


def parse_frame_numbers(stems: Iterable[str]) -> list[list[int]]:
    """Return the numbers in filename stems by position, for the positions that all of them have."""
    rows = [[int(number) for number in _NUMBER.findall(stem)] for stem in stems]
    return [list(column) for column in zip(*rows, strict=False)]


def get_name_pattern(file: Path) -> str:
    """Return the lowercase stem, with `#` for each number."""
    return _NUMBER.sub("#", file.stem.casefold())


def select_frames(files: Sequence[Path]) -> tuple[list[Path], list[str]]:
    """Return the frames among naturally sorted `files`, and warnings about the others."""
    frames, warnings = list(files), []

    def skip_files(skipped: Sequence[Path], reason: str) -> None:
        nonlocal frames
        if skipped:
            names = ", ".join(file.name for file in skipped[:3])
            warnings.append(f"skipped ({reason}): {names}" + (f" and {len(skipped) - 3} more" * (len(skipped) > 3)))
            excluded = set(skipped)
            frames = [file for file in frames if file not in excluded]

    if parallel := _find_parallel_series(frames):
        # If the names or the contents say that all are annotations, they distinguish nothing.
        kept = [series for series in parallel if not _ANNOTATION_WORD.search(series.pattern)] or parallel
        kept = [series for series in kept if not _is_mask_image(series.files[len(series.files) // 2])] or kept
        annotations = [file for series in parallel if series not in kept for file in series.files]
        skip_files(annotations, "masks or other annotations beside the frames")
        if len(kept) > 1:
            warnings.append(_validate_consecutive(kept, frames))

    # A decimal timestamp counts as one number.
    patterns = {file: get_name_pattern(file).replace("#.#", "#") for file in frames}
    counts = Counter(patterns.values())
    if max(counts.values()) >= max(2, len(frames) / 2):
        skip_files([file for file in frames if counts[patterns[file]] == 1], "not named like the frames")
    return frames, warnings


def _find_parallel_series(files: Sequence[Path]) -> list[_Series]:
    """Return the longest series with those that repeat its frame numbers, or nothing if none does."""
    groups = defaultdict(list)
    for file in files:
        groups[get_name_pattern(file) + file.suffix.lower()].append(file)
    numbered = [
        _Series(pattern, group, max(map(set, columns), key=len))
        for pattern, group in groups.items()
        if (columns := parse_frame_numbers(file.stem for file in group))
    ]
    longest = max(numbered, key=lambda series: len(series.files), default=None)
    if longest is None or len(longest.files) < max(2, len(files) / 10):  # names such as hashes form no series
        return []
    parallel = [
        series
        for series in numbered
        if 2 * len(series.frame_numbers & longest.frame_numbers) > len(series.frame_numbers)
        # A lone `cover1.jpg` is not a series, but a mask for only the first frame is.
        and (len(series.files) > 1 or get_name_pattern(series.files[0]) == get_name_pattern(longest.files[0]))
    ]
    return parallel if len(parallel) > 1 else []


def _is_mask_image(file: Path) -> bool:
    pixels = np.atleast_3d(read_image(file))
    sample = pixels[:: len(pixels) // 64 + 1, :: pixels.shape[1] // 64 + 1].reshape(-1, pixels.shape[2])
    counts = np.sort(np.unique(sample, axis=0, return_counts=True)[1])
    return bool(counts[-_MAX_MASK_COLORS:].sum() >= _MIN_MASK_FRACTION * len(sample))


def _validate_consecutive(parallel: Sequence[_Series], frames: Sequence[Path]) -> str:
    """Refuse series whose frames would alternate. Return a warning about those that follow one another."""
    patterns = {file: series.pattern for series in parallel for file in series.files}
    runs = [pattern for pattern, _ in itertools.groupby(patterns[file] for file in frames if file in patterns)]
    examples = " and ".join(series.files[0].name for series in parallel)
    if len(runs) > len(parallel):
        raise InputError(f"it has several images per frame, such as {examples}; put each series in its own directory")
    return f"its image series, which start with {examples}, were joined into one clip"
