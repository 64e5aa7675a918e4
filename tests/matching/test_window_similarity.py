import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from vcoseg.embeddings.semantic import compute_action_profiles
from vcoseg.embeddings.visible_segments import Windows
from vcoseg.matching.window_similarity import WindowSimilarityParameters, compare_windows
from vcoseg.models.vocabulary import load_vocabulary, to_noun_phrase
from vcoseg.ops.vectors import l2_normalize

PARAMETERS = WindowSimilarityParameters()
OTHER_VIEWPOINT = (0.5, 0, 0.75**0.5)


def create_window(
    descriptor=(1, 0, 0), *, speed=2.0, periodicity=0.8, profile=(1, 0), scene=(1, 0), length=40, activity=0
):
    """Mirroring swaps the descriptor's first two values."""
    columns = (
        descriptor,
        np.take(descriptor, [1, 0, 2]),
        speed,
        periodicity,
        profile,
        [activity],
        profile,
        scene,
        length,
    )
    return Windows(*(np.array([column], float) for column in columns), np.zeros(1, int))


def compute_logit(a, b):
    return compare_windows(a, b, PARAMETERS).logits.item()


@pytest.mark.parametrize(
    ("descriptor", "expected"), [((1, 0, 0), 1), ((0, 1, 0), 1), ((0.6, 0, 0.8), 0.6), ((0, 0, 1), 0)]
)
def test_motion_similarity_is_the_better_cosine_with_or_without_mirroring(descriptor, expected):
    assert compare_windows(create_window(), create_window(descriptor), PARAMETERS).motion.item() == expected


@pytest.mark.parametrize(
    ("other", "is_match"),
    [
        (create_window(profile=(0, 1), scene=(0, 1)), True),
        (create_window(OTHER_VIEWPOINT, scene=(0, 1)), True),
        (create_window(OTHER_VIEWPOINT, scene=(0, 1), profile=(0, 1)), False),
        (create_window(OTHER_VIEWPOINT), False),
        (create_window(speed=0, scene=(0, 1)), False),
    ],
    ids=["motion_alone", "meaning_in_another_scene", "neither", "meaning_in_the_same_scene", "idle"],
)
def test_windows_match_by_motion_or_by_meaning_across_scenes(other, is_match):
    assert (compute_logit(create_window(), other) > 0) == is_match


def test_clear_activity_matches_within_one_scene():
    assert compute_logit(create_window(activity=0.6), create_window(OTHER_VIEWPOINT, activity=0.6)) > 0


def test_longer_segments_need_more_evidence_up_to_a_limit():
    short, long, longest = (
        compute_logit(create_window(), create_window(OTHER_VIEWPOINT, scene=(0, 1), length=n)) for n in (40, 250, 3000)
    )
    assert short > long == longest


def test_two_animals_share_a_profile_only_if_they_share_a_behavior():
    vocabulary = load_vocabulary("action")
    is_animal = np.array([to_noun_phrase(term, "action") == term for term in vocabulary.terms])

    def create_profile(term):
        weights = is_animal + 1e-6 + 8 * (np.array(vocabulary.terms) == term)
        return compute_action_profiles(np.log(np.add.reduceat(weights, vocabulary.class_starts)))

    bird, fish, grazer = map(create_profile, ("a bird swimming", "a fish swimming", "an animal grazing on grass"))
    assert bird @ fish > 0.9
    assert bird @ grazer < 0.4


@given(st.integers(0, 10_000))
def test_logits_are_symmetric_and_finite(seed):
    rng = np.random.default_rng(seed)
    windows = Windows.concatenate(
        [
            create_window(d, speed=rng.exponential(0.2), periodicity=rng.random(), profile=profile, scene=scene)
            for d, profile, scene in l2_normalize(rng.normal(1, 1, (6, 3, 3)))
        ]
    )
    logits = compare_windows(windows, windows, PARAMETERS).logits
    np.testing.assert_allclose(logits, logits.T, atol=1e-9)
    assert np.isfinite(logits).all()
