"""`match_tracks` for objects. A video is written as the space-separated class names of its tracks."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from synthetic import (
    BACKGROUND_FIELDS,
    create_chunk_tracklets,
    create_embedding,
    create_single_chunk_table,
    create_table,
    create_tracklet,
)

from vcoseg.matching.consensus import Query, TextQuery
from vcoseg.matching.matcher import MatchingParameters, match_tracks
from vcoseg.matching.objects import ObjectParameters
from vcoseg.models.vocabulary import load_vocabulary
from vcoseg.ops.vectors import l2_normalize

VOCABULARY = load_vocabulary()
PARAMETERS = MatchingParameters(ObjectParameters())


def create_tracklets(videos, seed=0):
    """Two tracks of one class have an appearance cosine of about 0.8, and different scores."""
    rng = np.random.default_rng(seed)

    def create_instance(name):
        appearance = l2_normalize(create_embedding(name) + rng.normal(0, 0.025, 384))
        return create_tracklet(name, appearance=appearance, foreground_score=rng.uniform(0.4, 0.5))

    return [[create_instance(name) for name in video.split()] for video in videos]


def create_named_table(*videos, seed=0):
    return create_single_chunk_table(*create_tracklets(videos, seed))


def get_track_name(table, track):
    return VOCABULARY.get_name(table.embeddings["root_posterior"][track].argmax())


def find_track(table, video_name, index):
    return int(np.flatnonzero(table.videos == table.video_names.index(video_name))[index])


def get_selections(table, matches):
    """Return each video's selected tracks, in input order, as `name:class_id`."""
    by_name = dict(zip(table.video_names, matches.selected, strict=True))
    return [
        " ".join(f"{get_track_name(table, selected.track)}:{selected.class_id}" for selected in sorted(by_name[name]))
        for name in sorted(by_name, key=int)
    ]


def select_tracks(table, *queries):
    return get_selections(table, match_tracks(table, queries, PARAMETERS))


@pytest.mark.parametrize(
    ("partner", "expected"),
    [("dog cow", ["dog:1 dog:1", "dog:1"]), ("cow car", ["car:1", "car:1"]), ("cow fox", ["", ""]), ("", ["", ""])],
)
def test_partner_video_decides_the_class(partner, expected):
    assert select_tracks(create_named_table("dog car dog", partner)) == expected


@pytest.mark.parametrize(
    ("videos", "expected"),
    [
        (["dog", "dog", "cat", ""], ["dog:1", "dog:1", "", ""]),
        (["dog", "dog", "cat", "cow", ""], [""] * 5),
        (["dog dog dog", "cat", "cow"], [""] * 3),
        (["dog cat", "dog cat", "dog", "dog"], ["dog:1"] * 4),
        (["cat dog"] * 3 + ["dog"] * 2, ["cat:2 dog:1"] * 3 + ["dog:1"] * 2),
    ],
    ids=["first_in_half", "first_below_half", "one_video", "further_in_half", "further_in_majority"],
)
def test_first_class_needs_half_of_the_videos_and_a_further_class_a_majority(videos, expected):
    assert select_tracks(create_named_table(*videos)) == expected


@pytest.mark.parametrize("video_count", [3, 4, 17, 150, 700])
def test_mislabeled_videos_are_left_out_at_any_video_count(video_count):
    """Every video also has a class of its own. 700 videos exceed the limits on seeds and exemplars."""
    names = [VOCABULARY.get_name(index) for index in np.flatnonzero(VOCABULARY.is_object)]
    others = [name for name in names if name != "dog" and " " not in name]
    videos = [others[index % len(others)] + (" dog" if index % 4 else "") for index in range(video_count)]
    expected = ["dog:1" if index % 4 else "" for index in range(video_count)]
    assert select_tracks(create_named_table(*videos, seed=video_count)) == expected


VIDEOS = st.lists(
    st.lists(st.sampled_from(["dog", "cat", "car", "cow"]), max_size=3).map(" ".join), min_size=2, max_size=6
)


@given(VIDEOS, st.randoms(use_true_random=False))
def test_matches_do_not_depend_on_the_order_or_the_names_of_the_videos(videos, random):
    chunks = [[create_chunk_tracklets(*tracklets)] for tracklets in create_tracklets(videos)]

    def match_in_order(order):
        table = create_table({f"clip {position}": chunks[index] for position, index in enumerate(order)})
        matches = match_tracks(table, [], PARAMETERS)
        rows = [table.video_names.index(f"clip {order.index(index)}") for index in range(len(order))]
        return [(matches.selected[row], matches.similarities[row]) for row in rows], matches.class_names

    order = list(range(len(videos)))
    assert match_in_order(random.sample(order, len(order))) == match_in_order(order)


@given(VIDEOS)
def test_each_class_has_all_tracks_of_one_name_and_is_in_half_of_the_videos(videos):
    table = create_named_table(*videos)
    matches = match_tracks(table, [], PARAMETERS)
    counts = {name: sum(name in video for video in videos) for name in ("dog", "cat", "car", "cow")}
    assert bool(matches.class_names) == (max(counts.values()) >= max(len(videos) / 2, 2))
    ids = {name: class_id for class_id, name in matches.class_names.items()}
    assert all(counts[name] >= len(videos) / 2 for name in ids)
    assert {name for name, count in counts.items() if count > len(videos) / 2} <= ids.keys()
    expected = [" ".join(f"{name}:{ids[name]}" for name in video.split() if name in ids) for video in videos]
    assert get_selections(table, matches) == expected


def test_similar_appearance_does_not_match_different_classes():
    def create_similar(name, individual):
        appearance = l2_normalize(create_embedding("waterfowl") + create_embedding(individual))  # cosine 0.5
        return [create_tracklet(name, appearance=appearance)]

    assert select_tracks(create_single_chunk_table(create_similar("duck", "a"), create_similar("swan", "b"))) == [
        "",
        "",
    ]
    table = create_single_chunk_table(create_similar("man", "a"), create_similar("woman", "b"))
    assert select_tracks(table) == ["person:1"] * 2


def test_background_tracks_do_not_form_a_class():
    videos = [[create_tracklet(name), create_tracklet("rock", **BACKGROUND_FIELDS)] for name in ("dog", "cat")]
    assert select_tracks(create_single_chunk_table(*videos)) == ["", ""]


def test_single_video_selects_the_class_of_its_main_subject():
    tracklets = [create_tracklet("cat", foreground_score=0.3), create_tracklet("dog"), create_tracklet("dog")]
    table = create_single_chunk_table(tracklets)
    matches = match_tracks(table, [], PARAMETERS)
    assert (get_selections(table, matches), list(matches.similarities)) == (["dog:1 dog:1"], [None])


@pytest.mark.parametrize("video_count", [1, 3])
@pytest.mark.parametrize(
    "queries", [[], [TextQuery("dog", lambda semantic: semantic.sum(axis=1))]], ids=["consensus", "text"]
)
def test_videos_without_tracks_have_no_selection(video_count, queries):
    matches = match_tracks(create_named_table(*[""] * video_count), queries, PARAMETERS)
    assert (matches.selected, matches.closest_pair) == ([[]] * video_count, None)


def test_closest_pair_spans_two_videos_and_is_below_the_threshold():
    def create_relative(name):
        return create_tracklet(name, appearance=l2_normalize(create_embedding(name) + create_embedding("canid")))

    table = create_single_chunk_table(
        [create_tracklet("car"), create_tracklet("car"), create_relative("dog")],
        [create_tracklet("cow"), create_relative("wolf")],
    )
    pair = match_tracks(table, [], PARAMETERS).closest_pair
    assert {get_track_name(table, track) for track in pair.tracks} == {"dog", "wolf"}
    assert 0 < pair.likeness < pair.needed_likeness < 1
    assert (pair.video_count, pair.needed_video_count) == (1, 2)


def test_closest_pair_of_a_minority_class_reports_the_video_counts():
    table = create_named_table("dog dog", "dog", "dog", "cat", "cow", "fox", "")
    pair = match_tracks(table, [], PARAMETERS).closest_pair
    assert [get_track_name(table, track) for track in pair.tracks] == ["dog", "dog"]
    assert pair.likeness > pair.needed_likeness
    assert (pair.video_count, pair.needed_video_count) == (3, 4)


@pytest.mark.parametrize("videos", [("dog dog", ""), ("dog", "dog")], ids=["one_video_has_tracks", "common_class"])
def test_closest_pair_is_none_without_a_pair_or_with_a_common_class(videos):
    assert match_tracks(create_named_table(*videos), [], PARAMETERS).closest_pair is None


def test_hint_selects_its_class_without_a_majority():
    table = create_named_table("dog cat", "dog cat", "dog", "dog", "dog")
    assert select_tracks(table, Query(find_track(table, "0", 1), 0, "hint")) == ["cat:1", "cat:1", "", "", ""]


def test_separately_hinted_tracks_are_separate_classes_however_similar():
    def create_dog(breed):
        return create_tracklet("dog", appearance=l2_normalize(3 * create_embedding("dog") + create_embedding(breed)))

    table = create_single_chunk_table(
        [create_dog("husky"), create_dog("poodle")], [create_dog("poodle")], [create_dog("husky")]
    )
    queries = [Query(find_track(table, "0", index), 0, "hint") for index in range(2)]
    assert select_tracks(table, *queries) == ["dog:1 dog:2", "dog:2", "dog:1"]

    identical = create_single_chunk_table([create_dog("husky")], [create_dog("husky")])
    assert sorted(select_tracks(identical, Query(0, 0, "hint"), Query(1, 0, "hint"))) == ["dog:1", "dog:2"]


def test_two_hints_on_one_track_are_one_class():
    table = create_named_table("dog", "dog")
    assert select_tracks(table, Query(0, 0, "hint"), Query(0, 5, "hint")) == ["dog:1", "dog:1"]


def test_only_a_hint_on_a_background_track_selects_background_tracks():
    table = create_single_chunk_table(
        [create_tracklet("car")], [create_tracklet("dog"), create_tracklet("car", **BACKGROUND_FIELDS)]
    )
    assert select_tracks(table, Query(find_track(table, "0", 0), 0, "hint")) == ["car:1", ""]
    assert select_tracks(table, Query(find_track(table, "1", 1), 0, "hint")) == ["car:1", "car:1"]


def create_text_query(table, text, **logits_by_name):
    table.embeddings["semantic"] = np.arange(len(table))[:, None]
    logits = np.array([logits_by_name.get(get_track_name(table, t), -5.0) for t in range(len(table))])
    return TextQuery(text, lambda semantic: logits[semantic[:, 0]])


def test_text_selects_every_instance_and_ignores_the_common_class():
    small, resting = create_tracklet("dog", area=0.0005), create_tracklet("dog", **BACKGROUND_FIELDS)
    table = create_single_chunk_table(
        [create_tracklet("car"), create_tracklet("dog"), small, resting], [create_tracklet("car")], []
    )
    matches = match_tracks(table, [create_text_query(table, "Dogs", dog=2)], PARAMETERS)
    assert get_selections(table, matches) == ["dog:1 dog:1 dog:1", "", ""]
    assert matches.class_names == {1: "Dogs"}
    similarities = dict(zip(table.video_names, matches.similarities, strict=True))
    assert similarities["0"] > 0.5 > similarities["1"]
    assert similarities["2"] is None


def test_text_never_selects_an_overlay():
    logo = create_tracklet("dog", motion=0, temporal_correlation=1, camera_motion=0.5)
    table = create_single_chunk_table([logo], [logo, create_tracklet("dog", box=(30, 20, 50, 40))])
    matches = match_tracks(table, [create_text_query(table, "dog", dog=20)], PARAMETERS)
    assert [selected.track for video in matches.selected for selected in video] == [find_track(table, "1", 1)]


def test_track_joins_the_most_probable_text_and_a_text_without_a_match_has_no_class():
    table = create_named_table("dog wolf", "wolf")
    queries = [
        create_text_query(table, "zebra"),
        create_text_query(table, "a dog", dog=4, wolf=1),
        create_text_query(table, "a wolf", dog=1, wolf=2),
    ]
    matches = match_tracks(table, queries, PARAMETERS)
    assert get_selections(table, matches) == ["dog:1 wolf:2", "wolf:2"]
    assert matches.class_names == {1: "a dog", 2: "a wolf"}
    dog, wolf = sorted(matches.selected[table.video_names.index("0")])
    assert 1 > dog.confidence > wolf.confidence > 0.5


@pytest.mark.parametrize(
    ("name", "expected"),
    [("puppy", {1: "dog"}), ("rock", {}), ("dog|cat|cow|fox|wolf|pig|goat|sheep|deer|bear|lion|zebra", {})],
    ids=["variant", "background", "uncertain"],
)
def test_class_is_named_only_after_a_probable_object_class(name, expected):
    matches = match_tracks(create_named_table(name, name), [], PARAMETERS)
    assert all(matches.selected)
    assert matches.class_names == expected


def test_tiny_instance_is_a_bystander_only_in_the_shot_of_a_large_one_and_unless_hinted():
    later_shot = {"frames": (11, 20), "shot": (11, 20)}
    tracklets = [create_tracklet("dog"), *(create_tracklet("dog", area=0.001, **shot) for shot in ({}, later_shot))]
    table = create_table({"0": [create_chunk_tracklets(*tracklets, shots=[(0, 11), (11, 20)], end_frame=20)]})
    for queries, expected in (([], [0, 2]), ([Query(1, 0, "hint")], [0, 1, 2])):
        [selected] = match_tracks(table, queries, PARAMETERS).selected
        assert [track.track for track in selected] == expected
        assert selected[-1].spans == [(11, 20)]
