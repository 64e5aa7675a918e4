"""A file of more than a minute is indexed by its packets, and only the ends of it are decoded for that."""

import av
import numpy as np
import pytest
from media import encode_video, make_numbered_frames, read_frame_number

from vcoseg.video.decoder import VideoFile
from vcoseg.video.sampling import sample_frames

FRAME_COUNT, PERIOD = 1700, 50


@pytest.fixture
def path(tmp_path):
    frames = np.tile(make_numbered_frames(PERIOD), (FRAME_COUNT // PERIOD, 1, 1, 1))
    options = {"crf": "8", "g": str(PERIOD), "preset": "veryfast"}
    return encode_video(tmp_path / "long.mp4", frames, options=options, container_options={"movflags": "faststart"})


def test_samples_are_the_frames_that_their_indices_name(path):
    source, errors = VideoFile.open(path), []
    samples = dict(sample_frames(source, source.read_timeline().slice_frames(730, 900), source.size_wh, 0.32, errors))
    assert [read_frame_number(rgb) for rgb in samples.values()] == [index % PERIOD for index in samples]
    assert np.diff([729, *samples, 900]).max() <= 12
    assert errors == []


def test_damaged_packet_shifts_no_other_frame_and_is_reported(path):
    with av.open(path) as container:
        packet = [packet for packet in container.demux() if packet.size][820]
    with path.open("r+b") as file:
        file.seek(packet.pos)
        file.write(b"\xff" * packet.size)
    source, errors = VideoFile.open(path), []
    timeline = source.read_timeline()
    numbers = [read_frame_number(rgb) for rgb in source.read(timeline.slice_frames(800, 900), source.size_wh)]
    assert (timeline.frame_count, numbers[:15], numbers[50:]) == (FRAME_COUNT, [*range(15)], [*range(50)])
    list(sample_frames(source, timeline, source.size_wh, 0.32, errors))
    assert errors


def test_truncated_file_has_only_its_readable_frames_and_a_warning(path):
    path.write_bytes(path.read_bytes()[: -path.stat().st_size // 20])
    source = VideoFile.open(path)
    timeline = source.read_timeline()
    assert 1500 < timeline.frame_count < FRAME_COUNT
    assert "cut short" in timeline.warnings[0]
    assert len(list(source.read(timeline, (32, 32)))) == timeline.frame_count
