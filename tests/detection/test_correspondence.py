import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from vcoseg.detection.correspondence import deduplicate_tokens, match_patches
from vcoseg.ops.vectors import l2_normalize

SEEDS = st.integers(0, 10_000)


def create_tokens(rng, *shape):
    return l2_normalize(rng.normal(size=(*shape, 64)).astype(np.float32))


@given(SEEDS)
def test_deduplicate_tokens_is_lossless(seed):
    rng = np.random.default_rng(seed)
    rows = rng.integers(0, 8, 20)
    tokens = create_tokens(rng, 8)[rows]
    distinct, indices = deduplicate_tokens(tokens)
    assert len(distinct) == len(set(rows))
    np.testing.assert_array_equal(distinct[indices], tokens)


@given(SEEDS)
def test_match_patches_equals_brute_force_and_excludes_merged_copies(seed):
    rng = np.random.default_rng(seed)
    tokens = create_tokens(rng, 3, 8)[:, [*range(8), *rng.integers(0, 8, 4)]]
    matches, cosines = match_patches(tokens), np.einsum("and,bmd->abnm", tokens, tokens)
    np.testing.assert_allclose(matches.cosines, np.where(cosines > 0.999, -1, cosines).max(axis=3), atol=1e-5)
    for target, source in np.ndindex(3, 3):
        nearest = deduplicate_tokens(tokens[source])[0][matches.nearest_tokens[target, source]]
        np.testing.assert_allclose((nearest * tokens[target]).sum(axis=1), matches.cosines[target, source], atol=1e-5)


@given(SEEDS)
def test_labels_follow_their_patches_from_the_most_similar_keyframe(seed):
    rng = np.random.default_rng(seed)
    (source, unrelated), order, labels = create_tokens(rng, 2, 12), rng.permutation(12), rng.random((2, 3, 4))
    matches = match_patches(np.stack([source, source[order], unrelated]))
    propagated = matches.propagate_labels({0: labels[0], 2: labels[1]}, 1, temperature=0.02)
    np.testing.assert_allclose(propagated, labels[0].ravel()[order].reshape(3, 4), atol=1e-4)


def test_merged_patches_propagate_their_mean_label():
    tokens = np.eye(2, dtype=np.float32)[np.array([[0, 0, 1], [1, 0, 1]])]
    propagated = match_patches(tokens).propagate_labels({0: np.array([[1, 0, 0.25]])}, 1, temperature=0.1)
    assert propagated.tolist() == [[0.25, 0.5, 0.25]]
