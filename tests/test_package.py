import dataclasses
import functools
import inspect
import re
import subprocess
import sys
from pathlib import Path

import pytest

import vcoseg
from vcoseg.api.config import OPTION_FIELDS
from vcoseg.demo.run import SCENES, write_clip
from vcoseg.export.options import ExportOptions

ROOT = Path(__file__).parents[1]
API_REFERENCE = (ROOT / "docs/api.md").read_text(encoding="utf-8")


def test_public_names_resolve():
    names = {"common_object", "common_action", "batch", "load", "load_batch", "evaluate", "review"}
    names |= {"Result", "VideoResult", "Status", "Batch", "Hint", "ChenParameters", "GuoParameters"}
    names |= {"VcosegError", "InputError", "ModelError", "ClusterError", "discover", "RangeHint", "SearchHit"}
    assert set(vcoseg.__all__) == names | {"__version__"}
    assert all(getattr(vcoseg, name).__name__ == name for name in names)


def test_import_and_help_do_not_load_numpy():
    code = "import sys; from vcoseg.cli import run; run(['object', '-h']); run(['export', '-h'])"
    code += "; print('numpy' in sys.modules)"
    output = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert "--export" in output
    assert output.endswith("False\n")


def test_import_disables_onnx_runtime_telemetry(monkeypatch):
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY", raising=False)
    code = "import os, vcoseg; print(os.environ['ORT_DISABLE_TELEMETRY'])"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "1\n"


def format_signature(function):
    parameters = inspect.signature(function).parameters
    untyped = [value.replace(annotation=value.empty) for name, value in parameters.items() if name != "self"]
    return str(inspect.Signature(untyped))


def test_api_reference_has_the_real_signatures():
    signatures = dict(re.findall(r"^\| `(?:vcoseg\.)?([\w.]+)(\(.*?\))` \|", API_REFERENCE, re.MULTILINE))
    assert signatures.keys() >= {name for name in vcoseg.__all__ if inspect.isfunction(getattr(vcoseg, name))}
    assert signatures == {
        name: format_signature(functools.reduce(getattr, name.split("."), vcoseg)) for name in signatures
    }
    assert all(name in API_REFERENCE for name in vcoseg.__all__)


@pytest.mark.parametrize(
    ("page", "heading", "fields"),
    [("api.md", "Run options", OPTION_FIELDS), ("exports.md", "Export options", dataclasses.fields(ExportOptions))],
)
def test_reference_has_every_option_with_its_default(page, heading, fields):
    section = (ROOT / "docs" / page).read_text(encoding="utf-8").split(f"## {heading}\n")[1].split("\n## ")[0]
    defaults = dict(re.findall(r"^\| `(\w+)` \| `(.*?)` \|", section, re.MULTILINE))
    assert defaults == {field.name: repr(field.default) for field in fields}


def test_python_examples_in_the_docs_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, scene in (("a.mp4", SCENES["meadow"]), ("b.mp4", SCENES["desert"])):
        write_clip(dataclasses.replace(scene, frames=13), Path(name))
    for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))):
        if page.name in ("cut-out.md", "long-footage.md", "training-set.md"):  # test_guides.py runs these
            continue
        namespace = {}
        for example in re.findall(r"```python\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL):
            exec(example, namespace)
    assert vcoseg.load("out").videos[0].status == "found"
    assert Path("exported/coco/annotations.json").is_file()
