"""Co-saliency for any number of videos of any length, in time linear in both."""

import functools
import math
from collections.abc import Mapping, Sequence

import numpy as np

from vcoseg.execution.mapping import MapFunction, serial_map
from vcoseg.papers.guo2013.comparison import compare_foregrounds
from vcoseg.papers.guo2013.foreground import ChunkRef, Foreground, concatenate_foregrounds
from vcoseg.papers.guo2013.parameters import GuoParameters


def select_reference_videos(index: int, video_count: int, max_count: int) -> list[int]:
    """Return up to `max_count` other video indices, evenly spaced modulo `video_count`."""
    steps = np.unique(np.linspace(1, video_count - 1, min(max_count, video_count - 1)).round().astype(int))
    return ((index + steps) % video_count).tolist()


def sample_foreground(refs: Sequence[ChunkRef], max_trajectories: int) -> Foreground:
    """Return a video's foreground or, above `max_trajectories`, an even sample of complete clusters."""
    step = math.ceil(max(sum(len(ref.clusters) for ref in refs), 1) / max_trajectories)
    parts, cluster_offset = [], 0
    for ref in refs:
        parts.append(ref.load_foreground().select((ref.clusters + cluster_offset) % step == 0))
        cluster_offset += int(ref.clusters.max(initial=-1)) + 1
    return concatenate_foregrounds(parts)


def compute_video_co_saliency(
    videos: Mapping[str, Sequence[ChunkRef]], parameters: GuoParameters, parallel_map: MapFunction = serial_map
) -> dict[str, np.ndarray]:
    """Return each foreground trajectory's co-saliency, in chunk order: the median over its video's references."""
    counts = {name: [len(ref.clusters) for ref in refs] for name, refs in videos.items()}
    # Sorted by content, so that the result is independent of the input order.
    names = sorted(videos, key=lambda name: (counts[name], videos[name][0].clusters[:200].tolist()))
    is_complete = [sum(counts[name]) <= parameters.bank_trajectories for name in names]
    compare = functools.partial(compare_foregrounds, parameters=parameters, parallel_map=parallel_map)

    @functools.lru_cache(maxsize=2 * parameters.partners)
    def load_sample(index: int) -> Foreground:
        return sample_foreground(videos[names[index]], parameters.bank_trajectories)

    if is_complete == [True, True]:  # one comparison gives both directions
        return dict(zip(names, compare(load_sample(0), load_sample(1))[:2], strict=True))

    def compare_video(index: int, reference: Foreground) -> np.ndarray:
        sampled = compare(load_sample(index), reference)
        if is_complete[index]:
            return sampled.co_saliency_a

        def compare_chunk(ref: ChunkRef) -> np.ndarray:
            return compare(ref.load_foreground(), reference, max_distance=sampled.max_distance).co_saliency_a

        return np.concatenate(parallel_map(compare_chunk, videos[names[index]]))

    def compute_median(index: int) -> np.ndarray:
        others = select_reference_videos(index, len(names), parameters.partners)
        return np.median([compare_video(index, load_sample(other)) for other in others], axis=0).astype(np.float32)

    return dict(zip(names, parallel_map(compute_median, range(len(names))), strict=True))
