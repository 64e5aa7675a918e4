"""Masks between keyframes, from a tracklet whose keyframe masks are the ground truth."""

import numpy as np
import pytest
from media import compute_iou, make_car, make_hop_path, make_walker, render_clip
from synthetic import create_chunk

from vcoseg.ops.images import get_size, resize
from vcoseg.ops.masks import mask_to_box, resolve_instance_masks
from vcoseg.segmentation.crops import CropParameters, FrameBuffer
from vcoseg.segmentation.dense import SegmentationParameters, segment_shot
from vcoseg.segmentation.propagation import MaskPropagator, PropagationParameters
from vcoseg.tracking.tracklets import TrackletMasks


def create_tracklet(ground_truth, keyframes):
    """Return the ground truth at `keyframes`, with linearly interpolated boxes."""
    size_wh, masks = get_size(ground_truth[0]), ground_truth[keyframes]
    logits = np.stack([16 * resize(mask, (96, 54)) - 8 for mask in masks])
    keyframe_boxes = np.array([np.divide(mask_to_box(mask), size_wh * 2) for mask in masks])
    boxes = np.column_stack([np.interp(range(len(ground_truth)), keyframes, edges) for edges in keyframe_boxes.T])
    return TrackletMasks(np.array(keyframes), logits, np.ones(len(keyframes)), boxes)


def propagate_masks(sam, frames, ground_truth, requested_frames=None, **parameters):
    """Return `(T, H, W)` masks, given the ground truth of the first frame and the last."""
    buffer, tracklet = FrameBuffer(0, frames, 25, CropParameters()), create_tracklet(ground_truth, [0, len(frames) - 1])
    propagator = MaskPropagator(
        buffer, tracklet, requested_frames or buffer.frames, sam, PropagationParameters(**parameters)
    )
    soft_masks, masks = propagator.compute_masks(), np.zeros_like(ground_truth)
    assert len({mask.frame for mask in soft_masks}) == len(soft_masks)
    for mask in soft_masks:
        [masks[mask.frame]] = resolve_instance_masks([(mask.crop.window_xyxy, mask.probabilities)], buffer.size_wh)
    return masks


@pytest.fixture(scope="module")
def slow_car():
    frames, labels = render_clip("meadow", make_car((0, 0.4, 0.6), (1, 0.5, 0.6)), frames=12)
    return frames, labels == 1


def test_motion_that_flow_explains_needs_no_model(slow_car):
    frames, ground_truth = slow_car
    assert compute_iou(propagate_masks(None, frames, ground_truth, resegment_keyframes=False), ground_truth) > 0.92


def test_only_requested_frames_get_masks(slow_car):
    masks = propagate_masks(None, *slow_car, range(3, 7), resegment_keyframes=False)
    assert np.flatnonzero(masks.any(axis=(1, 2))).tolist() == [3, 4, 5, 6]


def test_memory_segments_the_frames_in_which_flow_fails(models):
    walker = make_walker((240, 200, 40), [(0, 0.3, 0.66), (0.5, 0.42, 0.45), (1, 0.4, 0.66)])
    frames, labels = render_clip("shore", walker, frames=13)
    flow_iou = compute_iou(propagate_masks(models.sam2, frames, labels == 1, max_warp_disagreement=np.inf), labels == 1)
    assert compute_iou(propagate_masks(models.sam2, frames, labels == 1), labels == 1) > max(flow_iou, 0.85)


@pytest.mark.parametrize("direction", [1, -1], ids=["exit", "entry"])
def test_masks_are_extrapolated_to_the_image_border(models, direction):
    frames, labels = render_clip("meadow", make_car((0, 0.7, 0.6), (1, 1.4, 0.6), size=0.5), frames=18, pan=0)
    frames, ground_truth = frames[::direction], labels[::direction] == 1
    masks = propagate_masks(models.sam2, frames, ground_truth)
    assert compute_iou(masks, ground_truth) > 0.88
    assert abs(masks.any(axis=(1, 2)).sum() - ground_truth.any(axis=(1, 2)).sum()) <= 2


def test_object_that_is_absent_between_keyframes_has_no_mask_there(models):
    frames, labels = render_clip("meadow", make_car((0, 0.4, 0.6), (1, 0.5, 0.6)), frames=13)
    frames[4:9], labels[4:9] = render_clip("meadow", frames=13)[0][4:9], 0
    masks = propagate_masks(models.sam2, frames, labels == 1)
    assert masks.any(axis=(1, 2)).tolist() == labels.any(axis=(1, 2)).tolist()


def test_mask_is_not_extrapolated_past_a_keyframe_in_which_the_object_is_absent(models, slow_car):
    frames, ground_truth = slow_car  # the car is in every frame, so only the tracklet can end the extrapolation
    tracklet = create_tracklet(ground_truth, [0, 3, 5, 8, 11])
    tracklet.logits[tracklet.keyframes != 5] = -8
    buffer = FrameBuffer(0, frames, 25, CropParameters())
    masks = MaskPropagator(buffer, tracklet, buffer.frames, models.sam2, PropagationParameters()).compute_masks()
    assert sorted(mask.frame for mask in masks) == [4, 5, 6, 7]


def test_small_object_is_segmented_again_in_its_crop(models):
    walker = make_walker((240, 200, 40), make_hop_path(0.4, 1), size=0.1)
    frames, labels = render_clip("shore", walker, frames=2, size_wh=(854, 480))
    unrefined_iou = compute_iou(propagate_masks(None, frames, labels == 1, resegment_keyframes=False), labels == 1)
    assert compute_iou(propagate_masks(models.sam2, frames, labels == 1), labels == 1) > unrefined_iou + 0.05


def test_shot_that_exceeds_the_frame_buffer_is_segmented_in_batches(models):
    frames, labels = render_clip("meadow", make_car((0, 0.4, 0.6), (1, 0.5, 0.6)), frames=13, size_wh=(320, 180))
    requests = [(create_tracklet(labels == 1, [0, 4, 8, 12]), range(13))]
    parameters = SegmentationParameters(max_buffer_bytes=1)
    segmented = list(segment_shot(create_chunk(frames), (0, 0, 320, 180), requests, models.sam2, parameters))
    assert [frame for frame, _ in segmented] == list(range(13))
    assert min(compute_iou(mask, labels[frame] == 1) for frame, [(_, mask, _)] in segmented) > 0.85
