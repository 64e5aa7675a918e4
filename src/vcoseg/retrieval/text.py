"""Text queries: which terms a text stands for, and how well an embedding matches it."""

import re
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from vcoseg.embeddings.semantic import embed_texts, load_term_embeddings
from vcoseg.matching.consensus import TextQuery
from vcoseg.models.loader import Models
from vcoseg.models.owlvit import BoxPredictions
from vcoseg.models.vocabulary import load_vocabulary, normalize_term
from vcoseg.ops.vectors import sigmoid

_ANIMAL_SECTIONS = ("mammal", "bird", "reptile", "amphibian", "fish", "invertebrate")
_SECTIONS_BY_HYPERNYM = {"animal": _ANIMAL_SECTIONS, "insect": ("invertebrate",)} | {
    name: (name,) for name in (*_ANIMAL_SECTIONS, "vehicle")
}
_SUFFIXES = (
    *(("s", ""), ("es", ""), ("ies", "y"), ("ves", "f"), ("ves", "fe"), ("oxen", "ox")),
    *(("people", "person"), ("men", "man"), ("children", "child"), ("geese", "goose"), ("mice", "mouse")),
)
_QUESTION_AND_SUBJECT = re.compile(
    r"^((when|where) )?((does|do|did|is|are|was|were) )?"
    r"(((any|some)(one|body)|(an? |the )?(person|people)) (is |are )?)?"
)


@dataclass(frozen=True)
class TextParameters:
    tolerance: float = 1.5
    """The logit by which a text may trail the best other class and still match."""
    free_text_tolerance: float = 3.5
    """The same outside the vocabulary, where that class may be the text's synonym."""


class TextEmbeddings(NamedTuple):
    """Rows in the space of the semantic embeddings."""

    targets: np.ndarray
    """The terms that the text stands for."""
    competitors: np.ndarray
    is_free_text: bool = False

    def compute_logits(self, embeddings: np.ndarray, parameters: TextParameters) -> np.ndarray:
        """Return the logit that each of `(n, D)` embeddings matches. D may cover only the detector's half."""
        target, competitor = ((embeddings @ terms[:, : embeddings.shape[1]].T).max(axis=1) for terms in self[:2])
        return target - competitor + (parameters.free_text_tolerance if self.is_free_text else parameters.tolerance)

    def score_boxes(self, predictions: BoxPredictions, parameters: TextParameters) -> np.ndarray:
        """Return the detector's `(N,)` scores for the text, or 0 where another class is much more probable."""
        scores = sigmoid(predictions.compute_logits(self.targets[:, : predictions.embeddings.shape[1]]).max(axis=1))
        return scores * (self.compute_logits(predictions.embeddings, parameters) >= 0)


def find_terms(text: str, task: str = "object") -> tuple[np.ndarray, np.ndarray] | None:
    """Return `(T,)` masks of the terms that `text` names and of those that compete; `None` if it is unknown.

    A class name stands for all of its terms. A variant such as `woman` competes with the other variants.
    """
    vocabulary, phrase = load_vocabulary(task), _normalize_query(text, task)
    singulars = (phrase.removesuffix(plural) + singular for plural, singular in _SUFFIXES if phrase.endswith(plural))
    classes = vocabulary.expand_to_terms(np.arange(len(vocabulary.sections)))
    for noun in (phrase, *singulars) if task == "object" else _inflect_verb(phrase):
        if noun in _SECTIONS_BY_HYPERNYM and task == "object":
            is_target = np.isin(vocabulary.sections, _SECTIONS_BY_HYPERNYM[noun])[classes]
            return is_target, ~is_target
        if noun in vocabulary.term_indices:
            index, indices = vocabulary.term_indices[noun], np.arange(len(classes))
            name_index = vocabulary.class_starts[classes[index]]
            is_target = classes == classes[index] if index == name_index else indices == index
            return is_target, ~is_target & (indices != name_index)
    return None


def is_class_name(text: str, task: str) -> bool:
    """Whether `text` names whole objects, or an action, of the task's vocabulary."""
    vocabulary, terms = load_vocabulary(task), find_terms(text, task)
    return terms is not None and bool(vocabulary.expand_to_terms(vocabulary.is_object)[terms[0]].all())


def embed_query(text: str, models: Models, task: str = "object") -> TextEmbeddings:
    embeddings = load_term_embeddings(models, task)
    if terms := find_terms(text, task):
        return TextEmbeddings(embeddings[terms[0]], embeddings[terms[1]])
    return TextEmbeddings(embed_texts([_normalize_query(text, task)], models, task), embeddings, is_free_text=True)


def create_text_query(text: str, task: str, models: Models, parameters: TextParameters) -> TextQuery:
    return TextQuery(text, partial(embed_query(text, models, task).compute_logits, parameters=parameters))


def _normalize_query(text: str, task: str) -> str:
    """An action keeps a subject that is not just any person, with its article, and loses a question's form."""
    if task == "object":
        return normalize_term(text)
    words = " ".join(re.sub("[_?]", " ", re.sub("(?<=[a-z])(?=[A-Z])", " ", text)).casefold().split())
    return _QUESTION_AND_SUBJECT.sub("", words) or words


def _inflect_verb(phrase: str) -> list[str]:
    """Return `phrase` and its spellings with the first word as a participle: `run` and `runs` give `running`."""
    verb, space, rest = re.sub(" some(thing|one)$", "", normalize_term(phrase)).partition(" ")
    stems = (verb, verb.removesuffix("s"), verb.removesuffix("es"))
    forms = (f"{form}ing" for stem in stems for form in (stem, stem.removesuffix("e"), stem + stem[-1:]))
    return [form + space + rest for form in (verb, *forms)]
