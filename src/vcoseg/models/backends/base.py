"""The interface between the model classes and an inference runtime."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from vcoseg.models.download import Weights
from vcoseg.ops.images import Size

type DeviceArray = Any
"""A NumPy array, or a torch tensor on the backend's device."""
type Inputs = Mapping[str, DeviceArray]
"""One sample's arguments to a network's `forward`, each with a leading batch axis of length 1."""
type Outputs = Sequence[DeviceArray]
"""One sample's outputs, each with a leading batch axis of length 1."""


@dataclass(eq=False)
class Backend(ABC):
    """Runs the networks of one model. It pickles without the weights, which each process loads on first use."""

    weights: Weights

    @property
    @abstractmethod
    def cache_key(self) -> str:
        """Changes whenever the outputs may."""

    @abstractmethod
    def prepare(self, *, show_progress: bool) -> str:
        """Download and convert the model if necessary, and return its revision."""

    @abstractmethod
    def get_directory(self) -> Path:
        """Return the directory that contains the model's `runtime_files`."""

    def preload(self, networks: Iterable[str], size_wh: Size) -> None:  # noqa: B027
        """Load the networks that no other thread is loading, so that threads do not queue for the same one."""

    @abstractmethod
    def run(
        self, network: str, samples: Sequence[Inputs], size_wh: Size | None = None, *, keep_on_device: bool = False
    ) -> list[Outputs]:
        """Return each sample's outputs, in order. Any number of threads may call it.

        `size_wh` is the size of the images that the samples come from, or None if the network has no image axes.
        The outputs are NumPy arrays unless `keep_on_device` is set.
        """


@dataclass(frozen=True, eq=False)
class Model:
    """The base of the typed model classes. Those with equal outputs are equal, so runs share what is memoized."""

    backend: Backend

    @property
    def cache_key(self) -> str:
        return self.backend.cache_key

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Model) and self.cache_key == other.cache_key

    def __hash__(self) -> int:
        return hash(self.cache_key)
