"""Two instances start at opposite sides, touch in keyframe 1, and are separate again in keyframes 2 and 3."""

import numpy as np
import pytest
from synthetic import create_keyframe, create_mask, create_region, create_shot

from vcoseg.tracking.crossings import CrossingParameters, repair_crossings

FRAME_OFFSETS = (0, 8, 16, 20)
CROSSING = {"lefts": ((12, 28, 44, 52), (44, 28, 12, 4)), "speeds": (2, 2, 2, 2)}
REVERSING = {"lefts": ((12, 28, 12, 4), (44, 28, 44, 52)), "speeds": (2, 0, -2, -2)}


def create_tracks(lefts, speeds, names=("dog", "dog")):
    """Return a shot and its two true tracks. `speeds` are the first's, in cells per frame; the second's are negated."""
    masks = [[create_mask((x, top, x + 8, top + 8)) for x in xs] for xs, top in zip(lefts, (16, 24), strict=True)]
    keyframes = []
    for offset, first, second, speed in zip(FRAME_OFFSETS, *masks, speeds, strict=True):
        velocity = (first.astype(np.float32) - second)[..., None] * np.float32([speed, 0])
        masks_by_name = {names[0]: first | second} if names[0] == names[1] else {names[0]: first, names[1]: second}
        keyframes.append(create_keyframe(offset, masks_by_name, velocity=velocity))
    shot = create_shot(keyframes)
    return shot, [{index: create_region(shot, index, mask) for index, mask in enumerate(row)} for row in masks]


def switch_identities(tracks):
    return [{index: (a if index < 2 else b)[index] for index in a} for a, b in (tracks, tracks[::-1])]


@pytest.mark.parametrize("is_occluded", [False, True])
def test_identity_switch_at_a_crossing_is_undone_in_all_later_keyframes(is_occluded):
    shot, expected = create_tracks(**CROSSING)
    if is_occluded:
        del expected[1][1]
    switched = switch_identities(expected)
    assert repair_crossings(shot, switched, CrossingParameters()) == expected
    assert switched == switch_identities(expected)  # the input is not modified


@pytest.mark.parametrize("motion", [CROSSING, REVERSING], ids=["crossing", "reversing"])
def test_correct_tracks_are_unchanged(motion):
    shot, tracks = create_tracks(**motion)
    assert repair_crossings(shot, tracks, CrossingParameters()) == tracks


def test_dissimilar_instances_are_not_swapped():
    shot, tracks = create_tracks(**CROSSING, names=("dog", "car"))
    switched = switch_identities(tracks)
    assert repair_crossings(shot, switched, CrossingParameters()) == switched


def test_tracks_without_a_shared_keyframe_are_unchanged():
    shot, (first, second) = create_tracks(**CROSSING)
    tracks = [{0: first[0], 1: first[1]}, {2: second[2], 3: second[3]}]
    assert repair_crossings(shot, tracks, CrossingParameters()) == tracks
