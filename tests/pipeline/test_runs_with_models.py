"""Whole runs of the real methods: determinism, time ranges, signals and memory."""

import gc
import multiprocessing
import signal
import subprocess
import sys
import time
import tracemalloc
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import av
import numpy as np
import pytest
from media import compute_iou, make_car, make_hop_path, make_walker, read_frames_files, render_clip, stack_masks

import vcoseg


def test_masks_do_not_depend_on_input_order_or_worker_count(pair, clips):
    swapped = vcoseg.common_object([clips["desert"], clips["meadow"]], workers=1, progress=False)
    assert [video.name for video in swapped.videos] == ["desert", "meadow"]
    assert read_frames_files(swapped) == read_frames_files(pair)


def test_spawned_processes_compute_the_same_masks(pair, clips):
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as executor:
        result = vcoseg.common_object(
            [clips["meadow"], clips["desert"]], executor=executor, export="coco", progress=False
        )
    assert read_frames_files(result) == read_frames_files(pair)


@pytest.mark.skipif(sys.platform == "win32", reason="it sends POSIX signals")
def test_killed_and_interrupted_run_resumes_to_the_same_masks(pair, clips, tmp_path):
    command = [sys.executable, "-m", "vcoseg", "object", clips["meadow"], clips["desert"], "--workers=1"]
    command += ["-o", tmp_path]
    cached_files = []
    for signal_number, pattern, exit_code in (
        (signal.SIGKILL, "*.analysis.npz", -9),
        (signal.SIGINT, "vcoseg-work/*.segmentation.npz", 130),
    ):
        # A shell's background job, which pytest may be, inherits an ignored SIGINT.
        reset_sigint = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
        with subprocess.Popen(command, stderr=subprocess.DEVNULL, preexec_fn=reset_sigint) as child:
            while not (paths := list(tmp_path.glob(f".cache/{pattern}"))) and child.poll() is None:
                time.sleep(0.005)
            child.send_signal(signal_number)
        assert child.returncode == exit_code
        assert not (tmp_path / "result.json").exists()
        cached_files.append((paths[0], paths[0].stat().st_mtime_ns))
    subprocess.run(command, check=True, capture_output=True)
    assert read_frames_files(vcoseg.load(tmp_path)) == read_frames_files(pair)
    assert cached_files[0][0].stat().st_mtime_ns == cached_files[0][1]
    assert not list(tmp_path.rglob("*.partial*"))


@pytest.mark.parametrize(("task", "method"), [("object", "tubes"), ("object", "paper"), ("action", "paper")])
def test_start_and_end_limit_the_work_and_keep_the_source_times(task, method):
    car, walker = make_car((0, 0.2, 0.6), (1, 0.8, 0.6)), make_walker((200, 60, 130), make_hop_path(0.5, 5))
    arrays = [
        render_clip(landscape, car if task == "object" else walker, frames=50, size_wh=(256, 144), pan=0)[0]
        for landscape in ("meadow", "desert")
    ]
    run_task = partial(getattr(vcoseg, f"common_{task}"), method=method, progress=False)
    video = run_task(arrays, start=0.6, end=1.4).videos[0]
    assert video.frames == 50
    assert [(s.start_frame, s.end_frame, s.start_seconds, s.end_seconds) for s in video.spans] == [(15, 35, 0.6, 1.4)]
    trimmed = run_task([array[15:35] for array in arrays]).videos[0]
    assert compute_iou(stack_masks(video)[15:35], stack_masks(trimmed)) > 0.99
    with pytest.raises(vcoseg.InputError, match=r"(?s)video0: it lasts 2.00 seconds.*video1"):
        run_task(arrays, start=3)


def test_result_without_masks_has_spans_and_boxes(pair, clips):
    video = vcoseg.common_object([clips["meadow"], clips["desert"]], masks=False, progress=False).videos[0]
    assert video.spans == pair.videos[0].spans
    expected_box = pair.videos[0].frame(10).instances[0].box_xyxy
    assert video.frame(10).instances[0].box_xyxy == pytest.approx(expected_box, abs=12)
    with pytest.raises(vcoseg.InputError, match="masks=False"):
        video.mask(10)


def test_run_leaves_no_frames_in_reference_cycles(clips):
    gc.collect()
    gc.disable()
    tracemalloc.start()
    try:
        vcoseg.common_object(clips["meadow"], progress=False)
        byte_count = tracemalloc.get_traced_memory()[0]
        gc.collect()
        assert byte_count - tracemalloc.get_traced_memory()[0] < 2_000_000  # one shot's frames are 16 MB
    finally:
        tracemalloc.stop()
        gc.enable()


def test_preview_is_downscaled_and_dims_the_background(pair, clips):
    with av.open(str(pair.folder / "previews" / "meadow.mp4")) as preview, av.open(str(clips["meadow"])) as clip:
        previews = [frame.to_ndarray(format="gray", width=512, height=288) for frame in preview.decode()]
        originals = [frame.to_ndarray(format="gray") for frame in clip.decode()]
        assert preview.streams.video[0].codec_context.width < 512
    mask = pair.videos[0].mask(20)
    assert len(previews) == 36
    assert np.mean(previews[20][~mask]) < 0.7 * np.mean(originals[20][~mask])
    assert np.mean(previews[20][mask]) > 0.9 * np.mean(originals[20][mask])
