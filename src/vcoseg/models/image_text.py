"""What the image-text models share: CLIP's tokenizer, a text encoder, and embeddings of the vocabulary."""

import functools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from vcoseg.models.backends.base import Model
from vcoseg.models.vocabulary import to_noun_phrase

TEXT_LENGTH = 16
VOCABULARY_NETWORKS = {"object": "vocabulary", "action": "action_vocabulary"}
_PROMPT_TEMPLATE = "a photo of {}"


class ImageTextModel(Model):
    def embed_texts(self, texts: Sequence[str], task: str = "object") -> np.ndarray:
        """Return L2-normalized float32 `(len(texts), 512)` embeddings. Long texts are truncated."""
        samples = [{"token_ids": ids[None]} for ids in tokenize_prompts(self.backend.get_directory(), texts, task)]
        return np.concatenate([embedding for (embedding,) in self.backend.run("text_encoder", samples)])

    def load_term_embeddings(self, task: str = "object") -> np.ndarray:
        """Return the `(T, 512)` embeddings of the vocabulary's terms, which are computed once, at conversion."""
        return _load_term_embeddings(self, VOCABULARY_NETWORKS[task])


@functools.lru_cache(maxsize=4)
def _load_term_embeddings(model: ImageTextModel, network: str) -> np.ndarray:
    [(embeddings,)] = model.backend.run(network, [{"scale": np.ones((1, 1, 1), np.float32)}])
    return embeddings[0]


def tokenize_prompts(directory: Path, texts: Sequence[str], task: str = "object") -> np.ndarray:
    """Return zero-padded int64 `(len(texts), TEXT_LENGTH)` token ids, without importing transformers."""
    tokenizer = _load_tokenizer(directory)
    start, end = map(tokenizer.token_to_id, ("<|startoftext|>", "<|endoftext|>"))
    prompts = (_PROMPT_TEMPLATE.format(to_noun_phrase(text, task)) for text in texts)
    rows = [[start, *tokenizer.encode(prompt).ids[: TEXT_LENGTH - 2], end] for prompt in prompts]
    return np.array([row + [0] * (TEXT_LENGTH - len(row)) for row in rows], np.int64)


@functools.lru_cache(maxsize=2)
def _load_tokenizer(directory: Path) -> Any:
    from tokenizers import Regex, Tokenizer, models, normalizers, pre_tokenizers

    files = str(directory / "vocab.json"), str(directory / "merges.txt")
    tokenizer = Tokenizer(models.BPE.from_file(*files, end_of_word_suffix="</w>"))
    tokenizer.normalizer = normalizers.Sequence([normalizers.NFC(), normalizers.Lowercase()])
    words = Regex(r"'s|'t|'re|'ve|'m|'ll|'d|\p{L}+|\p{N}|[^\s\p{L}\p{N}]+")
    steps = [pre_tokenizers.Split(words, "removed", invert=True), pre_tokenizers.ByteLevel(add_prefix_space=False)]
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(steps)
    return tokenizer
