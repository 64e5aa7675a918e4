"""The set of models that a run uses."""

from dataclasses import dataclass
from pathlib import Path

from vcoseg.models.backends.base import Backend
from vcoseg.models.backends.selection import create_backend, select_device
from vcoseg.models.clip import Clip
from vcoseg.models.dinov2 import DinoEncoder
from vcoseg.models.download import locate_weights
from vcoseg.models.owlvit import OwlVit
from vcoseg.models.registry import CLIP, DINOV2, OWLVIT, SAM2, ModelSpec
from vcoseg.models.sam2 import Sam2


@dataclass(frozen=True)
class Models:
    """Picklable handles. Each process loads the weights on first use."""

    dinov2: DinoEncoder
    sam2: Sam2
    owlvit: OwlVit
    clip: Clip

    def prepare(self, *, show_progress: bool) -> dict[str, str]:
        """Download and convert any missing model, and return each model's revision."""
        backends = [model.backend for model in vars(self).values()]
        return {backend.weights.spec.repository: backend.prepare(show_progress=show_progress) for backend in backends}


def load_models(device: str = "cpu", directory: Path | None = None, *, is_local: bool = True) -> Models:
    """Select a backend for `device`. `is_local` is false if tasks run on other machines, whose devices are unknown."""
    selected_device = select_device(device, is_local=is_local)

    def load_backend(spec: ModelSpec) -> Backend:
        return create_backend(locate_weights(spec, directory), selected_device, fall_back_to_cpu=device == "auto")

    return Models(
        DinoEncoder(load_backend(DINOV2)),
        Sam2(load_backend(SAM2)),
        OwlVit(load_backend(OWLVIT)),
        Clip(load_backend(CLIP)),
    )
