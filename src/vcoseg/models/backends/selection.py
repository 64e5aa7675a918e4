"""The choice of a device, and of the backend for it."""

import logging
from typing import NamedTuple

from vcoseg.errors import InputError, format_option
from vcoseg.models.backends import probe
from vcoseg.models.backends.base import Backend
from vcoseg.models.backends.onnx_runtime import OnnxBackend
from vcoseg.models.download import Weights

logger = logging.getLogger(__name__)


class DefaultDevice(NamedTuple):
    name: str
    gpu_problem: str | None = None
    """Why this machine's GPU is not used, if it has one."""


def detect_default_device() -> DefaultDevice:
    if not probe.has_nvidia_gpu():
        return DefaultDevice("cpu")
    problem = probe.find_device_problem("cuda")
    return DefaultDevice("cpu" if problem else "cuda", problem)


def select_device(device: str, *, is_local: bool) -> str:
    """Resolve `auto`, and validate `cuda` and `mps`. The devices of remote workers cannot be probed."""
    if device == "auto":
        default = detect_default_device() if is_local else DefaultDevice("cpu")
        if default.gpu_problem:
            logger.warning("running on the CPU, because the GPU is unusable (%s)", default.gpu_problem)
        return default.name
    if device != "cpu" and is_local and (problem := probe.find_device_problem(device)):
        raise InputError(
            f"{format_option('device', device)} is unusable ({problem}); try {format_option('device', 'cpu')}"
        )
    return device


def create_backend(weights: Weights, device: str, *, fall_back_to_cpu: bool) -> Backend:
    if device == "cpu":
        return OnnxBackend(weights)
    from vcoseg.models.backends.pytorch import TorchBackend

    return TorchBackend(weights, device, OnnxBackend(weights) if fall_back_to_cpu else None)
