import numpy as np
import pytest
from PIL import Image

from vcoseg import InputError
from vcoseg.video.inputs import open_inputs

PHOTO = np.random.default_rng(0).integers(0, 255, (32, 48, 3), np.uint8)
MASK = np.uint8(255) * (np.arange(32 * 48).reshape(32, 48) > 700)


def write_series(directory, pattern, image, numbers=range(4)):
    names = [pattern.format(number) for number in numbers]
    for name in names:
        Image.fromarray(image).save(directory / name)
    return names


def open_directory(directory):
    [source] = open_inputs(directory, 25).values()
    return [file.name for file in source.files], source.size_wh, " ".join(source.read_timeline().warnings)


@pytest.mark.parametrize("name", ["cover.jpg", "Folder.png", "a_thumb_16x16.jpg", "cover1.jpg", "zz.webp"])
def test_cover_image_is_skipped_with_a_warning(tmp_path, name):
    frames = write_series(tmp_path, "frame{}.jpg", PHOTO)
    Image.fromarray(PHOTO[:16, :16]).save(tmp_path / name)
    assert open_directory(tmp_path) == (frames, (48, 32), f"skipped (not named like the frames): {name}")


def test_small_first_image_does_not_set_the_size(tmp_path):
    frames = write_series(tmp_path, "{}.jpg", PHOTO)
    Image.fromarray(PHOTO[:16, :16]).save(tmp_path / "0.jpg")
    assert open_directory(tmp_path) == (frames, (48, 32), "1 of its images, starting with 0.jpg, were resized to 48x32")


@pytest.mark.parametrize(
    ("pattern", "image", "numbers"),
    [
        ("{:03d}.png", MASK, range(4)),
        ("{:03d}.png", MASK, [0]),
        ("{:03d}_m.jpg", MASK, range(4)),
        ("{:03d}_obj1.png", MASK, [1, 3]),
        ("mask_{}.png", MASK, range(4)),
        ("{:03d}.depth.png", PHOTO, range(4)),
    ],
)
def test_annotations_beside_frames_are_skipped_with_a_warning(tmp_path, pattern, image, numbers):
    frames, annotations = write_series(tmp_path, "{:03d}.jpg", PHOTO), write_series(tmp_path, pattern, image, numbers)
    files, _, warnings = open_directory(tmp_path)
    assert files == frames
    assert f"annotations beside the frames): {annotations[0]}" in warnings


def test_alternating_series_are_refused_and_consecutive_ones_are_joined(tmp_path):
    frames = write_series(tmp_path, "a{}.jpg", PHOTO) + write_series(tmp_path, "b{}.jpg", PHOTO)
    files, _, warnings = open_directory(tmp_path)
    assert files == frames
    assert "a0.jpg and b0.jpg, were joined" in warnings
    write_series(tmp_path, "a{}_right.jpg", PHOTO)
    with pytest.raises(InputError, match=r"several images per frame, such as a0\.jpg and a0_right\.jpg"):
        open_directory(tmp_path)


@pytest.mark.parametrize(
    "names",
    [
        ["0.jpg", "1.png", "2.jpg", "3.png"],
        ["a.jpg", "b.jpg", "c.jpg"],
        ["0.5.jpg", "1.jpg", "1.5.jpg"],
        ["mask_0.png", "mask_1.png"],
        ["3f9a.jpg", "7c1e.jpg", "a41b.jpg", "b7e2.jpg"],
    ],
)
def test_directory_of_only_frames_is_used_whole(tmp_path, names):
    write_series(tmp_path, "{}", PHOTO, names)
    files, _, warnings = open_directory(tmp_path)
    assert (sorted(files), warnings) == (sorted(names), "")
