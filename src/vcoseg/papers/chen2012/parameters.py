"""The parameters of Chen et al.'s method. Field names are public: `--set` and saved results use them."""

import math
from dataclasses import dataclass

from vcoseg.papers.validation import validate_fields


@dataclass(frozen=True)
class ChenParameters:
    """The paper gives no values, so all of these are this implementation's. Lengths are in working pixels."""

    working_pixels: int = 57_600
    """Larger frames are downscaled to this area."""
    block_frames: int = 10
    """Super-voxels and motion clusters are found in blocks of at most this many frames."""
    fine_scale: float = 1.5
    coarse_scale: float = 6.0
    """The two thresholds of section 2.1: Felzenszwalb and Huttenlocher's k, for each frame of a block."""
    fine_pixels: int = 20
    coarse_pixels: int = 120
    """The minimum area of a super-voxel in an average frame of its block."""

    clusters: int = 8
    least_speed: float = 0.15
    """Motion relative to the background below this many pixels per frame is noise."""
    foreground_speed: float = 3.0
    """A cluster is foreground if its speed relative to the background is this multiple of the median speed."""
    compensate_camera: bool = True
    """Subtract the estimated camera flow before clustering."""
    join_clusters: bool = True
    """Candidates are the foreground's connected components instead of its clusters."""

    cross_video: bool = True
    """If false, each video uses its most salient candidate and a separate object model."""
    strength_weight: float = 0.1
    """The weight, in the matching cost, of the log ratio of the video's top motion saliency to the candidate's."""
    shape_weight: float = 0.4
    """The fraction of the chi-squared distance that comes from the candidates' aspect ratios."""
    luma: bool = True
    """Use luma as a feature."""
    start_frames: int = 12
    """Frames per video from which the mixtures are initialized."""
    start_motion: float = 0.6
    """The minimum speed of an initial object example, as a fraction of its candidate's."""
    learning_frames: int = 12
    """Frames per video that each round segments to refit the mixtures."""
    rounds: int = 3
    object_components: int = 6
    background_components: int = 10
    least_deviation: float = 0.1
    """The minimum standard deviation of a mixture component, in standardized units."""

    motion_weight: float = 2.5
    """The weight of the motion prior in the data term."""
    smoothness: float = 10.0
    """The weight of equation 4 relative to equations 2 and 3."""
    beta: float = 0.5
    gamma: float = 0.25
    """Beta and gamma of equation 4, for distances that are divided by their mean."""

    def __post_init__(self) -> None:
        validate_fields(self, _RANGES)

    @classmethod
    def published(cls) -> ChenParameters:
        """Return the parameters that disable every departure from the paper."""
        return cls(
            compensate_camera=False,
            join_clusters=False,
            strength_weight=0.0,
            shape_weight=0.0,
            luma=False,
            start_frames=1,
            start_motion=0.0,
            motion_weight=0.0,
        )


_RANGES: dict[str, tuple[float, float]] = {
    "working_pixels": (1024, 250_000),
    "block_frames": (2, 30),
    "fine_pixels": (10, math.inf),
    "clusters": (2, 50),
    "least_speed": (0.001, math.inf),
    "shape_weight": (0, 1),
    "start_motion": (0, 1),
    "rounds": (0, 100),
    "least_deviation": (0.001, math.inf),
}
