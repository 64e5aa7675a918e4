"""The GPU backend: the torch modules, in batches that merge the requests of all threads."""

import functools
import logging
import math
import pkgutil
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import torch
import transformers

from vcoseg.errors import ModelError, format_option
from vcoseg.models.backends.base import Backend, DeviceArray, Inputs, Outputs
from vcoseg.models.backends.cuda_graphs import CapturedForward, Forward
from vcoseg.models.backends.probe import DEVICE_ERRORS, summarize_error
from vcoseg.models.batching import BatchQueue
from vcoseg.models.download import Weights
from vcoseg.models.networks.base import Network
from vcoseg.models.registry import MODEL_SPECS
from vcoseg.ops.images import Size

_BATCH_PIXELS = 4 * 512 * 288
_MAX_IMAGE_BATCH_SIZE = 8
_MAX_NON_IMAGE_BATCH_SIZE = 64
_MAX_CUDA_GRAPHS = 64  # a run uses about 12, and 6 more for each further aspect ratio
_fallback_lock = threading.Lock()

logger = logging.getLogger(__name__)
_compute_revision = functools.cache(Weights.compute_revision)  # it hashes the user's copy of the weights


@dataclass(eq=False)
class TorchBackend(Backend):
    device: str
    fallback: Backend | None = None
    """Runs every later batch once the device has failed. Without it, a failure raises `ModelError`."""
    _has_failed: bool = field(default=False, init=False)

    @property
    def cache_key(self) -> str:
        return f"{self.device}-{self.weights.cache_key}"

    def prepare(self, *, show_progress: bool) -> str:
        self.weights.fetch(show_progress=show_progress)
        return _compute_revision(self.weights)

    def get_directory(self) -> Path:
        return self.weights.fetch()

    def run(
        self, network: str, samples: Sequence[Inputs], size_wh: Size | None = None, *, keep_on_device: bool = False
    ) -> list[Outputs]:
        if not self._has_failed:
            create_signature = functools.partial(
                _Signature, self.weights, self.device, network, size_wh, keep_on_device
            )
            try:
                return _queue.map([(create_signature(_describe_inputs(inputs)), inputs) for inputs in samples])
            except DEVICE_ERRORS as error:
                self._switch_to_fallback(error)
        assert self.fallback is not None
        samples = [{name: _to_numpy(array) for name, array in inputs.items()} for inputs in samples]
        return self.fallback.run(network, samples, size_wh)

    def _switch_to_fallback(self, error: Exception) -> None:
        message = f"{self.weights.spec.name} failed on {self.device} ({summarize_error(error)})"
        if self.fallback is None:
            raise ModelError(f"{message}; try {format_option('device', 'cpu')}") from error
        with _fallback_lock:
            if not self._has_failed:
                logger.warning("%s; continuing on the CPU", message)
                self.fallback.prepare(show_progress=False)
                self._has_failed = True


class _Signature(NamedTuple):
    """What the samples of one batch have in common."""

    weights: Weights
    device: str
    network: str
    size_wh: Size | None
    keep_on_device: bool
    input_types: tuple[object, ...]

    @property
    def batch_size(self) -> int:
        if self.size_wh is None:
            return _MAX_NON_IMAGE_BATCH_SIZE
        return min(max(_BATCH_PIXELS // math.prod(self.size_wh), 1), _MAX_IMAGE_BATCH_SIZE)


def _describe_inputs(inputs: Inputs) -> tuple[object, ...]:
    return tuple((type(array), array.shape) for array in inputs.values())


def _run_batch(signature: _Signature, batch: Sequence[Inputs]) -> list[Outputs]:
    """Run a batch, and halve it recursively while the device runs out of memory."""
    forward = functools.partial(_forward, load_networks(signature.weights, signature.device)[signature.network])
    try:
        with torch.inference_mode():
            if graph := _get_graph(signature, forward, batch[0]):
                return graph.run(batch)
            inputs = {name: torch.cat([_to_device(one[name], signature.device) for one in batch]) for name in batch[0]}
            outputs = [output if signature.keep_on_device else _to_numpy(output) for output in forward(inputs)]
            return [[output[index : index + 1] for output in outputs] for index in range(len(batch))]
    except torch.OutOfMemoryError:
        if len(batch) == 1:
            raise
    # Outside the handler, whose traceback holds the failed pass's tensors.
    return _run_batch(signature, batch[: len(batch) // 2]) + _run_batch(signature, batch[len(batch) // 2 :])


# One batch at a time bounds the device's memory use. Only the queue's thread uses `_graphs`.
_queue = BatchQueue(_run_batch)
_graphs: dict[_Signature, CapturedForward | None] = {}


def _get_graph(signature: _Signature, forward: Forward, sample: Inputs) -> CapturedForward | None:
    """Return the signature's CUDA graph, which is captured on first use, or None to run its kernels one by one."""
    if signature.device != "cuda" or signature.size_wh is None:
        return None
    if signature not in _graphs:
        try:
            graph = CapturedForward(forward, sample, signature.batch_size, keep_on_device=signature.keep_on_device)
        except DEVICE_ERRORS as error:  # such as too little memory for a full batch, or an incorrect replay
            logger.info("%s runs without a CUDA graph (%s)", signature.network, summarize_error(error))
            graph = None
        _graphs[signature] = graph
        if len(_graphs) > _MAX_CUDA_GRAPHS:
            del _graphs[next(iter(_graphs))]
    _graphs[signature] = _graphs.pop(signature)  # the most recently used is last
    return _graphs[signature]


def _forward(module: Network, inputs: Mapping[str, torch.Tensor]) -> list[torch.Tensor]:
    device = next(iter(inputs.values())).device.type
    # A CUDA graph must not refer to autocast's cached weights, which are freed after the pass.
    with torch.autocast(device, _select_half_dtype(device), module.uses_half_precision, cache_enabled=False):
        return [output.float().contiguous() for output in module(**inputs)]


def _to_device(array: DeviceArray, device: str) -> torch.Tensor:
    # torch accepts neither read-only arrays nor negative strides.
    return (array if torch.is_tensor(array) else torch.from_numpy(array.copy())).to(device)


def _to_numpy(array: DeviceArray) -> DeviceArray:
    return array.cpu().numpy() if torch.is_tensor(array) else array


def _select_half_dtype(device: str) -> torch.dtype:
    """Prefer bfloat16, which does not overflow. Older NVIDIA and Apple GPUs lack it."""
    is_native = device == "cpu" or (device == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False))
    return torch.bfloat16 if is_native else torch.float16


@functools.lru_cache(maxsize=len(MODEL_SPECS))
def load_networks(weights: Weights, device: str) -> Mapping[str, Network]:
    """Load a model's networks onto `device`, once per process."""
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    networks = pkgutil.resolve_name(weights.spec.loader)(weights.fetch())
    return {name: network.eval().to(device) for name, network in networks.items()}
