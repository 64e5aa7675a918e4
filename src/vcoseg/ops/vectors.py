"""Operations on embedding vectors."""

import numpy as np


def l2_normalize(vectors: np.ndarray, min_norm: float = 1e-9) -> np.ndarray:
    """Scale `(..., D)` vectors to unit length. A vector shorter than `min_norm` is divided by `min_norm`."""
    norms = np.linalg.norm(vectors) if vectors.ndim == 1 else np.linalg.norm(vectors, axis=-1, keepdims=True)
    return vectors / np.maximum(norms, min_norm)


def sigmoid(logits: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-logits.clip(-20, 20)))


def softmax(logits: np.ndarray) -> np.ndarray:
    """Along the last axis."""
    weights = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return weights / weights.sum(axis=-1, keepdims=True)
