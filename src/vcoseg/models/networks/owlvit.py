"""OWL-ViT (Minderer et al., ECCV 2022), on images smaller than the 768x768 that it was trained on."""

from pathlib import Path

import torch
from torch import Tensor, nn
from transformers import OwlViTForObjectDetection

from vcoseg.models.networks.base import IMAGE_AXES, Network, load_pretrained
from vcoseg.models.networks.clip import VisionTower, create_text_networks
from vcoseg.models.owlvit import MAX_GRID_SIDE, PATCH_PIXELS


class Detector(Network):
    """The image takes the top left of the 24x24 position grid, and the padding around it is omitted.

    The model was trained on mosaics, so this keeps its accuracy, which interpolated position embeddings do not.
    """

    dynamic_axes = IMAGE_AXES
    uses_half_precision = True

    def __init__(self, model: OwlViTForObjectDetection) -> None:
        super().__init__()
        self.tower = VisionTower(model.owlvit.vision_model, model.owlvit.vision_model.pre_layernorm)
        self.layer_norm, self.box_head, self.class_head = model.layer_norm, model.box_head, model.class_head
        self.box_bias = nn.Buffer(model.compute_box_bias(MAX_GRID_SIDE, MAX_GRID_SIDE))
        self.grid = nn.Buffer(torch.arange(MAX_GRID_SIDE**2).reshape(MAX_GRID_SIDE, MAX_GRID_SIDE))

    def create_example_inputs(self) -> tuple[Tensor, ...]:
        return (torch.zeros(1, 288, 512, 3).byte(),)

    def forward(self, rgb: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return each patch's box `(B, N, 4)`, as fractions of the image, embedding `(B, N, 512)` and bias `(B, N)`."""
        rows, columns = rgb.shape[1] // PATCH_PIXELS, rgb.shape[2] // PATCH_PIXELS
        indices = self.grid[:rows, :columns].flatten()
        tokens = self.tower(rgb, indices)
        features = self.layer_norm(tokens[:, 1:] * tokens[:, :1])
        x, y, width, height = (self.box_head(features).float() + self.box_bias[indices]).sigmoid().unbind(2)
        x, width, y, height = x / columns, width / columns, y / rows, height / rows
        boxes = MAX_GRID_SIDE * torch.stack([x - width / 2, y - height / 2, x + width / 2, y + height / 2], dim=2)
        scales = self.class_head.elu(self.class_head.logit_scale(features)).float() + 1
        directions = nn.functional.normalize(self.class_head.dense0(features).float(), dim=2)
        return boxes, scales * directions, (scales * self.class_head.logit_shift(features))[..., 0]


def load_networks(directory: Path) -> dict[str, Network]:
    model = load_pretrained(OwlViTForObjectDetection, directory, attn_implementation="eager")
    return {"detector": Detector(model), **create_text_networks(model.owlvit, directory)}
