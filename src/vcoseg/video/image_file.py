"""Still images, read with all their bits and their alpha channel."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from vcoseg.errors import InputError
from vcoseg.video.limits import validate_frame_area

IMAGE_SUFFIXES = frozenset({".bmp", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"})


@contextmanager
def _open_image(path: Path) -> Iterator[Image.Image | None]:
    """Parse the header. Yields `None` for a file that Pillow cannot identify, such as a floating-point RGB TIFF."""
    try:
        try:
            image = Image.open(path)
        except UnidentifiedImageError:
            yield None
            return
        with image:
            validate_frame_area(image.size)
            yield image
    except (OSError, ValueError, cv2.error, Image.DecompressionBombError, Image.DecompressionBombWarning) as error:
        raise InputError(f"the frame {path} cannot be read ({error})") from error


def _has_deep_color(image: Image.Image) -> bool:
    """Whether there are several channels of more than 8 bits, of which Pillow would keep only 8."""
    codec, _, _, arguments = image.tile[0] if image.tile else ("", None, None, "")  # type: ignore[attr-defined]
    if codec == "ppm":
        return image.mode == "RGB" and int(arguments[-1]) > 255
    bits_per_sample = image.getexif().get(ExifTags.Base.BitsPerSample, 8) if image.format == "TIFF" else 8
    return image.mode in ("RGB", "RGBA") and (";16B" in str(arguments) or np.max(bits_per_sample) > 8)


def is_plain_image(path: Path) -> bool:
    """Whether the header declares opaque samples of at most 8 bits."""
    with _open_image(path) as image:
        return image is not None and not (
            image.has_transparency_data or image.mode[0] in "IF" or _has_deep_color(image)
        )


def count_pages(path: Path) -> int:
    """Return the number of images in a TIFF stack or an animation."""
    with _open_image(path) as image:
        return 1 if image is None or image.format == "MPO" else getattr(image, "n_frames", 1)


def read_image(path: Path) -> np.ndarray:
    """Return upright `(H, W)` gray, `(H, W, 3)` RGB or `(H, W, 4)` RGBA pixels, in the file's sample type."""
    with _open_image(path) as image:
        if image is None or _has_deep_color(image):
            pixels = _decode_deep_image(path)
            if image is None or image.format != "PNG":  # OpenCV applies a TIFF's orientation
                return pixels
            channels = [Image.fromarray(channel) for channel in np.moveaxis(pixels, 2, 0)]
            for channel in channels:
                channel.getexif().update(image.getexif())
            return np.dstack([np.asarray(ImageOps.exif_transpose(channel)) for channel in channels])
        upright = ImageOps.exif_transpose(image)
        if upright.mode[0] in "IF":
            return np.asarray(upright)
        return np.asarray(upright.convert("RGBA" if upright.has_transparency_data else "RGB"))


def _decode_deep_image(path: Path) -> np.ndarray:
    pixels = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_UNCHANGED) if path.stat().st_size else None
    if pixels is None:
        raise ValueError("it is not an image, or it is damaged")
    validate_frame_area((pixels.shape[1], pixels.shape[0]))
    return pixels[..., [2, 1, 0, 3][: pixels.shape[2]]] if pixels.ndim == 3 and pixels.shape[2] > 2 else pixels
