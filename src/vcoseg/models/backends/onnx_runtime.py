"""The CPU backend: the converted networks in ONNX Runtime, without torch."""

import functools
import threading
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import cv2

from vcoseg.errors import ModelError
from vcoseg.execution.thread_pool import parallel_map
from vcoseg.io.cache import compute_key
from vcoseg.models.backends.base import Backend, Inputs, Outputs
from vcoseg.models.onnx_cache import REVISION_FILENAME, convert_if_missing, get_converted_directory
from vcoseg.models.optimized_graphs import use_optimized_graph, write_optimized_graph
from vcoseg.models.telemetry import import_onnxruntime
from vcoseg.ops.images import Size

_MAX_OPEN_SESSIONS = 14  # each holds a copy of its network's weights


@dataclass(eq=False)
class OnnxBackend(Backend):
    directory: Path = field(init=False)
    """The converted model's location."""

    def __post_init__(self) -> None:
        self.directory = get_converted_directory(self.weights)

    @property
    def cache_key(self) -> str:
        return f"onnx-{self.weights.cache_key}"

    def prepare(self, *, show_progress: bool) -> str:
        convert_if_missing(self.weights, self.directory, show_progress=show_progress)
        return (self.directory / REVISION_FILENAME).read_text(encoding="utf-8")

    def get_directory(self) -> Path:
        return self.directory

    def preload(self, networks: Iterable[str], size_wh: Size) -> None:
        for network in networks:
            if not _get_session_slot(self.directory / f"{network}.onnx", size_wh).lock.locked():
                self._get_session(network, size_wh)

    def run(
        self, network: str, samples: Sequence[Inputs], size_wh: Size | None = None, *, keep_on_device: bool = False
    ) -> list[Outputs]:
        # One sample per call, because dynamic int8 scales would depend on the rest of a batch.
        return parallel_map(lambda inputs: self._get_session(network, size_wh).run(None, inputs), samples)

    def _get_session(self, network: str, size_wh: Size | None) -> Any:
        path = self.directory / f"{network}.onnx"
        slot = _get_session_slot(path, size_wh)
        with slot.lock:
            slot.session = slot.session or open_session(path, size_wh)
        return slot.session


@dataclass
class _SessionSlot:
    """Holds a session that the first thread to need it opens."""

    lock: threading.Lock = field(default_factory=threading.Lock)
    session: Any = None


@functools.lru_cache(maxsize=_MAX_OPEN_SESSIONS)
def _get_session_slot(path: Path, size_wh: Size | None) -> _SessionSlot:
    return _SessionSlot()


def open_session(path: Path, size_wh: Size | None) -> Any:
    """Open an `InferenceSession` on the graph at `path`, optimized for images of `size_wh`.

    The optimized graph is saved, because it opens four times as fast, and is rebuilt if it is missing or corrupt.
    """
    if size_wh is None:
        return _create_session(path, None)
    # The layout of its convolutions depends on the processor's vector width, and machines may share a cache.
    runtime_key = compute_key(import_onnxruntime().__version__, cv2.getCPUFeaturesLine())
    filename = f"{path.stem}-{size_wh[0]}x{size_wh[1]}-{runtime_key}.onnx"
    optimized_path = path.parent / "optimized" / filename
    if use_optimized_graph(optimized_path):
        with suppress(ModelError):
            return _create_session(optimized_path, size_wh, optimize=False)
    with suppress(ModelError, OSError), write_optimized_graph(optimized_path) as partial:
        return _create_session(path, size_wh, optimized_path=partial)
    return _create_session(path, size_wh)  # the cache may be read-only or full


def _create_session(
    path: Path, size_wh: Size | None, *, optimize: bool = True, optimized_path: Path | None = None
) -> Any:
    onnxruntime = import_onnxruntime()
    options, levels = onnxruntime.SessionOptions(), onnxruntime.GraphOptimizationLevel
    options.intra_op_num_threads = 1  # the executor's threads occupy the cores
    options.log_severity_level = 4
    options.graph_optimization_level = levels.ORT_ENABLE_ALL if optimize else levels.ORT_DISABLE_ALL
    options.optimized_model_filepath = str(optimized_path or "")
    # With fixed dimensions, the shape arithmetic is constant-folded and a network runs a third faster.
    for axis, pixels in zip(("width", "height"), size_wh or (), strict=False):
        options.add_free_dimension_override_by_name(axis, pixels)
        for stride in (4, 8, 16):
            options.add_free_dimension_override_by_name(f"{axis}/{stride}", pixels // stride)
    try:
        return onnxruntime.InferenceSession(str(path), options, providers=["CPUExecutionProvider"])
    except Exception as error:  # ONNX Runtime's errors share no narrower base class
        raise ModelError(f"cannot load {path} ({error}). Delete {path.parent} to convert it again.") from error
