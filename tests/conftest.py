import pytest
from hypothesis import settings

import vcoseg
from vcoseg.demo.run import SCENES, write_clip
from vcoseg.models.loader import load_models

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def models():
    loaded = load_models()
    loaded.prepare(show_progress=False)
    return loaded


@pytest.fixture(scope="session")
def clips(tmp_path_factory):
    """The demo's clips by name. Each shows a car and one other object."""
    directory = tmp_path_factory.mktemp("clips")
    return {name: write_clip(scene, directory / f"{name}.mp4") for name, scene in SCENES.items()}


@pytest.fixture(scope="session")
def pair(clips, tmp_path_factory):
    """A complete result, which tests must not modify."""
    out = tmp_path_factory.mktemp("pair") / "out"
    return vcoseg.common_object([clips["meadow"], clips["desert"]], out=out, export="davis", progress=False)
