import numpy as np
import pytest

from vcoseg.models.owlvit import BoxPredictions
from vcoseg.models.vocabulary import load_vocabulary
from vcoseg.retrieval.text import TextEmbeddings, TextParameters, embed_query, find_terms, is_class_name

TERMS = np.array(load_vocabulary().terms)


def find_term_names(text):
    """Return the sets of target terms and of competing terms."""
    terms = find_terms(text)
    assert terms is not None, f"{text!r} is unknown"
    return tuple(set(TERMS[mask].tolist()) for mask in terms)


def test_class_name_stands_for_its_variants_and_competes_with_all_other_terms():
    targets, competitors = find_term_names("dog")
    assert {"dog", "puppy", "husky"} <= targets
    assert {"wolf", "cat", "rock", "dog leash"} <= competitors
    assert competitors == set(TERMS.tolist()) - targets


def test_variant_competes_with_other_variants_but_not_with_its_class_name():
    targets, competitors = find_term_names("woman")
    assert targets == {"woman"}
    assert set(TERMS.tolist()) - competitors == {"woman", "person"}


@pytest.mark.parametrize(
    ("text", "singular"),
    [
        ("dogs", "dog"),
        ("horses", "horse"),
        ("foxes", "fox"),
        ("buses", "bus"),
        ("butterflies", "butterfly"),
        ("wolves", "wolf"),
        ("knives", "knife"),
        ("people", "person"),
        ("women", "woman"),
        ("children", "child"),
        ("oxen", "ox"),
        ("canada geese", "canada goose"),
        ("mice", "mouse"),
        ("polar bears", "polar bear"),
        ("birds", "bird"),
        ("a dog", "dog"),
        ("An Elephant", "elephant"),
        ("  THE   polar_bears ", "polar bear"),
    ],
)
def test_plural_article_case_and_spacing_do_not_change_the_terms(text, singular):
    assert find_term_names(text) == find_term_names(singular)


@pytest.mark.parametrize(
    ("text", "term"),
    [
        ("bee eater", "bee-eater"),
        ("White_tailed deer", "white-tailed deer"),
        ("go karts", "go-kart"),
        ("polar-bear", "polar bear"),
        ("human", "person"),
        ("the rhinos", "rhinoceros"),
        ("aeroplane", "airplane"),
        ("cell-phones", "phone"),
    ],
)
def test_hyphenation_or_a_synonym_does_not_change_the_terms(text, term):
    assert term in find_term_names(text)[0]
    assert find_term_names(text) == find_term_names(term)


def test_every_term_is_a_target_of_its_own_text():
    assert [term for index, term in enumerate(TERMS.tolist()) if not find_terms(term)[0][index]] == []


@pytest.mark.parametrize(
    ("hypernym", "included", "excluded"),
    [
        ("animal", {"dog", "puppy", "swan", "frog", "butterfly"}, {"person", "car", "rock"}),
        ("bird", {"duck", "mallard", "swan"}, {"dog", "butterfly", "bird feeder"}),
        ("vehicle", {"car", "taxi", "bicycle"}, {"horse", "wheel"}),
    ],
)
def test_hypernym_stands_for_its_sections(hypernym, included, excluded):
    targets, competitors = find_term_names(hypernym)
    assert included <= targets
    assert excluded <= competitors
    assert not targets & competitors
    assert is_class_name(hypernym, "object")


@pytest.mark.parametrize("label", ["site_7", "cam 2", "", "s", "the", "2024-05", "猫", '=cars <&#"', "dog walking"])
def test_unknown_label_has_no_terms_and_is_not_an_object_name(label):
    assert find_terms(label) is None
    assert not is_class_name(label, "object")


@pytest.mark.parametrize(("label", "expected"), [("Cars", True), ("woman", True), ("rocks", False), ("wheel", False)])
def test_is_class_name_excludes_background_and_parts(label, expected):
    assert is_class_name(label, "object") is expected


def test_logit_is_the_best_target_minus_the_best_competitor_plus_the_tolerance():
    query, embeddings = TextEmbeddings(np.eye(4)[:2], np.eye(4)[2:]), np.array([[1, 5, 2, 0], [1, 0, 0, 4]])
    assert query.compute_logits(embeddings, TextParameters(tolerance=1)).tolist() == [4, -2]


def test_score_boxes_is_zero_where_a_competitor_is_much_more_probable():
    query = TextEmbeddings(np.array([[1, 0, 7, 7]]), np.array([[0, 1, 9, 9]]))  # the last two columns are CLIP's
    predictions = BoxPredictions(np.zeros((3, 4)), np.array([[3.0, 0], [3, 3.5], [3, 6]]), np.full(3, -3.0))
    assert query.score_boxes(predictions, TextParameters(tolerance=1)).tolist() == [0.5, 0.5, 0]


def test_embed_query_encodes_only_a_text_outside_the_vocabulary(models):
    known, unknown = embed_query("the taxi", models), embed_query("The yellow taxi cab", models)
    assert (known.targets.shape, unknown.targets.shape) == ((1, 1024), (1, 1024))
    assert TERMS[(unknown.competitors @ unknown.targets[0]).argmax()] == "taxi"
    np.testing.assert_array_equal(known.targets, unknown.competitors[TERMS == "taxi"])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("When does anyone kick a ball?", "kicking a ball"),
        ("someone runs", "running"),
        ("a person is diving", "diving"),
        ("dance", "dancing"),
        ("push something", "pushing"),
        ("brush_hair", "brushing hair"),
        ("LongJump", "doing a long jump"),
        ("site_7", None),
        ("a dog running", None),
    ],
)
def test_action_text_resolves_to_its_class_in_any_usual_form(text, expected):
    vocabulary, terms = load_vocabulary("action"), find_terms(text, "action")
    assert (terms and vocabulary.terms[terms[0].argmax()]) == expected
