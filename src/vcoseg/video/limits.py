"""The supported frame sizes."""

from vcoseg.errors import InputError
from vcoseg.ops.images import Size

MIN_SIDE_PIXELS = 16
MAX_PIXELS = 8192 * 8192  # twice 8K video, and more than a 61-megapixel photograph


def validate_frame_size(size_wh: Size) -> None:
    if min(size_wh) < MIN_SIDE_PIXELS:
        raise InputError("its frames are {}x{}; each side must be at least {} pixels".format(*size_wh, MIN_SIDE_PIXELS))
    validate_frame_area(size_wh)


def validate_frame_area(size_wh: Size) -> None:
    if size_wh[0] * size_wh[1] > MAX_PIXELS:
        raise InputError("its frames are {}x{}; the limit is 67 megapixels, such as 8192x8192".format(*size_wh))
