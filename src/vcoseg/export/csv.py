"""CSV: `tracks.csv`, with a row for each track and frame."""

from pathlib import Path

from vcoseg.execution.mapping import MapFunction
from vcoseg.export.dataset import Dataset
from vcoseg.io.tables import write_table

_COLUMNS = (
    *("video", "label", "track", "frame", "seconds"),
    *("x0", "y0", "x1", "y1", "centroid_x", "centroid_y", "area", "confidence"),
)


def write(dataset: Dataset, directory: Path, parallel_map: MapFunction) -> None:
    rows = (
        (
            *(clip.name, dataset.get_label(clip.tracks[instance.track_id]), instance.track_id),
            *(frame.index, frame.seconds, *instance.box_xyxy),
            *(*(round(value, 2) for value in instance.centroid_xy), instance.area, instance.confidence),
        )
        for clip in dataset.clips
        for frame in clip.iter_frames()
        for instance in frame.instances
    )
    write_table(directory / "tracks.csv", _COLUMNS, rows)
