"""The parameters of each task and quality. Each stage's defaults are those of `balanced`, for objects."""

import dataclasses
from dataclasses import dataclass, field

from vcoseg.detection.detector import DetectorParameters
from vcoseg.detection.keyframes import KeyframeParameters
from vcoseg.embeddings.motion_features import MotionFeatureParameters
from vcoseg.embeddings.semantic import SemanticParameters
from vcoseg.matching.actions import ActionParameters
from vcoseg.matching.clustering import ClusteringParameters, MatchModel
from vcoseg.matching.matcher import MatchingParameters
from vcoseg.matching.objects import ObjectParameters
from vcoseg.methods.tubes.analysis import AnalysisParameters
from vcoseg.methods.tubes.description import DescriptionParameters
from vcoseg.retrieval.text import TextParameters
from vcoseg.segmentation.crops import CropParameters
from vcoseg.segmentation.dense import SegmentationParameters
from vcoseg.segmentation.propagation import PropagationParameters
from vcoseg.tracking.filtering import ForegroundParameters
from vcoseg.tracking.instance_discovery import DiscoveryParameters
from vcoseg.tracking.linking import LinkingParameters


@dataclass(frozen=True)
class TubesParameters:
    analysis: AnalysisParameters = field(default_factory=AnalysisParameters)
    segmentation: SegmentationParameters = field(default_factory=SegmentationParameters)
    matching: MatchingParameters = field(default_factory=lambda: MatchingParameters(ObjectParameters()))
    text: TextParameters = field(default_factory=TextParameters)
    linking: LinkingParameters = field(default_factory=LinkingParameters)

    @property
    def task(self) -> str:
        return "action" if isinstance(self.matching.comparer, ActionParameters) else "object"


def _create_action_preset(keyframes: KeyframeParameters, segmentation: SegmentationParameters) -> TubesParameters:
    matching = MatchingParameters(
        ActionParameters(),
        ForegroundParameters(coefficients=(3.5, 1.02, 1.06, 2.29, 1.15, 3.7)),
        clustering=ClusteringParameters(MatchModel(-5.0, {"profile": 8.5}), min_logit=0, conflict_penalty=0),
    )
    analysis = AnalysisParameters(
        keyframes=keyframes,
        discovery=DiscoveryParameters(max_tracks=5, min_seed_ratio=0.16),
        detector=DetectorParameters(min_score=0.04, trusted_score=0.15, max_boxes=5, is_animate_only=True),
        description=DescriptionParameters(motion_features=MotionFeatureParameters()),
    )
    return TubesParameters(analysis, segmentation, matching, TextParameters(tolerance=3.2, free_text_tolerance=3.6))


def _create_fast_segmentation(max_warp_disagreement: float) -> SegmentationParameters:
    propagation = PropagationParameters(max_warp_disagreement, step_seconds=0.32, resegment_keyframes=False)
    return SegmentationParameters(crops=CropParameters(side_pixels=128), propagation=propagation)


_DETAILED_KEYFRAMES = KeyframeParameters(
    interval_seconds=0.4, min_similarity=0.7, patch_count=252, sam_pixels=512 * 288, flow_pixels=400 * 224
)
_DENSE_PROPAGATION = PropagationParameters(max_warp_disagreement=0.04, step_seconds=0.08)

_PRESETS = {
    ("object", "fast"): TubesParameters(
        AnalysisParameters(
            keyframes=KeyframeParameters(
                interval_seconds=1.4, min_similarity=0.55, sam_pixels=320 * 192, flow_pixels=288 * 160
            ),
            discovery=DiscoveryParameters(max_tracks=4, min_seed_ratio=0.2),
            description=DescriptionParameters(semantic=SemanticParameters(crop_count=1)),
        ),
        _create_fast_segmentation(0.4),
    ),
    ("object", "balanced"): TubesParameters(),
    ("object", "best"): TubesParameters(
        AnalysisParameters(keyframes=_DETAILED_KEYFRAMES, discovery=DiscoveryParameters(min_seed_ratio=0.1)),
        SegmentationParameters(crops=CropParameters(side_pixels=448), propagation=_DENSE_PROPAGATION),
    ),
    # Motion features need a box that stays on the body, so actions have denser keyframes.
    ("action", "fast"): _create_action_preset(
        KeyframeParameters(interval_seconds=0.9, min_similarity=0.5, sam_pixels=320 * 192, flow_pixels=288 * 160),
        _create_fast_segmentation(0.45),
    ),
    ("action", "balanced"): _create_action_preset(
        KeyframeParameters(interval_seconds=0.6, min_similarity=0.6, patch_count=252),
        SegmentationParameters(propagation=PropagationParameters(max_warp_disagreement=0.3, resegment_keyframes=False)),
    ),
    ("action", "best"): _create_action_preset(
        dataclasses.replace(_DETAILED_KEYFRAMES, interval_seconds=0.28),
        SegmentationParameters(crops=CropParameters(side_pixels=256), propagation=_DENSE_PROPAGATION),
    ),
}


def get_preset(task: str, quality: str) -> TubesParameters:
    return _PRESETS[task, quality]
