import shutil

import numpy as np
import onnx
import pytest

from vcoseg import ModelError
from vcoseg.execution.thread_pool import open_thread_pool
from vcoseg.models.backends import onnx_runtime

INPUTS = {
    "stride16": np.linspace(-1, 1, 256 * 16, dtype=np.float32).reshape(1, 256, 4, 4),
    "mask": np.eye(64, dtype=np.float32)[None],
}


@pytest.fixture
def graph_path(models, tmp_path):
    shutil.copy(models.sam2.backend.directory / "memory_encoder.onnx", tmp_path / "graph.onnx")
    return tmp_path / "graph.onnx"


def run_graph(path, size_wh=(64, 64)):
    return onnx_runtime.open_session(path, size_wh).run(None, INPUTS)[0]


def test_optimized_graph_is_bit_identical_and_rebuilt_if_corrupt(graph_path):
    expected = run_graph(graph_path)
    [optimized_path] = (graph_path.parent / "optimized").glob("*.onnx")
    optimized_path.write_bytes(b"corrupt")
    assert np.array_equal(run_graph(graph_path), expected)
    graph_path.unlink()
    assert np.array_equal(run_graph(graph_path), expected)


def test_session_without_image_size_gives_the_same_output(graph_path):
    np.testing.assert_allclose(run_graph(graph_path, None), run_graph(graph_path), atol=0.05)


def test_session_opens_with_unwritable_cache(graph_path):
    (graph_path.parent / "optimized").touch()
    assert run_graph(graph_path).shape == (1, 16, 64)


def test_corrupt_graph_raises_error_with_its_path(graph_path):
    graph_path.write_bytes(b"corrupt")
    with pytest.raises(ModelError, match=r"cannot load .*graph\.onnx"):
        run_graph(graph_path)


def test_outputs_do_not_depend_on_batch_or_threads(models):
    images = np.random.default_rng(0).integers(0, [[[[[256]]]], [[[[40]]]], [[[[130]]]]], (3, 1, 56, 56, 3), np.uint8)
    with open_thread_pool(2) as pool:
        batched = pool.submit(models.dinov2.extract_features, images[:, 0]).result()
    for actual, image in zip(batched, images, strict=True):
        np.testing.assert_equal(actual, models.dinov2.extract_features(image)[0])


def test_empty_batches_give_empty_lists(models):
    sam2 = models.sam2
    assert models.dinov2.extract_features([]) == sam2.encode_images([]) == sam2.predict_masks([]) == []
    assert sam2.encode_memories([], []) == sam2.predict_from_memories([], []) == []


def test_memory_mask_predictor_is_int8_except_for_its_mask_decoder(models):
    nodes = onnx.load(models.sam2.backend.directory / "memory_mask_predictor.onnx").graph.node
    assert any(node.op_type == "MatMulInteger" for node in nodes)
    assert {node.op_type for node in nodes if "mask_decoder" in node.name} & {"MatMul", "MatMulInteger"} == {"MatMul"}
