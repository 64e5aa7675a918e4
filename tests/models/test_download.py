import dataclasses
import hashlib
import os
import shlex
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from huggingface_hub import constants

from vcoseg import InputError, ModelError
from vcoseg.models.download import locate_weights
from vcoseg.models.loader import load_models
from vcoseg.models.registry import CLIP, DINOV2, MODEL_SPECS, OWLVIT, SAM2


def create_files(spec, directory):
    directory.mkdir(parents=True)
    for filename in spec.files:
        (directory / filename).touch()
    return directory.resolve()


@pytest.fixture
def empty_hub():
    """A local server that answers 404. Yields its URL and a list of each request's path and headers."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append((self.path, self.headers))
            self.send_error(404)

        do_HEAD = do_GET

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever).start()
        yield f"http://127.0.0.1:{server.server_port}", requests
        server.shutdown()


@pytest.mark.parametrize(
    "layout", ["dinov2-small", "facebook/dinov2-small", f"models--facebook--dinov2-small/snapshots/{DINOV2.revision}"]
)
def test_models_directory_is_searched_in_each_layout(layout, tmp_path):
    expected = create_files(DINOV2, tmp_path / layout)
    assert locate_weights(DINOV2, tmp_path).fetch() == expected


@pytest.mark.parametrize("missing", [[SAM2], [OWLVIT, CLIP]], ids=["sam2", "image_text"])
def test_incomplete_models_directory_error_gives_a_command_for_each_missing_model(missing, tmp_path):
    directory = tmp_path / "my models"
    for spec in MODEL_SPECS:
        if spec not in missing:
            create_files(spec, directory / spec.name)
    with pytest.raises(InputError) as error:
        load_models("cpu", directory)
    for command, spec in zip(str(error.value).splitlines()[1:], missing, strict=True):
        options = ["--revision", spec.revision, "--local-dir", str(directory / spec.name)]
        assert shlex.split(command) == ["hf", "download", spec.repository, *spec.files, *options]


def test_models_directory_without_tokenizer_file_is_incomplete(tmp_path):
    (create_files(CLIP, tmp_path / CLIP.name) / "merges.txt").unlink()
    with pytest.raises(InputError, match=r"merges\.txt"):
        locate_weights(CLIP, tmp_path)


WEIGHTS = bytes(3_000_000)
TOY = dataclasses.replace(DINOV2, repository="tests/toy", files=("weights.bin",))


@pytest.fixture
def toy_hub(tmp_path, monkeypatch):
    """A local server that answers every request with `WEIGHTS`, and with the status in the dictionary it yields."""
    response = {"status": 200}

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            self.send_response(response["status"])
            self.send_header("Content-Length", str(len(WEIGHTS)))
            self.send_header("ETag", hashlib.sha256(WEIGHTS).hexdigest())
            self.send_header("X-Repo-Commit", TOY.revision)
            self.end_headers()

        def do_GET(self):
            self.do_HEAD()
            self.wfile.write(WEIGHTS)

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        url = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setenv("NO_PROXY", "*")
        monkeypatch.setattr(constants, "ENDPOINT", url)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", url + "/{repo_id}/resolve/{revision}/{filename}")
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_ETAG_TIMEOUT", 10)
        yield response
        server.shutdown()


def test_download_shows_its_size_and_replaces_a_damaged_file(toy_hub, capsys):
    path = locate_weights(TOY).fetch(show_progress=True) / "weights.bin"
    assert "Downloading toy (3 MB)" in capsys.readouterr().err
    path.write_bytes(b"damaged")
    locate_weights(TOY).fetch(verify=True)
    assert path.read_bytes() == WEIGHTS


@pytest.mark.parametrize("cause", ["HF_HUB_OFFLINE", "cannot write to .*hub", "HTTP status 403"])
def test_failed_download_names_its_cause(toy_hub, tmp_path, monkeypatch, cause):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", "OFFLINE" in cause)
    toy_hub["status"] = 403 if "403" in cause else 200
    if "write" in cause:
        (tmp_path / "hub").touch()
    with pytest.raises(ModelError, match=cause) as error:
        locate_weights(TOY).fetch()
    assert "network" not in str(error.value)


def test_failed_download_sends_no_token_and_explains_offline_use(empty_hub, clips, tmp_path):
    url, requests = empty_hub
    (tmp_path / "token").write_text("hf_stored")
    environment = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
    environment |= {"HF_ENDPOINT": url, "HF_HOME": str(tmp_path), "VCOSEG_CACHE": str(tmp_path), "NO_PROXY": "*"}
    command = [sys.executable, "-m", "vcoseg", "object", clips["meadow"], "-o", tmp_path / "out", "--device", "cpu"]
    process = subprocess.run(command, env=environment, capture_output=True, text=True)

    assert f"/{DINOV2.repository}/resolve/{DINOV2.revision}/config.json" in dict(requests)
    assert [path for path, headers in requests if "Authorization" in headers] == []
    assert process.returncode == 1
    assert "--models DIR" in process.stderr
    assert all(f"--revision {spec.revision}" in process.stderr for spec in MODEL_SPECS)
    assert "Traceback" not in process.stderr
