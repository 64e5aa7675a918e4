"""Shot boundary detection: hard cuts, fades, wipes and dissolves.

A boundary separates frames whose textures are uncorrelated. Textures are normalized for local contrast, so a change of
lighting or exposure preserves their correlation. Motion also decorrelates them, so the frames in between must fit a
blend of the two sides: with zero weights (a fade), a moving half-plane (a wipe) or uniform weights (a dissolve).
"""

import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from vcoseg.motion.flow import compute_optical_flow, get_pixel_grid, resize_flow, warp_backward
from vcoseg.ops.boxes import crop, rescale_box
from vcoseg.ops.images import get_size, resize
from vcoseg.ops.vectors import l2_normalize
from vcoseg.video.letterbox import detect_content_box

_THUMBNAIL_SIZE = (64, 36)
_CUT_CONTEXT_FRAMES = 4
_MAX_TRANSITION_SECONDS = 2.2
_MIN_FADE_RATIO = 8  # of a fade's highest contrast to its lowest
_MIN_FADE_STEP_RATIO = 1.03  # of the contrasts of consecutive frames
# Fractions of the score of an edge that has `min_spike_ratio` in every strip, for two measures of change.
_MIN_WIPE_SCORE, _MIN_WIPE_RESIDUAL_SCORE = 0.5, 0.4
_MAX_SWEPT_CORRELATION = 0.35  # of a region's textures before and after a wipe's edge crosses it
_BLEND_EXCESS = 0.5  # of `_verify_dissolve`, for an exact blend
_STRIP_COUNT = 32
_WIPE_ANGLES = np.arange(16) * np.pi / 8


@dataclass(frozen=True)
class ShotParameters:
    min_cut_error: float = 0.35
    """Minimum warp error at a hard cut, as a fraction of the frames' contrast."""
    min_spike_ratio: float = 2.0
    """Minimum ratio of the error at a hard cut, or at a wipe's edge, to the error in the neighboring frames."""
    max_correlation: float = 0.6
    """Frames whose textures have a higher correlation show the same scene."""
    blank_contrast: float = 5.0
    """Standard deviation, in gray levels, below which a frame is blank."""
    min_dissolve_score: float = 0.87
    """Minimum score of a dissolve: 1.5 for an exact blend of two static shots, and at most 0 without a blend."""


class _Transition(NamedTuple):
    """A gradual transition between the frames `before` and `after`. The second shot starts at frame `boundary`."""

    before: int
    boundary: int
    after: int


type _Candidates = Iterator[tuple[_Transition, Callable[[], bool]]]
"""Possible transitions, each with a costlier check that is needed only if it overlaps no accepted transition."""


class _Thumbnails:
    """The `T` frames and the flows of a chunk at `_THUMBNAIL_SIZE`, without the letterbox that all frames share."""

    def __init__(self, grays: Sequence[np.ndarray], flows: Sequence[np.ndarray]) -> None:
        box = detect_content_box(grays)
        flow_box = rescale_box(box, get_size(grays[0]), get_size(flows[0]))
        self._get_flow = functools.cache(lambda index: resize_flow(crop(flows[index], flow_box), _THUMBNAIL_SIZE))
        self.grays = np.array([resize(crop(gray, box), _THUMBNAIL_SIZE) for gray in grays], np.float32)
        details = np.array([cv2.GaussianBlur(gray, (5, 5), 0.7) - cv2.blur(gray, (7, 7)) for gray in self.grays])
        self.textures = details / np.sqrt([cv2.blur(detail**2, (9, 9)) + 1 for detail in details])
        self.means = self.grays.mean(axis=(1, 2))
        self.contrasts, self.detail_contrasts = self.grays.std(axis=(1, 2)), details.std(axis=(1, 2))
        self.correlations = _correlate(self.textures.reshape(len(grays), -1))
        # `(T, T)`: at `[i, j]`, the highest correlation of a frame up to `i` with a frame from `j` on. It remains high
        # across an occlusion, a flash or a blackout, after which the scene returns.
        self.side_correlations = np.maximum.accumulate(np.maximum.accumulate(self.correlations)[:, ::-1], 1)[:, ::-1]

    def align_texture(self, index: int, reference: int) -> tuple[np.ndarray, np.ndarray]:
        """Warp frame `index`'s texture onto frame `reference`, with 0 outside the image. Also return the flow used."""
        grid, sign = get_pixel_grid(_THUMBNAIL_SIZE), 1 if index > reference else -1
        points = grid.copy()
        for step in range(min(index, reference), max(index, reference))[::sign]:
            points += sign * cv2.remap(self._get_flow(step), points, None, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)
        return cv2.remap(self.textures[index], points, None, cv2.INTER_LINEAR), points - grid

    def compute_residuals(self) -> np.ndarray:
        """Return `(T - 1, H, W)`: each step's change, in percent, that neither motion nor a local gain explains."""
        logs = 100 * np.log(self.grays + 8)
        changes = [
            warp_backward(next_log, cv2.blur(self._get_flow(index), (15, 15))) - log
            for index, (log, next_log) in enumerate(itertools.pairwise(logs))
        ]
        return np.array([change - cv2.blur(change, (11, 11)) for change in changes])

    def match_texture(self, index: int, reference: int) -> np.ndarray:
        """Warp frame `index`'s texture onto frame `reference`, by a new flow that is invariant to lighting."""
        source, target = (self.textures[[reference, index]] * 50 + 128).clip(0, 255).astype(np.uint8)
        # Smoothing keeps the flow from fitting unrelated textures.
        return warp_backward(self.textures[index], cv2.blur(compute_optical_flow(source, target), (17, 17)))


def compute_warp_error(gray: np.ndarray, next_gray: np.ndarray, flow: np.ndarray) -> float:
    """Return the mean error of predicting `gray` from `next_gray` and `flow`, as a fraction of their contrast."""
    error = np.abs(warp_backward(next_gray, flow).astype(np.float32) - gray).mean()
    return float(error / ((gray.std() + next_gray.std()) / 2 + 2))


def detect_shots(
    grays: Sequence[np.ndarray], flows: Sequence[np.ndarray], errors: np.ndarray, fps: float, parameters: ShotParameters
) -> list[tuple[int, int]]:
    """Return each shot's half-open frame range, given uint8 `(H, W)` frames and each step's flow and warp error."""
    if len(grays) < 2:
        return [(0, len(grays))]
    thumbnails = _Thumbnails(grays, flows)
    boundaries = set(_detect_cuts(thumbnails, errors, parameters))
    is_claimed = np.zeros(len(grays), bool)  # whether the step into each frame belongs to a transition
    for before, boundary, after in _detect_fades(thumbnails, parameters):
        # The steps next to a blank frame have a high relative error, but are not cuts.
        boundaries -= set(range(before + 1, after + 1))
        boundaries.add(boundary)
        is_claimed[before + 1 : after + 1] = True
    max_length = np.clip(_MAX_TRANSITION_SECONDS * fps, 2, 2 * len(grays))
    lengths = np.unique(np.geomspace(2, max_length, 80).round().astype(int)).tolist()
    candidates = itertools.chain(
        _propose_wipes(thumbnails, lengths, fps, parameters), _propose_dissolves(thumbnails, lengths, parameters)
    )
    for (before, boundary, after), verify in candidates:
        cuts = boundaries & set(range(before + 1, after + 1))
        # A cut explains the change, unless several steps of a transition of a few frames each appear as one.
        has_cut = bool(cuts) and len(cuts) < max(after - before - 2, 2)
        if not has_cut and not is_claimed[before + 1 : after + 1].any() and verify():
            boundaries = boundaries - cuts | {boundary}
            is_claimed[before + 1 : after + 1] = True
    return list(itertools.pairwise(sorted({0, *boundaries, len(grays)})))


def _correlate(vectors: np.ndarray) -> np.ndarray:
    """Return the `(N, N)` cosine similarities of `(N, D)` vectors."""
    unit_vectors = l2_normalize(vectors)
    return unit_vectors @ unit_vectors.T


def _correlate_pair(first: np.ndarray, second: np.ndarray) -> float:
    return _correlate(np.array([first.ravel(), second.ravel()]))[0, 1]


def _is_same_scene(thumbnails: _Thumbnails, index: int, parameters: ShotParameters) -> bool:
    """Check whether frame `index` correlates with the next frame in place, after a translation, or after a flow."""
    texture, next_texture = thumbnails.textures[index : index + 2]
    return parameters.max_correlation < max(
        thumbnails.correlations[index, index + 1],
        cv2.matchTemplate(texture, next_texture[6:-6, 10:-10], cv2.TM_CCORR_NORMED).max(),
        _correlate_pair(texture, thumbnails.match_texture(index + 1, index)),
    )


def _detect_cuts(thumbnails: _Thumbnails, errors: np.ndarray, parameters: ShotParameters) -> Iterator[int]:
    """Yield the index of each frame that follows a spike of the warp error and is uncorrelated with its predecessor."""
    for index in np.flatnonzero(errors >= parameters.min_cut_error).tolist():
        radius = _CUT_CONTEXT_FRAMES
        context = np.sort([*errors[max(index - radius, 0) : index], *errors[index + 1 : index + 1 + radius]])
        # The second largest: the largest may be another cut, and the median is 0 where frames are repeated.
        baseline = context[-2] if len(context) > 1 else 0
        if errors[index] >= parameters.min_spike_ratio * baseline and not _is_same_scene(thumbnails, index, parameters):
            yield index + 1


def _count_ramp_frames(grays: np.ndarray, contrasts: np.ndarray) -> int:
    """Count the leading steps over which the frames fade in, allowing repeated frames."""
    count = 0
    while (rises := contrasts[count + 1 : count + 4] > _MIN_FADE_STEP_RATIO * contrasts[count : count + 1]).any():
        count += int(rises.argmax()) + 1
    if not count:
        return 0
    # A fade scales the range of gray levels with the contrast. A uniform occluder leaves the rest at its full range.
    gain, range_gain = contrasts[count] / contrasts[0], np.ptp(grays[count]) / np.ptp(grays[0])
    return count if gain > 1.25 and range_gain > gain**0.75 else 0


def _detect_fades(thumbnails: _Thumbnails, parameters: ShotParameters) -> Iterator[_Transition]:
    """Yield each run of blank frames that has a contrast ramp. `boundary` is 0 if the run separates no two shots."""
    grays, contrasts, last = thumbnails.grays, thumbnails.contrasts, len(thumbnails.contrasts) - 1
    edges = np.flatnonzero(np.diff(contrasts < parameters.blank_contrast, prepend=False, append=False))
    for start, end in edges.reshape(-1, 2).tolist():
        fade_out = _count_ramp_frames(grays[:start][::-1], contrasts[:start][::-1])
        fade_in = _count_ramp_frames(grays[end:], contrasts[end:])
        before, after = max(start - 1 - fade_out, 0), min(end + fade_in, last)
        # A dim scene also has blank frames, but its contrast varies by a smaller factor.
        min_peak = max(2 * parameters.blank_contrast, _MIN_FADE_RATIO * float(contrasts[start:end].min()))
        if not (fade_out or fade_in) or contrasts[[before, after]].max() < min_peak:
            continue
        if start == 0 or (end <= last and thumbnails.side_correlations[start - 1, end] > parameters.max_correlation):
            boundary = 0
        elif end > last or not fade_out:  # the next chunk starts with a fade-in, or a hard cut precedes the run
            boundary = start
        else:
            boundary = (start + end) // 2 if fade_in else end
        yield _Transition(before, boundary, after)


@functools.cache
def _get_wipe_geometry() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return, for each of the `A` wipe angles, the progress from 0 to 1 at which the edge reaches each pixel.

    The arrays are its gradient `(A, 2)`, the progress `(A, H, W)`, and a matrix `(H * W, A / 2 * _STRIP_COUNT)` that
    averages an image over strips of equal progress. The other half of the angles have the same strips in reverse.
    """
    directions = np.column_stack([np.cos(_WIPE_ANGLES), np.sin(_WIPE_ANGLES)])
    gradients = directions / np.abs(directions).sum(axis=1, keepdims=True) / _THUMBNAIL_SIZE
    centered = get_pixel_grid(_THUMBNAIL_SIZE) + 0.5 - np.divide(_THUMBNAIL_SIZE, 2)
    progress = centered @ gradients.T + 0.5
    is_in_strip = (progress[..., : len(gradients) // 2, None] * _STRIP_COUNT).astype(int) == np.arange(_STRIP_COUNT)
    weights = is_in_strip.reshape(centered[..., 0].size, -1)
    return gradients, progress.transpose(2, 0, 1), (weights / weights.sum(axis=0).clip(1)).astype(np.float32)


def _compute_edge_evidence(changes: np.ndarray, fps: float, parameters: ShotParameters) -> np.ndarray:
    """Measure how far each strip's change exceeds that of other steps and strips, given `(T - 1, H, W)` changes.

    The result is `(T, _STRIP_COUNT, A)`, in [-1, 1]. Its last step is 0, and represents steps outside the chunk.
    """
    changes = np.sqrt(np.abs(changes))  # the root favors a change along the whole strip
    step_count, duration = len(changes), max(round(fps / 20), 1)
    strips = cv2.blur(changes.reshape(step_count, -1) @ _get_wipe_geometry()[2], (1, duration)) ** 2
    padded = np.pad(strips, ((duration + 2,) * 2, (0, 0)), mode="reflect")
    baseline = np.max([padded[offset:][:step_count] for offset in (0, 1, 2 * duration + 3, 2 * duration + 4)], axis=0)
    strips, baseline = (array.reshape(step_count, -1, _STRIP_COUNT) for array in (strips, baseline))
    baseline = np.maximum(baseline, np.sort(strips)[..., _STRIP_COUNT // 3, None])
    evidence = (np.log((strips + 1e-3) / (baseline + 0.5)) / np.float32(np.log(parameters.min_spike_ratio))).clip(-1, 1)
    return np.pad(np.hstack([evidence, evidence[..., ::-1]]).transpose(0, 2, 1), ((0, 1), (0, 0), (0, 0)))


def _score_edges(evidence: np.ndarray, starts: np.ndarray, length: int) -> np.ndarray:
    """Return `(N, A)`: the mean evidence of edges that cross the image in `length` steps, from `(N,)` start times."""
    strips, step_count = np.arange(_STRIP_COUNT), len(evidence) - 1
    steps = np.floor(starts[:, None] + (strips + 0.5) * length / _STRIP_COUNT).astype(int)
    is_visible = (steps >= 0) & (steps < step_count)
    sums = np.einsum("nsa->na", evidence[np.where(is_visible, steps, step_count), strips])
    # A partly visible edge has fewer samples, so it needs a higher mean.
    return sums / np.sqrt(is_visible.sum(axis=1, keepdims=True).clip(1) * _STRIP_COUNT)


def _propose_wipes(thumbnails: _Thumbnails, lengths: list[int], fps: float, parameters: ShotParameters) -> _Candidates:
    """Find straight edges that cross the image at a constant speed, with their midpoint in the chunk, best first."""
    last = len(thumbnails.grays) - 1
    evidence = _compute_edge_evidence(np.diff(thumbnails.grays, axis=0), fps, parameters)
    get_residual_evidence = functools.cache(
        lambda: _compute_edge_evidence(thumbnails.compute_residuals(), fps, parameters)
    )

    def verify(transition: _Transition, start: float, length: int, angle_index: int) -> bool:
        return (
            _verify_wipe(thumbnails, transition, length, angle_index, parameters)
            and _score_edges(get_residual_evidence(), np.array([start]), length)[0, angle_index]
            >= _MIN_WIPE_RESIDUAL_SCORE
        )

    scored = []
    for length in lengths:
        starts = np.arange(1, last + 1) - (length + 1) // 2
        befores, afters = starts.clip(0), (starts + length).clip(0, last)
        # The part of the image that the edge does not cross within the chunk stays correlated.
        max_correlations = 1 - (afters - befores) / length * (1 - parameters.max_correlation)
        starts = starts[thumbnails.side_correlations[befores, afters] <= max_correlations]
        if length < _STRIP_COUNT:  # the strips of each step then depend on whether the wipe starts between frames
            starts = np.concatenate([starts, starts + 0.5])
        scores = _score_edges(evidence, starts, length)
        scored += [(scores[i, j], starts[i], length, j) for i, j in np.argwhere(scores >= _MIN_WIPE_SCORE)]
    for _, start, length, angle_index in sorted(scored, reverse=True):
        first = int(start // 1)
        transition = _Transition(max(first, 0), first + (length + 1) // 2, min(first + length, last))
        yield transition, functools.partial(verify, transition, start, length, angle_index)


def _verify_wipe(
    thumbnails: _Thumbnails, transition: _Transition, length: int, angle_index: int, parameters: ShotParameters
) -> bool:
    """Check that the edge replaces the texture, unlike a shadow's, and that neither side moves with it."""
    gradient, progress = (array[angle_index] for array in _get_wipe_geometry()[:2])
    before, boundary, after = transition
    middle, radius = (before + after) // 2, max(round((after - before) / 6), 1)
    if middle < radius:
        return False

    def shift_texture(index: int, shift_xy: np.ndarray) -> np.ndarray:
        return warp_backward(thumbnails.textures[index], np.full((*progress.shape, 2), shift_xy, np.float32))

    # The number of frames from `middle` until the edge reaches each pixel.
    delays = progress * length - (middle - boundary + (length + 1) // 2)
    predictions = [thumbnails.match_texture(middle + radius, middle - radius)]
    for offset in np.array([-1, 1]) * max(radius // 4, 1):
        aligned, flow = thumbnails.align_texture(middle + offset, middle)
        shifted = shift_texture(middle + offset, offset * gradient / (gradient @ gradient) / length)
        is_on_side = (delays * np.sign(offset) < -0.08 * length) & (aligned != 0)
        texture = thumbnails.textures[middle][is_on_side]
        by_flow, by_edge = (_correlate_pair(image[is_on_side], texture) for image in (aligned, shifted))
        if by_flow <= max(by_edge + 0.1, parameters.max_correlation):
            return False
        velocity = np.median(flow[is_on_side], axis=0) / offset
        if velocity @ gradient * length > 0.5:
            return False
        predictions.append(shift_texture(middle + radius, 2 * radius * velocity))
    is_swept = np.abs(delays) < radius - 0.05 * length
    texture = thumbnails.textures[middle - radius][is_swept]
    return all(_correlate_pair(texture, image[is_swept]) <= _MAX_SWEPT_CORRELATION for image in predictions)


def _fit_dissolves(thumbnails: _Thumbnails, starts: np.ndarray, length: int) -> np.ndarray:
    """Score how well the means and variances of each window of frames fit a linear blend of its first and last frame.

    Blending uncorrelated images lowers the variance by up to half, whatever their motion. The fit is 1 for exactly
    that decrease, and 0 for none.
    """
    indices, weights = starts[:, None] + np.arange(length + 1), np.linspace(0, 1, length + 1)
    correlations = thumbnails.correlations[starts, starts + length, None].clip(0)
    fits = []
    for contrasts in thumbnails.contrasts[indices], thumbnails.detail_contrasts[indices]:
        first, second = contrasts[:, :1] * (1 - weights), contrasts[:, -1:] * weights
        decrease = 2 * first * second * (1 - correlations)
        residuals = np.abs((first + second) ** 2 - decrease - contrasts**2)
        fits.append(1 - residuals.sum(axis=1) / (decrease.sum(axis=1) + 1e-3))
    means = thumbnails.means[indices]
    mean_errors = np.abs(means - means[:, :1] * (1 - weights) - means[:, -1:] * weights).mean(axis=1)
    return np.mean(fits, axis=0) - 2 * mean_errors / (thumbnails.contrasts[indices[:, [0, -1]]].sum(axis=1) + 1)


def _propose_dissolves(thumbnails: _Thumbnails, lengths: list[int], parameters: ShotParameters) -> _Candidates:
    """Find windows with uncorrelated ends whose statistics fit a linear blend, best first."""
    scored = []
    for length in lengths:
        is_uncorrelated = thumbnails.side_correlations.diagonal(length) <= parameters.max_correlation
        if not (starts := np.flatnonzero(is_uncorrelated)).size:
            continue
        fits = _fit_dissolves(thumbnails, starts, length)
        padded = np.pad(fits, 1, mode="edge")
        is_peak = (fits + _BLEND_EXCESS >= parameters.min_dissolve_score) & (
            fits >= np.maximum(padded[:-2], padded[2:])
        )
        scored += [(fit, start, length) for fit, start in zip(fits[is_peak], starts[is_peak].tolist(), strict=True)]
    # Any part of a dissolve fits too, but has more correlated ends than the whole.
    scored.sort(key=lambda item: thumbnails.correlations[item[1], item[1] + item[2]] - item[0])
    for fit, start, length in scored:
        transition = _Transition(start, start + (length + 1) // 2, start + length)
        yield transition, functools.partial(_verify_dissolve, thumbnails, transition, fit, parameters)


def _verify_dissolve(thumbnails: _Thumbnails, transition: _Transition, fit: float, parameters: ShotParameters) -> bool:
    """Check that the middle frame contains the textures of both ends, after motion compensation."""
    before, middle, after = transition
    first, second = (thumbnails.align_texture(index, middle)[0] for index in (before, after))
    is_visible = (first != 0) & (second != 0)
    correlations = _correlate(np.array([first, thumbnails.textures[middle], second])[:, is_visible])
    # Correlations multiply along a scene that evolves, which makes this 0. It is 0.5 for a blend of two scenes.
    excess = correlations[0, 1] * correlations[1, 2] - max(correlations[0, 2], 0)
    return is_visible.mean() > 0.1 and fit + excess >= parameters.min_dissolve_score
