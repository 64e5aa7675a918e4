"""MOTChallenge: `<video>.txt` as a tracker's output, and `<video>/` as a sequence with ground truth.

Frame numbers and box origins start at 1.
"""

from pathlib import Path

from vcoseg.execution.mapping import MapFunction
from vcoseg.export.clip import Clip
from vcoseg.export.coco import get_box_xywh
from vcoseg.export.dataset import Dataset
from vcoseg.io.text import escape_control_characters
from vcoseg.video.timecode import estimate_frame_rate


def write(dataset: Dataset, directory: Path, parallel_map: MapFunction) -> None:
    labels = "".join(f"{escape_control_characters(name)}\n" for name in dataset.categories)
    for clip in dataset.clips:
        sequence_directory = directory / clip.name
        (sequence_directory / "gt").mkdir(parents=True)
        (sequence_directory / "gt/labels.txt").write_text(labels, encoding="utf-8")
        (sequence_directory / "seqinfo.ini").write_text(_format_sequence_info(clip), encoding="utf-8")
        with (
            (directory / f"{clip.name}.txt").open("w", encoding="ascii") as predictions,
            (sequence_directory / "gt/gt.txt").open("w", encoding="ascii") as ground_truth,
        ):
            for frame in clip.iter_frames():
                for instance in frame.instances:
                    left, top, width, height = get_box_xywh(instance)
                    row = f"{frame.index + 1},{instance.track_id},{left + 1},{top + 1},{width},{height}"
                    predictions.write(f"{row},{instance.confidence},-1,-1,-1\n")
                    ground_truth.write(f"{row},1,{clip.tracks[instance.track_id].class_id},1\n")


def _format_sequence_info(clip: Clip) -> str:
    """CVAT requires exactly these keys, and an integer rate."""
    fields = {
        "name": escape_control_characters(clip.name),
        "imDir": "img1",
        "frameRate": max(round(estimate_frame_rate(clip.read_timeline().seconds).fps), 1),
        "seqLength": clip.video.frames,
        "imWidth": clip.video.width,
        "imHeight": clip.video.height,
        "imExt": ".jpg",
    }
    return "[Sequence]\n" + "".join(f"{key}={value}\n" for key, value in fields.items())
