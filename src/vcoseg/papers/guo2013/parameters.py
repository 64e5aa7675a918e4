"""The parameters of Guo et al.'s method. Field names are public: `--set` and saved results use them."""

import math
from dataclasses import dataclass

from vcoseg.errors import InputError
from vcoseg.papers.validation import validate_fields


@dataclass(frozen=True)
class GuoParameters:
    """The paper's values, except for the departures in docs/guo2013.md. Lengths are in working pixels."""

    working_pixels: int = 100_000
    """Larger frames are downscaled to this area."""
    flow_scale: int = 0
    """Flow is resolved to `2 ** flow_scale` pixels."""

    grid_step: int = 4
    least_frames: int = 8
    most_frames: int = 32
    least_structure: float = 0.3
    return_tolerance: float = 3.0
    boundary_tolerance: float = 0.1
    boundary_growth: float = 0.15
    """These seven are documented, in the same order, in `vcoseg.motion.trajectories.TrackingParameters`."""

    auxiliary_frames: int = 4
    auxiliary_tolerance: float = 8.0
    """The minimum length of an auxiliary trajectory, and its multiple of the three tolerances; 0 disables them."""

    window_frames: int = 5
    """T in section 3."""
    rho: float = 3.0
    foreground_vote: float = 0.3
    """The fraction of its windows in which a trajectory must move. At 0 one window suffices, as in Algorithm 1."""
    least_gain: float = 0.06
    """The minimum reduction in warp error over the camera's flow, as a fraction of the image contrast."""
    min_speed: float = 0.2
    """The minimum mean speed of a foreground trajectory in the image, per frame."""

    cell_pixels: int = 16
    root_histograms: bool = True
    """Use the square roots of the histograms' bins."""
    histogram_dimensions: int = 32
    """Histograms are projected onto this many principal axes before equation 3; 128 disables the projection."""
    mirror: bool = True
    """Also match the reference video's mirror image."""

    affinity_radius: float = 30.0
    cluster_size: int = 70
    candidate_share: float = 0.0005
    least_distance_deviation: float = 2.0
    least_angle_deviation: float = 0.2
    """The minimum standard deviations of the coherence's two Gaussians, in pixels and in radians."""
    partners: int = 4
    """With more than two videos, co-saliency is the median over up to this many reference videos."""
    bank_trajectories: int = 20_000
    """A reference video with more foreground trajectories is subsampled to about this many."""

    spread_from: float = 0.025
    spread_reach: float = 10.0
    """Co-saliency is averaged over neighbors that reach `spread_from` and stay this close; 1 disables it."""
    gamma: float = 0.5
    """At 0, co-saliency is ignored, and all of the foreground is common."""
    smoothness: float = 5.0
    """Lambda in equation 9."""
    eta: float = 0.05

    track_reach: float = 30.0
    """Common-action neighbors that stay this close belong to one track."""
    least_track_trajectories: int = 10
    mask_reach: int = 5
    """The maximum distance of a mask from its track's points."""

    def __post_init__(self) -> None:
        validate_fields(self, _RANGES)
        if 0 < self.most_frames < (minimum := max(self.least_frames, self.window_frames + 1)):
            raise InputError(
                f"the parameter most_frames must be 0 or at least {minimum} "
                f"(the larger of least_frames and window_frames + 1), got {self.most_frames}"
            )

    @classmethod
    def published(cls) -> GuoParameters:
        """Return the paper's values, with every departure disabled."""
        return cls(
            most_frames=0,
            return_tolerance=0.5,
            boundary_tolerance=0.002,
            boundary_growth=0.01,
            auxiliary_tolerance=0.0,
            foreground_vote=0.0,
            least_gain=0.0,
            min_speed=0.0,
            root_histograms=False,
            histogram_dimensions=128,
            mirror=False,
            cluster_size=200,
            candidate_share=0.0001,
            spread_from=1.0,
            gamma=0.2,
            smoothness=50.0,
            eta=0.2,
        )


_RANGES: dict[str, tuple[float, float]] = {
    "working_pixels": (1024, 1_000_000),
    "flow_scale": (0, 3),
    "least_frames": (2, 100),
    "most_frames": (0, math.inf),
    "auxiliary_frames": (2, 100),
    "rho": (0.001, math.inf),
    "foreground_vote": (0, 1),
    "histogram_dimensions": (2, 128),
    "candidate_share": (0, 0.02),
    "least_distance_deviation": (0.001, math.inf),
    "least_angle_deviation": (0.001, math.inf),
    "spread_from": (0, 1),
    "gamma": (0, 1),
    "eta": (0, 1),
}
