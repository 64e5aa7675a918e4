"""Generated test media, and metrics against its ground truth."""

from fractions import Fraction

import av
import numpy as np

from vcoseg.demo.scenes import Actor, Scene, render
from vcoseg.motion.trajectories import Trajectories, lengths_to_offsets


def make_car(*path, color=(205, 40, 40), size=0.6):
    return Actor("car", color, size, path)


def render_clip(landscape, *actors, **options):
    """Return `(T, H, W, 3)` frames and `(T, H, W)` ground-truth labels."""
    frames, labels = zip(*render(Scene(landscape, actors, **options)), strict=True)
    return np.stack(frames), np.stack(labels)


def stack_masks(video, track_id=None):
    return np.stack([video.mask(index, track_id) for index in range(video.frames)])


def compute_iou(predicted, ground_truth):
    """IoU over all frames together."""
    return (predicted & ground_truth).sum() / (predicted | ground_truth).sum()


def make_numbered_frames(count, width=96, height=64):
    """Frames with no symmetry, whose `frame_number` survives compression."""
    frames = np.full((count, height, width, 3), 60, np.uint8)
    frames[:, : height // 4, : width // 4] = (220, 40, 40)
    frames[:, -height // 4 :, : width // 2] = (40, 40, 220)
    frames[:, :, width // 2 :] = (20 + 4 * np.arange(count))[:, None, None, None]
    return frames


def read_frame_number(rgb):
    return round((rgb[:, -rgb.shape[1] // 4 :].mean() - 19) / 4)


def encode_video(
    path, frames, *, codec="libx264", pix_fmt="yuv420p", ticks=None, options=None, prepare=None, **container
):
    """Write frames at 25 fps, or at the timestamps `ticks`, in units of 1/25 s."""
    with av.open(str(path), "w", **container) as output:
        stream = output.add_stream(codec, rate=25, options=options or ({"crf": "8"} if codec == "libx264" else {}))
        stream.codec_context.height, stream.codec_context.width = frames[0].shape[:2]
        stream.codec_context.pix_fmt = pix_fmt
        if prepare:
            prepare(stream)
        for tick, rgb in zip(ticks or range(len(frames)), frames, strict=True):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(rgb), format="rgb24")
            frame.pts, frame.time_base = tick, Fraction(1, 25)
            output.mux(stream.encode(frame))
        output.mux(stream.encode(None))
    return path


def make_trajectories(*tracks):
    """Trajectories from pairs of a start frame and a list of points."""
    starts, points = zip(*tracks, strict=True)
    return Trajectories(
        np.array(starts), lengths_to_offsets(list(map(len, points))), np.concatenate(points).astype(np.float32)
    )


def make_random_walks(count, seed, *, spread=40, latest_start=8):
    """Random walks of varying start and length, each also as a dictionary from frame to point."""
    random = np.random.default_rng(seed)
    tracks = [
        (
            int(random.integers(latest_start + 1)),
            random.uniform(0, spread, 2) + random.normal(0, 0.3, (random.integers(3, 12), 2)).cumsum(axis=0),
        )
        for _ in range(count)
    ]
    return make_trajectories(*tracks), [dict(enumerate(points, start)) for start, points in tracks]


def make_walker(color, path, size=0.55):
    return Actor("walker", color, size, path)


def make_hop_path(x, count, start=0, end=1):
    """Return a path of `count` hops at `x`, between the fractions `start` and `end` of the clip."""
    return [(time, x, 0.66 - 0.12 * (step % 2)) for step, time in enumerate(np.linspace(start, end, 2 * count + 1))]


def raise_if_called(*_):
    raise RuntimeError("this function must not be called")


def read_frames_files(result):
    return {video.name: video.file.path.read_bytes() for video in result.videos}
