"""`find`, class names and batch labels with the real models. Each of three clips is analyzed once."""

import shutil
from functools import partial

import pytest
from media import compute_iou, encode_video, make_car, make_walker, raise_if_called, render_clip, stack_masks

import vcoseg
from vcoseg.methods.tubes import Tubes
from vcoseg.ops.masks import mask_to_box

WALKER_LABEL, CAR_LABEL = 1, 2
WALKER = make_walker((200, 60, 130), [(0, 0.8, 0.6), (1, 0.7, 0.6)])
SCENES = {
    "parked_car": ("meadow", WALKER, make_car((0, 0.3, 0.6))),
    "moving_car": ("desert", WALKER, make_car((0, 0.25, 0.6), (1, 0.35, 0.6))),
    "no_car": ("shore", WALKER),
}


@pytest.fixture(scope="module")
def rendered_clips():
    return {
        name: render_clip(*scene, frames=4, pan=0.02, seed=seed) for seed, (name, scene) in enumerate(SCENES.items())
    }


@pytest.fixture(scope="module")
def batch(tmp_path_factory, rendered_clips):
    root = tmp_path_factory.mktemp("labels")
    for name, (frames, _) in rendered_clips.items():
        encode_video(root / f"{name}.mp4", frames)
    rows = ["path,label", *(f"{name}.mp4,car" for name in SCENES), "parked_car.mp4,site_7", "no_car.mp4,site_7"]
    (root / "list.csv").write_text("\n".join(rows))
    return vcoseg.batch("object", root / "list.csv", root / "out", masks=False, progress=False, report=False)


@pytest.fixture
def find_in_parked_car_clip(batch, tmp_path, monkeypatch):
    """Runs in a copy of a group's output directory, and fails unless it reuses the analysis there."""
    group = batch.result("car")
    [path] = [video.path for video in group.videos if video.name == "parked_car"]
    monkeypatch.setattr(Tubes, "analyze", raise_if_called)
    output_directory = shutil.copytree(group.folder, tmp_path / "out")
    return partial(vcoseg.common_object, path, out=output_directory, overwrite=True, progress=False, report=False)


@pytest.mark.parametrize(("text", "label"), [("a person", WALKER_LABEL), ("Cars", CAR_LABEL)])
def test_text_selects_only_its_object_and_names_the_class(find_in_parked_car_clip, rendered_clips, text, label):
    result = find_in_parked_car_clip(find=text)
    assert [common_class.name for common_class in result.classes] == [text]
    assert compute_iou(stack_masks(result.videos[0]), rendered_clips["parked_car"][1] == label) > 0.8


def test_text_for_an_absent_class_selects_nothing(find_in_parked_car_clip):
    result = find_in_parked_car_clip(find="elephant")
    assert (result.classes, result.videos[0].tracks) == ((), ())


def test_clip_without_the_labeled_object_is_the_most_doubtful_despite_another_common_object(batch):
    first, *others = (row for row in batch.rows if row.label == "car")
    assert batch.result("car").label_is_query
    assert (first.name, first.status) == ("no_car", "holds_something_else")
    assert [row.status for row in others] == ["found"] * 2
    assert first.doubt > 0.5 >= max(row.doubt for row in others)


def test_label_that_names_no_object_falls_back_on_consensus(batch, rendered_clips):
    result = batch.result("site_7")
    assert not result.label_is_query
    assert [video.status for video in result.videos] == ["found"] * 2
    for video in result.videos:
        [instance] = video.frame(0).instances
        assert instance.box_xyxy == pytest.approx(mask_to_box(rendered_clips[video.name][1][0] == WALKER_LABEL), abs=16)
