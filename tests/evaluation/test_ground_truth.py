from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

from vcoseg import InputError
from vcoseg.evaluation.ground_truth import find_ground_truth

VIDEO = SimpleNamespace(name="clip", frames=4, width=8, height=6)
LEFT, RIGHT = np.zeros((2, 6, 8), np.uint8)
LEFT[1:3, :2] = RIGHT[1:3, 5:] = 255


def read_masks(root, images):
    (root / "clip").mkdir()
    for name, image in images.items():
        (image if isinstance(image, Image.Image) else Image.fromarray(image)).save(root / "clip" / name)
    return {frame.index: frame.mask.tolist() for frame in find_ground_truth(root, VIDEO)}


@pytest.mark.parametrize(
    "pattern", ["{:05d}_obj{}.png", "{}-ID{}.png", "object_{1}_{0}.png", "cam7_frame{}_instance{}.png"]
)
def test_masks_per_object_are_merged_by_frame(tmp_path, pattern):
    images = {pattern.format(frame, number): mask for frame in (0, 2) for number, mask in enumerate([LEFT, RIGHT], 1)}
    assert read_masks(tmp_path, images) == dict.fromkeys([0, 2], (LEFT + RIGHT > 0).tolist())


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["00002_obj1.png"], [2]),
        (["00001_1.png", "00003_1.png", "00003_2.png"], [1, 3]),
        (["take2_1.png", "take2_3.png"], [1, 3]),
        (["1_v2.png", "3_v2.png"], [1, 3]),
        (["1.png", "2.png", "3.png", "4.png"], [0, 1, 2, 3]),
        (["a.png", "b.png", "c.png", "d.png"], [0, 1, 2, 3]),
    ],
)
def test_frame_index_is_read_from_the_name(tmp_path, names, expected):
    assert list(read_masks(tmp_path, dict.fromkeys(names, LEFT))) == expected


@pytest.mark.parametrize("names", [["0_1.png", "2_2.png"], ["00_1.png", "00_2.png", "01_1.png", "01_2.png"]])
def test_ambiguous_names_are_refused(tmp_path, names):
    with pytest.raises(InputError, match="do not tell their frames"):
        read_masks(tmp_path, dict.fromkeys(names, LEFT))


@pytest.mark.parametrize("mode", ["RGBA", "LA", "P"])
@pytest.mark.parametrize(
    ("gray", "alpha"), [(LEFT * 0, LEFT), (LEFT | 200, LEFT), (LEFT, LEFT | 255), (LEFT, LEFT // 2)]
)
def test_mask_is_read_from_alpha_if_that_holds_it(tmp_path, mode, gray, alpha):
    image = Image.fromarray(np.dstack([gray, gray, gray, alpha])).convert(mode)
    assert read_masks(tmp_path, {"0.png": image}) == {0: (LEFT > 0).tolist()}


def test_transparent_patch_in_an_opaque_mask_is_background(tmp_path):
    assert read_masks(tmp_path, {"0.png": np.dstack([LEFT, ~RIGHT])}) == {0: (LEFT > 0).tolist()}
