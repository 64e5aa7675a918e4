from functools import partial

import pytest
from media import make_car, render_clip

import vcoseg


@pytest.fixture(scope="session")
def run_options(tmp_path_factory):
    """All runs share one output directory, whose cache holds their analyses. Each run replaces the previous result."""
    return {"out": tmp_path_factory.mktemp("methods"), "overwrite": True, "progress": False, "report": False}


@pytest.fixture(scope="session")
def find_object(run_options):
    return partial(vcoseg.common_object, **run_options)


@pytest.fixture(scope="session")
def find_action(run_options):
    return partial(vcoseg.common_action, **run_options)


@pytest.fixture(scope="session")
def car_clip():
    return render_clip("desert", make_car((0, 0.65, 0.7), (1, 0.4, 0.7), color=(40, 95, 200)), frames=13, seed=5)[0]
