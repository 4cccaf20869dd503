"""The hand-vectorised loops against numpy, at sizes on both sides of a vector's."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax

from varclass.core import kernels
from varclass.genome import bases
from varclass.genome.align.anchors import match_length
from varclass.lineage.readout import best_haplotypes, sum_along_tree

SIZES = st.integers(1, 40)


def matrix(rows, columns, seed=0):
    return np.random.default_rng([rows, columns, seed]).standard_normal((rows, columns), np.float32)


@given(SIZES, st.integers(0, 20), SIZES)
def test_a_product_is_added_and_nothing_beyond_it_is_touched(rows, inner, columns):
    fenced, left, right = matrix(rows + 2, columns), matrix(rows, inner, 1), matrix(inner, columns, 2)
    expected = fenced + np.pad(left @ right, ((1, 1), (0, 0)))
    kernels.add_product(fenced[1:-1], left, right)
    np.testing.assert_allclose(fenced, expected, atol=1e-4)


@given(SIZES, SIZES, st.sampled_from([0.1, 3, 1e4]))
def test_softmax_and_normalisation(rows, columns, scale):
    scores = matrix(rows, columns) * np.float32(scale)
    normalised, weights = np.empty_like(scores), scores.copy()
    kernels.normalise_columns(scores, normalised)
    kernels.softmax_columns(weights)
    np.testing.assert_allclose(normalised, (scores - scores.mean(0)) / np.sqrt(scores.var(0) + 1e-5), atol=1e-3)
    np.testing.assert_allclose(weights, softmax(scores, axis=0), atol=1e-5)


@given(SIZES, SIZES)
def test_the_best_haplotype_is_the_first_argmax(haplotypes, lanes):
    scores = matrix(haplotypes, lanes).round()
    assert best_haplotypes(scores).tolist() == scores.argmax(0).tolist()


@pytest.mark.parametrize("lanes", [15, 16, 35])
def test_a_lane_of_the_tree_pass_is_the_same_alone_to_the_last_bit(bundled, lanes):
    evidence = matrix(len(bundled.tree.keys), lanes)
    together = sum_along_tree(evidence, bundled.tree, 1.0)
    for lane in (0, lanes - 1):
        assert np.array_equal(together[:, [lane]], sum_along_tree(evidence[:, [lane]].copy(), bundled.tree, 1.0))


@given(st.lists(st.one_of(st.binary(max_size=3), st.text("ACGTNacgtn", max_size=80).map(str.encode)), max_size=8))
def test_cleaning_matches_the_table(pieces):
    text = b"".join([*pieces, bytes(range(256)), *pieces])
    codes = np.empty(len(text), np.uint8)
    length, _ = bases.clean_into(np.frombuffer(text, np.uint8), codes)
    assert codes[:length].tolist() == bases.encode(text).tolist()


@given(st.integers(0, 150), st.integers(0, 150), st.integers(0, 40))
def test_a_match_ends_at_the_first_difference_or_the_limit(difference, limit, offset):
    query = np.ones(151 + offset, np.uint8)
    query[offset + difference] = 2
    assert match_length(query, offset, np.ones(151, np.uint8), 0, limit) == min(difference, limit)
