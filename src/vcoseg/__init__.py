"""Video co-segmentation: the masks, boxes and time spans of what videos have in common.

>>> result = vcoseg.common_object(["a.mp4", "b.mp4"])  # doctest: +SKIP
>>> result.videos[0].spans, result.videos[0].mask(12)  # doctest: +SKIP
"""

import os
from importlib import import_module
from typing import TYPE_CHECKING

from vcoseg.errors import ClusterError, InputError, ModelError, VcosegError
from vcoseg.version import __version__

if TYPE_CHECKING:
    from vcoseg.api.batch import batch
    from vcoseg.api.batch_result import Batch, load_batch
    from vcoseg.api.cosegment import common_action, common_object, discover
    from vcoseg.api.result import Result, load
    from vcoseg.api.review import review
    from vcoseg.api.video_result import VideoResult
    from vcoseg.evaluation.scoring import evaluate
    from vcoseg.hints import Hint, RangeHint
    from vcoseg.papers.chen2012.parameters import ChenParameters
    from vcoseg.papers.guo2013.parameters import GuoParameters
    from vcoseg.results.schema import SearchHit, Status

# ONNX Runtime reads this once, so it must be set before the caller's program imports that library too.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

__all__ = [
    "Batch",
    "ChenParameters",
    "ClusterError",
    "GuoParameters",
    "Hint",
    "InputError",
    "ModelError",
    "RangeHint",
    "Result",
    "SearchHit",
    "Status",
    "VcosegError",
    "VideoResult",
    "__version__",
    "batch",
    "common_action",
    "common_object",
    "discover",
    "evaluate",
    "load",
    "load_batch",
    "review",
]

# Imported on first use, so that `import vcoseg` and `vcoseg --help` load neither NumPy nor a model runtime.
_MODULE_BY_NAME = {
    "batch": "api.batch",
    "Batch": "api.batch_result",
    "load_batch": "api.batch_result",
    "evaluate": "evaluation.scoring",
    "Hint": "hints",
    "RangeHint": "hints",
    "discover": "api.cosegment",
    "SearchHit": "results.schema",
    "common_object": "api.cosegment",
    "common_action": "api.cosegment",
    "ChenParameters": "papers.chen2012.parameters",
    "GuoParameters": "papers.guo2013.parameters",
    "load": "api.result",
    "review": "api.review",
    "Result": "api.result",
    "Status": "results.schema",
    "VideoResult": "api.video_result",
}


def __getattr__(name: str) -> object:
    if name not in _MODULE_BY_NAME:
        raise AttributeError(f"module 'vcoseg' has no attribute {name!r}")
    return getattr(import_module(f"vcoseg.{_MODULE_BY_NAME[name]}"), name)


def __dir__() -> list[str]:
    return __all__
