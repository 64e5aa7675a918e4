"""Detection of letterbox and pillarbox bars."""

from collections.abc import Sequence

import numpy as np

from vcoseg.ops.boxes import Box

_BLACK_LEVEL = 24
# A bar may contain a caption or a few noisy pixels.
_MAX_BAR_BRIGHT_FRACTION = 0.02
# A bar ends at a straight edge, which distinguishes it from a night sky or a black background.
_MIN_EDGE_BRIGHT_FRACTION = 0.5
_EDGE_PIXELS = 3
_MAX_BAR_FRACTION = 0.4  # of the frame's side


def detect_content_box(gray_frames: Sequence[np.ndarray]) -> Box:
    """Return the box inside any black bars, given a shot's uint8 `(H, W)` frames."""
    is_bright = np.max(gray_frames, axis=0) > _BLACK_LEVEL
    height, width = is_bright.shape
    if not is_bright.any():
        return 0, 0, width, height
    rows, columns = (np.flatnonzero(is_bright.any(axis=axis)) for axis in (1, 0))
    by_row = is_bright[:, columns[0] : columns[-1] + 1].mean(axis=1)
    by_column = is_bright[rows[0] : rows[-1] + 1].mean(axis=0)
    left, top, right, bottom = map(_measure_bar, (by_column, by_row, by_column[::-1], by_row[::-1]))
    return left, top, width - right, height - bottom


def _measure_bar(bright_fractions: np.ndarray) -> int:
    """Count the leading lines that form a bar, given the fraction of each line that is bright in any frame."""
    thickness = int(np.argmax(bright_fractions > _MAX_BAR_BRIGHT_FRACTION))
    has_straight_edge = bright_fractions[thickness : thickness + _EDGE_PIXELS].max() >= _MIN_EDGE_BRIGHT_FRACTION
    return thickness if has_straight_edge and thickness < _MAX_BAR_FRACTION * len(bright_fractions) else 0
