"""The nouns and action phrases over which class posteriors are computed."""

import functools
import itertools
import re
from importlib import resources
from typing import NamedTuple

import numpy as np

_FILENAMES = {"object": "nouns.txt", "action": "actions.txt"}


class Vocabulary(NamedTuple):
    """C classes, each with a run of the T terms, the first of which is its name."""

    terms: tuple[str, ...]
    class_starts: np.ndarray
    """`(C,)`: the index of each class's first term."""
    sections: np.ndarray
    """`(C,)`: such as `mammal`, `vehicle` or `background`."""
    term_indices: dict[str, int]
    """By each term and synonym, after `normalize_term`."""

    @property
    def is_object(self) -> np.ndarray:
        """`(C,)`: whether each class is a whole object."""
        return ~np.isin(self.sections, ("parts", "background"))

    @property
    def is_mobile(self) -> np.ndarray:
        """`(C,)`: whether each class is a person, an animal or a vehicle."""
        return self.is_object & (self.sections != "object")

    @property
    def is_animate(self) -> np.ndarray:
        return self.is_mobile & (self.sections != "vehicle")

    def get_name(self, class_index: int) -> str:
        return self.terms[self.class_starts[class_index]]

    def expand_to_terms(self, values: np.ndarray) -> np.ndarray:
        """Repeat `(C,)` values for each term of their class."""
        return np.repeat(values, np.diff(self.class_starts, append=len(self.terms)))


def to_noun_phrase(text: str, task: str) -> str:
    """Add the article that a prompt needs and, to an action, the subject."""
    if re.match("(an?|the|two|some) ", text):
        return text
    return f"a person {text}" if task == "action" else f"a {text}"


def normalize_term(text: str) -> str:
    """Fold case, treat underscores and hyphens as spaces, and drop a leading article."""
    return re.sub(r"^(an?|the) ", "", " ".join(re.sub("[_-]", " ", text.casefold()).split()))


@functools.cache
def load_vocabulary(task: str = "object") -> Vocabulary:
    terms: list[str] = []
    synonyms: dict[str, int] = {}
    starts, sections, section = [], [], ""
    for line in resources.read_text("vcoseg.models", _FILENAMES[task], encoding="utf-8").splitlines():
        if line.startswith("["):
            section = line.strip("[]")
        elif line and not line.startswith("#"):
            starts.append(len(terms))
            sections.append(section)
            names, _, variants = line.partition(":")
            name, *others = map(str.strip, names.split("="))
            synonyms |= dict.fromkeys(others, len(terms))
            terms += [name, *filter(None, map(str.strip, variants.split(",")))]
    indices = {normalize_term(term): index for term, index in [*synonyms.items(), *zip(terms, itertools.count())]}
    return Vocabulary(tuple(terms), np.array(starts), np.array(sections), indices)
