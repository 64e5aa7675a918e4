"""A track's image-text embedding, and its posterior over the classes of the vocabulary.

An object's embedding concatenates the detector's and CLIP's, so its softmax is their product of experts.
An action's is CLIP's alone.
"""

import functools
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from vcoseg.detection.objectness import Regions, Shot
from vcoseg.embeddings.crops import crop_context, crop_object, select_crop_keyframes
from vcoseg.models.clip import IMAGE_PIXELS
from vcoseg.models.image_text import ImageTextModel
from vcoseg.models.loader import Models
from vcoseg.models.vocabulary import load_vocabulary, to_noun_phrase
from vcoseg.ops.vectors import l2_normalize, softmax

_PROFILE_TEMPERATURE = 1.35  # the less probable phrases tell much about a crop that no phrase fits well


@dataclass(frozen=True)
class SemanticParameters:
    detector_scale: float = 1.5
    clip_scale: float = 70.0
    """Weights of the two models' logits. The detector's is doubled where it is used alone."""
    crop_count: int = 2
    confident_posterior: float = 0.8
    """CLIP is skipped for a track that the detector classifies with this probability."""
    action_scale: float = 50.0
    action_crop_seconds: float = 1.1
    min_action_crops: int = 3
    context_scale: float = 2.0
    """An action's crop, relative to its actor, so that it shows the tools and the place too."""


def compute_semantic_embedding(
    shot: Shot,
    regions: Regions,
    read_frame: Callable[[int], np.ndarray] | None,
    models: Models,
    parameters: SemanticParameters,
) -> np.ndarray:
    """Return a `(1024,)` vector whose dot product with a row of `load_term_embeddings` is that term's logit.

    `read_frame` decodes a keyframe at high resolution, by its index. Without it, CLIP is skipped.
    """
    detections = [(shot.detections[index], region.mask) for index, region in regions.items()]
    weights = np.concatenate([found.compute_ious(mask) ** 4 * found.scores for found, mask in detections]) + 1e-12
    candidates = np.concatenate([found.predictions.embeddings for found, _ in detections])
    detector = (parameters.detector_scale * weights @ candidates / weights.sum()).astype(np.float32)
    posterior = compute_class_posteriors(2 * detector[None] @ models.owlvit.load_term_embeddings().T)
    if read_frame is None or posterior.max() >= parameters.confident_posterior:
        return np.append(2 * detector, np.zeros_like(detector))
    indices = select_crop_keyframes(regions, parameters.crop_count)
    crops = [crop_object(read_frame(index), regions[index].logits, IMAGE_PIXELS) for index in indices]
    return np.append(detector, parameters.clip_scale * models.clip.embed_images(crops).mean(axis=0))


def embed_action_crops(
    regions: Regions,
    count: int,
    read_frame: Callable[[int], np.ndarray],
    models: Models,
    parameters: SemanticParameters,
) -> dict[int, np.ndarray]:
    """Return `(512,)` vectors of up to `count` evenly spaced keyframes, by index, scaled as that of an object is."""
    indices = [int(group[len(group) // 2]) for group in np.array_split(sorted(regions), min(count, len(regions)))]
    crops = [crop_context(read_frame(i), regions[i].mask, parameters.context_scale, IMAGE_PIXELS) for i in indices]
    return dict(zip(indices, parameters.action_scale * models.clip.embed_images(crops), strict=True))


def load_term_embeddings(models: Models, task: str = "object") -> np.ndarray:
    """Return the `(T, D)` embeddings of the task's vocabulary."""
    return np.hstack([model.load_term_embeddings(task) for model in _get_text_models(models, task)])


def embed_texts(texts: Sequence[str], models: Models, task: str = "object") -> np.ndarray:
    """Return `(len(texts), D)` embeddings, in the space of `load_term_embeddings`."""
    with ThreadPoolExecutor() as executor:  # a search runs outside the thread pool
        return np.hstack(list(executor.map(lambda m: m.embed_texts(texts, task), _get_text_models(models, task))))


def compute_class_posteriors(term_logits: np.ndarray, task: str = "object") -> np.ndarray:
    """Return `(n, C)` probabilities: the softmax of `(n, T)` logits, summed by class."""
    return np.add.reduceat(softmax(term_logits), load_vocabulary(task).class_starts, axis=1)


def compute_action_profiles(log_posteriors: np.ndarray) -> np.ndarray:
    """Return unit rows whose dot product is the partial correlation of two softened root posteriors.

    What any person or any animal would give is removed, so that two crops that fit no phrase do not match.
    """
    roots, basis = softmax(log_posteriors / _PROFILE_TEMPERATURE) ** 0.5, _compute_subject_basis()
    return l2_normalize(roots - roots @ basis @ basis.T).astype(np.float32)


@functools.cache
def _compute_subject_basis() -> np.ndarray:
    """Return `(C, 3)` orthonormal columns: a constant, and each subject's root posterior if all terms tie."""
    vocabulary = load_vocabulary("action")
    is_animal = np.array([to_noun_phrase(term, "action") == term for term in vocabulary.terms])
    counts = np.add.reduceat(np.column_stack([is_animal, ~is_animal]).astype(float), vocabulary.class_starts)
    return np.linalg.qr(np.column_stack([np.ones(len(counts)), counts**0.5]))[0]


def _get_text_models(models: Models, task: str) -> list[ImageTextModel]:
    return [models.clip] if task == "action" else [models.owlvit, models.clip]
