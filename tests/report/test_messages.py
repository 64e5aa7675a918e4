import numpy as np
import pytest
from saved_results import VideoSpec, write_result

from vcoseg.report.messages import format_full_summary, format_spans
from vcoseg.results.schema import Span


@pytest.mark.parametrize(
    ("likeness", "video_count", "cause"),
    [
        (0.2, 1, "their likeness is 0.20; 0.35 is required"),
        (0.5, 2, "they match, but in 2 of 5 videos; 3 are required"),
        (0.5, 3, "they match, but too briefly or too weakly to form a class"),
        (0.5, None, "they match, but too briefly or in too few of the 5 videos"),
    ],
)
def test_summary_with_nothing_in_common_gives_the_cause(tmp_path, likeness, video_count, cause):
    candidates = [{"frame": frame, "box_xyxy": [0, 0, 4, 4], "score": 0.5} for frame in (0, 1)]
    match = {"videos": ["a", "b"], "candidates": candidates, "likeness": likeness, "needed_likeness": 0.35}
    match |= {"video_count": video_count, "needed_video_count": 3} if video_count else {}
    videos = (VideoSpec(tmp_path / f"{name}.mp4", np.zeros((2, 8, 8), np.uint8)) for name in "abcde")
    summary = format_full_summary(write_result(tmp_path, *videos, closest_match=match))
    assert summary == f"Nothing in common. The closest were a (frame 0) and b (frame 1): {cause}."


def test_format_spans_lists_three_and_counts_the_rest():
    spans = [Span(0, 0, start, start + 9.999) for start in (0, 50, 3600, 3700, 3800)]
    assert format_spans(spans) == "0:00.00-0:10.00, 0:50.00-1:00.00, 60:00.00-60:10.00 and 2 more"
