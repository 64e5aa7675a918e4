"""CLIP (Radford et al., ICML 2021), and the parts of it that OWL-ViT shares."""

import functools
from pathlib import Path
from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from transformers import CLIPModel

from vcoseg.models.clip import IMAGE_PIXELS
from vcoseg.models.image_text import TEXT_LENGTH, VOCABULARY_NETWORKS, tokenize_prompts
from vcoseg.models.networks.base import DynamicAxes, Network, load_pretrained, normalize_images
from vcoseg.models.vocabulary import load_vocabulary

_MEAN = (0.48145466, 0.4578275, 0.40821073)
_STD = (0.26862954, 0.26130258, 0.27577711)


class VisionTower(nn.Module):
    """A vision transformer whose patch embedding is a linear layer, so that it is quantized too."""

    def __init__(self, vision: Any, input_norm: nn.Module) -> None:
        super().__init__()
        self.vision, self.input_norm = vision, input_norm
        weight = vision.embeddings.patch_embedding.weight
        self.patch_pixels = weight.shape[-1]
        self.patch_embedding = nn.Linear(weight[0].numel(), len(weight), bias=False)
        self.patch_embedding.weight = nn.Parameter(weight.flatten(1))

    def forward(self, rgb: Tensor, position_indices: Tensor) -> Tensor:
        """Return tokens `(B, 1 + N, C)`. `position_indices` `(N,)` selects each patch's position embedding."""
        count, side = rgb.shape[0], self.patch_pixels
        rows, columns = rgb.shape[1] // side, rgb.shape[2] // side
        pixels = normalize_images(rgb, _MEAN, _STD).reshape(count, 3, rows, side, columns, side)
        patches = self.patch_embedding(pixels.permute(0, 2, 4, 1, 3, 5).reshape(count, rows * columns, -1))
        positions = self.vision.embeddings.position_embedding.weight
        cls_token = (self.vision.embeddings.class_embedding + positions[0]).expand(count, 1, -1)
        tokens = self.input_norm(torch.cat([cls_token, patches + positions[position_indices + 1]], dim=1))
        for layer in self.vision.encoder.layers:
            tokens = layer(tokens, None)
        return self.vision.post_layernorm(tokens)


class ImageEncoder(Network):
    dynamic_axes: ClassVar[DynamicAxes] = {"rgb": {}}
    uses_half_precision = True

    def __init__(self, model: CLIPModel) -> None:
        super().__init__()
        self.tower, self.projection = (
            VisionTower(model.vision_model, model.vision_model.pre_layrnorm),
            model.visual_projection,
        )

    def create_example_inputs(self) -> tuple[Tensor, ...]:
        return (torch.zeros(1, IMAGE_PIXELS, IMAGE_PIXELS, 3).byte(),)

    def forward(self, rgb: Tensor) -> tuple[Tensor]:
        tokens = self.tower(rgb, torch.arange((IMAGE_PIXELS // self.tower.patch_pixels) ** 2, device=rgb.device))
        return (nn.functional.normalize(self.projection(tokens[:, 0]).float(), dim=1),)


class TextEncoder(Network):
    dynamic_axes: ClassVar[DynamicAxes] = {"token_ids": {}}
    is_quantized = False  # its outputs are compared with those of `TermEmbeddings`

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.text, self.projection = model.text_model, model.text_projection

    def create_example_inputs(self) -> tuple[Tensor, ...]:
        return (torch.zeros(1, TEXT_LENGTH).long(),)

    def forward(self, token_ids: Tensor) -> tuple[Tensor]:
        tokens = self.text.embeddings(token_ids)
        causal_bias = torch.full((token_ids.shape[1],) * 2, -1e4, device=tokens.device).triu(1)[None, None]
        for layer in self.text.encoder.layers:
            tokens = layer(tokens, causal_bias)
        is_end = token_ids == token_ids.amax(dim=1, keepdim=True)
        pooled = self.text.final_layer_norm((tokens * is_end[..., None]).sum(dim=1))
        return (nn.functional.normalize(self.projection(pooled), dim=1),)


class TermEmbeddings(Network):
    """The text embeddings of the vocabulary, as a constant, so that a run without text needs no text encoder."""

    dynamic_axes: ClassVar[DynamicAxes] = {"scale": {}}
    is_quantized = False

    def __init__(self, text_encoder: TextEncoder, directory: Path, task: str) -> None:
        super().__init__()
        self._encode = text_encoder.forward  # not a submodule, whose weights would be exported
        self.token_ids = nn.Buffer(torch.from_numpy(tokenize_prompts(directory, load_vocabulary(task).terms, task)))

    @functools.cached_property
    def embeddings(self) -> Tensor:
        # Attention is causal, so each batch can omit its common padding.
        order = self.token_ids.argmax(dim=1).argsort()
        batches = (ids[:, : ids.argmax(dim=1).max() + 1] for ids in self.token_ids[order].split(128))
        return torch.cat([self._encode(ids)[0] for ids in batches])[order.argsort()]

    def create_example_inputs(self) -> tuple[Tensor, ...]:
        return (torch.ones_like(self.embeddings[None, :1, :1]),)  # computes them before tracing starts

    def forward(self, scale: Tensor) -> tuple[Tensor]:
        return (scale * self.embeddings,)


def create_text_networks(model: Any, directory: Path, tasks: tuple[str, ...] = ("object",)) -> dict[str, Network]:
    text_encoder = TextEncoder(model)
    vocabularies = {VOCABULARY_NETWORKS[task]: TermEmbeddings(text_encoder, directory, task) for task in tasks}
    return {"text_encoder": text_encoder, **vocabularies}


def load_networks(directory: Path) -> dict[str, Network]:
    model = load_pretrained(CLIPModel, directory, attn_implementation="eager")
    return {"image_encoder": ImageEncoder(model), **create_text_networks(model, directory, ("object", "action"))}
