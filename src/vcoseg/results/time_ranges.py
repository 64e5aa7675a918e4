"""The time range that a run analyzes in each video."""

import math
from collections.abc import Mapping
from typing import Any


def get_video_range(options: Mapping[str, Any], video_name: str) -> tuple[float, float]:
    """Return the half-open range in seconds: the video's entry of the option `ranges`, within `start` and `end`."""
    bounds = (options.get("start"), options.get("end")), options.get("ranges", {}).get(video_name, (None, None))
    return max(float(start or 0) for start, _ in bounds), min(math.inf if end is None else end for _, end in bounds)
