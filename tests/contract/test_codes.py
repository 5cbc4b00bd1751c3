"""Codes against the oracle, byte for byte."""

import numpy as np
import oracle
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from strategies import ANY_DTYPE, LAYOUTS, generators, laid_out, seeds, sizes, values

import jlsketch as jl


@st.composite
def quantizers(draw, most_features=1100):
    """A quantizer, and its twin in the oracle."""
    d, seed, bits = draw(sizes(most_features)), draw(seeds), draw(st.sampled_from([1, 2, 4, 8]))
    m = draw(st.none() | st.integers(1, d))
    centre = draw(st.sampled_from([None, "f4", "f8"]))
    centre = centre and values(draw(generators), d, centre)
    q = jl.Quantizer(d, seed=seed, bits=bits, n_components=m, center=centre)
    return q, oracle.Quantizer(d, seed, bits, m, centre)


@settings(max_examples=80)
@given(quantizers(), sizes(40), ANY_DTYPE, st.sampled_from(LAYOUTS), generators)
def test_codes_are_the_formats(pair, count, dtype, layout, rng):
    q, twin = pair
    X = laid_out(values(rng, (count, q.n_features), dtype), layout)
    assert_array_equal(q.encode(X), twin.encode(X))


@settings(max_examples=30)
@given(quantizers(300), generators)
def test_rows_of_any_size_and_with_zeros(pair, rng):
    q, twin = pair
    X = rng.standard_normal((12, q.n_features)) * np.logspace(-30, 36, 12)[:, None]
    one_hots = np.eye(3, q.n_features)
    X = np.vstack([X, twin.centre, twin.centre + one_hots, -one_hots, np.ones(q.n_features)])
    for rows in (X, X.astype(np.float32)):
        assert_array_equal(q.encode(rows), twin.encode(rows))
    assert_array_equal(q.encode(X), q.encode(X + 0.0), "the sign of a zero changed a code")


@pytest.mark.parametrize("d", [100, 2047, 2049, 5000])
def test_type_batch_and_threads_change_nothing(d):
    X = np.random.default_rng(d).standard_normal((300, d)).astype(np.float16)
    q = jl.Quantizer(d, seed=1, bits=4, center=X[0])
    codes = q.encode(X, threads=1)
    assert_array_equal(codes[:3], oracle.Quantizer(d, 1, 4, None, X[0]).encode(X[:3]))
    assert_array_equal(q.encode(X.astype(np.float32), threads=7), codes)
    assert_array_equal(q.encode(X.astype(np.float64), threads=2), codes)
    assert_array_equal([q.encode(x) for x in X[-20:]], codes[-20:])


@settings(max_examples=40)
@given(quantizers(300), sizes(70), sizes(20), generators)
def test_decode_and_estimate(pair, count, query_count, rng):
    q, twin = pair
    X, queries = (rng.standard_normal((n, q.n_features)) for n in (count, query_count))
    codes = q.encode(np.vstack([X, twin.centre]))
    assert_allclose(q.decode(codes, np.float64), twin.decode(codes), atol=1e-5)
    for metric in ("sqeuclidean", "inner_product"):
        expected = twin.estimate(queries, codes, metric)
        found = q.estimate(queries, codes, metric)[0]
        assert_allclose(found, expected, atol=1e-5 * np.abs(expected).max())
