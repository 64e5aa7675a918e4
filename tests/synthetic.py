"""Inputs for the stages of the default method that need no model: shots, tracklets, track tables and motion."""

import zlib

import cv2
import numpy as np

from vcoseg.detection.correspondence import match_patches
from vcoseg.detection.keyframes import Keyframe
from vcoseg.detection.objectness import ObjectnessParameters, Shot
from vcoseg.detection.prompting import PromptParameters, SamMask
from vcoseg.detection.saliency import SaliencyParameters, compute_saliency
from vcoseg.embeddings.motion_features import MotionFeatureParameters, extract_motion_features
from vcoseg.models.dinov2 import DinoFeatures
from vcoseg.models.sam2 import SamImageFeatures
from vcoseg.models.vocabulary import load_vocabulary
from vcoseg.ops.images import get_size, resize
from vcoseg.ops.vectors import l2_normalize
from vcoseg.tracking.linking import ChunkTracklets, LinkingParameters
from vcoseg.tracking.table import EMBEDDING_NAMES, create_track_table
from vcoseg.tracking.tracklets import TRACKLET_DTYPE, TrackletMasks
from vcoseg.video.chunks import split_into_chunks
from vcoseg.video.inputs import open_inputs

GRID_WH = (64, 48)
"""Of all masks. A patch is 4x4 of its cells, and a cell is 4x4 pixels."""
CHANNEL_COUNT = 384
TEXTURE = cv2.GaussianBlur(np.random.default_rng(0).uniform(0, 255, (200, 200)).astype(np.float32), (0, 0), 2) * 4 - 380

SUBJECT_FIELDS = {
    "objectness": 0.5,
    "foreground_score": 0.5,
    "motion": 0.9,
    "detection_score": 0.6,
    "mobile_probability": 1,
    "area": 0.1,
}
BACKGROUND_FIELDS = dict.fromkeys(SUBJECT_FIELDS, 0.002) | {"area": 0.1}


def create_chunk(frames):
    """Return one chunk of `(T, H, W, 3)` frames, at 25 per second."""
    [source] = open_inputs([frames], 25).values()
    [chunk] = split_into_chunks(source, source.read_timeline(), 60)
    return chunk


def create_mask(*boxes, size_wh=GRID_WH):
    mask = np.zeros(size_wh[::-1], bool)
    for x0, y0, x1, y1 in boxes:
        mask[y0:y1, x0:x1] = True
    return mask


def create_embedding(name):
    """Return a unit vector that is nearly orthogonal to that of any other name."""
    return l2_normalize(np.random.default_rng(zlib.crc32(name.encode())).normal(size=CHANNEL_COUNT).astype(np.float32))


def create_keyframe(frame_offset, masks, *, is_moving=True, rgb=None, flow_xy=(0, 0), velocity=None):
    """Return a keyframe whose patch tokens are the embeddings of the names in `masks`, or else of the background."""
    columns, rows = patch_grid_wh = GRID_WH[0] // 4, GRID_WH[1] // 4
    tokens, is_object = np.tile(create_embedding("background"), (rows, columns, 1)), np.zeros((rows, columns), bool)
    for name, mask in masks.items():
        is_covered = resize(mask, patch_grid_wh) >= 0.5
        tokens[is_covered] = create_embedding(name)
        is_object |= is_covered
    noise = np.random.default_rng(frame_offset).normal(0, 0.01, tokens.shape).astype(np.float32)
    attention = np.where(is_object, 20, 1).astype(np.float32)
    return Keyframe(
        frame_offset,
        np.zeros((4 * GRID_WH[1], 4 * GRID_WH[0], 3), np.uint8) if rgb is None else rgb,
        DinoFeatures(l2_normalize(tokens + noise), create_embedding("scene"), attention / attention.mean()),
        SamImageFeatures(*(np.zeros((1, 1, GRID_WH[1] // scale, GRID_WH[0] // scale)) for scale in (1, 2, 4))),
        (is_object & is_moving).astype(np.float32),
        np.tile(np.float32(flow_xy), (*GRID_WH[::-1], 1)),
        np.zeros((*GRID_WH[::-1], 2), np.float32) if velocity is None else velocity,
        is_blank=False,
    )


def create_shot(keyframes, detections=()):
    """Return a shot that can score regions, but has no SAM to segment them."""
    tokens = np.stack([keyframe.dino.patch_tokens.reshape(-1, CHANNEL_COUNT) for keyframe in keyframes])
    matches = match_patches(tokens)
    saliency = compute_saliency(keyframes, matches, SaliencyParameters())
    return Shot(keyframes, saliency, detections, None, PromptParameters(), ObjectnessParameters())


def create_region(shot, keyframe_index, mask):
    return shot.score_region(keyframe_index, SamMask(np.where(mask, 6, -6).astype(np.float32), 0.9))


def create_tracklet(name, *, box=(8, 8, 24, 24), frames=(0, 11), shot=(0, 11), appearance=None, **fields):
    """Return a description for `create_chunk_tracklets`: a moving subject, unless `fields` override that.

    `name` is a term of the vocabulary, or several that are equally probable, separated by `|`. `box` is on `GRID_WH`.
    """
    vocabulary, record = load_vocabulary(), np.zeros((), TRACKLET_DTYPE)
    values = {
        **SUBJECT_FIELDS,
        **dict(zip(("shot_start_frame", "shot_end_frame", "start_frame", "end_frame"), (*shot, *frames), strict=True)),
        "content_box_xyxy": (0, 0, *GRID_WH),
        "best_frame": frames[0],
        "best_box_xyxy": box,
        "visible_seconds": (frames[1] - frames[0]) / 25,
        "part_count": 1,
    }
    for field, value in (values | fields).items():
        record[field] = value
    term_indices = [vocabulary.terms.index(term) for term in name.split("|")]
    posterior = np.zeros(len(vocabulary.sections), np.float32)
    posterior[np.searchsorted(vocabulary.class_starts, term_indices, "right") - 1] = 1 / len(term_indices)
    appearance = create_embedding(name) if appearance is None else appearance
    embeddings = {"appearance": appearance, "root_posterior": posterior**0.5, "semantic": 3 * appearance}
    embeddings["profile"], record["animate_probability"] = np.zeros(0), posterior @ vocabulary.is_animate

    keyframes = np.array(sorted({shot[0], frames[0], frames[1] - 1, shot[1] - 1}))
    is_visible = (frames[0] <= keyframes) & (keyframes < frames[1])
    logits = np.where(create_mask(box) & is_visible[:, None, None], 6, -6).astype(np.float32)
    boxes = np.tile(np.divide(box, get_size(logits[0]) * 2), (shot[1] - shot[0], 1))
    return record, embeddings, TrackletMasks(keyframes, logits, np.ones(len(keyframes)), boxes)


def create_chunk_tracklets(*tracklets, shots=((0, 11),), end_frame=11):
    records = np.array([record for record, _, _ in tracklets], TRACKLET_DTYPE)
    embeddings = {name: np.array([rows[name] for _, rows, _ in tracklets], np.float32) for name in EMBEDDING_NAMES}
    return ChunkTracklets(records, embeddings, np.array(shots), end_frame, lambda index: tracklets[index][2])


def create_table(videos):
    """Return the table of a list of `ChunkTracklets` for each video name."""

    def load_arrays(name, chunk_index, tracklet_index):
        return videos[name][chunk_index].load_masks(tracklet_index).to_arrays()

    return create_track_table(videos, load_arrays, LinkingParameters())


def create_single_chunk_table(*videos):
    """Return the table of a list of tracklets for each video. The videos are named `0`, `1` and so on."""
    return create_table({str(index): [create_chunk_tracklets(*tracklets)] for index, tracklets in enumerate(videos)})


def create_motion_features(action, *, center_xy=(80, 80), side=60, phase=0.0, tempo=1.0, fps=25, is_mirrored=False):
    """Describe an oscillating textured square: `shear` shears it, and `nod` moves its top right quadrant vertically."""
    seconds = np.arange(round(1.2 * fps)) / fps
    y, x = (np.mgrid[:160, :160].astype(np.float32) + 0.5 - np.float32(center_xy[::-1])[:, None, None]) / side
    x, is_inside = -x if is_mirrored else x, (np.abs(x) < 0.5) & (np.abs(y) < 0.5)
    grays = []
    for amplitude in np.sin(2 * np.pi * 1.3 * tempo * seconds + phase):
        u, v = (0.15 * amplitude * y, 0 * y) if action == "shear" else (0 * y, 0.1 * amplitude * (x > 0) * (y < 0))
        image = cv2.remap(TEXTURE, np.float32(100 + 60 * (x + u)), np.float32(100 + 60 * (y + v)), cv2.INTER_LINEAR)
        grays.append(np.where(is_inside, image, 128).clip(0, 255).astype(np.uint8))
    box = np.add(center_xy * 2, np.array([-1, -1, 1, 1]) * side / 2) / 160
    logits = np.stack([np.where(is_inside, 1.0, -1.0)] * 2)
    tracklet = TrackletMasks(np.array([0, len(grays) - 1]), logits, np.ones(2), np.tile(box, (len(grays), 1)))
    camera_flows = [np.zeros((4, 4, 2))] * len(grays)
    return extract_motion_features(grays, seconds, camera_flows, tracklet, MotionFeatureParameters())
