"""YOLO detection: the layout of `yolo`, with a box for each instance."""

from pathlib import Path

import numpy as np

from vcoseg.execution.mapping import MapFunction
from vcoseg.export.dataset import Dataset
from vcoseg.export.yolo import write_yolo_dataset
from vcoseg.results.frames import Instance


def write(dataset: Dataset, directory: Path, parallel_map: MapFunction) -> None:
    write_yolo_dataset(dataset, directory, _get_center_and_size, parallel_map)


def _get_center_and_size(instance: Instance) -> np.ndarray:
    x0, y0, x1, y1 = instance.box_xyxy
    return np.array([[(x0 + x1) / 2, (y0 + y1) / 2], [x1 - x0, y1 - y0]])
