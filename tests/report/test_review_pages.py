"""The round trip of a review: keys in Chromium, the downloaded file, the command, and the reloaded report."""

import csv
import dataclasses

import numpy as np
from media import encode_video
from PIL import Image
from pipeline.color_method import BLUE, GREEN, RED, method_calls, write_clip
from playwright.sync_api import expect
from saved_results import VideoSpec, write_result

import vcoseg
from vcoseg.cli import run
from vcoseg.report.html import write_report
from vcoseg.report.preview import write_preview
from vcoseg.results.sources import reopen_source

__all__ = ["method_calls"]

CLASS_NAME = "</script><img src=x onerror=alert(1)> =fox"


def press_keys(page, keys):
    for key in keys.split():
        page.keyboard.press(key)


def enter_class(page, key, name):
    page.keyboard.press(key)
    page.keyboard.insert_text(name)
    page.keyboard.press("Enter")


def save_review(page, path):
    with page.expect_download() as download:
        page.keyboard.press("s")
    download.value.save_as(path)
    return str(path)


def list_tracks(result):
    return {
        video.name: [
            (video.class_names[track.class_id], [(span.start_frame, span.end_frame) for span in track.spans])
            for track in video.tracks
        ]
        for video in result.videos
    }


def test_keyboard_review_of_a_result_applies_after_a_rerun(tmp_path, page):
    out, clips = tmp_path / "out", [write_clip(tmp_path / f"{name}.mp4", RED, GREEN) for name in "abc"]
    vcoseg.common_object(clips, out=out, progress=False)
    page.goto((out / "report.html").as_uri())
    press_keys(page, "r x ArrowDown ArrowDown x ArrowUp i o")  # rejects a, and track 2 of b; marks frame 1 of track 1
    expect(page.locator("#review-target")).to_have_text("Applies to frames 1 to 1 of track 1")
    enter_class(page, "m", CLASS_NAME)
    enter_class(page, "n", "dog")
    press_keys(page, "j x z a")
    page.reload()
    expect(page.locator(".toolbar .progress")).to_have_text("3 of 3 clips reviewed · 5 edits, not saved")
    captions = page.locator(".caption").all_text_contents()
    path = save_review(page, tmp_path / "review.json")

    added = write_clip(tmp_path / "d.mp4", GREEN)  # green becomes class 1
    vcoseg.common_object([*clips, added], out=out, overwrite=True, progress=False)
    assert run(["review", str(out), path]) == 0
    assert list_tracks(vcoseg.load(out)) == {
        "a": [],
        "b": [("dog", [(0, 1), (2, 3)]), (CLASS_NAME, [(1, 2)])],
        "c": [("green", [(0, 3)]), ("dog", [(0, 3)])],
        "d": [("green", [(0, 3)])],
    }
    page.reload()
    expect(page.locator("#class option")).to_have_text(["Every class", f"{CLASS_NAME} (1)", "dog (2)", "green (2)"])
    assert page.locator(".caption").all_text_contents()[:2] == captions[:2]
    assert captions[1] == f"dog, {CLASS_NAME} · 1 track · confidence 0.90 · found 0:00.00 to 0:00.12"


def test_batch_review_starts_with_the_most_doubtful_clip_and_reaches_the_export(tmp_path, page):
    root, out = tmp_path / "clips", tmp_path / "out"
    clips = {"red square/a": (RED, BLUE), "red square/wrong": (BLUE,), "red square/b": (RED,), "blue square/c": (BLUE,)}
    for name, colors in clips.items():
        write_clip(root / f"{name}.mp4", *colors)
    vcoseg.batch("object", root, out, progress=False)
    page.goto((out / "report.html").as_uri())
    page.keyboard.press("r")
    expect(page.locator("#review-title .name")).to_have_text("red square / wrong")
    press_keys(page, "x")
    enter_class(page, "n", "sky")  # the label of c
    press_keys(page, "j ArrowDown ArrowDown x")  # the blue track of a
    assert run(["review", str(out), save_review(page, tmp_path / "batch.json")]) == 0

    page.goto((out / "blue square/report.html").as_uri())
    page.get_by_role("button", name="Rename").click()
    page.keyboard.insert_text("water")
    page.keyboard.press("Enter")
    assert run(["review", str(out), save_review(page, tmp_path / "group.json")]) == 0
    tracks = vcoseg.load_batch(out).tabulate_tracks()
    expected = [("a", "red square"), ("b", "red square"), ("c", "water")]
    assert sorted(zip(tracks["video"], tracks["class_name"], strict=True)) == expected
    with (out / "clips.csv").open(encoding="utf-8-sig") as file:
        assert next(csv.DictReader(file))["review"] == "rejected"
    page.goto((out / "report.html").as_uri())
    expect(page.locator(".row .status.reject")).to_have_text("rejected")


def test_gallery_of_many_clips_is_rendered_in_steps_and_can_be_filtered_and_sorted(tmp_path, page):
    track_ids = np.zeros((50, 8, 8), np.uint8)
    track_ids[25:30, :4] = 1
    result = write_result(tmp_path, VideoSpec(tmp_path / "a.mp4", track_ids), discover=True)
    [video] = result.videos
    tracks = (dataclasses.replace(video.tracks[0], class_id=1 + n % 2, confidence=n / 1000) for n in range(300))
    videos = tuple(dataclasses.replace(video, name=f"clip{n}", tracks=(track,)) for n, track in enumerate(tracks))
    classes = result.classes[0], dataclasses.replace(result.classes[0], id=2, name="fox")
    write_report(dataclasses.replace(result, videos=videos, classes=classes), tmp_path)
    page.goto((tmp_path / "report.html").as_uri())
    expect(page.locator("#galleries .name")).to_have_text(["object 1 150 clips", "fox 150 clips"])
    expect(page.locator(".cutout")).to_have_count(28)
    expect(page.locator(".video")).to_have_count(20)
    expect(page.locator(".caption").first).to_contain_text("found 0:01.00 to 0:01.20")
    page.select_option("#class", "fox")
    page.select_option("#sort", "confidence")
    page.get_by_role("button", name="Show more").click()
    expect(page.locator(".cutout")).to_have_count(150)
    page.locator(".cutout").first.click()
    expect(page.locator("#review-title .name")).to_have_text("clip299")


def test_action_is_a_strip_of_frames_and_a_discovery_without_masks_has_no_preview(tmp_path):
    frames = np.arange(0, 225, 25, np.uint8)[:, None, None, None] * np.ones((48, 64, 3), np.uint8)
    track_ids = np.zeros((9, 48, 64), np.uint8)
    track_ids[:, 8:40, 20:40] = 1
    spec = VideoSpec(encode_video(tmp_path / "a.mp4", frames), track_ids)
    result = dataclasses.replace(write_result(tmp_path / "out", spec, discover=True, masks=False), task="action")
    write_preview(result, result["a"], *reopen_source(result["a"], result), tmp_path / "report")
    assert sorted(path.name for path in (tmp_path / "report").rglob("*.*")) == ["class-1.jpg", "poster.jpg"]
    with Image.open(tmp_path / "report/stills/a/class-1.jpg") as strip:
        centers = [strip.getpixel((strip.width * (2 * index + 1) // 10, 80))[0] for index in range(5)]
    np.testing.assert_allclose(centers, [0, 50, 100, 150, 200], atol=4)
