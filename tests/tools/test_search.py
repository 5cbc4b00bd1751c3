"""`Index` on codes, `within` and `pairs`. test_recall_promise.py has the statistics."""

import gc
import pickle
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.sparse as sp
import zarr
from neighbours import METRICS, costs_of, exact_costs, misses
from numpy.testing import assert_allclose, assert_array_equal

import jlsketch as jl

RNG = np.random.default_rng(0)
ROWS = RNG.standard_normal((9040, 5), np.float32) @ RNG.standard_normal((5, 96), np.float32)
X, QUERIES = ROWS[:9000], ROWS[9000:]
P = jl.SRHT(96, 32, seed=0)
SURE = 1 - 1e-9
RADII = {"euclidean": 7.0, "cosine": 0.03, "inner_product": 900.0}
KINDS = {
    "codes": lambda X, **more: jl.Index(X, **more),
    "floats": lambda X, **more: jl.Index(X, P, **more),
    "sparse": lambda X, **more: jl.Index(sp.csr_array(X), **more),
    "projected sparse": lambda X, **more: jl.Index(sp.csr_array(X), n_components=32, **more),
    "on disk": lambda X, **more: jl.Index(zarr.create_array({}, data=X), **more),
}
every_metric = pytest.mark.parametrize("metric", METRICS)
every_kind = pytest.mark.parametrize("kind", KINDS)


@every_metric
@every_kind
@pytest.mark.parametrize("recall", [SURE, 1])
def test_results_are_the_exact_values_of_the_best_rows(metric, kind, recall):
    rows, values = KINDS[kind](X, metric=metric, recall=recall).search(QUERIES, 7)
    exact = exact_costs(X, QUERIES, metric)
    assert (rows.dtype, values.dtype) == (np.int64, np.float32)
    assert_array_equal(rows, np.argsort(exact)[:, :7])
    assert_allclose(costs_of(values, metric), np.sort(exact)[:, :7], rtol=1e-5, atol=1e-7)


@every_metric
@every_kind
def test_within(metric, kind):
    index = KINDS[kind](X, metric=metric, recall=SURE)
    found = index.within(QUERIES, RADII[metric])
    assert sum(len(rows) for rows, _ in found) > 100
    for (rows, values), exact in zip(found, exact_costs(X, QUERIES, metric), strict=True):
        assert set(rows) == set(np.flatnonzero(exact <= costs_of(RADII[metric], metric)))
        assert_allclose(costs_of(values, metric), np.sort(exact[rows]), rtol=1e-5, atol=1e-7)
    assert_array_equal(index.within(QUERIES[3], RADII[metric])[0], found[3][0])
    assert index.within(QUERIES[:0], 1) == []


@every_metric
@every_kind
def test_the_radius_is_inclusive(metric, kind):
    index = KINDS[kind](X[:3000], metric=metric, recall=SURE)
    for query in QUERIES[:10]:
        rows, values = index.search(query, 5)
        assert_array_equal(index.within(query, values[-1])[0], rows)


@every_metric
@pytest.mark.parametrize("store", [np.asarray, sp.csr_array])
def test_pairs(metric, store, monkeypatch):
    monkeypatch.setattr("jlsketch.search.near_pairs.PAIRS_STEP", 700)
    i, j, values = jl.pairs(store(X[:2000]), RADII[metric], metric=metric, recall=SURE)
    exact = exact_costs(X[:2000], X[:2000], metric)
    assert len(i) > 100
    assert_array_equal([i, j], np.nonzero(np.triu(exact <= costs_of(RADII[metric], metric), 1)))
    assert_allclose(costs_of(values, metric), exact[i, j], rtol=1e-5, atol=1e-7)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_identical_rows_are_at_distance_zero(metric):
    i, j, distances = jl.pairs(np.vstack([X, X[:500]]), 0, metric=metric)
    assert_array_equal([i, j, distances], [np.arange(500), np.arange(9000, 9500), np.zeros(500)])


def test_too_many_pairs_are_refused():
    same = np.ones((300, 64))
    assert len(jl.pairs(same, 0, max_pairs=300 * 299 // 2)[0]) == 300 * 299 // 2
    with pytest.raises(ValueError, match="more than max_pairs=44,849 pairs"):
        jl.pairs(same, 0, max_pairs=300 * 299 // 2 - 1)
    with pytest.raises(ValueError, match="more than max_pairs=1,000,000 pairs"):
        jl.pairs(np.ones((200_000, 64), np.float32), 0, max_pairs=10**6)
    with pytest.raises(ValueError, match="more than max_pairs=599 pairs"):
        jl.Index(same).within(same[:2], 1, max_pairs=599)


@every_metric
@every_kind
def test_equal_values_come_in_row_order(metric, kind):
    rows, _ = KINDS[kind](np.tile(X[:1000], (6, 1)), metric=metric, recall=SURE).search(QUERIES, 4)
    assert_array_equal(rows, rows[:, :1] % 1000 + [0, 1000, 2000, 3000])


@pytest.mark.parametrize("kind", ["codes", "floats"])
def test_threads_and_batches_change_nothing(kind):
    rng = np.random.default_rng(1)
    corpus = np.repeat(X, 8, axis=0) + 0.7 * rng.standard_normal((72_000, 96), np.float32)
    index = KINDS[kind](corpus, recall=0.3)
    expected = index.search(QUERIES, threads=1)
    assert_array_equal(KINDS[kind](corpus, recall=0.3, threads=3).search(QUERIES), expected)
    with ThreadPoolExecutor(4) as pool:
        alone = list(pool.map(lambda query: index.search(query, threads=3), QUERIES))
    assert_array_equal(np.swapaxes(alone, 0, 1), expected)


def test_it_holds_only_codes():
    index = jl.Index(X)
    assert len(index) == 9000
    assert index.nbytes <= 9000 * (96 / 8 + 32)
    assert repr(index) == "<Index of 9,000 rows, euclidean, 96 x 1-bit codes>"
    assert index.projected is None
    assert_array_equal(pickle.loads(pickle.dumps(index)).search(QUERIES), index.search(QUERIES))


def test_a_short_corpus_gives_fewer_columns():
    assert jl.Index(X[:3]).search(QUERIES)[0].shape == (40, 3)
    assert jl.Index(X).search(QUERIES[:0], 4)[0].shape == (0, 4)


@every_metric
def test_a_fixed_shortlist(metric):
    index, exact = jl.Index(X, metric=metric), exact_costs(X, QUERIES, metric)
    lost = [misses(index.search(QUERIES, 10, count)[0], exact).sum() for count in (10, 100, 9000)]
    assert 400 > lost[0] > lost[1] >= lost[2] == 0


@every_metric
@pytest.mark.parametrize(("bits", "tolerance"), [(None, 0.06), (8, 0.006)])
def test_without_reranking_it_lets_go_of_the_rows(metric, bits, tolerance):
    corpus = X.copy()
    index, alive = jl.Index(corpus, metric=metric, rerank=False, bits=bits), weakref.ref(corpus)
    del corpus
    gc.collect()
    assert alive() is None
    rows, values = index.search(QUERIES)
    exact, costs = exact_costs(X, QUERIES, metric), costs_of(values, metric)
    atol = tolerance * np.abs(exact).mean()
    assert_allclose(costs, np.take_along_axis(exact, rows, 1), atol=atol, rtol=tolerance)
    assert_allclose(costs, np.sort(exact)[:, :10], atol=atol, rtol=tolerance)
    assert_array_equal(index.within(QUERIES[0], values[0, -1])[0], rows[0])


@pytest.mark.parametrize("scale", [1e-30, 1e-20, 1e20, 1e30])
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_float32_whose_squares_overflow_or_vanish(scale, metric):
    rows, _ = jl.Index(X * scale, metric=metric, recall=SURE).search(QUERIES * scale)
    assert not misses(rows, exact_costs(X, QUERIES, metric)).any()


def test_a_constant_column_changes_nothing():
    far, near = ROWS.copy(), ROWS.copy()
    far[:, 0], near[:, 0] = 3e7, 0
    assert_array_equal(*(jl.Index(x[:9000], recall=SURE).search(x[9000:]) for x in (far, near)))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: jl.Index(X[:, :0]), r"not of shape \(9000, 0\)"),
        (lambda: jl.Index(X, metric="dot"), "euclidean, cosine, inner_product, not 'dot'"),
        (lambda: jl.Index(X, bits=3), "bits must be 1, 2, 4 or 8"),
        (lambda: jl.Index(X, n_components=97), "n_components"),
        (lambda: jl.Index(X, projected=X), "projected has no use without a map"),
        (lambda: jl.Index(sp.csr_array(X), bits=4), "bits has no use for sparse rows"),
        (lambda: jl.Index(X, rerank=False, bits=1), "4 or 8"),
        (lambda: jl.Index(X, rerank=False, recall=0.9), "no recall can be promised"),
        (lambda: jl.Index(X, rerank=False).search(X[0], 1, 10), "no rows to rerank"),
        (lambda: jl.Index(X, recall=0), r"recall must lie in \(0, 1\], not 0"),
        (lambda: jl.Index(X).search(X[0], recall=99), "not 99"),
        (lambda: jl.Index(X).search(X[0], recall=np.nan), "not nan"),
        (lambda: jl.Index(X).search(X[0], 1, 10, recall=0.9), "candidates or recall, not both"),
        (lambda: jl.Index(X).search(X[:, 1:]), "queries has 95 features; expected 96"),
        (lambda: jl.Index(X).search([X[0], X[1] * np.nan]), "row 1 of queries holds NaN"),
        (lambda: jl.Index([X[0], X[1] * np.inf]), "row 1 of X holds inf"),
        (lambda: jl.Index(X).within(X[0], -1), "radius .* not -1"),
        (lambda: jl.pairs(X, np.nan), "radius .* not nan"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()
