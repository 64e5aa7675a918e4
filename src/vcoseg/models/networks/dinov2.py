"""DINOv2, with token merging."""

from pathlib import Path

import torch
from torch import Tensor, nn
from transformers import Dinov2Model

from vcoseg.models.networks.base import IMAGE_AXES, Network, load_pretrained, normalize_images

MERGE_DIVISOR_BY_LAYER = {3: 4, 6: 3}
"""Before each of these layers, `token_count // divisor` tokens are merged into others."""


class Encoder(Network):
    """A token for each 14-pixel patch. Redundant tokens are merged, after Bolya et al. (ICLR 2023)."""

    dynamic_axes = IMAGE_AXES
    uses_half_precision = True

    def __init__(self, directory: Path) -> None:
        super().__init__()
        # Only eager attention returns its weights.
        self.dino = load_pretrained(Dinov2Model, directory, attn_implementation="eager")

    def create_example_inputs(self) -> tuple[Tensor, ...]:
        return (torch.zeros(1, 224, 392, 3).byte(),)

    def forward(self, rgb: Tensor) -> tuple[Tensor, Tensor]:
        """Return tokens `(B, 1 + N, C)` with the CLS token first, and the last layer's CLS attention `(B, N)`."""
        tokens = self.dino.embeddings(normalize_images(rgb))
        patch_counts = torch.ones_like(tokens[..., 0], dtype=torch.float32)
        token_indices = patch_counts.cumsum(1).long() - 1
        for layer_index, layer in enumerate(self.dino.encoder.layer):
            if layer_index in MERGE_DIVISOR_BY_LAYER:
                targets, membership = match_tokens(layer.norm1(tokens), MERGE_DIVISOR_BY_LAYER[layer_index])
                weights, token_indices = membership * patch_counts[:, None], targets.gather(1, token_indices)
                patch_counts = weights.sum(dim=2)
                tokens = (weights / patch_counts[..., None] @ tokens).float()
            # Proportional attention: a merged token has the weight of all its patches.
            layer_input, attention_bias = tokens, patch_counts.log()[:, None, None]
            tokens = layer(tokens, attention_bias)
        attention = layer.attention(layer.norm1(layer_input), attention_bias)[1][:, :, 0].mean(dim=1) / patch_counts
        tokens = self.dino.layernorm(tokens).gather(1, token_indices[..., None].expand(-1, -1, tokens.shape[2]))
        return tokens, attention.gather(1, token_indices[:, 1:])


def match_tokens(tokens: Tensor, divisor: int) -> tuple[Tensor, Tensor]:
    """Merge the `N // divisor` of `(B, N, C)` tokens that are most similar to an earlier token.

    Return each token's index among the kept tokens, as `(B, N)` and as a boolean `(B, kept, N)` membership matrix.
    """
    # Half precision would round the cosines of similar tokens to ties.
    with torch.autocast(tokens.device.type, enabled=False):
        directions = nn.functional.normalize(tokens.float(), dim=2)
        cosines = directions @ directions.transpose(1, 2)
    count = tokens.shape[1]
    indices = torch.arange(count, device=tokens.device)
    # The offsets keep the CLS token first and unmerged, and assign every kept token to itself.
    cosines = cosines - 4 * ((indices == 0) != (indices[:, None] == 0))
    redundancy = (cosines - 8 * (indices >= indices[:, None])).amax(dim=2)
    kept = redundancy.topk(count - count // divisor, largest=False).indices
    scores = (cosines + 2 * (indices == indices[:, None])).gather(1, kept[..., None].expand(-1, -1, count))
    targets = scores.argmax(dim=1)
    return targets, targets[:, None] == indices[: kept.shape[1], None]


def load_networks(directory: Path) -> dict[str, Network]:
    return {"encoder": Encoder(directory)}
