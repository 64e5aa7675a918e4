"""The only import of ONNX Runtime, whose telemetry is enabled by default."""

import os
from typing import Any


def import_onnxruntime() -> Any:
    """Import `onnxruntime` with its telemetry disabled. Call this before importing any of its submodules."""
    # Read once, when the library initializes. Without it, the library stores a device id and starts an uploader.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    # For Windows builds that ignore the variable, and for programs that imported the library earlier.
    onnxruntime.disable_telemetry_events()
    return onnxruntime
