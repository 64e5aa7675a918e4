"""`classify_tracks`. A video is written as the space-separated class names of its tracks."""

import numpy as np
from synthetic import BACKGROUND_FIELDS, create_embedding, create_single_chunk_table, create_tracklet

from vcoseg.index.store import Prototypes
from vcoseg.matching.classification import ClassificationRequest, classify_tracks
from vcoseg.matching.consensus import Query, TextQuery
from vcoseg.matching.matcher import MatchingParameters
from vcoseg.matching.objects import ObjectParameters
from vcoseg.models.vocabulary import load_vocabulary

UNKNOWN = "otter|mink|weasel|badger|skunk|ferret|marten|mongoose"


def create_table(*videos):
    return create_single_chunk_table(
        *(list(map(create_tracklet, v.split())) if isinstance(v, str) else v for v in videos)
    )


def create_prototypes(term, name=None, **fields):
    embeddings = {key: row[None] for key, row in create_tracklet(term)[1].items()}
    return Prototypes(name, embeddings, np.ones(1), **fields)


def create_text_query(text):
    return TextQuery(text, lambda semantic: semantic @ create_embedding(text) - 1)


def classify(table, **request):
    """Return each video's selected tracks, in input order, as `class_id:name`."""
    matches = classify_tracks(table, ClassificationRequest(**request), MatchingParameters(ObjectParameters()))
    by_name = dict(zip(table.video_names, matches.selected, strict=True))
    return [
        " ".join(f"{item.class_id}:{matches.class_names.get(item.class_id)}" for item in sorted(by_name[name]))
        for name in sorted(by_name, key=int)
    ]


def test_discovery_finds_every_class_by_descending_video_count():
    table = create_table("bear", "dog duck", "dog", "", "dog dog", "duck")
    assert classify(table, discover=True) == ["3:bear", "1:dog 2:duck", "1:dog", "", "1:dog 1:dog", "2:duck"]


def test_class_that_no_term_fits_has_no_name():
    assert classify(create_table(UNKNOWN, UNKNOWN, "dog"), discover=True) == ["1:None", "1:None", "2:dog"]


def test_discovery_rejects_static_tracks_and_moving_background():
    vocabulary = load_vocabulary()
    background = vocabulary.get_name(np.flatnonzero(vocabulary.sections == "background")[0])
    table = create_table([create_tracklet(background)], [create_tracklet("car", **BACKGROUND_FIELDS)])
    assert classify(table, discover=True) == ["", ""]
    assert classify(create_table("", ""), discover=True, exclusions=[create_text_query("dog")]) == ["", ""]


def test_saved_classes_keep_ids_and_names_and_an_absent_one_reserves_its_id():
    saved = [create_prototypes("dog", "Rex", class_id=2), create_prototypes("fox", "fox", class_id=5)]
    assert classify(create_table("dog", "wolf"), prototypes=saved, discover=True) == ["2:Rex", "6:wolf"]


def test_text_joins_the_saved_class_of_its_name():
    request = {"queries": [create_text_query("cat")], "prototypes": [create_prototypes("dog", "Cat", class_id=3)]}
    assert classify(create_table("cat", "fox"), **request, discover=True) == ["3:Cat", "4:fox"]


def test_example_selects_every_instance_and_nothing_else():
    table = create_table("dog cat", "cat", [create_tracklet("dog", **BACKGROUND_FIELDS)])
    assert classify(table, prototypes=[create_prototypes("dog")]) == ["1:dog", "", "1:dog"]


def test_hinted_class_takes_its_bystanders_in_a_discovery():
    table = create_table([create_tracklet("dog"), create_tracklet("dog", area=0.005), create_tracklet("cat")])
    assert classify(table, queries=[Query(0, 0, "")], discover=True) == ["1:dog 1:dog 2:cat"]


def test_excluded_class_is_returned_in_no_mode():
    table, exclusions = create_table("person dog", "person dog", "person"), [create_text_query("person")]
    for request in ({}, {"discover": True}, {"prototypes": [create_prototypes("person"), create_prototypes("dog")]}):
        assert classify(table, exclusions=exclusions, **request) == ["1:dog", "1:dog", ""]
    excluded = [create_prototypes("person", is_excluded=True)]
    assert classify(table, queries=[create_text_query("person")], prototypes=excluded) == ["", "", ""]


def test_saved_class_is_excluded_by_its_name():
    request = {"prototypes": [create_prototypes("dog", "Rex", class_id=1)], "exclusions": [create_text_query("rex")]}
    assert classify(create_table("dog", "fox"), **request, discover=True) == ["", "2:fox"]
