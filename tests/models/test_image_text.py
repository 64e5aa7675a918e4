"""OWL-ViT, CLIP and their tokenizer, compared with the transformers models called through their public interfaces."""

import numpy as np
import pytest
import torch
from media import make_car, make_walker, render_clip
from transformers import CLIPModel, CLIPTokenizer, OwlViTForObjectDetection
from transformers.image_transforms import center_to_corners_format
from transformers.image_utils import OPENAI_CLIP_MEAN, OPENAI_CLIP_STD

from vcoseg.models.download import locate_weights
from vcoseg.models.image_text import TEXT_LENGTH, tokenize_prompts
from vcoseg.models.networks.base import load_pretrained
from vcoseg.models.networks.clip import ImageEncoder
from vcoseg.models.networks.owlvit import Detector
from vcoseg.models.registry import CLIP, OWLVIT
from vcoseg.models.vocabulary import load_vocabulary
from vcoseg.ops.boxes import compute_box_iou
from vcoseg.ops.masks import mask_to_box

TEXTS = ["car", "person", "Red-tailed  hawk!", "very long description of a " * 5]


def render_image(size_wh):
    """Return an RGB image of a car and a walker, its normalized tensor and the car's box as fractions of the image."""
    actors = make_car((0, 0.35, 0.6), size=0.5), make_walker((200, 60, 130), [(0, 0.8, 0.6)])
    frames, labels = render_clip("meadow", *actors, frames=1, size_wh=size_wh)
    pixels = torch.tensor((frames / 255 - OPENAI_CLIP_MEAN) / OPENAI_CLIP_STD, dtype=torch.float32)
    return frames[0], pixels.permute(0, 3, 1, 2), np.divide(mask_to_box(labels[0] == 1), size_wh * 2)


@pytest.fixture(scope="module")
def tokenize(tmp_path_factory):
    """Return a function that gives transformers' zero-padded token ids and attention mask for the prompts of texts."""
    directory, weights_directory = tmp_path_factory.mktemp("tokenizer"), locate_weights(CLIP).fetch()
    for filename in CLIP.runtime_files:
        (directory / filename).write_bytes((weights_directory / filename).read_bytes())
    tokenizer = CLIPTokenizer.from_pretrained(directory, local_files_only=True)

    def tokenize_texts(texts):
        prompts = [f"a photo of a {text}" for text in texts]
        tokens = tokenizer(prompts, padding="max_length", truncation=True, max_length=TEXT_LENGTH, return_tensors="pt")
        return {"input_ids": tokens.input_ids * tokens.attention_mask, "attention_mask": tokens.attention_mask}

    return tokenize_texts


@pytest.mark.parametrize("spec", [OWLVIT, CLIP], ids=lambda spec: spec.name)
def test_tokenize_prompts_equals_reference_on_the_vocabulary(tokenize, spec):
    texts = [*load_vocabulary().terms, *TEXTS]
    np.testing.assert_array_equal(tokenize_prompts(locate_weights(spec).fetch(), texts), tokenize(texts)["input_ids"])


def test_tokenize_prompts_equals_reference_on_arbitrary_text(tokenize):
    alphabet = [*"abcXYZ019 \t\n'\"_-.,!?()éÉßñ猫Ж🐈\u0301", "'s", "'LL", "dog"]
    rng = np.random.default_rng(0)
    texts = ["", "site_7", "his dog's 2nd ball", *("".join(rng.choice(alphabet, size % 14)) for size in range(300))]
    np.testing.assert_array_equal(tokenize_prompts(locate_weights(CLIP).fetch(), texts), tokenize(texts)["input_ids"])


@torch.no_grad()
def test_detector_on_the_full_grid_equals_reference(models, tokenize):
    reference = load_pretrained(OwlViTForObjectDetection, locate_weights(OWLVIT).fetch(), attn_implementation="eager")
    rgb, pixels, _ = render_image((768, 768))
    expected = reference(pixel_values=pixels, **tokenize(TEXTS))
    expected_boxes, expected_logits = center_to_corners_format(expected.pred_boxes[0]), expected.logits[0].numpy()

    texts = models.owlvit.embed_texts(TEXTS)
    np.testing.assert_allclose(texts, torch.nn.functional.normalize(expected.text_embeds[0]), atol=1e-4)
    boxes, embeddings, biases = (output[0].numpy() for output in Detector(reference)(torch.from_numpy(rgb[None])))
    np.testing.assert_allclose(boxes, expected_boxes, atol=1e-3)
    np.testing.assert_allclose(embeddings @ texts.T + biases[:, None], expected_logits, atol=0.02)

    [quantized] = models.owlvit.predict_boxes([rgb])
    logits = quantized.compute_logits(texts)
    assert np.corrcoef(logits.ravel(), expected_logits.ravel())[0, 1] > 0.9
    for text_index in range(2):
        best, expected_best = logits[:, text_index].argmax(), expected_logits[:, text_index].argmax()
        assert compute_box_iou(quantized.boxes[best], expected_boxes[expected_best].numpy()) > 0.8


@pytest.mark.parametrize("size_wh", [(416, 224), (256, 352)])
def test_predict_boxes_on_a_partial_grid_gives_fractions_of_the_image(models, size_wh):
    rgb, _, expected_box = render_image(size_wh)
    [predictions] = models.owlvit.predict_boxes([rgb])
    assert predictions.boxes.shape == (size_wh[0] // 32 * (size_wh[1] // 32), 4)
    car = models.owlvit.load_term_embeddings()[[load_vocabulary().terms.index("car")]]
    assert compute_box_iou(predictions.boxes[predictions.compute_logits(car).argmax()], expected_box) > 0.7


@torch.no_grad()
def test_clip_image_and_text_encoders_equal_reference(models, tokenize):
    reference = load_pretrained(CLIPModel, locate_weights(CLIP).fetch(), attn_implementation="eager")
    rgb, pixels, _ = render_image((224, 224))
    expected = reference(pixel_values=pixels, **tokenize(TEXTS))
    np.testing.assert_allclose(models.clip.embed_texts(TEXTS), expected.text_embeds, atol=1e-4)
    [embeddings] = ImageEncoder(reference)(torch.from_numpy(rgb[None]))
    np.testing.assert_allclose(embeddings, expected.image_embeds, atol=1e-4)
    assert models.clip.embed_images([rgb])[0] @ expected.image_embeds[0].numpy() > 0.95  # int8


@pytest.mark.parametrize("name", ["owlvit", "clip"])
def test_term_embeddings_equal_the_text_encoder_in_vocabulary_order(models, name):
    model, terms = getattr(models, name), load_vocabulary().terms
    embeddings = model.load_term_embeddings()
    assert embeddings.shape == (len(terms), 512)
    indices = [0, len(terms) // 2, len(terms) - 1, int(np.argmax([len(term) for term in terms]))]
    np.testing.assert_allclose(embeddings[indices], model.embed_texts([terms[i] for i in indices]), atol=1e-4)
