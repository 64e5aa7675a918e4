"""Which frames the training formats include, their splits, and their accuracy on small objects."""

import json
from pathlib import Path

import numpy as np
import pytest
import yaml
from media import encode_video, make_numbered_frames, read_frame_number
from PIL import Image
from pycocotools import mask as coco_mask
from pycocotools.coco import COCO
from saved_results import VideoSpec, write_result

pytestmark = pytest.mark.filterwarnings("ignore:__array__ implementation:DeprecationWarning")  # in pycocotools

SHAPE = FRAME_COUNT, HEIGHT, WIDTH = 10, 64, 96


def write_source(directory, name, seed=0):
    frames = make_numbered_frames(FRAME_COUNT, WIDTH, HEIGHT)
    frames[:, 20:40, :20] = np.random.default_rng(seed).integers(256, size=3)
    return encode_video(directory / f"{name}.mp4", frames)


def make_disk_track():
    """Return track ids with a disk 13 pixels in diameter in every frame."""
    y, x = np.indices((HEIGHT, WIDTH))
    return np.stack([np.hypot(x - 20 - index, y - 30) < 6.5 for index in range(FRAME_COUNT)]).astype(np.uint8)


@pytest.fixture(scope="module")
def filtered(tmp_path_factory):
    """Frames 1 to 8 were analyzed. Track 1 is in frames 2, 3 and 7, and track 2, which is filtered out, in 5."""
    directory = tmp_path_factory.mktemp("filtered")
    track_ids = make_disk_track() * np.uint8([0, 0, 1, 1, 0, 2, 0, 1, 0, 0])[:, None, None]
    result = write_result(
        directory / "out",
        VideoSpec(write_source(directory, "empty", 1), np.zeros(SHAPE, np.uint8)),
        VideoSpec(write_source(directory, "found", 2), track_ids, (0.9, 0.2)),
        VideoSpec(write_source(directory, "weak", 3), track_ids, (0.2, 0.2)),
        start=0.04,
        end=0.36,
    )
    result.export(["coco", "ytvis", "yolo"], min_confidence=0.5)
    return result


@pytest.mark.parametrize("export_format", ["coco", "ytvis", "yolo"])
def test_training_formats_omit_empty_videos_and_unanalyzed_or_filtered_frames(filtered, export_format):
    paths = sorted((filtered.folder / export_format).rglob("*.jpg"))
    assert all("found" in str(path.relative_to(filtered.folder)) for path in paths)
    assert [int(path.stem[-5:]) for path in paths] == [1, 2, 3, 4, 6, 7, 8]
    for path in paths:
        with Image.open(path) as image:
            assert read_frame_number(np.asarray(image)) == int(path.stem[-5:])


def test_ytvis_annotations_are_aligned_with_the_remaining_frames(filtered):
    content = json.loads((filtered.folder / "ytvis/annotations.json").read_text())
    [video], [annotation] = content["videos"], content["annotations"]
    assert (video["id"], video["length"], annotation["video_id"]) == (2, 7, 2)
    assert video["file_names"] == [f"found/{index:05d}.jpg" for index in (1, 2, 3, 4, 6, 7, 8)]
    assert annotation["bboxes"] == [None, [16, 24, 13, 13], [17, 24, 13, 13], None, None, [21, 24, 13, 13], None]
    for key in ("segmentations", "areas"):
        assert [value is None for value in annotation[key]] == [box is None for box in annotation["bboxes"]]


def test_ytvis_results_are_aligned_with_the_source_frames(filtered):
    [prediction] = json.loads((filtered.folder / "ytvis/results.json").read_text())
    assert (prediction["video_id"], len(prediction["segmentations"])) == (2, FRAME_COUNT)
    assert [index for index, rle in enumerate(prediction["segmentations"]) if rle] == [2, 3, 7]


def test_polygons_of_a_13_pixel_object_are_exact(tmp_path):
    track_ids = make_disk_track()
    result = write_result(tmp_path / "out", VideoSpec(write_source(tmp_path, "disk"), track_ids))
    coco_directory, yolo_directory = result.export(["coco", "yolo"], polygons=True, images=False)
    coco = COCO(coco_directory / "annotations.json")
    assert np.array_equal([coco.annToMask(annotation) for annotation in coco.anns.values()], track_ids)
    paths = sorted(yolo_directory.glob("labels/*/*.txt"))
    for index, (path, mask) in enumerate(zip(paths, track_ids, strict=True)):
        polygon = np.loadtxt(path)[1:].reshape(-1, 2) * (WIDTH, HEIGHT)
        assert [*polygon.min(0), *polygon.max(0)] == pytest.approx([14 + index, 24, 27 + index, 37], abs=1e-3)
        [rle] = coco_mask.frPyObjects([polygon.ravel().tolist()], HEIGHT, WIDTH)
        assert np.array_equal(coco_mask.decode(rle), mask)


def list_split_clips(yolo_directory):
    """Return the names of the clips that a trainer finds in `train` and in `val`."""
    config = yaml.safe_load((yolo_directory / "data.yaml").read_text())
    return [
        {Path(path).stem[:-6] for path in (yolo_directory / config[split]).glob("*.jpg")} for split in ("train", "val")
    ]


def test_yolo_with_one_clip_has_no_validation_images_and_warns(tmp_path, caplog):
    [directory] = write_result(tmp_path / "out", VideoSpec(write_source(tmp_path, "a"), make_disk_track())).export(
        "yolo"
    )
    assert list_split_clips(directory) == [{"a"}, set()]
    assert "images/val is empty: 0 of 1 clips" in caplog.text
    assert "# images/val is empty" in (directory / "data.yaml").read_text()


def test_yolo_with_several_clips_has_disjoint_splits_and_no_warning(tmp_path, caplog):
    names = "abcde"
    videos = (VideoSpec(write_source(tmp_path, name, seed), make_disk_track()) for seed, name in enumerate(names))
    train, val = list_split_clips(*write_result(tmp_path / "out", *videos).export("yolo"))
    assert (len(val), train) == (1, set(names) - val)
    assert "is empty" not in caplog.text
