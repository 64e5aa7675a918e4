"""The `fast` and `best` qualities, with the real models."""

import pytest
from media import compute_iou, make_car, make_hop_path, make_walker, render_clip, stack_masks

import vcoseg

QUIET_OPTIONS = {"progress": False, "report": False}


def test_each_quality_finds_the_object_and_identifies_the_run(tmp_path):
    frames, labels = render_clip("meadow", make_car((0, 0.4, 0.6), (1, 0.45, 0.6)), frames=4)
    fast = vcoseg.common_object(frames, out=tmp_path, quality="fast", **QUIET_OPTIONS)
    assert compute_iou(stack_masks(fast.videos[0]), labels == 1) > 0.85
    with pytest.raises(vcoseg.InputError, match="overwrite"):
        vcoseg.common_object(frames, out=tmp_path, quality="best", **QUIET_OPTIONS)
    best = vcoseg.common_object(frames, out=tmp_path, quality="best", overwrite=True, **QUIET_OPTIONS)
    assert compute_iou(stack_masks(best.videos[0]), labels == 1) > 0.95
    assert best.options["quality"] == "best"


def test_fast_quality_finds_an_action():
    frames, labels = render_clip(
        "shore", make_walker((240, 200, 40), make_hop_path(0.4, 2)), frames=24, size_wh=(320, 180), pan=0.02
    )
    result = vcoseg.common_action([frames, frames[:, :, ::-1]], quality="fast", **QUIET_OPTIONS)
    assert compute_iou(stack_masks(result.videos[0]), labels == 1) > 0.7
