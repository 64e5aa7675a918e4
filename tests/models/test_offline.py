"""Runs and conversions start no telemetry and open no connection."""

import os
import pickle
import subprocess
import sys

import pytest
from media import encode_video, make_car, render_clip

from vcoseg.models.download import locate_weights
from vcoseg.models.registry import DINOV2

# Every child process imports this at startup. It ends a process before that can start an uploader or a connection.
SITECUSTOMIZE = """
import os, sys

def abort(reason):
    print(reason, file=sys.stderr, flush=True)
    os._exit(3)

class ImportGuard:
    def find_spec(self, name, *_):
        if name == "onnxruntime.capi":  # the package of the native library
            if os.environ.get("ORT_DISABLE_TELEMETRY") != "1":
                abort("onnxruntime was about to be imported with telemetry enabled")
            open(os.path.join(os.path.dirname(__file__), f"{os.getpid()}.imported"), "w").close()

sys.meta_path.insert(0, ImportGuard())
sys.addaudithook(lambda event, _: event.startswith(("socket.connect", "socket.getaddrinfo")) and abort(event))
"""


@pytest.fixture
def run_guarded(tmp_path):
    """Return a function that runs Python code with an empty HOME, and returns its stdout."""
    (tmp_path / "sitecustomize.py").write_text(SITECUSTOMIZE)
    home = tmp_path / "home"
    home.mkdir()

    def run(code, *arguments, cache_directory):
        environment = {
            name: value for name, value in os.environ.items() if not name.startswith(("ORT_", "XDG_", "HF_", "CI"))
        }
        python_path = os.pathsep.join(filter(None, [str(tmp_path), os.environ.get("PYTHONPATH")]))
        environment |= {"HOME": str(home), "VCOSEG_CACHE": str(cache_directory), "PYTHONPATH": python_path}
        command = [sys.executable, "-c", code, *arguments]
        process = subprocess.run(command, env=environment, capture_output=True, text=True)
        assert (process.returncode, process.stderr) == (0, "")
        assert list(home.rglob("*")) == []
        assert list(tmp_path.glob("*.imported")), "the guard saw no import of onnxruntime"
        return process.stdout

    return run


def test_run_with_converted_models_leaves_home_empty_and_imports_no_torch(models, run_guarded, tmp_path):
    path = encode_video(
        tmp_path / "car.mp4", render_clip("meadow", make_car((0, 0.4, 0.6), (1, 0.5, 0.6)), frames=4)[0]
    )
    code = """if True:
        import sys, vcoseg, vcoseg.models.loader
        result = vcoseg.common_object(sys.argv[1], device="cpu", progress=False)
        vcoseg.models.loader.load_models("cpu").clip.embed_texts(["a text outside the vocabulary"])
        print(result.videos[0].status, {"torch", "transformers", "huggingface_hub"} & set(sys.modules))
    """
    assert run_guarded(code, path, cache_directory=models.sam2.backend.directory.parent) == "found set()\n"


def test_worker_that_only_unpickles_a_model_disables_telemetry(models, run_guarded, tmp_path):
    (tmp_path / "model.pickle").write_bytes(pickle.dumps(models.dinov2))
    code = """if True:
        import pathlib, pickle, sys, numpy
        encoder = pickle.loads(pathlib.Path(sys.argv[1]).read_bytes())
        print(encoder.extract_features(numpy.zeros((1, 56, 56, 3), numpy.uint8))[0].attention.shape)
    """
    assert run_guarded(code, tmp_path / "model.pickle", cache_directory=tmp_path) == "(4, 4)\n"


def test_conversion_from_models_directory_is_offline_and_converts_one_model(run_guarded, tmp_path):
    (tmp_path / "models").mkdir()
    (tmp_path / "models" / DINOV2.name).symlink_to(locate_weights(DINOV2).fetch(), target_is_directory=True)
    code = """if True:
        import pathlib, sys
        from vcoseg.models import download, registry
        from vcoseg.models.backends.onnx_runtime import OnnxBackend
        weights = download.locate_weights(registry.DINOV2, pathlib.Path(sys.argv[1]))
        print(OnnxBackend(weights).prepare(show_progress=False))
    """
    assert run_guarded(code, tmp_path / "models", cache_directory=tmp_path / "cache").startswith("sha256:")
    assert [path.name for path in (tmp_path / "cache").rglob("*.onnx")] == ["encoder.onnx"]
