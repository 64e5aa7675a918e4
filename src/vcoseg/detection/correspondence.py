"""Nearest-neighbor patch matches between the keyframes of a shot, and label propagation over them."""

from collections.abc import Mapping
from dataclasses import dataclass

import cv2
import numpy as np

from vcoseg.execution.mapping import MapFunction, serial_map


@dataclass(frozen=True, eq=False)
class PatchCorrespondences:
    """For K keyframes of N patches. Merged patches share one distinct token."""

    nearest_tokens: np.ndarray
    cosines: np.ndarray
    """`(K, K, N)`: for each patch of the first keyframe, the most similar distinct token of the second."""
    token_indices: np.ndarray
    """`(K, N)`: each patch's distinct token."""

    def propagate_labels(self, labels: Mapping[int, np.ndarray], target: int, temperature: float) -> np.ndarray:
        """Transfer `(rows, columns)` maps, by keyframe index, to keyframe `target`, with softmax weights."""
        cosines = self.cosines[target, list(labels)]
        weights = np.exp((cosines - cosines.max(axis=0)) / temperature)
        values = np.stack([self._pool(patches, k)[self.nearest_tokens[target, k]] for k, patches in labels.items()])
        return ((weights * values).sum(axis=0) / weights.sum(axis=0)).reshape(next(iter(labels.values())).shape)

    def _pool(self, values: np.ndarray, keyframe_index: int) -> np.ndarray:
        tokens = self.token_indices[keyframe_index]
        return (np.bincount(tokens, values.ravel()) / np.bincount(tokens)).astype(np.float32)


def match_patches(tokens: np.ndarray, parallel_map: MapFunction = serial_map) -> PatchCorrespondences:
    """Match L2-normalized `(K, N, D)` tokens. Within a keyframe, a token does not match itself."""
    count, length, _ = tokens.shape
    nearest, best = np.empty((count, count, length), np.int32), np.empty((count, count, length), np.float32)
    distinct, indices = zip(*map(deduplicate_tokens, tokens), strict=True)

    def match_later_keyframes(a: int) -> None:
        for b in range(a, count):
            cosines = distinct[a] @ distinct[b].T
            if a == b:
                np.fill_diagonal(cosines, -1)
            for target, source, table in ((a, b, cosines), (b, a, cv2.transpose(cosines))):
                nearest[target, source] = table.argmax(axis=1)[indices[target]]
                best[target, source] = table[indices[target], nearest[target, source]]

    parallel_map(match_later_keyframes, range(count))
    return PatchCorrespondences(nearest, best, np.stack(indices))


def deduplicate_tokens(tokens: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the distinct rows of contiguous `(N, D)` tokens, and the index of each row among them."""
    _, first, inverse = np.unique(tokens.view(f"V{tokens[0].nbytes}").ravel(), return_index=True, return_inverse=True)
    return tokens[first], inverse
