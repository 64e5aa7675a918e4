"""Checks of whether a GPU can run the models. They import torch only if it could use the GPU."""

import ctypes
import importlib.util
import sys
import warnings
from pathlib import Path

MIN_FREE_BYTES = 2**30
DEVICE_ERRORS = (RuntimeError, AssertionError)  # a torch build without the device raises AssertionError


def has_nvidia_gpu() -> bool:
    try:
        return ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1").cuInit(0) == 0
    except OSError:
        return False


def find_device_problem(device: str) -> str | None:
    """Return why `device`, which is `cuda` or `mps`, cannot run the models, or None if it can."""
    if device == "cuda" and not has_nvidia_gpu():
        return "no NVIDIA driver and GPU were found"
    if device == "cuda" and not _is_torch_built_for_cuda():
        return "the installed torch is built without CUDA"
    import torch

    try:
        with warnings.catch_warnings(action="ignore"):  # torch's warnings repeat the error
            if device == "cuda":
                # Memory that this process has reserved is reusable, unless it holds tensors.
                free_bytes = torch.cuda.mem_get_info()[0] + torch.cuda.memory_reserved() - torch.cuda.memory_allocated()
                if free_bytes < MIN_FREE_BYTES:
                    return f"{free_bytes >> 20} MiB of GPU memory is free; {MIN_FREE_BYTES >> 20} MiB is required"
            # `is_available()` is also true of a GPU that torch has no kernels for. This runs its own, BLAS and cuDNN.
            ones = torch.ones(1, 8, 8, 8, device=device)
            torch.nn.functional.conv2d(ones @ ones, ones).item()
    except DEVICE_ERRORS as error:
        return f"torch cannot run on it: {summarize_error(error)}"
    return None


def summarize_error(error: BaseException) -> str:
    """Return the first sentence of a torch error, without its debugging advice."""
    return str(error).strip().partition("\n")[0].partition(". ")[0]


def _is_torch_built_for_cuda() -> bool:
    spec = importlib.util.find_spec("torch")
    return bool(spec and spec.origin and any(Path(spec.origin).parent.glob("lib/*torch_cuda*")))
