import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from vcoseg.export.davis import assign_palette_indices
from vcoseg.results.schema import Span, Track


def test_davis_writes_an_indexed_png_of_track_ids_for_every_frame(pair):
    for video in pair.videos:
        paths = sorted((pair.folder / "davis" / video.name).iterdir())
        assert [path.name for path in paths] == [f"{index:05d}.png" for index in range(video.frames)]
        for path, frame in zip(paths, video.iter_frames(), strict=True):
            with Image.open(path) as image:
                assert image.mode == "P"
                assert image.getpalette()[:15] == [0, 0, 0, 128, 0, 0, 0, 128, 0, 128, 128, 0, 0, 0, 128]
                assert np.array_equal(image, frame.labels())


@given(st.integers(1, 700), st.integers(1, 254))
def test_palette_indices_are_reused_only_after_254_and_never_concurrently(track_count, span_length):
    tracks = [Track(n + 1, 1, 1, (Span(n, n + span_length, 0, 0),)) for n in range(track_count)]
    indices = list(assign_palette_indices(tracks).values())
    assert indices[:254] == list(range(1, min(track_count, 254) + 1))
    assert all(1 <= index <= 254 and index not in indices[n + 1 : n + span_length] for n, index in enumerate(indices))
