"""The search kernels against NumPy. test_recall_promise.py has the statistics."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from neighbours import METRICS, costs_of, exact_costs
from numpy.testing import assert_allclose, assert_array_equal
from strategies import ANY_DTYPE, LAYOUTS, generators, laid_out, sizes, values

import jlsketch as jl

SURE = 1 - 1e-9


def assert_best(found, X, queries, metric):
    rows, costs = found[0], costs_of(found[1], metric)
    exact = exact_costs(X, queries, metric)
    atol = 1e-5 * (1 if metric == "cosine" else np.abs(exact).max())
    assert_allclose(costs, np.sort(exact)[:, : rows.shape[1]], atol=atol)
    assert_allclose(costs, np.take_along_axis(exact, rows, 1), atol=atol)
    assert np.diff(np.sort(rows)).all()


@settings(max_examples=60)
@given(
    sizes(300), sizes(600), sizes(20), ANY_DTYPE, st.sampled_from(LAYOUTS), generators, st.data()
)
def test_any_shape_type_and_layout(d, n, count, dtype, layout, rng, data):
    X = laid_out(values(rng, (n, d), dtype).astype(dtype), layout)
    X = X if X.dtype.itemsize < 8 or X.dtype.kind == "f" else X >> 12  # float64 must hold them
    queries, metric = X[rng.integers(n, size=count)], data.draw(st.sampled_from(METRICS))
    p = data.draw(st.sampled_from([None, jl.Gaussian(d, 20, seed=0)]))
    index = jl.Index(X, p, metric=metric)
    assert_best(index.search(queries, data.draw(sizes(20)), recall=SURE), X, queries, metric)


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize(
    ("dtype", "scale", "offset"),
    [("f2", 1, 0), ("f8", 1, 1e7), *(("f4", s, o) for s in (1e-22, 1, 1e18) for o in (0, 30, 3e3))],
)
def test_exact_search_is_the_same_alone_in_a_batch_and_by_reranking(metric, dtype, scale, offset):
    rng = np.random.default_rng(0)
    X = (scale * (offset + rng.standard_normal((3000, 112)))).astype(dtype)
    X[::50] = 0
    queries = X[:9].astype("f8" if metric == "inner_product" else dtype)
    index = jl.Index(X, metric=metric)
    expected = index.search(queries, 70, candidates=len(X))
    assert_array_equal(index.search(queries, 70, recall=1), expected)
    assert_array_equal(index.search(queries[:2], 70, recall=1), [part[:2] for part in expected])


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("d", [33, 100, 257, 1000])
@pytest.mark.parametrize("bits", [1, 2, 4, 8])
def test_codes_rule_out_only_far_rows(metric, d, bits):
    rng = np.random.default_rng(d)
    X = rng.standard_normal((5000, 4), np.float32) @ rng.standard_normal((4, d), np.float32)
    index = jl.Index(X, metric=metric, bits=bits, recall=SURE)
    found = index.search(X[:21] * 1.01, 3, threads=1)
    assert_best(found, X, X[:21] * 1.01, metric)
    assert_array_equal(index.search(X[20] * 1.01, 3, threads=3)[0], found[0][20])
