import dataclasses

import numpy as np
import pytest
from synthetic import create_keyframe, create_mask, create_region, create_shot

from vcoseg.models.vocabulary import load_vocabulary
from vcoseg.ops.boxes import shift_box
from vcoseg.tracking.grouping import GroupingParameters, group_tracks, merge_tracks, select_actors

UPPER, LOWER = (8, 8, 20, 24), (4, 24, 28, 36)


def create_path(box, speed=4):
    return [shift_box(box, (speed * index, 0)) for index in range(4)]


def create_tracks(*paths, is_moving=True):
    """Return a shot, and a track for each list of boxes. The tracks' patch tokens differ."""
    masks = [[create_mask(box) for box in path] for path in paths]
    keyframes = [
        create_keyframe(10 * index, {f"track {i}": track[index] for i, track in enumerate(masks)}, is_moving=is_moving)
        for index in range(4)
    ]
    shot = create_shot(keyframes)
    return shot, [{index: create_region(shot, index, mask) for index, mask in enumerate(track)} for track in masks]


def create_posteriors(names):
    vocabulary = load_vocabulary()
    return np.eye(len(vocabulary.sections))[
        [vocabulary.class_starts.tolist().index(vocabulary.term_indices[name]) for name in names.split()]
    ]


def group_paths(*paths, names="person bicycle dog", is_moving=True):
    posteriors = create_posteriors(names)[: len(paths)]
    parameters = GroupingParameters(min_score_ratio=0.4)  # the union of two orthogonal embeddings has a low contrast
    return group_tracks(*create_tracks(*paths, is_moving=is_moving), posteriors, parameters)


def test_touching_tracks_of_different_classes_that_move_together_are_grouped():
    assert group_paths(create_path(UPPER), create_path((48, 4, 60, 16), 0), create_path(LOWER)) == [[0, 2], [1]]


def test_touching_instances_of_one_class_are_not_grouped():
    assert group_paths(create_path(UPPER), create_path(LOWER), names="dog dog") == [[0], [1]]


@pytest.mark.parametrize(("names", "expected"), [("person bench", [[0], [1]]), ("person horse", [[0, 1]])])
def test_stacked_static_tracks_are_grouped_only_if_both_classes_are_mobile(names, expected):
    assert group_paths(create_path(UPPER, 0), create_path(LOWER, 0), names=names, is_moving=False) == expected


@pytest.mark.parametrize(
    "other_path",
    [create_path((4, 32, 28, 44)), create_path((44, 24, 60, 36), -12)],
    ids=["parallel_without_contact", "passing"],
)
def test_tracks_without_sustained_contact_are_not_grouped(other_path):
    assert group_paths(create_path(UPPER), other_path) == [[0], [1]]


def test_part_inside_a_track_of_its_class_is_grouped():
    assert group_paths(create_path((8, 8, 32, 36)), create_path((12, 8, 20, 16)), names="dog dog") == [[0, 1]]


def test_grouping_is_transitive():
    top, middle, bottom = (create_path((8, y, 28, y + 12)) for y in (4, 16, 28))
    assert group_paths(top, bottom, middle) == [[0, 1, 2]]


@pytest.mark.parametrize("names", ["person horse", "dog dog"])
def test_tracks_without_a_shared_keyframe_are_not_grouped(names):
    shot, [track] = create_tracks(create_path(UPPER, 0))
    halves = [{index: track[index] for index in indices} for indices in ((0, 1), (2, 3))]
    assert group_tracks(shot, halves, create_posteriors(names), GroupingParameters()) == [[0], [1]]


def test_merge_tracks_gives_the_union_in_each_keyframe():
    shot, (upper, lower) = create_tracks(create_path(UPPER, 0), create_path(LOWER, 0))
    merged = merge_tracks(shot, [{1: upper[1], 3: upper[3]}, {0: lower[0], 1: lower[1]}])
    assert list(merged) == [0, 1, 3]
    expected = [create_mask(LOWER), create_mask(UPPER, LOWER), create_mask(UPPER)]
    np.testing.assert_equal([region.mask for region in merged.values()], expected)


@pytest.mark.parametrize(("outer_score", "expected"), [(0.0, [[0], [2]]), (0.4, [[0], [1], [2]])])
def test_undetected_track_around_an_actor_is_no_actor(outer_score, expected):
    _, tracks = create_tracks(create_path(UPPER), create_path((4, 4, 26, 30)), create_path((48, 4, 60, 16), 0))
    scored = [
        {index: dataclasses.replace(region, detection_score=score) for index, region in track.items()}
        for track, score in zip(tracks, (0.4, outer_score, 0.0), strict=True)
    ]
    assert select_actors(scored, GroupingParameters()) == expected
