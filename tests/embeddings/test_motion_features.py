"""Motion features and window descriptors, on a textured square whose deformation is known."""

import numpy as np
import pytest
from synthetic import create_motion_features

from vcoseg.embeddings.action import WindowParameters, describe_windows


def compute_descriptor(features):
    [descriptor], _ = describe_windows(features, np.array([0]), WindowParameters())
    return descriptor


@pytest.fixture(scope="module")
def nod_features():
    return create_motion_features("nod")


@pytest.mark.parametrize(
    "change",
    [{"center_xy": (55, 100)}, {"side": 100}, {"phase": 2.0}, {"tempo": 1.3}, {"fps": 50}, {"is_mirrored": True}],
    ids=lambda change: next(iter(change)),
)
def test_descriptor_depends_only_on_the_action(nod_features, change):
    descriptor, changed = compute_descriptor(nod_features), create_motion_features("nod", **change)
    assert descriptor @ compute_descriptor(changed.mirror() if "is_mirrored" in change else changed) > 0.8
    assert descriptor @ compute_descriptor(create_motion_features("shear", **change)) < 0.6


def test_mirror_is_its_own_inverse(nod_features):
    np.testing.assert_equal(nod_features.mirror().mirror(), nod_features)
