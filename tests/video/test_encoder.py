import av
import numpy as np
import pytest

from vcoseg import InputError
from vcoseg.video.encoder import EDITING, PREVIEW, WITH_ALPHA, write_video


def encode_and_decode(path, image, encoding):
    write_video(path, [image], np.array([0, 0.04]), encoding)
    with av.open(str(path)) as container:
        [frame] = container.decode(video=0)
        return frame.to_ndarray(format="rgba")[..., : image.shape[2]]


@pytest.mark.parametrize("size_wh", [(853, 479), (17, 17), (6144, 3456)])
def test_alpha_encoding_preserves_size_color_and_alpha(tmp_path, size_wh):
    image = np.full((*size_wh[::-1], 4), (200, 60, 30, 0), np.uint8)
    image[:, size_wh[0] // 2 :, 3] = 255
    decoded = encode_and_decode(tmp_path / "a.mov", image, WITH_ALPHA)
    assert decoded.shape == image.shape
    assert np.abs(decoded[::16].astype(int) - image[::16]).max() <= 2


def test_alpha_encoding_preserves_incompressible_noise(tmp_path):
    image = np.random.default_rng(0).integers(0, 256, (479, 853, 4), np.uint8)
    assert np.abs(encode_and_decode(tmp_path / "a.mov", image, WITH_ALPHA).astype(int) - image).mean() < 1


@pytest.mark.parametrize("encoding", [PREVIEW, EDITING])
@pytest.mark.parametrize(("size_wh", "expected_wh"), [((853, 479), (854, 480)), ((16_383, 16), (16_384, 16))])
def test_h264_encoding_pads_odd_sides(tmp_path, encoding, size_wh, expected_wh):
    decoded = encode_and_decode(tmp_path / "a.mp4", np.full((*size_wh[::-1], 3), 100, np.uint8), encoding)
    assert decoded.shape[1::-1] == expected_wh
    assert np.abs(decoded.astype(int) - 100).max() <= 3


def test_side_above_codec_limit_is_refused_without_leaving_a_file(tmp_path):
    with pytest.raises(InputError, match="libx264 cannot encode 16385x16"):
        encode_and_decode(tmp_path / "a.mp4", np.zeros((16, 16_385, 3), np.uint8), EDITING)
    assert not list(tmp_path.iterdir())
