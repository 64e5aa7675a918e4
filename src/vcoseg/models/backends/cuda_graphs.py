"""Forward passes as CUDA graphs. A pass is hundreds of tiny kernels, which take longer to launch than to run."""

import functools
import weakref
from collections.abc import Callable, Mapping, Sequence

import numpy as np
import torch
from torch import Tensor

from vcoseg.models.backends.base import Inputs, Outputs

type Forward = Callable[[Mapping[str, Tensor]], Sequence[Tensor]]

_MAX_RELATIVE_ERROR = 0.01  # of an output's L2 norm; bfloat16 rounds a value by up to 0.004
_verified_graphs: weakref.WeakSet[torch.cuda.CUDAGraph] = weakref.WeakSet()


class CapturedForward:
    """`forward` for a fixed batch size and the shapes of `sample`, including its transfers from and to the host.

    Raises `RuntimeError` if the capture fails, or if a replay differs from the eager pass.
    All instances share one memory pool, so only one may run at a time.
    """

    def __init__(self, forward: Forward, sample: Inputs, batch_size: int, *, keep_on_device: bool) -> None:
        self._inputs = {
            name: torch.cat([array] * batch_size)
            if torch.is_tensor(array)
            else torch.from_numpy(array.repeat(batch_size, axis=0)).pin_memory()
            for name, array in sample.items()
        }
        self._host_inputs = {name: self._inputs[name].numpy() for name in sample if not torch.is_tensor(sample[name])}
        self._graph = torch.cuda.CUDAGraph()

        def run_forward() -> Sequence[Tensor]:
            return forward({name: tensor.to("cuda", non_blocking=True) for name, tensor in self._inputs.items()})

        stream = _create_capture_stream()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            # This first pass also initializes cuBLAS and cuDNN, which cannot happen during a capture.
            expected_outputs = [output.cpu() for output in run_forward()]
            self._outputs = [
                torch.empty(output.shape, device="cuda" if keep_on_device else "cpu", pin_memory=not keep_on_device)
                for output in expected_outputs
            ]
            # The capture sees other values than the verification, which exposes a graph that ignores its inputs.
            for buffer in self._inputs.values():
                buffer.zero_()
            stream.synchronize()
            # A pool cannot be reused after its last graph is deleted, so it is taken from a graph that still exists.
            pool = next((graph.pool() for graph in _verified_graphs), None)
            # `torch.cuda.graph` would also empty the allocator's cache, and forbid CUDA calls in other threads.
            self._graph.capture_begin(pool, capture_error_mode="thread_local")
            try:
                for buffer, output in zip(self._outputs, run_forward(), strict=True):
                    buffer.copy_(output, non_blocking=True)
            finally:
                self._graph.capture_end()
        self._host_outputs = None if keep_on_device else [buffer.numpy() for buffer in self._outputs]
        self._verify_replay([sample] * batch_size, expected_outputs)
        _verified_graphs.add(self._graph)

    def _verify_replay(self, batch: Sequence[Inputs], expected_outputs: Sequence[Tensor]) -> None:
        for buffer in self._outputs:
            buffer.fill_(torch.nan)
        self.run(batch)
        for index, (actual, expected) in enumerate(zip(self._outputs, expected_outputs, strict=True)):
            error, norm = float((actual.cpu() - expected).norm()), float(expected.norm())
            if not error <= _MAX_RELATIVE_ERROR * norm:  # also true for NaN
                raise RuntimeError(
                    f"output {index} of the replay differs from the eager pass by {error:.3g}, at a norm of {norm:.3g}"
                )

    def run(self, batch: Sequence[Inputs]) -> list[Outputs]:
        """Run up to `batch_size` samples. The remaining rows keep earlier samples, whose outputs are ignored."""
        count = len(batch)
        for name, buffer in self._inputs.items():
            arrays = [inputs[name] for inputs in batch]
            if name in self._host_inputs:
                np.concatenate(arrays, out=self._host_inputs[name][:count])
            else:
                torch.cat(arrays, out=buffer[:count])
        self._graph.replay()
        torch.cuda.current_stream().synchronize()
        if self._host_outputs is None:
            return list(zip(*(buffer[:count].clone().split(1) for buffer in self._outputs), strict=True))
        return [[array[index : index + 1].copy() for array in self._host_outputs] for index in range(count)]


@functools.cache
def _create_capture_stream() -> torch.cuda.Stream:
    return torch.cuda.Stream()
