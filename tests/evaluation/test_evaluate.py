import itertools
import json
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from media import make_hop_path, make_walker, render_clip, stack_masks
from PIL import Image

import vcoseg
from vcoseg import cli
from vcoseg.evaluation.metrics import compute_boundary_accuracy
from vcoseg.evaluation.mot_boxes import read_boxes


def save_masks(directory, masks):
    directory.mkdir(parents=True)
    for index, mask in enumerate(masks):
        Image.fromarray(mask).save(directory / f"{index:05d}.png")


def test_evaluate_against_exports_of_the_result_is_perfect(pair, tmp_path):
    for directory in pair.save(tmp_path).export(["davis", "mot"]):
        scores = vcoseg.evaluate(tmp_path, directory).overall
        assert {scores.iou, scores.tube_iou, scores.loc_90, scores.cov, scores.pixel_accuracy} == {1}
        assert scores.missed == 0
        assert (scores.j, scores.f) == ((1, 1) if directory.name == "davis" else (None, None))


def test_evaluate_command_writes_metrics_for_shifted_ground_truth(pair, tmp_path, capsys):
    prediction = stack_masks(pair.videos[0])
    target = np.roll(prediction, 60, axis=2)
    target[27:] = False
    save_masks(tmp_path / "truth/meadow", target)
    output_directory = pair.save(tmp_path / "out").folder
    assert cli.run(["evaluate", str(output_directory), "--truth", str(tmp_path / "truth")]) == 0
    assert "desert has no" in capsys.readouterr().err
    scores = json.loads((output_directory / "evaluation/scores.json").read_text())["overall"]
    intersection, union = (prediction & target).sum(axis=(1, 2)), (prediction | target).sum(axis=(1, 2))
    assert scores["j"] == scores["iou"] == pytest.approx(np.mean(intersection / union))
    assert scores["tube_iou"] == pytest.approx(intersection.sum() / union.sum())
    assert scores["pixel_accuracy"] == pytest.approx(np.mean(prediction == target))
    assert [scores[name] for name in ("loc", "loc_90", "missed", "false_alarm", "aode")] == [1, 0, 0, 1, None]
    assert len(ElementTree.parse(output_directory / "evaluation/eta.svg").findall("{*}polyline")) == 2


def test_aode_is_one_if_every_outlier_is_labeled_as_the_action(tmp_path):
    actors = make_walker((200, 60, 130), make_hop_path(0.25, 3)), make_walker((200, 60, 130), make_hop_path(0.75, 3))
    clips = [render_clip(landscape, *actors, frames=24, size_wh=(256, 144), pan=0) for landscape in ("desert", "shore")]
    result = vcoseg.common_action(
        [frames for frames, _ in clips], method="paper", parameters=vcoseg.GuoParameters(gamma=0.0)
    )
    save_masks(tmp_path / "video0", clips[0][1] == 1)
    assert vcoseg.evaluate(result, tmp_path).overall.aode == 1
    with pytest.raises(vcoseg.InputError, match="ground truth for none"):
        vcoseg.evaluate(result, tmp_path / "video0")


@given(st.integers(0, 10_000))
def test_boundary_accuracy_equals_brute_force_distances(seed):
    a, b = (np.random.default_rng(seed).random((2, 6, 6)) > 0.6).repeat(16, axis=1).repeat(16, axis=2)
    b = np.roll(b, seed % 5, axis=0)

    def list_boundary_pixels(mask):
        cells = itertools.product(range(96), repeat=2)
        return np.array([(y, x) for y, x in cells if len(set(mask[y : y + 2, x : x + 2].ravel().tolist())) > 1])

    is_near = np.linalg.norm(list_boundary_pixels(a)[:, None] - list_boundary_pixels(b), axis=2) <= 2
    precision, recall = is_near.any(axis=1).mean(), is_near.any(axis=0).mean()
    assert compute_boundary_accuracy(a, b) == pytest.approx(2 * precision * recall / (precision + recall))


@pytest.mark.parametrize(
    "text",
    [
        "1,1,3,2,4,2,1,-1,-1,-1\n3,1,11.2,21,30,40,1,-1,-1,-1\n4,2,1,1,9,9,0,1,1\n",
        "\ufeffMy boxes\r\n\r\nFrame;ID;Left;Top;Width;Height\r\n1;1;3;2;4;2\r\n;;;;;\r\n3;1;11,2;21;30;40\r\n",
        "# frame id left top width height\n3.0 1 11.2 21 30 40\n  1  1  3  2  4  2",
        "frame,id,left,top,width,height,class\n1,1,3,2,4,2,0\n3,1,11.2,21,30,40,0\n",
        "frame,id,left,top,width,height,ignore\n1,1,3,2,4,2,0\n2,1,3,2,4,2,1\n3,1,11.2,21,30,40,0\n",
        "conf,frame,x,y,w,h\n1,1,3,2,4,2\n0,2,3,2,4,2\n1,3,11.2,21,30,40\n",
        "# frame, id, left, top, width, height\n1 1\t3 2 4 2\n3 1 11.2 21 30 40\n",
        'id,h,w,y,x,frame\n"1","2","4","2","3","1"\n1,40,30,21,11.2,3\n',
    ],
)
def test_read_boxes_is_independent_of_csv_dialect(tmp_path, text):
    (tmp_path / "a.txt").write_bytes(text.encode())
    boxes = read_boxes(tmp_path / "a.txt", 5, (100, 100))
    assert [boxes.get(index, []) for index in range(5)] == [[(2, 1, 6, 3)], [], [(10, 20, 40, 60)], [], []]


@pytest.mark.parametrize(
    "text",
    ['1,1,"1,201",2,4.2,2', "1;1;1.201;2;4,2;2", "1;1;1\u00a0201;2;4;2", "1;1;1.201,0;2;4;2", "1,1,1201,2.001,4,2"],
)
def test_read_boxes_distinguishes_thousands_from_decimals(tmp_path, text):
    (tmp_path / "a.txt").write_bytes(text.encode())
    assert read_boxes(tmp_path / "a.txt", 5, (1920, 1080)) == {0: [(1200, 1, 1204, 3)]}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("0,1,3,2,4,2\n", "line 1: frame must be an integer from 1 to 5, got 0"),
        ("1,1,3,2,4,2\n2,1,3,2,,2\n", "line 2: .* needs numbers"),
        ("frame,id,x1,y1,x2,y2\n1,1,3,2,4,2\n", "line 1: the header must name"),
        ("1,1,3,2,4,2\n2;1;3;2;4;2\n", "line 1: .* needs numbers"),
        ("frame,id,x,y,w,h,w\n1,1,3,2,4,2,9\n", "line 1: two columns are headed width"),
        ("1,1,3,2,4,2,0\n2,1,3,2,4,2,0\n", "every row is flagged as ignored"),
        ("1,1,3,2,4,2,0\n2,1,3,2,4,2,16\n", "seventh column holds both 0, which ignores a row, and 16"),
        ("1,1,0.5,0.4,0.2,1\n", "normalized to 0..1"),
        ("1,1,500,400,20,10\n", "outside the video's 100x100 pixels"),
        ("<html>\n", "has no rows"),
        ('1,1,"1,200",2,4,2\n', "line 1: 1,200 may be thousands or decimals"),
        ("1;1;3;2;4;2\n2;1;1.200;2;4;2\n", "line 2: 1.200 may be thousands or decimals"),
    ],
)
def test_invalid_box_file_is_refused_with_line_number(tmp_path, text, cause):
    (tmp_path / "a.txt").write_text(text)
    with pytest.raises(vcoseg.InputError, match=cause):
        read_boxes(tmp_path / "a.txt", 5, (100, 100))
