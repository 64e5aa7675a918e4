"""The converted DINOv2 and SAM 2, compared with the transformers models called through their public interfaces."""

import copy

import numpy as np
import pytest
import torch
from media import compute_iou, make_car, render_clip
from transformers import Dinov2Model, Sam2Model, Sam2VideoModel

from vcoseg.models.download import locate_weights
from vcoseg.models.networks import dinov2
from vcoseg.models.networks.base import load_pretrained
from vcoseg.models.networks.sam2 import _CANVAS_CELLS, MaskDecoder
from vcoseg.models.registry import DINOV2, SAM2
from vcoseg.models.sam2 import BoxPrompt
from vcoseg.ops.masks import mask_to_box


def render_image(size_wh):
    """Return an RGB image of a car, its normalized tensor and the car's mask."""
    frames, labels = render_clip("meadow", make_car((0, 0.5, 0.6), size=0.5), frames=1, size_wh=size_wh)
    normalized = (frames / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    return frames[0], torch.tensor(normalized, dtype=torch.float32).permute(0, 3, 1, 2), labels[0] == 1


def compute_correlation(first, second):
    return np.corrcoef(first.ravel(), second.ravel())[0, 1]


@pytest.fixture(autouse=True)
def disable_gradients():
    with torch.no_grad():
        yield


@pytest.fixture(scope="module")
def reference_sam():
    return load_pretrained(Sam2Model, locate_weights(SAM2).fetch())


@pytest.fixture(scope="module")
def reference_dino():
    return load_pretrained(Dinov2Model, locate_weights(DINOV2).fetch(), attn_implementation="eager")


def test_dino_encoder_without_token_merging_equals_reference(reference_dino, monkeypatch):
    monkeypatch.setattr(dinov2, "MERGE_DIVISOR_BY_LAYER", {3: 10**6})
    rgb, pixels, _ = render_image((252, 140))
    expected = reference_dino(pixels, output_attentions=True)
    tokens, attention = dinov2.Encoder(locate_weights(DINOV2).fetch())(torch.from_numpy(rgb[None]))
    np.testing.assert_allclose(tokens, expected.last_hidden_state, atol=0.005)
    np.testing.assert_allclose(attention, expected.attentions[-1][:, :, 0, 1:].mean(1), atol=1e-5)


@pytest.mark.parametrize("size_wh", [(392, 224), (224, 224), (252, 336)])
def test_extract_features_at_any_size_approximates_reference(models, reference_dino, size_wh):
    rgb, pixels, mask = render_image(size_wh)
    expected = reference_dino(pixels, output_attentions=True)
    tokens = torch.nn.functional.normalize(expected.last_hidden_state[0], dim=1).numpy()

    [features] = models.dinov2.extract_features([rgb])
    cosines = (features.patch_tokens.reshape(-1, 384) * tokens[1:]).sum(axis=1)
    assert cosines[mask[7::14, 7::14].ravel()].mean() > 0.95
    assert cosines.mean() > 0.85  # most merged tokens are background
    assert features.cls_token @ tokens[0] > 0.95
    assert compute_correlation(features.attention, expected.attentions[-1][0, :, 0, 1:].mean(0)) > 0.9


@pytest.mark.parametrize("seed", range(5))
def test_match_tokens_merges_exactly_the_duplicates(seed):
    generator = torch.Generator().manual_seed(seed)
    groups = torch.cat([torch.arange(9), torch.randint(1, 9, (3,), generator=generator)])
    targets, membership = dinov2.match_tokens(torch.randn(9, 16, generator=generator)[groups][None], 4)
    assert targets[0, 0] == 0
    assert torch.equal(targets[0, :, None] == targets[0], groups[:, None] == groups)
    assert torch.equal(membership[0].sum(0), torch.ones(12, dtype=int))


def test_match_tokens_under_autocast_equals_float32():
    tokens = 1 + 0.05 * torch.randn(2, 40, 16, generator=torch.Generator().manual_seed(0))
    with torch.autocast("cpu", torch.bfloat16):
        targets, _ = dinov2.match_tokens(tokens, 4)
    assert torch.equal(targets, dinov2.match_tokens(tokens, 4)[0])


@pytest.mark.parametrize("size_wh", [(384, 224), (224, 224), (160, 288)])
def test_encode_images_approximates_reference_with_the_same_changes(models, reference_sam, size_wh):
    """The changes: no last stage, global attention at stride 16, and the center of the trained position embedding."""
    rgb, pixels, _ = render_image(size_wh)
    reference = copy.deepcopy(reference_sam)
    backbone = reference.vision_encoder.backbone
    reference.vision_encoder.neck.convs[0].weight.zero_()
    for block in backbone.blocks[4:10]:
        block.window_size = 0
    width, height = (side // 4 for side in size_wh)
    left, top = ((256 - side) // 2 // 8 * 8 for side in (width, height))  # the window embedding has a period of 8
    cropped_embedding = backbone._get_pos_embed((256, 256))[:, top : top + height, left : left + width]
    backbone._get_pos_embed = lambda _: cropped_embedding
    expected_maps = reference.get_image_features(pixels, return_dict=True).fpn_hidden_states
    [features] = models.sam2.encode_images([rgb])
    assert features.size_wh == size_wh
    for actual, expected in zip(features, expected_maps, strict=True):
        assert compute_correlation(actual, expected.permute(1, 2, 0).numpy()) > 0.98


@pytest.mark.parametrize("size_wh", [(384, 224), (224, 320)])
def test_predict_masks_equals_reference_on_the_center_of_a_canvas(models, reference_sam, size_wh):
    rgb, _, mask = render_image(size_wh)
    columns, rows = (side // 16 for side in size_wh)
    left, top = (_CANVAS_CELLS - columns) // 2, (_CANVAS_CELLS - rows) // 2
    reference = copy.deepcopy(reference_sam)
    encoder = reference.prompt_encoder
    encoder.input_image_size, encoder.image_embedding_size = 16 * _CANVAS_CELLS, (_CANVAS_CELLS, _CANVAS_CELLS)
    positions = reference.get_image_wide_positional_embeddings()[..., top : top + rows, left : left + columns]
    reference.get_image_wide_positional_embeddings = lambda: positions
    encoder.image_embedding_size, encoder.mask_input_size = (rows, columns), (4 * rows, 4 * columns)

    [features] = models.sam2.encode_images([rgb])
    box = np.array(mask_to_box(mask), np.float32)
    canvas_box = box + 16 * np.float32([left, top, left, top]) - 0.5  # the reference's coordinates are pixel centers
    stride4, stride8, stride16 = map(torch.tensor, features)
    for mask_logits in (None, np.where(mask[::4, ::4], 5, -5).astype(np.float32)):
        expected = reference(
            image_embeddings=[stride4, stride8, stride16 + reference.no_memory_embedding.view(1, -1, 1, 1)],
            input_boxes=torch.tensor(canvas_box)[None, None],
            input_masks=None if mask_logits is None else torch.tensor(mask_logits)[None, None],
            multimask_output=True,
        )
        [(logits, predicted_ious)] = models.sam2.predict_masks([BoxPrompt(features, tuple(box / 4), mask_logits)])
        np.testing.assert_allclose(logits[1:], expected.pred_masks[0, 0], atol=0.01)
        np.testing.assert_allclose(predicted_ious[1:], expected.iou_scores[0, 0], atol=0.001)
        assert compute_iou(logits[0] > 0, mask[2::4, 2::4]) > 0.85


def test_predict_from_memories_approximates_reference(models):
    car = make_car((0, 0.35, 0.6), (1, 0.6, 0.5), size=0.5)
    frames, labels = render_clip("meadow", car, frames=2, size_wh=(320, 224))
    first, second = models.sam2.encode_images(frames)
    sam = load_pretrained(Sam2VideoModel, locate_weights(SAM2).fetch(), memory_attention_rope_feat_sizes=[20, 14])

    def to_tokens(maps):
        return torch.as_tensor(maps).flatten(2).permute(2, 0, 1)

    scaled_mask = torch.tensor(np.where(labels[:1, None] == 1, 10, -10), dtype=torch.float32)
    expected_memory, positions = map(to_tokens, sam.memory_encoder(torch.tensor(first.stride16), scaled_mask))
    conditioned = sam.memory_attention(
        to_tokens(second.stride16),
        expected_memory,
        to_tokens(sam.vision_encoder.neck.position_encoding(second.stride16.shape, "cpu", torch.float32)),
        positions + sam.memory_temporal_positional_encoding[0],
    )
    maps = [*map(torch.tensor, second[:2]), conditioned[0, 0].T.reshape(second.stride16.shape)]
    sparse = sam.prompt_encoder.not_a_point_embed.weight.expand(1, 1, 2, -1)
    dense = sam.prompt_encoder.no_mask_embed.weight.view(1, -1, 1, 1)
    expected_logits, expected_ious, *_ = MaskDecoder(sam).decode_masks(maps, sparse, dense, multimask=True)

    [memory] = models.sam2.encode_memories([first], [labels[0] == 1])
    assert compute_correlation(memory, expected_memory) > 0.99
    [prediction] = models.sam2.predict_from_memories([second], [[memory]])
    assert compute_correlation(prediction.logits, expected_logits[0, 0, expected_ious.argmax()]) > 0.98
    assert prediction.object_score_logit > 0
    assert compute_iou(prediction.logits > 0, labels[1, 2::4, 2::4] == 1) > 0.85
