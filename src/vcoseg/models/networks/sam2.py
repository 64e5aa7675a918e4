"""SAM 2, as four networks that share one set of weights."""

import functools
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from transformers import Sam2VideoModel

from vcoseg.models.networks.base import (
    IMAGE_AXES,
    DynamicAxes,
    Network,
    get_constant,
    load_pretrained,
    normalize_images,
)
from vcoseg.models.sam2 import MAX_SIDE_PIXELS

_PYRAMID_AXES: DynamicAxes = {f"stride{stride}": {2: f"height/{stride}", 3: f"width/{stride}"} for stride in (4, 8, 16)}

# SAM was trained on 64x64 cells. Position encodings that keep about that scale, instead of being stretched over a small
# image, raise the IoU of a mask from a true box from 0.81 to 0.86 at 384x224.
_CANVAS_CELLS = 48


class _SamNetwork(Network):
    def __init__(self, sam: Sam2VideoModel) -> None:
        super().__init__()
        self.sam = sam

    def embed_points(self, points: Tensor, stride16: Tensor) -> Tensor:
        """Encode `(..., 2)` coordinates in stride-16 cells, with the image at the center of a fixed canvas."""
        center = (_create_cell_grid(stride16)[-1, -1] + 1) / 2
        return self.sam.shared_image_embedding((points - center) / _CANVAS_CELLS + 0.5)

    def decode_masks(self, maps: list[Tensor], sparse: Tensor, dense: Tensor, *, multimask: bool) -> tuple[Tensor, ...]:
        *high_resolution_maps, stride16 = maps
        positions = self.embed_points(_create_cell_grid(stride16) + 0.5, stride16).permute(2, 0, 1)[None]
        return self.sam.mask_decoder(stride16, positions, sparse, dense, multimask, high_resolution_maps)


class ImageEncoder(_SamNetwork):
    """The image encoder, for any sides that are multiples of 32."""

    dynamic_axes = IMAGE_AXES
    uses_half_precision = True  # the other networks are too small to gain from it

    def create_example_inputs(self) -> tuple[Tensor, ...]:
        return (torch.zeros(1, 288, 512, 3).byte(),)

    def forward(self, rgb: Tensor) -> tuple[Tensor, ...]:
        """Return `(B, C, h, w)` feature maps at strides 4, 8 and 16."""
        encoder = self.sam.vision_encoder
        stages = encoder.backbone(normalize_images(rgb)).intermediate_hidden_states
        return tuple(encoder.neck.convs[-1 - index](stage.permute(0, 3, 1, 2)) for index, stage in enumerate(stages))


class MaskDecoder(_SamNetwork):
    """The prompt encoder and mask decoder."""

    dynamic_axes = _PYRAMID_AXES | {
        "points": {1: "points"},
        "labels": {1: "points"},
        "mask_logits": {1: "height/4", 2: "width/4"},
        "has_mask": {},
    }
    is_quantized = False  # its masks are unstable in int8

    def create_example_inputs(self) -> tuple[Tensor, ...]:
        prompt = torch.zeros(1, 3, 2), torch.tensor([[2, 3, -1]]), torch.zeros(1, 72, 128), torch.ones(1)
        return *_create_example_pyramid(), *prompt

    def forward(
        self,
        stride4: Tensor,
        stride8: Tensor,
        stride16: Tensor,
        points: Tensor,
        labels: Tensor,
        mask_logits: Tensor,
        has_mask: Tensor,
    ) -> tuple[Tensor, Tensor]:
        """Return mask logits `(B, 4, h, w)` at stride 4, and predicted IoUs `(B, 4)`.

        `points` is `(B, P, 2)` at stride 4. `labels` is `(B, P)`: 0 outside, 1 inside, 2 and 3 for a box's corners, and
        -1 for padding. `mask_logits` is `(B, h, w)` at stride 4, and is used where `has_mask` `(B,)` is 1.
        """
        encoder = self.sam.prompt_encoder
        labels, has_mask = labels[:, None], has_mask.view(-1, 1, 1, 1)
        sparse = self.embed_points(points[:, None] / 4, stride16) + encoder.point_embed(labels.clamp(min=0))
        sparse = torch.where(labels[..., None] < 0, encoder.not_a_point_embed.weight, sparse)
        dense = has_mask * encoder.mask_embed(mask_logits[:, None])
        dense = dense + (1 - has_mask) * encoder.no_mask_embed.weight.view(1, -1, 1, 1)
        maps = [stride4, stride8, stride16 + self.sam.no_memory_embedding.view(1, -1, 1, 1)]

        # The two calls differ only in their last slice, and the exporter merges the rest.
        single, multiple = (self.decode_masks(maps, sparse, dense, multimask=multimask) for multimask in (False, True))
        return torch.cat([single[0], multiple[0]], dim=2)[:, 0], torch.cat([single[1], multiple[1]], dim=2)[:, 0]


class MemoryEncoder(_SamNetwork):
    """The memory encoder, which fuses an image's features with an object's mask."""

    dynamic_axes = {"stride16": _PYRAMID_AXES["stride16"]} | {"mask": {1: "height", 2: "width"}}

    def create_example_inputs(self) -> tuple[Tensor, ...]:
        return _create_example_pyramid()[-1], torch.zeros(1, 288, 512)

    def forward(self, stride16: Tensor, mask: Tensor) -> tuple[Tensor]:
        """Return memories `(B, cells, 64)`. `mask` is `(B, H, W)` in [0, 1], of the image's size."""
        config = self.sam.config
        scaled_mask = mask[:, None] * config.sigmoid_scale_for_mem_enc + config.sigmoid_bias_for_mem_enc
        return (self.sam.memory_encoder(stride16, scaled_mask)[0].flatten(2).transpose(1, 2),)


class MemoryMaskPredictor(_SamNetwork):
    """The memory attention and mask decoder, which segment the object in other images' memories without a prompt."""

    dynamic_axes = _PYRAMID_AXES | {"memories": {1: "memories", 2: "cells"}}
    unquantized_submodule = "mask_decoder"

    def create_example_inputs(self) -> tuple[Tensor, ...]:
        return *_create_example_pyramid(), torch.zeros(1, 2, 18 * 32, self.sam.mem_dim)

    def forward(self, stride4: Tensor, stride8: Tensor, stride16: Tensor, memories: Tensor) -> tuple[Tensor, ...]:
        """Return mask logits `(B, 3, h, w)` at stride 4, predicted IoUs `(B, 3)` and object score logits `(B, 1)`.

        `memories` is `(B, M, cells, 64)`, from images of the same size.
        """
        sam, attention = self.sam, self.sam.memory_attention
        cells = _create_cell_grid(stride16).flatten(0, 1)
        tokens = stride16.flatten(2).transpose(1, 2)[:, None] + 0.1 * _encode_positions(cells, sam.hidden_dim)
        # Every memory gets the temporal encoding of the previous frame, whether it is earlier or later.
        keys = memories + _encode_positions(cells, sam.mem_dim) + sam.memory_temporal_positional_encoding[0, 0]
        # The `forward` of `memory_attention` is fixed to 64x64 cells, and does not export.
        attend = functools.partial(_apply_attention, (cells[..., None] * attention.rotary_emb.inv_freq).flatten(1))
        for layer in attention.layers:
            tokens = tokens + attend(layer.self_attn, *3 * [layer.layer_norm1(tokens)])
            tokens = tokens + attend(layer.cross_attn_image, layer.layer_norm2(tokens), keys, memories)
            tokens = tokens + layer.linear2(layer.activation(layer.linear1(layer.layer_norm3(tokens))))
        maps = [stride4, stride8, attention.layer_norm(tokens).transpose(2, 3).reshape(stride16.shape)]

        sparse = sam.prompt_encoder.not_a_point_embed.weight.repeat(stride16.shape[0], 1, 2, 1)
        dense = sam.prompt_encoder.no_mask_embed.weight.view(1, -1, 1, 1)
        logits, predicted_ious, _, object_scores = self.decode_masks(maps, sparse, dense, multimask=True)
        return logits[:, 0], predicted_ious[:, 0], object_scores[:, 0]


def load_networks(directory: Path) -> dict[str, Network]:
    sam = load_pretrained(Sam2VideoModel, directory)
    sam.mask_decoder.dynamic_multimask_via_stability = False  # the caller selects among the masks
    backbone, convs = sam.vision_encoder.backbone, sam.vision_encoder.neck.convs
    backbone.canvas_embedding = nn.Buffer(backbone._get_pos_embed((MAX_SIDE_PIXELS // 4,) * 2).detach())
    backbone._get_pos_embed = lambda shape: _crop_center(backbone.canvas_embedding, shape)
    # The last stage, at stride 32, takes a quarter of the time, and changes the masks of small images little.
    del backbone.blocks[backbone.stage_ends[-2] + 1 :]
    convs[1].bias = nn.Parameter(convs[1].bias + convs[0].bias)
    # At stride 16, a small image's attention windows would be mostly padding, so the attention is global.
    for block in backbone.blocks[backbone.stage_ends[1] + 2 :]:
        block.window_size = 0
    # At strides 4 and 8, two consecutive 1x1 convolutions are folded into one.
    for first, second in ((convs[-1], sam.mask_decoder.conv_s0), (convs[-2], sam.mask_decoder.conv_s1)):
        first.bias = nn.Parameter(second(first.bias[:, None, None]).flatten())
        first.weight = nn.Parameter(torch.tensordot(second.weight.flatten(1), first.weight, 1))
    return {
        "image_encoder": ImageEncoder(sam),
        "mask_decoder": MaskDecoder(sam),
        "memory_encoder": MemoryEncoder(sam),
        "memory_mask_predictor": MemoryMaskPredictor(sam),
    }


def _crop_center(embedding: Tensor, shape: tuple[int, int]) -> Tensor:
    """Crop a `(1, H, W, C)` position embedding at a multiple of its 8-cell period."""
    top, left = ((embedding.shape[1] - side) // 16 * 8 for side in shape)
    return embedding[:, top : top + shape[0], left : left + shape[1]]


def _create_example_pyramid() -> list[Tensor]:
    """Return feature maps with the shapes that a 512x288 image gives."""
    return [torch.zeros(1, 32, 72, 128), torch.zeros(1, 64, 36, 64), torch.zeros(1, 256, 18, 32)]


def _apply_attention(angles: Tensor, block: Any, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
    """Apply single-head attention with rotary positions to `(B, images, cells, C)` inputs, with one query image."""

    def rotate(tokens: Tensor) -> Tensor:
        # Queries and keys get the same channel permutation, which preserves their dot products.
        x, y, cos, sin = tokens[..., ::2], tokens[..., 1::2], angles.cos(), angles.sin()
        return torch.cat([x * cos - y * sin, x * sin + y * cos], dim=3).flatten(1, 2)

    scores = rotate(block.q_proj(queries)) @ rotate(block.k_proj(keys)).transpose(1, 2) * block.scaling
    return block.o_proj(block.v_proj(scores.softmax(dim=2) @ values.flatten(1, 2)))[:, None]


def _encode_positions(cells: Tensor, channels: int) -> Tensor:
    """Return SAM's sinusoidal encoding `(N, channels)` of the coordinates `(N, 2)` of all cells."""
    turns = ((cells + 1) / (cells[-1] + 1))[:, get_constant((1, 0), cells.device), None]
    angles = 2 * torch.pi * turns / 10_000 ** (torch.arange(channels // 4, device=cells.device) / (channels // 4))
    return torch.stack([angles.sin(), angles.cos()], dim=3).flatten(1)


def _create_cell_grid(maps: Tensor) -> Tensor:
    """Return the column and row of each cell of `(B, C, h, w)` maps, as `(h, w, 2)`."""
    ones = torch.ones_like(maps[0, 0])
    return torch.stack([ones.cumsum(1) - 1, ones.cumsum(0) - 1], dim=-1)
