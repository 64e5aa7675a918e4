"""COCO's compressed run-length encoding: runs are column-major, and the first is of zeros.

pycocotools decodes 3 to 4 times slower, accepts a truncated RLE, and does not expose the run lengths.
"""

import cv2
import numpy as np

from vcoseg.ops.images import Size
from vcoseg.ops.masks import mask_to_box

# Each character holds five bits of a number, the lowest first, and a sixth that flags whether more follow.
_OFFSET, _MORE, _SIGN = 48, 0x20, 0x10
_MAX_CHARACTERS = 7


def encode(mask: np.ndarray) -> str:
    """Return the `counts` string of a boolean `(H, W)` mask."""
    x0, _, x1, _ = mask_to_box(mask)
    pixels = cv2.transpose(mask[:, x0:x1].view(np.uint8)).ravel().view(bool) if x1 else np.zeros(0, bool)
    changes = np.flatnonzero(np.diff(pixels, prepend=False, append=False)) + x0 * mask.shape[0]
    lengths = np.diff(changes[changes < mask.size], prepend=0, append=mask.size)
    numbers = np.concatenate([lengths[:3], lengths[3:] - lengths[1:-2]])  # delta to the previous column

    shifted = numbers[:, None] >> (5 * np.arange(_MAX_CHARACTERS))
    has_more = (shifted < -_SIGN) | (shifted >= _SIGN)
    is_used = np.column_stack([np.ones(len(numbers), bool), has_more[:, :-1]])
    return ((shifted & 0x1F) + has_more * _MORE + _OFFSET)[is_used].astype(np.uint8).tobytes().decode("ascii")


def decode_run_lengths(counts: str) -> np.ndarray:
    """Return the int64 run lengths in a `counts` string."""
    codes = np.frombuffer(counts.encode("ascii"), np.uint8).astype(np.int64) - _OFFSET
    if not len(codes) or codes[-1] & _MORE:
        raise ValueError("the RLE is truncated")
    ends = np.flatnonzero(codes & _MORE == 0) + 1
    lengths = np.diff(ends, prepend=0)
    digit_indices = np.arange(len(codes)) - np.repeat(ends - lengths, lengths)
    numbers = np.add.reduceat((codes & 0x1F) << (5 * digit_indices), ends - lengths)
    numbers -= (codes[ends - 1] & _SIGN != 0) << (5 * lengths)
    numbers[1::2], numbers[2::2] = numbers[1::2].cumsum(), numbers[2::2].cumsum()
    return numbers


def decode(counts: str, size_wh: Size) -> np.ndarray:
    """Return the boolean `(H, W)` mask of a `counts` string. Raises `ValueError` if it is not a mask of that size."""
    lengths = decode_run_lengths(counts)
    if lengths.min() < 0 or lengths.sum() != size_wh[0] * size_wh[1]:
        raise ValueError(f"the RLE does not match size_wh={size_wh}")
    columns = np.repeat((np.arange(len(lengths)) % 2).astype(np.uint8), lengths).reshape(size_wh)
    return cv2.transpose(columns).view(bool)
