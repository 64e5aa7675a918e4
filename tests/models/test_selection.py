"""Device selection, on a simulated NVIDIA driver."""

import re
import subprocess
import sys

import pytest
import torch

from vcoseg import InputError
from vcoseg.models.backends import probe
from vcoseg.models.backends.onnx_runtime import OnnxBackend
from vcoseg.models.loader import load_models
from vcoseg.models.status import describe_models

NO_KERNEL_ERROR = "CUDA error: no kernel image is available for execution on the device"


@pytest.fixture(
    params=[
        (False, 8192, "the installed torch is built without CUDA"),
        (True, 200, "200 MiB of GPU memory is free; 1024 MiB is required"),
        (True, 8192, f"torch cannot run on it: {NO_KERNEL_ERROR}"),
    ],
    ids=["cpu_build", "full", "no_kernels"],
)
def gpu_problem(request, monkeypatch):
    """Simulate an unusable GPU, and return the expected explanation."""

    def raise_no_kernel_error(*_, **__):
        raise RuntimeError(f"{NO_KERNEL_ERROR}\nFor debugging consider passing CUDA_LAUNCH_BLOCKING=1")

    is_cuda_build, free_mebibytes, explanation = request.param
    monkeypatch.setattr(probe, "has_nvidia_gpu", lambda: True)
    monkeypatch.setattr(probe, "_is_torch_built_for_cuda", lambda: is_cuda_build)
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda: (free_mebibytes << 20, 8192 << 20))
    for function in ("memory_reserved", "memory_allocated"):  # the caller's own tensors hold the rest
        monkeypatch.setattr(torch.cuda, function, lambda: (8192 - free_mebibytes) << 20)
    monkeypatch.setattr(torch, "ones", raise_no_kernel_error)
    return explanation


def test_auto_with_unusable_gpu_selects_cpu_and_reports_why(gpu_problem, caplog):
    assert isinstance(load_models("auto").sam2.backend, OnnxBackend)
    assert caplog.messages == [f"running on the CPU, because the GPU is unusable ({gpu_problem})"]
    assert describe_models()[0] == f"Device by default: cpu, because the GPU is unusable ({gpu_problem})"


def test_explicit_cuda_with_unusable_gpu_raises_input_error(gpu_problem):
    with pytest.raises(InputError, match=re.escape(f"device='cuda' is unusable ({gpu_problem})")):
        load_models("cuda")


def test_probe_kernels_pass_on_a_working_device():
    assert probe.find_device_problem("cpu") is None


def test_auto_without_gpu_is_silent_and_imports_no_runtime():
    code = """if True:
        import sys
        from vcoseg.models import loader, status
        from vcoseg.models.backends import probe
        probe.has_nvidia_gpu = lambda: False
        loader.load_models("auto")
        print(status.describe_models()[0], {"torch", "onnxruntime", "huggingface_hub"} & set(sys.modules))
    """
    output = subprocess.check_output([sys.executable, "-c", code], stderr=subprocess.STDOUT, text=True)
    assert output == "Device by default: cpu set()\n"
