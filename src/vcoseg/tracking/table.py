"""The `TrackTable`: the output of analysis, and the only input of matching."""

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from vcoseg.ops.vectors import l2_normalize
from vcoseg.tracking.linking import ChunkTracklets, LinkingParameters, link_tracklets

EMBEDDING_NAMES = ("appearance", "root_posterior", "profile", "semantic")


@dataclass(frozen=True, eq=False)
class TrackTable:
    """N tracks and their M tracklets, as aligned arrays. A track is one object in one shot.

    Rows are grouped by video, and the videos are ordered by content, so that their names cannot affect a result.
    """

    video_names: Sequence[str]
    videos: np.ndarray
    """`(N,)`: indices into `video_names`."""
    embeddings: Mapping[str, np.ndarray]
    """`(N, D)` each: `semantic`, and the L2-normalized others. Only actions have a `profile`; an object's D is 0."""
    tracklets: np.ndarray
    """`(M,)` of `TRACKLET_DTYPE`, grouped by track and in order of time."""
    tracklet_tracks: np.ndarray
    """`(M,)`: each tracklet's row."""
    tracklet_locations: np.ndarray
    """`(M, 2)`: each tracklet's chunk index, and its index in that chunk."""
    load_arrays: Callable[[str, int, int], Mapping[str, np.ndarray]]
    """Reads a tracklet's masks and motion features, by video name and location. They do not all fit in memory."""

    def __len__(self) -> int:
        return len(self.videos)

    @functools.cached_property
    def _offsets(self) -> np.ndarray:
        return np.searchsorted(self.tracklet_tracks, np.arange(len(self) + 1))

    def get_tracklet_indices(self, track: int) -> range:
        return range(self._offsets[track], self._offsets[track + 1])

    def load_tracklet(self, tracklet_index: int) -> Mapping[str, np.ndarray]:
        video = self.videos[self.tracklet_tracks[tracklet_index]]
        return self.load_arrays(self.video_names[video], *self.tracklet_locations[tracklet_index].tolist())

    def reduce_tracklets(self, function: np.ufunc, values: np.ndarray) -> np.ndarray:
        """Reduce `(M, ...)` values to `(N, ...)`, over each track's tracklets."""
        return function.reduceat(values, self._offsets[:-1])

    @functools.cached_property
    def best(self) -> np.ndarray:
        """`(N,)` of `TRACKLET_DTYPE`: each track's tracklet with the highest foreground score."""
        order = np.lexsort((-self.tracklets["foreground_score"], self.tracklet_tracks))
        return self.tracklets[order[self._offsets[:-1]]]


def create_track_table(
    videos: Mapping[str, Sequence[ChunkTracklets]],
    load_arrays: Callable[[str, int, int], Mapping[str, np.ndarray]],
    parameters: LinkingParameters,
) -> TrackTable:
    names = sorted(videos, key=lambda name: [s for chunk in videos[name] for s in chunk.records["foreground_score"]])
    chunks = [chunk for name in names for chunk in videos[name]]
    track_videos: list[int] = []
    track_numbers, locations = [], []
    for video, name in enumerate(names):
        numbers = np.concatenate(link_tracklets(videos[name], parameters))
        track_numbers.append(numbers + len(track_videos))
        track_videos += [video] * len(set(numbers.tolist()))
        locations += [(c, index) for c, chunk in enumerate(videos[name]) for index in range(len(chunk.records))]
    tracks, records = np.concatenate(track_numbers), np.concatenate([chunk.records for chunk in chunks])
    weights = records["foreground_score"] + 1e-9
    weights = (weights / np.bincount(tracks, weights)[tracks]).astype(np.float32)

    def average(name: str) -> np.ndarray:
        rows = np.concatenate([c.embeddings[name] for c in chunks if len(c.records)] or [np.zeros((0, 0), np.float32)])
        means = np.zeros((len(track_videos), rows.shape[1]), np.float32)
        np.add.at(means, tracks, weights[:, None] * rows)
        return means if name == "semantic" else l2_normalize(means)

    order, embeddings = np.argsort(tracks, kind="stable"), {name: average(name) for name in EMBEDDING_NAMES}
    columns = (column[order] for column in (records, tracks, np.array(locations, int).reshape(-1, 2)))
    return TrackTable(
        names, np.array(track_videos, int), embeddings, next(columns), next(columns), next(columns), load_arrays
    )
