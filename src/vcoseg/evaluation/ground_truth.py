"""The ground truth of one video: a DAVIS directory of masks, or a MOTChallenge file of boxes."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from vcoseg.errors import InputError
from vcoseg.evaluation.mot_boxes import read_boxes
from vcoseg.ops.boxes import Box
from vcoseg.ops.images import get_size
from vcoseg.ops.masks import mask_to_box
from vcoseg.results.video import VideoResult
from vcoseg.video.frame_selection import parse_frame_numbers
from vcoseg.video.image_file import read_image
from vcoseg.video.image_sequence import list_files
from vcoseg.video.pixels import split_alpha

_VOID_INDEX = 255
_MIN_SOFT_ALPHA = 100
_OBJECT_NUMBER = re.compile(r"(obj|object|inst|instance|track|class|(?<![a-z])id)[\W_]*\d+", re.IGNORECASE)
_FRAME_PREFIX = re.compile(r"(frame|(?<![a-z])[ft])[\W_]*$")
_MASK_DIRECTORIES = ("", "Annotations", "Annotations/480p", "Annotations_unsupervised/480p", "480p")
_BOX_FILE_PATTERNS = ("{}.txt", "{}.csv", "{}/gt/gt.txt", "{}/gt.txt", "{}.TXT", "{}.CSV")


@dataclass(frozen=True)
class GroundTruthFrame:
    index: int
    boxes: list[Box]
    """For mask ground truth, the single bounding box of all objects."""
    mask: np.ndarray | None = None
    """Boolean `(H, W)`."""
    void_mask: np.ndarray | None = None
    """Boolean `(H, W)`: the pixels that are excluded from the mask metrics."""


def find_ground_truth(root: Path, video: VideoResult) -> Iterator[GroundTruthFrame] | None:
    """Return the video's annotated frames in order, or `None` if `root` has no ground truth under its name."""
    for directory in (root / subdirectory / video.name for subdirectory in _MASK_DIRECTORIES):
        if directory.is_dir() and (files := list_files(directory, frozenset({".png"}))):
            return _read_masks(files, video)
    for file in (root / pattern.format(video.name) for pattern in _BOX_FILE_PATTERNS):
        if file.is_file():
            boxes = read_boxes(file, video.frames, (video.width, video.height))
            return (GroundTruthFrame(index, boxes.get(index, [])) for index in range(video.frames))
    return None


def _read_masks(files: list[Path], video: VideoResult) -> Iterator[GroundTruthFrame]:
    for index, frame_files in sorted(_group_by_frame(files, video).items()):
        masks, void_masks = zip(*(_read_mask(file, video) for file in frame_files), strict=True)
        mask = np.any(masks, axis=0)
        void_mask = np.any(void_masks, axis=0) & ~mask
        yield GroundTruthFrame(index, [mask_to_box(mask)] if mask.any() else [], mask, void_mask)


def _group_by_frame(files: Sequence[Path], video: VideoResult) -> dict[int, list[Path]]:
    """Map each annotated frame index to its files, of which there may be one per object."""
    numbers = _find_frame_numbers(files)
    is_one_per_frame = len(files) == video.frames and not any(_OBJECT_NUMBER.search(file.stem) for file in files)
    if is_one_per_frame and (numbers is None or len(set(numbers)) == 1):
        numbers = list(range(len(files)))
    elif numbers is None or (is_one_per_frame and len(set(numbers)) < len(files)):
        raise InputError(
            f"{files[0].parent} has {len(files)} masks for {video.frames} frames, and names such as {files[-1].name} "
            "do not tell their frames; name them like 00002.png or 00002_obj1.png"
        )
    elif len(distinct := sorted(set(numbers))) == video.frames:  # with every frame, the numbers may start anywhere
        numbers = np.searchsorted(distinct, numbers).tolist()
    groups = defaultdict(list)
    for index, file in zip(numbers, files, strict=True):
        if index >= video.frames:
            raise InputError(f"{file} is not named after a frame index of {video.name}, 0 to {video.frames - 1}")
        groups[index].append(file)
    return groups


def _find_frame_numbers(files: Sequence[Path]) -> list[int] | None:
    """Return each file's frame number, or `None` if the names have none or several numbers could be it."""
    stems = [_OBJECT_NUMBER.sub("_", file.stem) for file in files]
    columns, digits = parse_frame_numbers(stems), re.findall(r"\d+", stems[0])
    prefixes = re.split(r"\d+", stems[0].casefold())
    # The frame number varies, follows a word such as "frame", and has the most zero padding, in order of precedence.
    ranks = [
        (len(set(column)) > 1, bool(_FRAME_PREFIX.search(prefix)), len(number))
        for column, prefix, number in zip(columns, prefixes, digits, strict=False)
    ]
    return columns[ranks.index(max(ranks))] if ranks and ranks.count(max(ranks)) == 1 else None


def _has_opaque_first_index(image: Image.Image) -> bool:
    transparency = image.info.get("transparency", 0)  # one transparent index, or each index's alpha
    return bool(transparency[0]) if isinstance(transparency, bytes) else transparency not in (0, _VOID_INDEX)


def _read_mask(file: Path, video: VideoResult) -> tuple[np.ndarray, np.ndarray]:
    """Return the boolean `(H, W)` masks of the objects and of the void pixels."""
    try:
        with Image.open(file) as image:
            # A palette image whose index 0 is opaque, beside transparent ones, has its mask in the alpha channel.
            is_indexed = image.mode == "P" and not _has_opaque_first_index(image)
            pixels = np.asarray(image) if is_indexed else read_image(file)
    except OSError as error:
        raise InputError(f"{file} cannot be read ({error})") from error
    if get_size(pixels) != (video.width, video.height):
        raise InputError(
            "{} is {}x{}, and its video is {}x{}".format(file, *get_size(pixels), video.width, video.height)
        )
    color, alpha = split_alpha(pixels)
    mask, void_mask = color.max(axis=2) > 0, np.zeros(pixels.shape[:2], bool)
    if alpha is not None and alpha.min() < np.iinfo(alpha.dtype).max:
        # A cutout has soft edges, whereas small values are object indices.
        is_visible = alpha > (alpha.max() / 2 if alpha.max() >= _MIN_SOFT_ALPHA else 0)
        has_black_background = 0 < 2 * np.count_nonzero(mask & is_visible) < np.count_nonzero(is_visible)
        mask = mask & is_visible if is_visible.all() or has_black_background else is_visible
    # Without other indices, 255 is the object, as in DAVIS 2016.
    if is_indexed and pixels[mask].min(initial=_VOID_INDEX) < _VOID_INDEX:
        void_mask = pixels == _VOID_INDEX
    return mask & ~void_mask, void_mask
