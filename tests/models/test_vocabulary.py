import re
from collections import Counter

import numpy as np
import pytest

from vcoseg.models.vocabulary import load_vocabulary

VOCABULARY = load_vocabulary()
CLASS_BY_TERM = dict(
    zip(VOCABULARY.terms, VOCABULARY.expand_to_terms(np.arange(len(VOCABULARY.sections))), strict=True)
)


def test_every_term_occurs_once():
    assert [term for term, count in Counter(VOCABULARY.terms).items() if count > 1] == []


def test_terms_are_in_the_form_to_which_queries_are_normalized():
    assert [
        term for term in VOCABULARY.terms if not re.fullmatch(r"(?!(an?|the) )[a-z0-9]+([ '-][a-z0-9]+)*", term)
    ] == []


def test_vocabulary_has_at_least_1000_object_classes_in_known_sections():
    animals = {"mammal", "bird", "reptile", "amphibian", "fish", "invertebrate"}
    assert set(VOCABULARY.sections) == {"person", *animals, "vehicle", "object", "parts", "background"}
    assert VOCABULARY.is_object.sum() >= 1000


def test_class_starts_partition_the_terms():
    assert VOCABULARY.class_starts[0] == 0
    assert (np.diff(VOCABULARY.class_starts, append=len(VOCABULARY.terms)) > 0).all()
    assert len(VOCABULARY.class_starts) == len(VOCABULARY.sections)


@pytest.mark.parametrize(
    ("term", "name", "is_object", "is_mobile"),
    [
        ("woman", "person", True, True),
        ("puppy", "dog", True, True),
        ("swan", "swan", True, True),
        ("taxi", "car", True, True),
        ("tennis ball", "ball", True, False),
        ("wheel", "wheel", False, False),
        ("rock", "rock", False, False),
        ("shadow", "shadow", False, False),
    ],
)
def test_term_has_the_name_and_section_of_its_class(term, name, is_object, is_mobile):
    index = CLASS_BY_TERM[term]
    assert VOCABULARY.get_name(index) == name
    assert (VOCABULARY.is_object[index], VOCABULARY.is_mobile[index]) == (is_object, is_mobile)
