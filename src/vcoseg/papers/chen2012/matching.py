"""The `match` step: sections 2.4 and 2.5, up to the mixtures with which each frame is segmented."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from vcoseg.errors import InputError
from vcoseg.execution.mapping import MapFunction, serial_map
from vcoseg.methods.base import MatchResult, TrackLabel, VideoMatch
from vcoseg.papers.chen2012.blocks import BlockRef
from vcoseg.papers.chen2012.candidates import compute_feature_histograms, compute_log_aspect_ratio, find_best_match
from vcoseg.papers.chen2012.labeling import FrameMrf, label_frame
from vcoseg.papers.chen2012.learning import Examples, FeatureScaler, create_frame_mrf, learn_mixtures, select_examples
from vcoseg.papers.chen2012.mixtures import Mixture
from vcoseg.papers.chen2012.parameters import ChenParameters
from vcoseg.papers.chen2012.tracks import CandidateTracks, compute_motion_prior, track_candidates

TRACK_ID = 1
_MAX_CANDIDATES = 8
_SAMPLE_BLOCKS = 16
_SAMPLE_ROWS = 4000
_MIN_CHROMA_LEVELS = 2.5  # above the noise of compression
_MIN_COLORED_FRACTION = 0.002
_MIN_STD_LEVELS = 0.1


class Selection(NamedTuple):
    """The models with which one chunk is segmented."""

    scaler: FeatureScaler
    mixtures: tuple[Mixture, Mixture]
    candidates: list[tuple[int, ...]]
    """For each block, the candidates that define the motion prior."""


@dataclass(frozen=True, eq=False)
class _Video:
    refs: Sequence[BlockRef]
    tracks: CandidateTracks
    sample: np.ndarray
    """`(n, 11)`: an even sample of the super-voxels' features."""

    @classmethod
    def from_blocks(cls, refs: Sequence[BlockRef]) -> _Video:
        sample = np.concatenate([ref.load().features for ref in _sample_evenly(refs, _SAMPLE_BLOCKS)])
        return cls(refs, track_candidates(refs), sample[:: len(sample) // _SAMPLE_ROWS + 1])

    @property
    def rejection_reason(self) -> str | None:
        chroma = self.sample[:, 1:3]
        is_colored = np.abs(chroma - np.median(chroma, axis=0)).max(axis=1) > _MIN_CHROMA_LEVELS
        if is_colored.mean() < _MIN_COLORED_FRACTION:
            return "it is grayscale, and Chen et al.'s features require color"
        return None if len(self.tracks.motion_saliency) else "nothing in it moves relative to the background"


def match_objects(
    blocks: Mapping[str, Sequence[BlockRef]], parameters: ChenParameters, parallel_map: MapFunction = serial_map
) -> MatchResult:
    videos = dict(zip(blocks, parallel_map(_Video.from_blocks, blocks.values()), strict=True))
    rejected = {name: reason for name, video in videos.items() if (reason := video.rejection_reason)}
    # Sorted by content, so that the result is independent of the input order.
    names = sorted(videos.keys() - rejected.keys(), key=lambda name: videos[name].sample[:100].tolist())
    if len(names) < (required := min(len(videos), 2)):
        message = f"Chen et al.'s method can use {len(names)} of {len(videos)} videos; it requires {required}"
        raise InputError("\n".join([message, *(f"{name}: {reason}" for name, reason in rejected.items())]))
    matches = {name: VideoMatch({}, {}, has_foreground=False, warnings=[reason]) for name, reason in rejected.items()}
    for group in [names] if parameters.cross_video else [[name] for name in names]:
        matches |= zip(group, _cosegment([videos[name] for name in group], parameters, parallel_map), strict=True)
    return MatchResult(matches)


def _cosegment(videos: Sequence[_Video], parameters: ChenParameters, parallel_map: MapFunction) -> list[VideoMatch]:
    sample = np.concatenate([video.sample for video in videos])
    scaler = FeatureScaler(sample.mean(axis=0), sample.std(axis=0).clip(_MIN_STD_LEVELS), parameters.luma)
    matched = _match_tracks(videos, scaler, parameters, parallel_map)
    selected = [video.tracks.select_candidates(track) for video, track in zip(videos, matched, strict=True)]

    def load_training_data(video_index: int) -> tuple[Examples, list[FrameMrf]]:
        refs, examples, mrfs = videos[video_index].refs, [], []
        occurrences = videos[video_index].tracks.find_occurrences(matched[video_index])
        for index, candidate in _sample_evenly(occurrences, parameters.start_frames):
            examples.append(select_examples(refs[index].load(), candidate, scaler, parameters.start_motion))
        for frame in _sample_evenly(range(refs[0].start_frame, refs[-1].end_frame), parameters.learning_frames):
            index, ref = next((index, ref) for index, ref in enumerate(refs) if frame < ref.end_frame)
            mrfs.append(create_frame_mrf(ref.load(), frame - ref.start_frame, selected[video_index][index], scaler))
        return Examples(*map(np.concatenate, zip(*examples, strict=True))), mrfs

    examples, mrfs = zip(*parallel_map(load_training_data, range(len(videos))), strict=True)
    learned, matches = learn_mixtures(examples, mrfs, parameters, parallel_map), []
    for video, by_block, video_mrfs, mixtures in zip(videos, selected, mrfs, learned, strict=True):
        selections: dict[int, Selection] = {}
        for ref, candidates in zip(video.refs, by_block, strict=True):
            selections.setdefault(ref.chunk_index, Selection(scaler, mixtures, [])).candidates.append(candidates)
        labelings = (label_frame(mrf, mixtures, parameters) for mrf in video_mrfs)
        confidences = [confidence for labels, confidence in labelings if labels.any()]
        label = TrackLabel(1, float(np.mean(confidences or [0])))
        matches.append(VideoMatch({TRACK_ID: label}, selections, has_foreground=True))
    return matches


def _match_tracks(
    videos: Sequence[_Video], scaler: FeatureScaler, parameters: ChenParameters, parallel_map: MapFunction
) -> list[int]:
    """Section 2.4: return each video's track of the common object; for a single video, its most salient track."""
    ranked = [np.argsort(-video.tracks.motion_saliency, kind="stable")[:_MAX_CANDIDATES] for video in videos]
    if len(videos) == 1:
        return [int(ranked[0][0])]

    def compute_histograms(video: _Video, track: int) -> np.ndarray:
        by_block = []
        for index, candidate in _sample_evenly(video.tracks.find_occurrences(track), _SAMPLE_BLOCKS):
            block = video.refs[index].load()
            motion = compute_motion_prior(block, [candidate]) ** 2
            aspect_ratio = compute_log_aspect_ratio(motion[block.fine[len(block.fine) // 2]])
            rows = np.column_stack([scaler.transform(block.features), np.full(len(motion), aspect_ratio)])
            by_block.append(compute_feature_histograms(rows[motion > 0], (block.sizes * motion)[motion > 0]))
        return np.sum(by_block, axis=0)

    histograms = parallel_map(
        lambda i: np.array([compute_histograms(videos[i], track) for track in ranked[i]]), range(len(videos))
    )
    saliencies = (video.tracks.motion_saliency[ids].clip(1e-12) for video, ids in zip(videos, ranked, strict=True))
    penalties = [parameters.strength_weight * np.log(saliency[0] / saliency) for saliency in saliencies]
    feature_count = histograms[0].shape[1] - 1
    weights = np.array([*[(1 - parameters.shape_weight) / feature_count] * feature_count, parameters.shape_weight])
    return [int(ids[rank]) for ids, rank in zip(ranked, find_best_match(histograms, weights, penalties), strict=True)]


def _sample_evenly[Item](items: Sequence[Item], max_count: int) -> list[Item]:
    """Return the middle item of each of up to `max_count` equal intervals."""
    count = min(max_count, len(items))
    return [items[(2 * index + 1) * len(items) // (2 * count)] for index in range(count)]
