"""Detection, prompting and tracking with the real models, on one shot of two identical cars and a walker."""

import dataclasses

import numpy as np
import pytest
from media import compute_iou, make_car, make_walker, render_clip
from synthetic import create_chunk

from vcoseg.detection.detector import suppress_boxes
from vcoseg.detection.keyframes import KeyframeParameters
from vcoseg.detection.prompting import BOTH_MODES, BOX_ONLY, WITH_MASK, SamMask, segment_coarse_mask
from vcoseg.detection.proposals import propose_boxes, propose_salient, propose_similar
from vcoseg.embeddings.semantic import compute_class_posteriors, compute_semantic_embedding, load_term_embeddings
from vcoseg.execution.mapping import serial_map
from vcoseg.methods.tubes.analysis import AnalysisParameters, decode_shots, extract_shot
from vcoseg.models.vocabulary import load_vocabulary
from vcoseg.ops.images import get_size, resize
from vcoseg.ops.masks import mask_to_box
from vcoseg.retrieval.text import TextParameters, embed_query
from vcoseg.tracking.instance_discovery import track_seeds
from vcoseg.tracking.memory_tracker import track_object

PARAMETERS = AnalysisParameters(keyframes=KeyframeParameters(interval_seconds=0.16, min_similarity=0))
UPPER_CAR, LOWER_CAR, WALKER = LABELS = 1, 2, 3


@pytest.fixture(scope="module")
def clip():
    """The walker has left the image by the last of the 13 frames."""
    return render_clip(
        "meadow",
        make_car((0, 0.2, 0.45), (1, 0.32, 0.45), size=0.45),
        make_car((0, 0.42, 0.8), (1, 0.56, 0.8), size=0.45),
        make_walker((200, 60, 130), [(0, 0.76, 0.6), (0.67, 0.9, 0.6), (1, 1.3, 0.6)]),
        frames=13,
        pan=0.02,
    )


@pytest.fixture(scope="module")
def shot(models, clip):
    [frames] = decode_shots(create_chunk(clip[0]), PARAMETERS, serial_map)
    return extract_shot(frames, [], models, PARAMETERS, serial_map)


@pytest.fixture(scope="module")
def ground_truth(shot, clip):
    """By label: `(K, h, w)` masks on SAM's mask grid."""
    return {
        label: np.stack([resize(clip[1][k.frame_offset] == label, k.sam.mask_size_wh) > 0.5 for k in shot.keyframes])
        for label in LABELS
    }


def to_coverage(shot, mask):
    return resize(mask, get_size(shot.keyframes[0].motion))


def create_true_region(shot, keyframe_index, masks):
    return shot.score_region(keyframe_index, SamMask(np.where(masks[keyframe_index], 6, -6).astype(np.float32), 1))


def compute_best_iou(regions, mask):
    return max((compute_iou(region.mask, mask) for region in regions), default=0)


def test_keyframe_motion_is_high_on_a_car_and_low_on_the_panning_background(shot, ground_truth):
    assert [keyframe.frame_offset for keyframe in shot.keyframes] == [0, 4, 8, 12]
    motion = shot.keyframes[1].motion
    assert motion[to_coverage(shot, ground_truth[LOWER_CAR][1]) > 0.9].mean() > 0.7
    assert motion[to_coverage(shot, sum(masks[1] for masks in ground_truth.values()) > 0) == 0].mean() < 0.15


def test_detected_boxes_give_a_proposal_for_each_instance(shot, ground_truth):
    (boxes, _, _), scores = shot.detections[0]
    regions = propose_boxes(shot, 0, boxes[suppress_boxes(boxes, scores, PARAMETERS.detector)])
    assert min(compute_best_iou(regions, ground_truth[label][0]) for label in (UPPER_CAR, LOWER_CAR)) > 0.8


def test_saliency_gives_a_proposal_for_the_isolated_object(shot, ground_truth):
    regions = propose_salient(shot, 0, dataclasses.replace(PARAMETERS.proposals, max_blobs=len(LABELS)))
    assert compute_best_iou(regions, ground_truth[WALKER][0]) > 0.6


def test_patch_embedding_proposes_only_similar_objects(shot, ground_truth):
    query = create_true_region(shot, 0, ground_truth[WALKER]).embedding
    regions = propose_similar(shot, 1, query, PARAMETERS.proposals)
    assert compute_best_iou(regions, ground_truth[WALKER][1]) > 0.6
    assert compute_best_iou(regions, ground_truth[UPPER_CAR][1] | ground_truth[LOWER_CAR][1]) < 0.05


@pytest.mark.parametrize("modes", [BOX_ONLY, WITH_MASK, BOTH_MODES], ids=["box", "mask", "both"])
def test_coarse_mask_is_refined_to_its_own_instance(shot, ground_truth, modes):
    expected = ground_truth[LOWER_CAR][0]
    assert compute_iou(shot.segment_region(0, to_coverage(shot, expected), modes).mask, expected) > 0.8


def test_coarse_mask_below_one_half_gives_no_mask(shot, ground_truth):
    coarse_mask = 0.4 * to_coverage(shot, ground_truth[LOWER_CAR][0])
    assert segment_coarse_mask(shot.sam, shot.keyframes[0].sam, coarse_mask, BOX_ONLY, shot.prompting) is None


def test_blank_keyframe_gives_no_region(shot, ground_truth):
    blank = dataclasses.replace(shot, keyframes=[dataclasses.replace(shot.keyframes[0], is_blank=True)])
    mask = ground_truth[LOWER_CAR][0]
    assert blank.segment_region(0, to_coverage(shot, mask), BOX_ONLY) is None
    assert propose_boxes(blank, 0, np.divide([mask_to_box(mask)], get_size(mask) * 2)) == []


def test_identical_instances_get_one_track_each_from_duplicate_seeds(shot, ground_truth):
    scores = {
        (index, create_true_region(shot, index, ground_truth[label])): 1 - 0.1 * label - 0.01 * abs(index - 1)
        for label in (UPPER_CAR, LOWER_CAR)
        for index in range(4)
    }
    tracks = track_seeds(shot, scores, PARAMETERS.discovery)
    for track, label in zip(tracks, (UPPER_CAR, LOWER_CAR), strict=True):
        assert list(track) == [0, 1, 2, 3]
        assert min(compute_iou(region.mask, ground_truth[label][index]) for index, region in track.items()) > 0.75


def test_track_has_no_region_after_its_object_leaves_or_where_another_track_is(shot, ground_truth):
    masks = ground_truth[WALKER]
    assert masks.any(axis=(1, 2)).tolist() == [True, True, True, False]
    assigned = np.zeros_like(masks)
    assigned[0] = masks[0]
    seed = create_true_region(shot, 1, masks)
    track = track_object(shot, 1, seed, assigned, [[]] * 4, PARAMETERS.discovery.tracker)
    assert list(track) == [1, 2]
    assert compute_iou(track[2].mask, masks[2]) > 0.6


@pytest.mark.parametrize("uses_clip", [False, True])
def test_semantic_embedding_of_a_car_is_classified_as_a_car(models, shot, clip, ground_truth, uses_clip):
    regions = {0: create_true_region(shot, 0, ground_truth[LOWER_CAR])}
    parameters = dataclasses.replace(PARAMETERS.description.semantic, confident_posterior=2)
    embedding = compute_semantic_embedding(
        shot, regions, clip[0].__getitem__ if uses_clip else None, models, parameters
    )
    [posterior] = compute_class_posteriors(embedding[None] @ load_term_embeddings(models).T)
    assert embedding[512:].any() == uses_clip
    assert posterior.sum() == pytest.approx(1)
    assert "car" in load_vocabulary().get_name(posterior.argmax()).split()  # `toy car` is correct for a sprite


@pytest.mark.parametrize(("text", "label"), [("person", WALKER), ("human", WALKER), ("automobile", LOWER_CAR)])
def test_class_name_or_its_synonym_matches_only_its_object(models, shot, clip, ground_truth, text, label):
    def embed_object(masks):
        regions = {0: create_true_region(shot, 0, masks)}
        return compute_semantic_embedding(shot, regions, clip[0].__getitem__, models, PARAMETERS.description.semantic)

    embeddings = np.array([embed_object(ground_truth[other]) for other in (WALKER, LOWER_CAR)])
    logits = embed_query(text, models).compute_logits(embeddings, TextParameters())
    assert (logits >= 0).tolist() == [label == WALKER, label == LOWER_CAR], logits
