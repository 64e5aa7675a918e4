"""The cache keys of both methods."""

import dataclasses

import numpy as np
import pytest

from vcoseg import ChenParameters, GuoParameters
from vcoseg.io.cache import compute_key
from vcoseg.papers.chen2012 import method as chen
from vcoseg.papers.guo2013 import method as guo
from vcoseg.papers.guo2013.matching import Selection

METHODS = [(chen, chen.Chen2012(ChenParameters())), (guo, guo.Guo2013(GuoParameters()))]


@pytest.mark.parametrize(("module", "method"), METHODS)
def test_keys_change_with_schema_version_and_parameters(module, method, monkeypatch):
    smaller = dataclasses.replace(method.parameters, working_pixels=2048)
    specs = [method.spec, dataclasses.replace(method, parameters=smaller).spec]
    monkeypatch.setattr(module, "SCHEMA_VERSION", module.SCHEMA_VERSION + 1)
    specs.append(method.spec)
    assert len({spec.analysis_key for spec in specs}) == len({spec.segmentation_key for spec in specs}) == 3


def test_selection_key_changes_with_one_element_of_large_array():
    selection = Selection(np.zeros(5000, np.int32), np.zeros(5000, np.float16), np.ones(40, bool))
    key = compute_key(selection)
    selection.track_ids[2500] = 1
    assert compute_key(selection) != key
