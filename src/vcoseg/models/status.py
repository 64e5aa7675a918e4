"""The state of the models and devices, for `vcoseg info`."""

from pathlib import Path

from vcoseg.models.backends.selection import detect_default_device
from vcoseg.models.download import locate_weights
from vcoseg.models.onnx_cache import get_converted_directory, list_damaged_files
from vcoseg.models.registry import MODEL_SPECS, ModelSpec


def describe_models() -> list[str]:
    """Return lines that give the default device, and each model's revision and conversion state."""
    device, gpu_problem = detect_default_device()
    lines = [f"Device by default: {device}" + (f", because the GPU is unusable ({gpu_problem})" if gpu_problem else "")]
    for spec in MODEL_SPECS:
        directory = get_converted_directory(locate_weights(spec))
        state = _describe_conversion(spec, directory)
        lines += [f"Model: {spec.repository} at {spec.revision}", f"Converted model: {directory} ({state})"]
    return lines


def _describe_conversion(spec: ModelSpec, directory: Path) -> str:
    if not directory.exists():
        return "created on first use"
    if damaged := list_damaged_files(spec, directory, always_hash=True):
        return f"damaged: {', '.join(damaged)}; delete this directory, and the next run converts the model again"
    return "ready"
