"""MegaDetector's output format, which Timelapse imports: `detections.json`."""

import itertools
import os
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from vcoseg.execution.mapping import MapFunction
from vcoseg.export.clip import Clip
from vcoseg.export.coco import get_box_xywh
from vcoseg.export.dataset import Dataset
from vcoseg.export.json_stream import write_json
from vcoseg.models.vocabulary import load_vocabulary, normalize_term
from vcoseg.results.frames import Frame
from vcoseg.version import __version__
from vcoseg.video.image_sequence import ImageSequence
from vcoseg.video.timecode import estimate_frame_rate

type _Entry = dict[str, Any]

_DETECTION_IDS = {"animal": "1", "person": "2", "vehicle": "3", "other": "4"}
_SECTION_CATEGORIES = {"person": "person", "vehicle": "vehicle"} | dict.fromkeys(("object", "parts"), "other")


def write(dataset: Dataset, directory: Path, parallel_map: MapFunction) -> None:
    videos = [*(clip.video for clip in dataset.clips), *dataset.unreadable_videos]
    root = _find_common_directory([Path(video.path) for video in videos if video.path])
    # Timelapse refuses a file in which a classification has the name of a detection category.
    names = {index: name for index, name in enumerate(dataset.categories, start=1) if name not in _DETECTION_IDS}
    categories = {
        index: _DETECTION_IDS[_get_detection_category(name)] for index, name in enumerate(dataset.categories, start=1)
    }
    entries = itertools.chain(
        (entry for path, clips in _group_by_file(dataset) for entry in _iter_entries(path, clips, categories, names)),
        (
            {"file": Path(video.path or video.name), "failure": "; ".join(video.warnings), "detections": None}
            for video in dataset.unreadable_videos
        ),
    )

    def format_path(path: Path) -> str:
        return (path.relative_to(root) if root and path.is_absolute() else path).as_posix()

    # Every exported track is a positive, so the recommended thresholds hide none.
    confidences = (track.confidence for clip in dataset.clips for track in clip.tracks.values())
    threshold = max(round(min(confidences, default=0.2) - 0.01, 2), 0.01)
    info = {
        "format_version": "1.6",
        "detector": f"vcoseg {__version__}",
        "base_directory": root and str(root),
        "detector_metadata": {"typical_detection_threshold": threshold, "conservative_detection_threshold": threshold},
        "classifier_metadata": {"typical_classification_threshold": threshold},
    }
    content = {
        "info": info,
        "detection_categories": {identifier: name for name, identifier in _DETECTION_IDS.items()},
        "classification_categories": {str(index): name for index, name in names.items()},
        "images": (entry | {"file": format_path(entry["file"])} for entry in entries),
    }
    write_json(directory / "detections.json", content)


def _group_by_file(dataset: Dataset) -> Iterator[tuple[Path, list[Clip]]]:
    """Yield each file with its clips, which are several if a batch lists several of its time ranges."""
    groups: defaultdict[str, defaultdict[str, list[Clip]]] = defaultdict(lambda: defaultdict(list))
    for clip in dataset.clips:
        groups[clip.video.path or clip.name][clip.fingerprint].append(clip)
    for path, versions in groups.items():
        for fingerprint, clips in versions.items():
            # A reused card has a new clip at an old path, which must not receive the old clip's detections.
            source = clips[0].try_open_source() if len(versions) > 1 else None
            is_current = len(versions) == 1 or (source is not None and source.fingerprint == fingerprint)
            yield Path(path if is_current else f"{path}.replaced-{fingerprint[:8]}"), clips


def _iter_entries(
    path: Path, clips: Sequence[Clip], categories: Mapping[int, str], names: Mapping[int, str]
) -> Iterator[_Entry]:
    """Yield the entry of a video, or one for each image of a frame directory. The mappings are by category id."""
    timeline, source = clips[0].read_timeline(), clips[0].try_open_source() if path.is_dir() else None
    files = source.files if isinstance(source, ImageSequence) and source.fingerprint == clips[0].fingerprint else ()
    detections: dict[int, list[_Entry]] = {}
    for clip in clips:
        analyzed = timeline.slice_seconds(*clip.range_seconds)
        indices = _sample_frames(clip, analyzed.seconds[:-1], analyzed.first_frame)
        for frame in itertools.islice(clip.iter_frames(), analyzed.first_frame + analyzed.frame_count):
            if frame.index in indices or (files and frame.index >= analyzed.first_frame):
                found = list(_iter_detections(clip, frame, categories, names))
                detections[frame.index] = max(detections.get(frame.index, []), found, key=len)
    if files:
        yield from ({"file": files[index], "detections": detections[index]} for index in sorted(detections))
        return
    rate = estimate_frame_rate(timeline.seconds)  # Timelapse converts frame numbers to times with it
    yield {
        "file": path,
        "frame_rate": float(rate.fps) if rate.is_constant else timeline.frame_count / float(timeline.seconds[-1]),
        "frames_processed": sorted(detections),
        "detections": [item | {"frame_number": index} for index in sorted(detections) for item in detections[index]],
    }


def _iter_detections(
    clip: Clip, frame: Frame, categories: Mapping[int, str], names: Mapping[int, str]
) -> Iterator[_Entry]:
    for instance in frame.instances:
        track, box = clip.tracks[instance.track_id], np.divide(get_box_xywh(instance), frame.size_wh * 2)
        detection = {"category": categories[track.class_id], "conf": float(track.confidence)}
        classification = {"classifications": [[str(track.class_id), track.confidence]]}
        yield detection | {"bbox": box.round(5).tolist()} | (classification if track.class_id in names else {})


def _find_common_directory(paths: list[Path]) -> Path | None:
    """Return the deepest directory that contains all `paths`; `None` if there are none, or on several drives."""
    parents = [path.parent for path in paths]
    return Path(os.path.commonpath(parents)) if len({parent.anchor for parent in parents}) == 1 else None


def _get_detection_category(class_name: str) -> str:
    """Return the category of the vocabulary's section for a class, or `animal` for a name that it lacks."""
    if class_name in _DETECTION_IDS:
        return class_name
    vocabulary = load_vocabulary()
    term_index = vocabulary.term_indices.get(normalize_term(class_name.rstrip("0123456789 ")))
    if term_index is None:
        return "animal"
    class_index = np.searchsorted(vocabulary.class_starts, term_index, "right") - 1
    return _SECTION_CATEGORIES.get(vocabulary.sections[class_index], "animal")


def _sample_frames(clip: Clip, seconds: np.ndarray, first_frame: int) -> set[int]:
    """Return the first analyzed frame of each second, and the middle frame of each span, so that no track is missed."""
    indices = np.unique(seconds.astype(int), return_index=True)[1] + first_frame
    middles = ((span.start_frame + span.end_frame) // 2 for track in clip.tracks.values() for span in track.spans)
    return {*indices.tolist(), *middles}
