"""The HTML reports, opened from disk in Chromium."""

import re
import shlex
import shutil

import pytest
from playwright.sync_api import expect

import vcoseg
from vcoseg.report.batch_html import write_batch_report
from vcoseg.results.batch_table import BatchManifest, Row

NAME = "<img src=x onerror=alert(1)> & #1 'a' \"b\" %20"


@pytest.fixture(scope="module")
def batch(clips, tmp_path_factory):
    root = tmp_path_factory.mktemp("pages")
    (root / NAME).mkdir()
    shutil.copy(clips["meadow"], root / NAME / f"{NAME}.mp4")
    return vcoseg.batch("object", root, root / "out", progress=False)


def test_batch_row_links_to_a_player_that_seeks_and_gives_hints(batch, page):
    page.goto((batch.folder / "report.html").as_uri())
    expect(page.locator("h1")).to_have_text("No clip could be checked.")
    expect(page.locator(".row .label")).to_have_text(NAME)
    expect(page.locator(".row img")).not_to_have_js_property("naturalWidth", 0)
    page.click(".row")
    expect(page.locator(".video.is-target .name")).to_have_text(NAME)
    expect(page.locator(".cutout")).not_to_have_js_property("naturalWidth", 0)

    timeline = page.locator(".timeline")
    timeline.click(position={"x": timeline.bounding_box()["width"] * 9.5 / 36, "y": 10})
    expect(page.locator(".position")).to_contain_text("frame 9")
    expect(page.locator(".video video")).to_have_js_property("duration", 1.44)

    box = page.locator(".video video").bounding_box()
    for fraction, press in ((0.25, page.mouse.down), (0.75, page.mouse.up)):
        page.mouse.move(box["x"] + fraction * box["width"], box["y"] + fraction * box["height"])
        press()
    selected, rejected = (
        shlex.split(page.locator(f"{selector} code").first.text_content()) for selector in (".selection", ".candidate")
    )
    hint = vcoseg.Hint.parse(selected[0].removeprefix("--like="))
    assert (hint.video, hint.frame) == (NAME, 9)
    assert hint.box_xyxy == pytest.approx((128, 72, 384, 216), abs=2)
    candidate = batch.result(NAME).videos[0].passed_over[0]
    assert rejected == [f"--like={vcoseg.Hint(NAME, candidate.frame, candidate.box_xyxy)}"]

    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_large_batch_report_is_paginated_and_searchable(tmp_path, page):
    rows = tuple(Row("dog", f"clip{n}", "", None, "found", 0.1, 0.9, 0, 1, 1, "") for n in range(20_000))
    write_batch_report(BatchManifest("object", "", (), rows), tmp_path, tmp_path)
    page.goto((tmp_path / "report.html").as_uri())
    page.click("#next")
    expect(page.locator(".row")).to_have_count(50)
    expect(page.locator(".row .name").first).to_have_text("clip50")
    page.fill("#search", "clip19999")
    expect(page.locator(".row")).to_have_count(1)


def test_batch_report_shows_an_unchecked_clip_without_a_doubt(tmp_path, page):
    row = Row("car", "bear", "", None, "unchecked", None, 0.9, 0, 1, 1, "")
    write_batch_report(BatchManifest("object", "", (), (row,)), tmp_path, tmp_path)
    page.goto((tmp_path / "report.html").as_uri())
    expect(page.locator("h1")).to_have_text("No clip could be checked.")
    expect(page.locator(".subtitle")).to_contain_text("1 clip unchecked")
    page.select_option("#status", "unchecked")
    expect(page.locator(".row .status")).to_have_text("unchecked")
    expect(page.locator(".row meter")).to_have_count(0)


def test_notebook_html_escapes_names_and_embeds_the_poster(batch):
    html = batch.result(NAME)._repr_html_()
    assert re.search(r"Found the main object: (toy )?car\.", html)
    assert "&lt;img src=x" in html
    assert html.count("<img") == html.count("data:image/jpeg") == 1


def test_report_false_writes_no_report_files(clips, tmp_path):
    vcoseg.common_object(clips["meadow"], out=tmp_path, report=False, end=0.2, progress=False)
    assert sorted(path.name for path in tmp_path.glob("[!.]*")) == ["embeddings.npz", "masks", "result.json"]
