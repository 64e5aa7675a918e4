import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from synthetic import create_mask

from vcoseg.ops.boxes import crop
from vcoseg.ops.masks import compute_centroid, find_components, mask_to_box, remove_specks, resolve_instance_masks

SIZE_WH = (320, 240)
BODY = (100, 80, 200, 160)
SPECKS = {
    "left": (10, 100, 13, 103),
    "right": (300, 100, 303, 103),
    "above": (150, 5, 153, 8),
    "below": (9, 230, 12, 233),
}
PARTS = {
    "large_and_far": [(250, 90, 290, 140)],
    "tiny_and_near": [(120, 162, 126, 170)],
    "tiny_between_large_parts": [(270, 80, 310, 160), (234, 100, 236, 102)],
}


def draw_boxes(*boxes):
    return create_mask(*boxes, size_wh=SIZE_WH)


def resolve_single_mask(mask):
    box = mask_to_box(mask)
    [resolved] = resolve_instance_masks([(box, crop(mask, box).astype(np.float32))], SIZE_WH)
    return resolved


@pytest.mark.parametrize("clean_mask", [remove_specks, resolve_single_mask])
@pytest.mark.parametrize("position", SPECKS)
def test_far_speck_is_removed(clean_mask, position):
    assert np.array_equal(clean_mask(draw_boxes(BODY, SPECKS[position])), draw_boxes(BODY))


@pytest.mark.parametrize("clean_mask", [remove_specks, resolve_single_mask])
@pytest.mark.parametrize("part", PARTS)
def test_separate_part_is_kept_while_specks_are_removed(clean_mask, part):
    expected = draw_boxes(BODY, *PARTS[part])
    assert np.array_equal(clean_mask(expected | draw_boxes(SPECKS["left"], SPECKS["above"])), expected)


@pytest.mark.parametrize("boxes", [[], [(5, 5, 6, 6)], list(SPECKS.values())], ids=["empty", "pixel", "equal_parts"])
def test_mask_without_a_larger_component_is_unchanged(boxes):
    assert np.array_equal(remove_specks(draw_boxes(*boxes)), draw_boxes(*boxes))


@given(st.integers(0, 10_000))
def test_remove_specks_is_idempotent_and_removes_only_whole_components(seed):
    mask = create_mask((20, 15, 40, 30)) | (np.random.default_rng(seed).random((48, 64)) < 0.01)
    original, cleaned = mask.copy(), remove_specks(mask)
    assert np.array_equal(mask, original)
    assert cleaned[15:30, 20:40].all()
    assert not (cleaned & ~mask).any()
    assert all(np.unique(cleaned[component]).size == 1 for component in find_components(mask))
    assert np.array_equal(remove_specks(cleaned), cleaned)


@pytest.mark.parametrize("step", [1, -1])
def test_resolve_instance_masks_gives_each_pixel_to_the_most_probable_layer(step):
    probabilities = {(0, 0, 60, 40): 0.7, (40, 0, 100, 40): 0.9, (200, 0, 240, 40): 0.45}
    layers = [(box, np.full((8, 8), value)) for box, value in probabilities.items()]
    expected = [draw_boxes((0, 0, 40, 40)), draw_boxes((40, 0, 100, 40)), draw_boxes()]
    np.testing.assert_equal(resolve_instance_masks(layers[::step], SIZE_WH), expected[::step])


def test_small_instance_far_from_a_large_one_is_not_a_speck():
    layers = [(box, np.ones((4, 4))) for box in (BODY, SPECKS["left"])]
    np.testing.assert_equal(resolve_instance_masks(layers, SIZE_WH), [draw_boxes(BODY), draw_boxes(SPECKS["left"])])


def test_components_are_8_connected_and_centroids_are_x_then_y():
    components = find_components(create_mask((0, 0, 1, 1), (1, 1, 2, 2), (10, 4, 13, 5)))
    assert [compute_centroid(component).tolist() for component in components] == [[0.5, 0.5], [11, 4]]
