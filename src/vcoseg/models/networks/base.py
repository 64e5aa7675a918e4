"""What the backends require of a network, and the loading and preprocessing that the models share."""

import functools
from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

type DynamicAxes = dict[str, dict[int, str]]

IMAGE_AXES: DynamicAxes = {"rgb": {1: "height", 2: "width"}}
_IMAGENET_MEAN = (0.485, 0.456, 0.406)
_IMAGENET_STD = (0.229, 0.224, 0.225)


class Network(nn.Module):
    """A module whose `forward` takes tensors and returns a tuple of tensors, all with a leading batch axis."""

    dynamic_axes: ClassVar[DynamicAxes]
    """Every argument of `forward`, in order, with the names of the axes that vary in the ONNX graph."""
    is_quantized: ClassVar[bool] = True
    """Whether the ONNX graph's weight multiplications are int8."""
    unquantized_submodule: ClassVar[str | None] = None
    """The name of a submodule that stays float32 in a quantized graph."""
    uses_half_precision: ClassVar[bool] = False
    """Whether the torch backend runs it under autocast."""

    def create_example_inputs(self) -> tuple[Tensor, ...]:
        """Return arguments with a batch size of 1, for tracing."""
        raise NotImplementedError


def load_pretrained(model_class: Any, directory: Path, **options: Any) -> Any:
    """Load a transformers model without network access. By default, transformers may download compiled kernels."""
    return model_class.from_pretrained(directory, local_files_only=True, use_kernels=False, **options)


@functools.cache
def get_constant(values: tuple[float, ...], device: torch.device) -> Tensor:
    """Return `values` as a tensor that is uploaded once, because a CUDA graph cannot capture that upload."""
    return torch.tensor(values, device=device)


def normalize_images(
    rgb: Tensor, means: Sequence[float] = _IMAGENET_MEAN, stds: Sequence[float] = _IMAGENET_STD
) -> Tensor:
    """Convert uint8 `(B, H, W, 3)` images to float32 `(B, 3, H, W)`, standardized per channel."""
    mean, std = (get_constant(tuple(values), rgb.device)[:, None, None] for values in (means, stds))
    return (rgb.permute(0, 3, 1, 2).float() - 255 * mean) / (255 * std)
