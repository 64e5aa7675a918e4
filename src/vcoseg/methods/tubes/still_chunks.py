"""A still chunk is analyzed and segmented in its first frame alone, which then stands for all of its frames."""

import dataclasses

import numpy as np

from vcoseg.detection.detector import DetectorParameters, detect_boxes
from vcoseg.methods.base import Arrays
from vcoseg.methods.tubes.storage import StoredTracklet
from vcoseg.models.loader import Models
from vcoseg.motion.change import ChangeParameters, find_still_ranges
from vcoseg.ops.boxes import crop
from vcoseg.ops.images import limit_to_area
from vcoseg.tracking.tracklets import TRACKLET_DTYPE
from vcoseg.video.chunks import Chunk
from vcoseg.video.sampling import sample_frames

_SUBJECT_DETECTOR = DetectorParameters(is_animate_only=True)


def scan_block(block: Chunk, models: Models, parameters: ChangeParameters) -> Arrays:
    """Return the half-open `still_ranges` of frames in a long chunk, and whether it `is_damaged`."""
    source, timeline, errors = block.source, block.timeline, list[str]()
    size_wh = limit_to_area(source.size_wh, parameters.pixel_count)
    samples = dict(sample_frames(source, timeline, size_wh, parameters.sample_seconds, errors))
    frames = np.array(list(samples), int)
    seconds = timeline.seconds[frames - block.start_frame]

    def find_subjects(index: int) -> np.ndarray:
        frame, input_size = int(frames[index]), _SUBJECT_DETECTOR.get_input_size(source.size_wh)
        [found] = detect_boxes(
            [*block.read(frame, frame + 1, (0, 0, *source.size_wh), input_size)], models.owlvit, _SUBJECT_DETECTOR
        )
        mask = np.zeros(size_wh[::-1], bool)
        for box in found.predictions.boxes[found.scores >= _SUBJECT_DETECTOR.min_score] * (size_wh * 2):
            crop(mask, tuple(box.round().astype(int)))[:] = True
        return mask

    ranges = []
    for first, last in find_still_ranges(list(samples.values()), seconds, find_subjects, parameters) if samples else ():
        # What changes may do so faintly at first. The ends of the block are no change.
        start_seconds = seconds[first] + parameters.margin_seconds * (first > 0)
        end_seconds = seconds[last] - parameters.margin_seconds if last < len(frames) - 1 else timeline.seconds[-1]
        still = timeline.slice_seconds(start_seconds, end_seconds)
        ranges.append((still.first_frame, min(still.first_frame + still.frame_count, block.end_frame)))
    return {"still_ranges": np.array(ranges, int).reshape(-1, 2), "is_damaged": np.array(bool(errors))}


def get_first_frame_chunk(chunk: Chunk) -> Chunk:
    start = chunk.start_frame
    return dataclasses.replace(chunk, timeline=chunk.timeline.slice_frames(start, start + 1), end_frame=start + 1)


def extend_still_tracklet(tracklet: StoredTracklet, chunk: Chunk) -> StoredTracklet:
    """Extend a tracklet of a still chunk's first frame to all of `chunk.timeline`."""
    record, arrays, frame_count = np.array(tracklet.record, TRACKLET_DTYPE), tracklet.arrays, chunk.timeline.frame_count
    record["shot_end_frame"] = record["end_frame"] = chunk.start_frame + frame_count
    record["visible_seconds"], record["temporal_correlation"] = np.ptp(chunk.timeline.seconds), 1
    repeated = {name: arrays[name].repeat(2, axis=0) for name in ("logits", "predicted_ious")}
    repeated |= {
        "keyframes": np.add(chunk.start_frame, [0, frame_count - 1]),
        "boxes": arrays["boxes"].repeat(frame_count, axis=0),
    }
    return StoredTracklet(record.item(), tracklet.embeddings, {**arrays, **repeated})
