"""Export a model to ONNX: `python -m vcoseg.models.onnx_export LOADER WEIGHTS_DIR OUTPUT_DIR PARENT_PID`.

It runs in a child process, so that torch and its gigabyte of memory never enter the user's process.
"""

import os
import pkgutil
import sys
import threading
import time
from pathlib import Path

import onnx
import torch

from vcoseg.models.networks.base import Network
from vcoseg.models.onnx_cache import STEP_MARKER
from vcoseg.models.telemetry import import_onnxruntime


@torch.no_grad()
def export_network(network: Network, path: Path) -> None:
    """Write the ONNX graph of `network`, for a batch size of 1."""
    # The dynamo exporter takes ten times as long, and its DINOv2 graph is 1.5 times as slow.
    torch.onnx.export(
        network.eval(),
        network.create_example_inputs(),
        str(path),
        input_names=list(network.dynamic_axes),
        dynamic_axes=network.dynamic_axes,
        opset_version=20,
        dynamo=False,
    )
    if network.is_quantized:
        _quantize_graph(path, network.unquantized_submodule)


def _quantize_graph(path: Path, unquantized_submodule: str | None) -> None:
    import_onnxruntime()
    from onnxruntime.quantization import QuantType, quantize_dynamic

    model = onnx.load(path)
    excluded = [node.name for node in model.graph.node if unquantized_submodule and unquantized_submodule in node.name]
    if unquantized_submodule and not excluded:
        raise AssertionError(f"no node of {path.name} matches unquantized_submodule={unquantized_submodule!r}")
    # Without `reduce_range`, the accumulators overflow on x86 processors that lack VNNI.
    quantize_dynamic(
        model,
        path,
        ["MatMul"],
        nodes_to_exclude=excluded,
        per_channel=True,
        reduce_range=True,
        weight_type=QuantType.QInt8,
    )


def _exit_with_parent(parent_pid: int) -> None:
    """Exit when this process is reparented, which on POSIX means that its parent has ended."""
    while os.name != "posix" or os.getppid() == parent_pid:
        time.sleep(0.2)
    os._exit(1)


def main(loader: str, weights_directory: str, output_directory: str, parent_pid: str) -> None:
    threading.Thread(target=_exit_with_parent, args=[int(parent_pid)], daemon=True).start()
    import_onnxruntime()  # before transformers or the exporter can import it
    networks = pkgutil.resolve_name(loader)(Path(weights_directory))
    print(STEP_MARKER, flush=True)
    for name, network in networks.items():
        export_network(network, Path(output_directory) / f"{name}.onnx")
        print(STEP_MARKER, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
