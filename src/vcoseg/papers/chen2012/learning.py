"""Figure 1's loop: initialize the mixtures from the matched candidates, then alternate graph cuts and refitting."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from vcoseg.execution.mapping import MapFunction, serial_map
from vcoseg.papers.chen2012.blocks import LUMA, Block
from vcoseg.papers.chen2012.labeling import FrameMrf, find_frame_neighbors, label_frame
from vcoseg.papers.chen2012.mixtures import Mixture, fit_mixture, select_initial_supervoxels
from vcoseg.papers.chen2012.parameters import ChenParameters
from vcoseg.papers.chen2012.tracks import compute_motion_prior

_MAX_ROWS = 6000


class FeatureScaler(NamedTuple):
    """The mean and the standard deviation of each feature over all videos."""

    mean: np.ndarray
    std: np.ndarray
    keep_luma: bool

    def transform(self, features: np.ndarray) -> np.ndarray:
        standardized = (features - self.mean) / self.std
        return standardized if self.keep_luma else np.delete(standardized, LUMA, axis=1)


class Examples(NamedTuple):
    """One video's `(n, d)` standardized training features."""

    background: np.ndarray
    object: np.ndarray


def create_frame_mrf(block: Block, frame_offset: int, candidates: Sequence[int], scaler: FeatureScaler) -> FrameMrf:
    supervoxels, pairs = np.unique(block.fine[frame_offset]), find_frame_neighbors(block.fine[frame_offset])
    strides = np.array([len(block.sizes), 1])
    return FrameMrf(
        supervoxels,
        scaler.transform(block.features[supervoxels]),
        compute_motion_prior(block, candidates)[supervoxels],
        np.searchsorted(supervoxels, pairs),
        block.relative_motion[np.searchsorted(block.neighbors @ strides, pairs @ strides)],
    )


def select_examples(block: Block, candidate: int, scaler: FeatureScaler, min_motion: float) -> Examples:
    """Section 2.4: the initial examples, from the frame of the block in which the candidate is largest."""
    masks = ((block.candidates == candidate) & (compute_motion_prior(block, [candidate]) >= min_motion))[block.fine]
    frame_offset = masks.sum(axis=(1, 2)).argmax()
    inside, outside = select_initial_supervoxels(block.fine[frame_offset], masks[frame_offset])
    if not len(outside):  # the box fills the frame
        outside = np.flatnonzero(block.candidates != candidate)
    return Examples(scaler.transform(block.features[outside]), scaler.transform(block.features[inside]))


def learn_mixtures(
    initial: Sequence[Examples],
    mrfs: Sequence[Sequence[FrameMrf]],
    parameters: ChenParameters,
    parallel_map: MapFunction = serial_map,
) -> list[tuple[Mixture, Mixture]]:
    """Return each video's background model and the co-feature model, given its initial examples and training frames."""

    def fit_subsample(rows: np.ndarray, component_count: int) -> Mixture:
        return fit_mixture(rows[:: len(rows) // _MAX_ROWS + 1], component_count, parameters.least_deviation)

    def fit_models(videos: Sequence[Examples]) -> list[tuple[Mixture, Mixture]]:
        # Every video has the same weight, whatever the size of its object.
        row_count = min(max(len(video.object) for video in videos), _MAX_ROWS // len(videos) + 1)
        pooled = [video.object[np.linspace(0, len(video.object) - 1, row_count).astype(int)] for video in videos]
        common = fit_subsample(np.concatenate(pooled), parameters.object_components)
        return parallel_map(lambda v: (fit_subsample(v.background, parameters.background_components), common), videos)

    def relabel_video(index: int) -> Examples:
        labels = np.concatenate([label_frame(mrf, mixtures[index], parameters)[0] for mrf in mrfs[index]])
        features = np.concatenate([mrf.features for mrf in mrfs[index]])
        # Both models need examples.
        return Examples(features[~labels], features[labels]) if 0 < labels.sum() < len(labels) else initial[index]

    mixtures = fit_models(initial)
    for _ in range(parameters.rounds):
        mixtures = fit_models(parallel_map(relabel_video, range(len(mrfs))))
    return mixtures
