import numpy as np
import pytest
from media import make_car, render_clip

from vcoseg.motion.preprocessing import PreprocessingParameters, crop_shot, preprocess_chunk
from vcoseg.video.chunks import split_into_chunks
from vcoseg.video.inputs import open_inputs

SIZE = (256, 176)
BAR_PIXELS = 16


@pytest.fixture(scope="module")
def chunk():
    """A letterboxed clip of 30 frames, with a dissolve from frame 10 to frame 20."""
    options = {"frames": 30, "size_wh": (SIZE[0], SIZE[1] - 2 * BAR_PIXELS)}
    first = render_clip("meadow", make_car((0, 0.3, 0.6), (1, 0.6, 0.6)), **options)[0]
    second = render_clip("desert", seed=1, **options)[0]
    weights = ((np.arange(30) - 10) / 10).clip(0, 1)[:, None, None, None]
    frames = ((1 - weights) * first + weights * second).astype(np.uint8)
    [source] = open_inputs([np.pad(frames, ((0, 0), (BAR_PIXELS, BAR_PIXELS), (0, 0), (0, 0)))], 25).values()
    return split_into_chunks(source, source.read_timeline(), 5)[0]


@pytest.mark.parametrize(
    "parameters",
    [PreprocessingParameters(flow_pixels=160 * 90), PreprocessingParameters(finest_scale=0, letterbox_inset_pixels=0)],
)
def test_preprocess_chunk_splits_a_letterboxed_clip_at_a_dissolve(chunk, parameters):
    shots = preprocess_chunk(chunk, SIZE, parameters, keep_frames=False).shots
    boundary = shots[0][1]
    assert shots == [(0, boundary), (boundary, 30)]
    assert boundary == pytest.approx(15, abs=1)


def test_crop_shot_returns_the_frames_and_flows_inside_the_letterbox(chunk):
    preprocessed = preprocess_chunk(chunk, SIZE, PreprocessingParameters())
    shot = crop_shot(chunk, preprocessed, (20, 30), lambda size_wh: size_wh)
    assert (shot.start_frame, shot.content_box_xyxy) == (20, (0, BAR_PIXELS, SIZE[0], SIZE[1] - BAR_PIXELS))
    assert np.array_equal(shot.frames, np.array(preprocessed.frames)[20:, BAR_PIXELS:-BAR_PIXELS])
    assert np.array_equal(shot.flows, np.array(preprocessed.flows)[20:, BAR_PIXELS:-BAR_PIXELS])
    assert shot.seconds == pytest.approx(np.arange(20, 31) / 25)
