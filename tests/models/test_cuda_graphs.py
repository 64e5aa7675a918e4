"""CUDA graphs, simulated on the CPU: a replay repeats the captured kernels on the captured memory."""

import logging
import weakref
from contextlib import nullcontext
from unittest.mock import Mock

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from vcoseg.models.backends import cuda_graphs, pytorch
from vcoseg.models.backends.pytorch import TorchBackend, load_networks
from vcoseg.models.download import locate_weights
from vcoseg.models.registry import DINOV2, SAM2
from vcoseg.models.sam2 import BoxPrompt, Sam2

# Uploads of Python values, and operators that wait for the device.
UNCAPTURABLE_OPERATORS = ("lift_fresh", "item", "_local_scalar_dense", "is_nonzero", "nonzero")


class SimulatedGraph(TorchDispatchMode):
    def capture_begin(self, pool, **_):
        self.kernels, self.pool_id = [], pool or object()
        self.__enter__()

    def capture_end(self):
        self.__exit__(None, None, None)

    def pool(self):
        return self.pool_id

    def __torch_dispatch__(self, operator, _types, args=(), kwargs=None):
        if operator.overloadpacket.__name__ in UNCAPTURABLE_OPERATORS:
            raise RuntimeError(f"{operator} is not permitted when stream is capturing")
        self.kernels.append((operator, args, kwargs or {}, operator(*args, **kwargs or {})))
        return self.kernels[-1][-1]

    def replay(self):
        for operator, args, kwargs, outputs in self.kernels:
            for old, new in zip(tree_leaves(outputs), tree_leaves(operator(*args, **kwargs)), strict=True):
                if torch.is_tensor(old) and old.data_ptr() != new.data_ptr():
                    old.copy_(new)


@pytest.fixture
def graphs(monkeypatch):
    """Redirect `cuda` to the CPU, in float32, and return the backend's graphs."""
    networks = {spec: load_networks(locate_weights(spec), "cpu") for spec in (DINOV2, SAM2)}
    move, create_empty = torch.Tensor.to, torch.empty
    monkeypatch.setattr(torch.Tensor, "pin_memory", lambda tensor: tensor)
    monkeypatch.setattr(
        torch.Tensor, "to", lambda tensor, *a, **k: tensor.clone() if a[:1] == ("cuda",) else move(tensor, *a, **k)
    )
    monkeypatch.setattr(torch, "empty", lambda *a, **k: create_empty(*a, **({} if "pin_memory" in k else k)))
    monkeypatch.setattr(torch, "autocast", lambda *_, **__: nullcontext())
    monkeypatch.setattr(torch.cuda, "CUDAGraph", SimulatedGraph)
    monkeypatch.setattr(torch.cuda, "stream", nullcontext)
    monkeypatch.setattr(torch.cuda, "current_stream", Mock)
    monkeypatch.setattr(cuda_graphs, "_create_capture_stream", Mock)
    monkeypatch.setattr(cuda_graphs, "_verified_graphs", weakref.WeakSet())
    monkeypatch.setattr(pytorch, "load_networks", lambda weights, _: networks[weights.spec])
    monkeypatch.setattr(pytorch, "_MAX_IMAGE_BATCH_SIZE", 2)
    monkeypatch.setattr(pytorch, "_graphs", {})
    return pytorch._graphs


def create_images(count, side):
    return np.random.default_rng(0).integers(0, 256, (count, side, side, 3), np.uint8)


def encode_images(device, count=1, side=28):
    samples = [{"rgb": rgb[None]} for rgb in create_images(count, side)]
    return TorchBackend(locate_weights(DINOV2), device).run("encoder", samples, (side, side))


def run_all_networks(device):
    """Three samples are a full batch and a partial one, which overwrites the first one's buffers."""
    sam2, images = Sam2(TorchBackend(locate_weights(SAM2), device)), create_images(3, 64)
    features = sam2.encode_images(images)
    masks = sam2.predict_masks([BoxPrompt(image, (index, 2, 12, 14)) for index, image in enumerate(features)])
    memories = sam2.encode_memories(features, images[..., 0] > 127)
    predictions = sam2.predict_from_memories(features, [[memory] for memory in memories[::-1]])
    return tree_leaves([features, masks, memories, predictions, encode_images(device, 3, 56)])


def test_replays_of_one_graph_per_network_equal_eager_passes(graphs):
    for actual, expected in zip(run_all_networks("cuda"), run_all_networks("cpu"), strict=True):
        np.testing.assert_allclose(actual, expected, atol=0.005)
    assert [type(graph) for graph in graphs.values()] == 5 * [cuda_graphs.CapturedForward]
    assert len({graph._graph.pool() for graph in graphs.values()}) == 1


def test_network_that_cannot_be_captured_runs_eagerly(graphs):
    module = load_networks(locate_weights(DINOV2), "cpu")["encoder"]
    with module.register_forward_pre_hook(lambda *_: torch.ones(1).item() and None):
        np.testing.assert_equal(encode_images("cuda"), encode_images("cpu"))
    assert list(graphs.values()) == [None]


@pytest.mark.parametrize("replayed_kernels", [slice(1, None), slice(-1)], ids=["without-upload", "without-download"])
def test_network_whose_replay_differs_from_the_eager_pass_runs_eagerly(graphs, replayed_kernels, monkeypatch, caplog):
    def replay_subset(graph):
        graph.kernels = graph.kernels[replayed_kernels]
        replay(graph)

    replay = SimulatedGraph.replay
    with monkeypatch.context() as patch, caplog.at_level(logging.INFO, pytorch.logger.name):
        patch.setattr(SimulatedGraph, "replay", replay_subset)
        np.testing.assert_equal(encode_images("cuda", 2), encode_images("cpu", 2))
    assert "of the replay differs from the eager pass" in caplog.text
    encode_images("cuda", side=42)
    assert [graph is not None for graph in graphs.values()] == [False, True]


def test_replay_that_differs_by_rounding_is_accepted(graphs, monkeypatch):
    def replay_with_rounding(graph):
        replay(graph)
        output = graph.kernels[-1][-1]
        output.copy_(output.bfloat16())

    replay = SimulatedGraph.replay
    monkeypatch.setattr(SimulatedGraph, "replay", replay_with_rounding)
    encode_images("cuda")
    assert [type(graph) for graph in graphs.values()] == [cuda_graphs.CapturedForward]


def test_least_recently_used_graph_is_evicted(graphs, monkeypatch):
    monkeypatch.setattr(pytorch, "_MAX_CUDA_GRAPHS", 2)
    for side in (28, 42, 28, 56):
        encode_images("cuda", side=side)
    assert [signature.size_wh for signature in graphs] == [(28, 28), (56, 56)]
