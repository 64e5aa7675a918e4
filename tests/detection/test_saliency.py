"""Saliency maps, their blobs and region scores, on synthetic patch tokens."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from synthetic import create_embedding, create_keyframe, create_mask, create_region, create_shot

from vcoseg.detection.detector import ScoredBoxes
from vcoseg.detection.proposals import ProposalParameters, find_blobs
from vcoseg.models.owlvit import BoxPredictions
from vcoseg.ops.images import resize

CAR = create_mask((20, 16, 40, 32))


def to_patches(mask):
    return resize(mask, (16, 12)) > 0.5


def test_boundary_contrast_is_high_on_an_object_at_one_border_and_low_on_background_at_two():
    masks = {"car": CAR, "person": create_mask((48, 32, 56, 48)), "river": create_mask((0, 4, 64, 12))}
    [contrast] = create_shot([create_keyframe(0, masks)]).saliency.boundary_contrast
    car, person, river = map(to_patches, masks.values())
    assert contrast[car].min() > 0.8
    assert contrast[person].min() > 0.4
    assert contrast[river].max() < 0.1
    assert contrast[~(car | person)].max() < 0.1


def test_motion_saliency_is_attenuated_on_moving_background():
    river = create_mask((0, 36, 64, 48))
    saliency = create_shot([create_keyframe(0, {"car": CAR, "river": river})]).saliency
    assert saliency.motion[0][to_patches(river)].min() > 0.9
    motion_saliency = saliency.compute_motion_saliency(0)
    assert motion_saliency[to_patches(CAR)].min() > 3 * motion_saliency[to_patches(river)].max()


def test_motion_spreads_to_the_keyframe_in_which_the_object_rests():
    resting = np.roll(CAR, 16, axis=1)
    shot = create_shot([create_keyframe(0, {"car": CAR}), create_keyframe(9, {"car": resting}, is_moving=False)])
    assert shot.saliency.motion[1][to_patches(resting)].min() > 0.4
    assert shot.saliency.motion[1][~to_patches(resting)].max() < 0.01


def test_whole_object_has_higher_objectness_than_a_part_a_superset_or_background():
    shot = create_shot([create_keyframe(0, {"car": CAR})])
    whole = create_region(shot, 0, CAR)
    assert whole.embedding @ create_embedding("car") > 0.99
    for box in ((24, 20, 32, 28), (8, 8, 52, 40), (44, 8, 60, 24)):
        assert create_region(shot, 0, create_mask(box)).objectness < whole.objectness / 2


def test_motion_raises_the_foreground_score_but_not_objectness():
    moving, static = (
        create_region(create_shot([create_keyframe(0, {"car": CAR}, is_moving=is_moving)]), 0, CAR)
        for is_moving in (True, False)
    )
    assert (moving.motion, static.motion, moving.objectness) == pytest.approx((1, 0, static.objectness))
    assert moving.foreground_score > static.foreground_score > 0


def test_detection_score_is_that_of_the_best_box_that_fits_the_mask():
    boxes = np.array([(20, 16, 40, 32), (21, 16, 40, 32), (0, 0, 64, 48)]) / [64, 48, 64, 48]
    detections = ScoredBoxes(BoxPredictions(boxes, np.zeros((3, 1)), np.zeros(3)), np.array([0.2, 0.4, 0.9]))
    shot = create_shot([create_keyframe(0, {"car": CAR})], [detections])
    assert [create_region(shot, 0, mask).detection_score for mask in (CAR, create_mask((0, 0, 8, 8)))] == [0.4, 0]


@pytest.mark.parametrize(("max_blobs", "expected_count"), [(2, 2), (9, 3)])
def test_find_blobs_gives_the_strong_peaks_in_descending_order(max_blobs, expected_count):
    masks = [create_mask((x, 4, x + 4, 8), size_wh=(32, 12)) for x in (17, 1, 25, 9)]
    saliency = np.tensordot([1, 0.8, 0.6, 0.1], masks, 1).astype(np.float32)
    blobs = find_blobs(saliency, ProposalParameters(max_blobs=max_blobs, min_peak_ratio=0.3))
    np.testing.assert_equal([blob > 0.5 for blob in blobs], masks[:expected_count])


def test_find_blobs_of_a_zero_map_is_empty():
    assert find_blobs(np.zeros((12, 16), np.float32), ProposalParameters()) == []


@given(st.integers(0, 10_000))
def test_blobs_are_disjoint_and_do_not_depend_on_the_scale_of_the_map(seed):
    saliency = resize(np.random.default_rng(seed).random((5, 7), np.float32) ** 4, (21, 15))
    blobs = np.array(find_blobs(saliency, ProposalParameters()))
    assert (blobs > 0.5).any(axis=(1, 2)).all()
    assert (blobs > 0.5).sum(axis=0).max() == 1
    assert 0 <= blobs.min() <= blobs.max() <= 1
    np.testing.assert_allclose(find_blobs(saliency / 64, ProposalParameters()), blobs, atol=1e-6)
