"""Time a warm process on a GPU beside SAM 2.1 tiny on the same GPU, and score both.

    python benchmarks/gpu.py CLIP... --models DIR --truth DIR

Each clip is one `common_object` call, from its file to a saved result with masks and no report. The calls run
concurrently and share their workers. The first pass, which loads the models, is reported separately.

SAM 2 tracks from the true box in the first frame, through transformers, in the faster of two precisions. Its start-up,
decoding and output are not timed. A clip without ground truth gets a central box, and counts only for speed.
"""

import argparse
import functools
import itertools
import multiprocessing
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import av
import numpy as np
from common import compute_mean_iou, load_true_masks

import vcoseg
from vcoseg.execution.thread_pool import get_default_worker_count, open_thread_pool
from vcoseg.models.download import locate_weights
from vcoseg.models.registry import SAM2
from vcoseg.ops.masks import mask_to_box

SAM_SIDE_PIXELS = 1024
BARRIER_TIMEOUT_SECONDS = 600


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("clips", nargs="+", type=Path)
    parser.add_argument("--models", type=Path, help="as for vcoseg's --models; by default, the downloaded weights")
    parser.add_argument("--truth", type=Path, help="holds STEM.truth.npz, with boolean `masks` of shape (T, H, W)")
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--quality", nargs="*", default=["balanced", "best"])
    parser.add_argument("--workers", type=int, default=get_default_worker_count(), help="per process")
    parser.add_argument("--processes", type=int, default=1, help="divide the clips among processes that share the GPU")
    parser.add_argument("--sequential", action="store_true", help="start each call when the previous one has returned")
    parser.add_argument("--passes", type=int, default=3, help="warm passes, of which the median is reported")
    parser.add_argument("--no-peer", action="store_true", help="skip SAM 2")
    return parser.parse_args()


def load_truths(clips, directory):
    paths = {clip: directory / f"{clip.stem}.truth.npz" for clip in clips} if directory else {}
    return {clip: load_true_masks(path) for clip, path in paths.items() if path.exists()}


def format_iou(ious):
    return f"IoU {np.mean(ious):.3f} on {len(ious)} clips" if ious else "no ground truth"


def stack_masks(video):
    return np.stack([video.mask(index) for index in range(video.frames)])


def run_passes(arguments, quality, barrier, clips):
    """Return each pass's seconds, the frame count, and the IoUs of the last pass."""
    options = {"models": arguments.models, "device": arguments.device, "quality": quality}
    seconds = []
    with (
        tempfile.TemporaryDirectory() as directory,
        open_thread_pool(arguments.workers) as executor,
        ThreadPoolExecutor(1 if arguments.sequential else len(clips)) as callers,
    ):

        def segment_clip(clip):
            out = tempfile.mkdtemp(dir=directory)  # empty, so that nothing is cached
            return vcoseg.common_object(clip, out=out, executor=executor, report=False, progress=False, **options)

        for _ in range(1 + arguments.passes):
            barrier.wait(BARRIER_TIMEOUT_SECONDS)
            start = time.perf_counter()
            videos = {clip: r.videos[0] for clip, r in zip(clips, callers.map(segment_clip, clips), strict=True)}
            seconds.append(time.perf_counter() - start)
        barrier.wait(BARRIER_TIMEOUT_SECONDS)
        truths = load_truths(clips, arguments.truth)
        ious = list(callers.map(lambda clip: compute_mean_iou(stack_masks(videos[clip]), truths[clip]), truths))
    return seconds, sum(video.frames for video in videos.values()), ious


def measure_vcoseg(arguments, quality):
    """Print the speed of the first and the warm passes and the IoU, and return the warm speed."""
    count = arguments.processes
    with (
        multiprocessing.Manager() as manager,
        ProcessPoolExecutor(count) if count > 1 else ThreadPoolExecutor(1) as executor,
    ):
        run = functools.partial(run_passes, arguments, quality, manager.Barrier(count))
        shards = [arguments.clips[index::count] for index in range(count)]
        seconds, frame_counts, ious = zip(*executor.map(run, shards), strict=True)
    first, *warm = sum(frame_counts) / np.max(seconds, axis=0)
    fps, passes = np.median(warm or first), ", ".join(f"{speed:.0f}" for speed in warm)
    iou = format_iou(list(itertools.chain(*ious)))
    print(f"vcoseg {quality}: {fps:.1f} fps (first pass {first:.0f}; then {passes}), {iou}", flush=True)
    return fps


def track_with_sam2(model, clip, truth):
    """Return the seconds that tracking took, and the boolean `(T, H, W)` masks."""
    import torch
    from transformers import Sam2VideoInferenceSession

    from vcoseg.models.networks.base import normalize_images

    with av.open(clip) as container:
        frames = list(container.decode(video=0))
    width, height, side = frames[0].width, frames[0].height, SAM_SIDE_PIXELS
    rgb = np.stack([frame.to_ndarray(format="rgb24", width=side, height=side) for frame in frames])
    box = np.multiply((0.25, 0.25, 0.75, 0.75), (width, height) * 2) if truth is None else mask_to_box(truth[0])
    corners = torch.tensor(np.reshape(box, (1, 1, 2, 2)) * side / (width, height), dtype=torch.float32)
    devices = {"inference_device": model.device, "inference_state_device": model.device}
    with torch.inference_mode():
        video = normalize_images(torch.from_numpy(rgb).to(model.device)).to(model.dtype).contiguous()
        session = Sam2VideoInferenceSession(
            video, height, width, video_storage_device=model.device, dtype=model.dtype, **devices
        )
        prompt = {"point_coords": corners, "point_labels": torch.tensor([[[2, 3]]])}
        session.add_point_inputs(session.obj_id_to_idx(1), 0, prompt)
        session.obj_with_new_inputs = [1]
        model(inference_session=session, frame_idx=0)
        start = time.perf_counter()
        logits = [output.pred_masks.float().cpu() for output in model.propagate_in_video_iterator(session)]
        seconds = time.perf_counter() - start
        upsampled = torch.nn.functional.interpolate(torch.cat(logits), (height, width), mode="bilinear")
    return seconds, upsampled[:, 0].numpy() > 0


def measure_sam2(arguments):
    """Print SAM 2's speed and IoU, and return its speed."""
    import torch
    from transformers import Sam2VideoModel

    truths = load_truths(arguments.clips, arguments.truth)
    directory, first_clip = locate_weights(SAM2, arguments.models).fetch(), arguments.clips[0]

    def time_warm_pass(model):
        return min(track_with_sam2(model, first_clip, truths.get(first_clip))[0] for _ in range(2))

    models = [Sam2VideoModel.from_pretrained(directory, dtype=dtype) for dtype in (torch.bfloat16, torch.float32)]
    model = min((model.to(arguments.device).eval() for model in models), key=time_warm_pass)
    total_seconds, frame_count, ious = 0, 0, []
    for clip in arguments.clips:
        seconds, masks = track_with_sam2(model, clip, truths.get(clip))
        total_seconds, frame_count = total_seconds + seconds, frame_count + len(masks)
        ious += [compute_mean_iou(masks, truths[clip])] if clip in truths else []
    fps = frame_count / total_seconds
    print(f"SAM 2.1 tiny, {model.dtype}: {fps:.1f} fps over {frame_count} frames, {format_iou(ious)}", flush=True)
    return fps


def main():
    arguments = parse_arguments()
    multiprocessing.set_start_method("spawn")  # CUDA does not survive a fork
    speeds = {quality: measure_vcoseg(arguments, quality) for quality in arguments.quality}
    if not arguments.no_peer:
        peer_fps = measure_sam2(arguments)
        for quality, fps in speeds.items():
            print(f"vcoseg {quality}: {fps / peer_fps:.2f} times SAM 2")


if __name__ == "__main__":
    main()
