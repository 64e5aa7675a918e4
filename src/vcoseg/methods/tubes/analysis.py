"""The `analyze` step: from a chunk's frames to its shots and tracklets."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from vcoseg.detection.correspondence import match_patches
from vcoseg.detection.detector import DetectorParameters, ScoredBoxes, detect_boxes, suppress_boxes
from vcoseg.detection.keyframes import KeyframeParameters, extract_keyframes
from vcoseg.detection.objectness import ObjectnessParameters, Region, Regions, Shot
from vcoseg.detection.prompting import PromptParameters
from vcoseg.detection.proposals import ProposalParameters, propose_boxes, propose_salient
from vcoseg.detection.saliency import SaliencyParameters, compute_saliency
from vcoseg.execution.mapping import MapFunction
from vcoseg.methods.base import Arrays
from vcoseg.methods.tubes.description import DescriptionParameters, describe_tracks
from vcoseg.methods.tubes.still_chunks import get_first_frame_chunk
from vcoseg.methods.tubes.storage import pack_detections, pack_tracklets
from vcoseg.models.loader import Models
from vcoseg.motion.change import ChangeParameters
from vcoseg.motion.preprocessing import PreprocessingParameters, ShotFrames, crop_shot, preprocess_chunk
from vcoseg.ops.images import get_size
from vcoseg.retrieval.hints import HintParameters, sample_background_tokens
from vcoseg.tracking.instance_discovery import DiscoveryParameters, score_seed, track_seeds
from vcoseg.video.chunks import Chunk


@dataclass(frozen=True)
class AnalysisParameters:
    max_chunk_seconds: float = 5.0
    change: ChangeParameters = field(default_factory=ChangeParameters)
    preprocessing: PreprocessingParameters = field(
        default_factory=lambda: PreprocessingParameters(flow_pixels=160 * 90)
    )
    keyframes: KeyframeParameters = field(default_factory=KeyframeParameters)
    saliency: SaliencyParameters = field(default_factory=SaliencyParameters)
    proposals: ProposalParameters = field(default_factory=lambda: ProposalParameters(max_blobs=1))
    prompting: PromptParameters = field(default_factory=PromptParameters)
    objectness: ObjectnessParameters = field(default_factory=ObjectnessParameters)
    discovery: DiscoveryParameters = field(default_factory=DiscoveryParameters)
    hints: HintParameters = field(default_factory=HintParameters)
    detector: DetectorParameters = field(default_factory=DetectorParameters)
    description: DescriptionParameters = field(default_factory=DescriptionParameters)


def analyze_chunk(chunk: Chunk, models: Models, parameters: AnalysisParameters, parallel_map: MapFunction) -> Arrays:
    shots, samples, tracklets = [], [], []
    detections: dict[int, ScoredBoxes] = {}
    for frames in decode_shots(chunk, parameters, parallel_map):
        shot = extract_shot(frames, [], models, parameters, parallel_map)
        tracks = _discover_tracks(shot, parameters)
        frame_count = chunk.timeline.frame_count if chunk.is_still else len(frames.frames)
        shots.append((frames.start_frame, frames.start_frame + frame_count))
        samples.append(sample_background_tokens(shot, tracks, parameters.hints))
        tracklets += describe_tracks(chunk, frames, shot, tracks, models, parameters.description, is_query=False)
        detections |= {
            frames.start_frame + k.frame_offset: d for k, d in zip(shot.keyframes, shot.detections, strict=True)
        }
    return {
        "shots": np.array(shots),
        "background_tokens": np.array(samples),
        **pack_tracklets(tracklets),
        **pack_detections(detections),
    }


def decode_shots(chunk: Chunk, parameters: AnalysisParameters, parallel_map: MapFunction) -> list[ShotFrames]:
    """Return the shots that start within the chunk, at SAM's input size. A still chunk's has one frame."""
    chunk = get_first_frame_chunk(chunk) if chunk.is_still else chunk
    get_sam_size = parameters.keyframes.get_sam_size
    preprocessed = preprocess_chunk(chunk, get_sam_size(chunk.source.size_wh), parameters.preprocessing, parallel_map)
    return [
        crop_shot(chunk, preprocessed, shot, get_sam_size) for shot in preprocessed.shots if shot[0] < chunk.frame_count
    ]


def extract_shot(
    frames: ShotFrames,
    required_offsets: Sequence[int],
    models: Models,
    parameters: AnalysisParameters,
    parallel_map: MapFunction,
) -> Shot:
    models.owlvit.preload(parameters.detector.get_input_size(get_size(frames.frames[0])))
    models.sam2.preload(get_size(frames.frames[0]))
    keyframes = extract_keyframes(frames, required_offsets, models, parameters.keyframes, parallel_map)
    tokens = np.stack([keyframe.dino.patch_tokens for keyframe in keyframes])
    matches = match_patches(tokens.reshape(len(tokens), -1, tokens.shape[-1]), parallel_map)
    saliency = compute_saliency(keyframes, matches, parameters.saliency, parallel_map)
    detections = detect_boxes([keyframe.rgb for keyframe in keyframes], models.owlvit, parameters.detector)
    return Shot(keyframes, saliency, detections, models.sam2, parameters.prompting, parameters.objectness, parallel_map)


def _discover_tracks(shot: Shot, parameters: AnalysisParameters) -> list[Regions]:
    def propose(index: int) -> list[Region]:
        (boxes, _, _), scores = shot.detections[index]
        detected = propose_boxes(shot, index, boxes[suppress_boxes(boxes, scores, parameters.detector)])
        salient = propose_salient(shot, index, parameters.proposals)
        return [region for region in salient if region.detection_score < parameters.detector.trusted_score] + detected

    proposals = enumerate(shot.parallel_map(propose, range(len(shot.keyframes))))
    return track_seeds(
        shot,
        {(i, p): score_seed(p, parameters.discovery) for i, regions in proposals for p in regions},
        parameters.discovery,
    )
