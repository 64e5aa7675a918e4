from dataclasses import dataclass

import numpy as np
import pytest

from vcoseg.io.atomic import atomic_write, save_arrays
from vcoseg.io.cache import compute_key, is_valid_archive


@dataclass
class Parameters:
    threshold: float


def test_key_depends_on_values_but_not_on_their_representation():
    assert compute_key({"a": 1, "b": (2,)}, Parameters(np.float32(0.5))) == compute_key(
        {"b": [2], "a": 1}, Parameters(0.5)
    )
    array = np.zeros(5000)
    changed = np.where(np.arange(5000) == 2500, 1.0, array)  # `repr` would elide this element
    assert len({compute_key(item) for item in (array, changed, array.reshape(50, 100), array.view(np.int64))}) == 4
    with pytest.raises(TypeError, match="type object"):
        compute_key(object())


@pytest.mark.parametrize("compress", [True, False])
def test_archive_is_invalid_if_missing_truncated_or_zeroed(tmp_path, compress):
    path = tmp_path / "a.npz"
    assert not is_valid_archive(path)
    save_arrays(path, {"values": np.arange(100)}, compress=compress)
    assert is_valid_archive(path)
    content = path.read_bytes()
    for damaged in (*(content[:length] for length in range(len(content))), content[:150] + bytes(50) + content[200:]):
        path.write_bytes(damaged)
        assert not is_valid_archive(path)


def test_failed_atomic_write_keeps_the_old_file(tmp_path):
    (path := tmp_path / "a.txt").write_text("old")
    with pytest.raises(RuntimeError), atomic_write(path) as partial_path:
        partial_path.write_text("new")
        raise RuntimeError
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]
