"""Attribute the IoU loss on `object-solo` to stages, by substituting the ground truth for one stage after another.

python benchmarks/losses.py BENCH CACHE
"""

from dataclasses import replace

import numpy as np
from common import (
    analyze_videos,
    compute_mean_iou,
    create_method,
    create_parser,
    load_suites,
    load_true_masks,
    map_in_parallel,
)

from vcoseg.execution.thread_pool import parallel_map
from vcoseg.methods.tubes.storage import load_masks
from vcoseg.ops.boxes import crop
from vcoseg.ops.images import get_size, resize
from vcoseg.ops.masks import dilate_mask, mask_to_box
from vcoseg.segmentation.dense import segment_shot

CAUSES = ("track selection", "missed or extra parts", "keyframe mask boundaries", "dense segmentation")
BOUNDARY_CELLS = 1
"""On SAM's mask grid. An error within this distance of the other mask is a boundary error."""
ORACLE_LOGIT = 8


def correct_parts(predicted, truth):
    """Return the boolean mask `predicted` with only its boundary errors left."""
    return (predicted & dilate_mask(truth, BOUNDARY_CELLS)) | (truth & ~dilate_mask(predicted, BOUNDARY_CELLS))


def replace_masks(tracklet, coverage):
    """Return `tracklet` with the keyframe masks `coverage`, which is `(K, h, w)` in [0, 1]."""
    boxes = tracklet.boxes.copy()
    for offset, mask in zip(tracklet.keyframes - tracklet.keyframes[0], coverage > 0.5, strict=True):
        if mask.any():
            boxes[offset] = np.divide(mask_to_box(mask), get_size(mask) * 2)
    return replace(tracklet, logits=ORACLE_LOGIT * (2 * coverage.astype(np.float32) - 1), boxes=boxes)


def create_oracles(tracklets, truth, content_box):
    """Return the indices of a shot's true tracklets, their union with true parts, and a tracklet of true masks."""
    grid_wh = get_size(tracklets[0].logits[0])
    coverage = np.array([resize(crop(truth[frame], content_box), grid_wh) for frame in tracklets[0].keyframes])
    masks = np.array([tracklet.logits > 0 for tracklet in tracklets])
    intersections = (masks * coverage).sum(axis=(1, 2, 3))
    indices = np.flatnonzero(intersections > masks.sum(axis=(1, 2, 3)) / 2).tolist()
    corrected = np.array(list(map(correct_parts, masks[indices].any(axis=0), coverage > 0.5, strict=True)))
    best = tracklets[intersections.argmax()]
    return indices, replace_masks(best, corrected), replace_masks(best, coverage)


def compute_ious(method, analyses, truth):
    """Return a clip's IoU as predicted, and then with the true selection, the true parts and the true boundaries."""
    predicted = np.zeros((len(CAUSES), *truth.shape), bool)
    selections = method.match({"video": analyses}).videos["video"].selections
    for chunk_index, analysis in enumerate(analyses):
        [records], chunk = analysis.load("tracklets"), analysis.chunk
        selected = {selection.tracklet_index for selection in selections.get(chunk_index, ())}
        for start, end in np.unique(records[["shot_start_frame", "shot_end_frame"]]).tolist():
            indices = np.flatnonzero(records["shot_start_frame"] == start).tolist()
            tracklets = [load_masks(analysis, index) for index in indices]
            box, frames = (
                tuple(records[indices[0]]["content_box_xyxy"].tolist()),
                range(start, min(end, chunk.end_frame)),
            )
            true_indices, *oracles = create_oracles(tracklets, truth, box)
            selected_indices = [i for i, index in enumerate(indices) if index in selected]
            variants = [[tracklets[i] for i in group] for group in (selected_indices, true_indices)]
            for stage, variant in enumerate([*variants, *([oracle] for oracle in oracles)]):
                if stage == 1 and selected_indices == true_indices:
                    predicted[1, frames] = predicted[0, frames]
                elif requests := [(tracklet, frames) for tracklet in variant]:
                    sam, parameters = method.models.sam2, method.parameters.segmentation
                    for frame, masks in segment_shot(chunk, box, requests, sam, parameters, parallel_map):
                        for _, mask, _ in masks:
                            predicted[stage, frame] |= mask
    return [compute_mean_iou(masks, truth) for masks in predicted]


def main():
    arguments = create_parser(__doc__).parse_args()
    bench_directory, method = arguments.bench_directory, create_method("object", arguments.quality)
    entries = [entry for [entry] in load_suites(bench_directory)["object-solo"][: arguments.max_cases]]
    paths = {entry["video"]: bench_directory / entry["video"] for entry in entries}
    analyses = analyze_videos(method, paths, arguments.cache_directory)

    def score_entry(entry):
        return compute_ious(method, analyses[entry["video"]], load_true_masks(bench_directory / entry["truth"]))

    means = np.mean(map_in_parallel(score_entry, entries), axis=0)
    print(f"iou {means[0]:.3f}")
    for cause, loss in zip(CAUSES, np.diff([*means, 1]), strict=True):
        print(f"{loss:7.3f} {cause}")


if __name__ == "__main__":
    main()
