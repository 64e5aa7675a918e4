"""Conversion and its cache, on a toy model."""

import dataclasses
import hashlib
import os
import pickle
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

from vcoseg import ModelError
from vcoseg.io.checksums import get_checksum_path
from vcoseg.models import onnx_cache, optimized_graphs
from vcoseg.models.backends.onnx_runtime import OnnxBackend
from vcoseg.models.download import locate_weights
from vcoseg.models.registry import ModelSpec

TOY = ModelSpec("tests/toy", "0" * 40, "toy_model:load_networks", ("doubler",), version=1, files=("weights.bin",))


@pytest.fixture(autouse=True)
def models_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("VCOSEG_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parent), prepend=os.pathsep)
    (tmp_path / "models/toy").mkdir(parents=True)
    (tmp_path / "models/toy/weights.bin").write_bytes(b"weights")
    return tmp_path / "models"


def start_conversion(backend):
    code = f"import pickle; print(pickle.loads({pickle.dumps(backend)!r}).prepare(show_progress=True))"
    return subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def test_conversion_after_a_kill_runs_once_for_two_processes(models_directory):
    backend = OnnxBackend(locate_weights(TOY, models_directory))
    cache_directory = backend.directory.parent
    with start_conversion(backend) as killed:
        while killed.poll() is None and not list(cache_directory.glob("*partial*/model")):
            time.sleep(0.05)
        killed.kill()
    assert not backend.directory.exists()

    processes = [start_conversion(backend) for _ in range(2)]
    revisions, messages = zip(*(process.communicate() for process in processes), strict=True)
    assert revisions == (f"sha256:{hashlib.sha256(b'weights').hexdigest()}\n",) * 2
    assert sum("Converting toy" in message for message in messages) == 1
    assert list(cache_directory.glob("*/")) == [backend.directory]
    [(doubled,)] = backend.run("doubler", [{"values": np.float32([[1, 2, 3, 4]])}])
    np.testing.assert_allclose(doubled, [[2, 4, 6, 8]], atol=0.05)


def test_damaged_model_is_reported_and_converted_again(models_directory, monkeypatch, caplog):
    conversions = []

    def write_graph(spec, weights_directory, output_directory, show_progress):
        conversions.append((output_directory / "doubler.onnx").write_bytes(b"graph"))

    monkeypatch.setattr(onnx_cache, "_run_converter", write_graph)
    backend = OnnxBackend(locate_weights(TOY, models_directory))
    backend.prepare(show_progress=False)
    graph = backend.directory / "doubler.onnx"
    os.utime(graph, (1, 1))  # as after a copy
    backend.prepare(show_progress=False)
    assert len(conversions) == 1

    graph.write_bytes(b"grapH")
    os.utime(graph, (1, 1))  # only hashing finds this
    assert onnx_cache.list_damaged_files(TOY, backend.directory) == []
    assert onnx_cache.list_damaged_files(TOY, backend.directory, always_hash=True) == ["doubler.onnx"]

    os.utime(graph, (2, 2))
    backend.prepare(show_progress=False)
    assert (len(conversions), graph.read_bytes()) == (2, b"graph")
    assert "doubler.onnx is missing or damaged" in caplog.text


def test_least_recently_used_optimized_graphs_are_evicted_by_size(tmp_path, monkeypatch):
    monkeypatch.setattr(optimized_graphs, "MAX_OPTIMIZED_BYTES", 250)
    paths = [tmp_path / f"{name}.onnx" for name in "abc"]
    for index, path in enumerate(paths):
        optimized_graphs.use_optimized_graph(paths[0])
        with optimized_graphs.write_optimized_graph(path) as partial_path:
            partial_path.write_bytes(bytes(100))
        os.utime(get_checksum_path(path), (index, index))
    assert [*map(optimized_graphs.use_optimized_graph, paths)] == [True, False, True]
    paths[0].write_bytes(bytes(99))
    assert not optimized_graphs.use_optimized_graph(paths[0])


def test_conversion_with_empty_int8_exclusion_list_fails_and_caches_nothing(models_directory):
    spec = dataclasses.replace(TOY, loader="toy_model:load_networks_with_unknown_exclusion")
    backend = OnnxBackend(locate_weights(spec, models_directory))
    with pytest.raises(ModelError, match=r"could not convert tests/toy .* unquantized_submodule='renamed'") as error:
        backend.prepare(show_progress=False)
    assert str(models_directory / "toy") in str(error.value)
    assert not list(backend.directory.parent.glob("*/"))


def test_unwritable_cache_raises_error_that_names_the_variable(models_directory, tmp_path):
    (tmp_path / "cache").touch()
    with pytest.raises(ModelError, match="Set VCOSEG_CACHE"):
        OnnxBackend(locate_weights(TOY, models_directory)).prepare(show_progress=False)


def test_cache_key_changes_only_with_the_model_itself(models_directory):
    def compute_cache_key(**changes):
        return OnnxBackend(locate_weights(dataclasses.replace(TOY, **changes), models_directory)).cache_key

    original = compute_cache_key()
    (models_directory / "other").mkdir()
    (models_directory / "other/weights.bin").write_bytes(b"other")
    assert compute_cache_key() == original
    assert original not in (compute_cache_key(version=2), compute_cache_key(revision="1" * 40))
    assert compute_cache_key(resources=("nouns.txt",)) != original
    (models_directory / "toy/weights.bin").write_bytes(b"new weights")
    assert compute_cache_key() != original
