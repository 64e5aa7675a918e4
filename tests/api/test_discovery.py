"""Discovery and search from files to files. Analysis is replaced: a square's color stands for a class."""

import csv
import json
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from pipeline.color_method import BLUE, GREEN, RED, read_files, write_clip
from synthetic import create_tracklet

import vcoseg
from vcoseg import cli
from vcoseg.embeddings.semantic import load_term_embeddings
from vcoseg.methods.tubes import Tubes
from vcoseg.methods.tubes.storage import StoredTracklet, pack_tracklets
from vcoseg.models.vocabulary import load_vocabulary

TERMS = {RED: "fox", GREEN: "dog", BLUE: "duck"}
OPTIONS = {"masks": False, "report": False, "progress": False}


@pytest.fixture(autouse=True)
def analyzed_paths(models, monkeypatch, tmp_path):
    paths, terms = [], load_term_embeddings(models)

    def analyze(_, chunk):
        paths.append(chunk.source.path)
        rgb, tracklets = next(chunk.source.read(chunk.timeline, chunk.source.size_wh)).astype(int), []
        frames = chunk.start_frame, chunk.start_frame + chunk.timeline.frame_count
        for color, term in TERMS.items():
            if 2 * (pixel := rgb[24, 12 + 20 * color])[color] - pixel.sum() > 120:
                box = 4 + 20 * color, 16, 20 + 20 * color, 32
                record, embeddings, masks = create_tracklet(term, box=box, frames=frames, shot=frames)
                embeddings["semantic"] = 30 * terms[load_vocabulary().terms.index(term)]
                tracklets.append(StoredTracklet(record.item(), embeddings, masks.to_arrays()))
        return {"shots": np.array([frames]), **pack_tracklets(tracklets)}

    monkeypatch.setattr(Tubes, "analyze", analyze)
    monkeypatch.setattr(Tubes, "plan_requests", lambda *_: {})
    monkeypatch.chdir(tmp_path)
    return paths


def write_card(name, *clips):
    """Write `IMG_1.mp4` and so on, each with some colors. The content differs from card to card."""
    for number, colors in enumerate(clips, start=1):
        write_clip(Path(name, f"IMG_{number}.mp4"), *colors, seed=[*name.encode(), number])
    return name


def create_photograph(color):
    photograph = np.zeros((48, 64, 3), np.uint8)
    photograph[16:32, 4 + 20 * color : 20 + 20 * color, color] = 255
    return photograph


def discover(videos, out="sorted", **options):
    return vcoseg.discover("object", videos, out=out, **OPTIONS | options)


def get_classes(result):
    return {item.id: (item.name, *item.videos) for item in result.classes}


def test_cli_sorts_a_card_with_a_blank_and_an_unreadable_clip(capsys):
    write_card("card", [RED], [RED, GREEN], [])
    Path("card/IMG_4.mp4").write_text("truncated")
    assert cli.run(["discover", "object", "card", "-o", "sorted", "--no-masks"]) == 0
    output, result = capsys.readouterr(), vcoseg.load("sorted")
    assert re.search(r"1 +fox +2 +2 .*\n2 +dog +1 +1 .*\n +empty +1 *\n +unreadable +1", output.out)
    assert "IMG_4.mp4: it is not a video" in output.err
    assert get_classes(result) == {1: ("fox", "IMG_1", "IMG_2"), 2: ("dog", "IMG_2")}
    assert [video.status for video in result.videos] == ["found", "found", "empty", "unreadable"]
    with Path("sorted/visits/visits.csv").open(encoding="utf-8-sig") as file:
        visits = sorted((row["video"], row["class"]) for row in csv.DictReader(file))
    assert visits == [("IMG_1", "fox"), ("IMG_2", "dog"), ("IMG_2", "fox")]


def test_camera_trap_guide_sorts_two_cards_that_are_never_mounted_together():
    guide = (Path(__file__).parents[2] / "docs/guides/camera-trap.md").read_text(encoding="utf-8")
    Image.fromarray(create_photograph(RED)).save("photo.jpg")
    write_card("card1", [RED], [RED, GREEN], [])
    for arguments in map(shlex.split, re.findall(r"^vcoseg (.*)", guide, re.MULTILINE)):
        if "card2" in arguments and Path("card1").exists():
            shutil.rmtree("card1")
            write_card("card2", [BLUE], [RED])
        assert cli.run(arguments) == 0
    clips = {path.relative_to("sorted/classes").as_posix() for path in Path("sorted").glob("classes/*/*.mp4")}
    expected = {"fox/IMG_1", "fox/IMG_2", "dog/IMG_2", "empty/IMG_3", "duck/IMG_1-2", "fox/IMG_2-2"}
    assert clips == {f"{name}.mp4" for name in expected}
    assert Path("sorted/classes/dog/IMG_2.mp4").is_file()
    assert {"IMG_1", "IMG_1-2"} <= {path.name for path in Path("sorted/stills").iterdir()}
    assert "IMG_1-2" in Path("sorted/report.html").read_text(encoding="utf-8")
    assert get_classes(vcoseg.load("week2")) == {1: ("fox", "IMG_2"), 3: ("duck", "IMG_1")}


def test_discovery_of_only_unreadable_clips_is_refused():
    Path("a.mp4").write_text("truncated")
    with pytest.raises(vcoseg.InputError, match=r"a\.mp4: it is not a video"):
        discover("a.mp4")


def test_saved_classes_need_no_videos_or_cache_and_outlast_a_week_without_them():
    discover(write_card("card1", [RED], [RED], [GREEN]), "week1")
    shutil.rmtree("card1")
    shutil.rmtree("week1/.cache")
    week2 = discover(write_card("card2", [BLUE], [RED]), "week2", classes="week1")
    assert get_classes(week2) == {1: ("fox", "IMG_2"), 3: ("duck", "IMG_1")}
    assert week2.categories == (1, None, 3)
    week3 = vcoseg.common_object(write_card("card3", [GREEN]), classes=week2, **OPTIONS)
    assert get_classes(week3) == {2: ("dog", "IMG_1")}


def test_labels_of_a_batch_are_saved_classes_and_its_clips_are_searched():
    write_card("clips/dog", [GREEN])
    write_card("clips/fox", [RED, BLUE])
    batch = vcoseg.batch("object", "clips", "batch", **OPTIONS)
    assert get_classes(discover(write_card("card", [RED]), classes="batch")) == {2: ("fox", "IMG_1")}
    [hit] = batch.search("duck", limit=1)
    assert (hit.label, hit.video, hit.track_id, hit.box_xyxy) == ("fox", "IMG_1", None, (44, 16, 60, 32))


def test_added_card_is_analyzed_alone_although_it_reuses_the_paths(analyzed_paths):
    first = discover(write_card("card", [RED], [RED, GREEN]))
    shutil.rmtree("card")
    shutil.rmtree("sorted/.cache")
    Path(write_card("next", [BLUE], [BLUE], [GREEN])).rename("card")
    result = discover("card")
    assert len(analyzed_paths) == 5
    assert get_classes(result) == {
        1: ("fox", "IMG_1", "IMG_2"),
        2: ("dog", "IMG_2", "IMG_3"),
        3: ("duck", "IMG_1-2", "IMG_2-2"),
    }
    assert result.videos[:2] == first.videos
    assert Path("sorted/visits/visits.csv").read_text(encoding="utf-8").count("\n") == 7
    assert {hit.video for hit in result.search("dog", limit=2)} == {"IMG_2", "IMG_3"}
    files = read_files(Path("sorted"))
    discover("card/IMG_3.mp4", classes="sorted")
    assert read_files(Path("sorted")) == files


def test_addition_follows_a_moved_clip_and_retries_an_unreadable_one(analyzed_paths):
    write_card("card", [RED])
    Path("card/IMG_2.mp4").write_text("truncated")
    discover("card")
    moved = Path("card/IMG_1.mp4").rename("fox.mp4").absolute()
    write_clip(Path("card/IMG_2.mp4"), GREEN)
    result = discover(["card", moved])
    assert get_classes(result) == {1: ("fox", "IMG_1"), 2: ("dog", "IMG_2")}
    assert (len(result.videos), len(analyzed_paths)) == (2, 2)
    assert result.videos[0].path == result.search("fox")[0].path == str(moved)


def test_addition_inherits_queries_and_refuses_other_options():
    discover(write_card("card1", [RED], [GREEN]), exclude="dogs")
    assert get_classes(discover(write_card("card2", [GREEN]))) == {1: ("fox", "IMG_1")}
    with pytest.raises(vcoseg.InputError, match="option quality is 'balanced', got 'fast'"):
        discover("card2", quality="fast")
    assert get_classes(discover("card2", overwrite=True)) == {1: ("dog", "IMG_1")}


def test_corrections_reach_added_clips_saved_classes_and_search():
    discover(write_card("card1", [RED], [RED], [RED], [GREEN], [GREEN], [BLUE]))
    classes = [{"class": "fox", "name": "canid"}, {"class": "dog", "merge_into": "fox"}]
    corrections = [{"clip": "IMG_6", "decision": "reject"}, {"clip": "IMG_4", "frames": [0, 1], "decision": "reject"}]
    review = {"classes": classes, "corrections": corrections}
    Path("review.json").write_text(json.dumps(review))
    assert "IMG_6" not in {hit.video for hit in vcoseg.review("sorted", "review.json").search("duck")}
    assert {hit.video: hit.start_frame for hit in vcoseg.load("sorted").search("dog", limit=2)} == {
        "IMG_4": 1,
        "IMG_5": 0,
    }
    card = write_card("card2", [GREEN], [BLUE])
    assert get_classes(discover(card, "week2", classes="sorted")) == {1: ("canid", "IMG_1"), 4: ("duck", "IMG_2")}
    assert get_classes(discover(card))[1] == ("canid", "IMG_1", "IMG_2", "IMG_3", "IMG_4", "IMG_5", "IMG_1-2")


def test_example_is_a_photograph_a_clip_or_an_array():
    Image.fromarray(photograph := create_photograph(RED)).save("a=b.png")
    card, clip = write_card("card", [RED], [GREEN], [BLUE]), write_clip(Path("duck.mp4"), GREEN)
    expected = {1: ("fox", "IMG_1"), 2: ("Rex", "IMG_2")}
    assert (
        get_classes(vcoseg.common_object(card, example=["a=b.png", photograph, f"Rex={clip}"], **OPTIONS)) == expected
    )
    result = discover(card, example={"vixen": photograph})
    assert get_classes(result)[1] == ("vixen", "IMG_1")
    assert result.search(example=clip)[0].video == "IMG_2"
    with pytest.raises(vcoseg.InputError, match="no subject was found in the example"):
        result.search(example=0 * photograph)


def test_search_ranks_unselected_tracks_and_copies_without_videos_or_cache(capsys):
    write_card("card", [RED], [RED, GREEN], [RED])
    shutil.copy("card/IMG_2.mp4", "card/copy.mp4")
    vcoseg.common_object("card", **OPTIONS).save("out")
    shutil.rmtree("card")
    assert cli.run(["search", "out", "a small dog", "--json", "--limit", "3"]) == 0
    hits = json.loads(capsys.readouterr().out)
    assert {(hit["video"], hit["track_id"]) for hit in hits[:2]} == {("IMG_2", None), ("copy", None)}
    assert (hits[0]["start_seconds"], hits[0]["end_seconds"], hits[0]["end_frame"]) == (0, 0.12, 3)
    assert hits[1]["score"] > 0.5 > hits[2]["score"]
    assert cli.run(["search", "out", "foxes", "--limit", "1"]) == 0
    assert re.search(r"\n\w+ +0:00.00 +0:00.12 +1 +1.000\n$", capsys.readouterr().out)


def test_search_of_blank_clips_is_empty():
    assert discover(write_card("card", [])).search("a fox at night") == []


@pytest.mark.parametrize("name", ["format-1", "format-1-batch"])
def test_result_without_embeddings_says_how_to_add_them(name, capsys):
    path = Path(__file__).parents[1] / "result" / name
    for arguments in (["search", path, "car"], ["object", write_card("card", [RED]), "-o", "out", "--classes", path]):
        assert cli.run(list(map(str, arguments))) == 2
        assert (
            "to add the embeddings, repeat its run with the default method and --overwrite" in capsys.readouterr().err
        )


def test_incompatible_or_damaged_embeddings_are_refused(monkeypatch):
    result, path = discover(write_card("card", [RED])), Path("sorted/embeddings.npz")
    with pytest.raises(vcoseg.InputError, match="holds classes of objects, and this run is for actions"):
        vcoseg.common_action("card", classes=result, **OPTIONS)
    revisions = dict.fromkeys(result.models, "0" * 40)
    monkeypatch.setattr("vcoseg.models.loader.Models.prepare", lambda *_, **__: revisions)
    with pytest.raises(vcoseg.InputError, match=r"were computed with revision \w{40} of"):
        discover("card", "other", classes=result)
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(vcoseg.InputError, match=r"embeddings\.npz is damaged"):
        result.search("fox")


def test_time_range_hint_marks_the_subject_of_that_range():
    card = write_card("card", [GREEN], [RED, GREEN], [RED], [RED])
    result = vcoseg.common_object(card, like="IMG_1.mp4:0.04-0:01", **OPTIONS)
    assert get_classes(result) == {1: ("dog", "IMG_1", "IMG_2")}
    assert result.options["like"] == ["IMG_1:0.04-1"]
    with pytest.raises(vcoseg.InputError, match="covers no analyzed frame"):
        vcoseg.common_object(card, like=vcoseg.RangeHint("IMG_1", 5, 6), **OPTIONS)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"example": "missing.jpg"}, "missing.jpg cannot be read: no such file"),
        ({"example": "=card/IMG_1.mp4"}, "the name in example takes a text of 1 to"),
        ({"example": 3}, "example takes paths or arrays, got 3"),
        ({"classes": "missing"}, "is not a vcoseg result: no such directory"),
        ({"find": "Fox", "exclude": "fox"}, "find='fox' contradicts exclude='fox'"),
        ({"like": "IMG_1:2-1"}, "start_seconds < end_seconds"),
        ({"method": "paper"}, "cannot discover classes"),
    ],
)
def test_invalid_option_is_refused_before_analysis(options, cause, analyzed_paths):
    with pytest.raises(vcoseg.InputError, match=cause):
        discover(write_card("card", [RED]), **options)
    assert not analyzed_paths
