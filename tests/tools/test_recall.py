import math

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import assume, given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.spatial.distance import cdist
from scipy.stats import binom

import jlsketch as jl
from jlsketch.evaluation.confidence import lower_bound, quantile_upper_bound, samples_needed

RNG = np.random.default_rng(0)
X, QUERIES = RNG.standard_normal((800, 32)), RNG.standard_normal((90, 32))
P = jl.Gaussian(32, 12, seed=0)


def shares_found(found, true):
    return np.array([len(set(a) & set(b)) / len(b) for a, b in zip(found, true, strict=True)])


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("store", [np.asarray, sp.csr_array])
def test_is_the_recall_of_the_index(metric, store):
    labels = np.arange(90) % 3
    result = jl.recall(store(X), QUERIES, P, top=5, slices=labels, metric=metric)
    index, exact = jl.Index(X, P, metric=metric), cdist(QUERIES, X, metric)
    true = np.argsort(exact)[:, :5]
    after, before = (shares_found(index.search(QUERIES, 5, c)[0], true) for c in (50, 5))
    assert result.recall == pytest.approx(after.mean())
    assert result.before_rerank == pytest.approx(before.mean())
    assert result.lower_bound == pytest.approx(lower_bound(after.mean(), 90, 0.05))
    assert result.by_slice[1].recall == pytest.approx(after[labels == 1].mean())
    a, b = np.sort(exact)[:, 4:6].T ** (2 if metric == "euclidean" else 1)
    narrow = (b - a) / (b + a) <= 0.001
    assert result.by_margin["under 0.1%"].recall == pytest.approx(after[narrow].mean())
    assert sum(score.n_queries for score in result.by_margin.values()) == 90


def test_a_corpus_row_is_not_its_own_neighbour():
    result = jl.recall(X, X[:50], P, top=1, candidates=3)
    true = np.argsort(cdist(X[:50], X))[:, 1:2]
    listed = np.argsort(cdist(P.transform(X[:50]), P.transform(X)))[:, 1:4]
    assert result.recall == pytest.approx(shares_found(listed, true).mean())
    assert result.recall < 0.5


def test_held_out_rows_leave_the_corpus_and_keep_their_labels():
    labels = np.arange(800) % 2
    order = np.random.default_rng(3).permutation(800)
    held = jl.recall(X, 100, P, slices=labels, seed=3)
    by_hand = jl.recall(X[order[100:]], X[order[:100]], P, slices=labels[order[:100]])
    assert held.to_dict() == by_hand.to_dict()


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_ties_are_not_misses(metric):
    result = jl.recall(np.eye(32), np.ones((1, 32)), P, top=3, candidates=3, metric=metric)
    assert (result.recall, result.before_rerank, list(result.by_margin)) == (1, 1, ["tied"])


@given(
    arrays(np.float64, (12, 4), elements=st.integers(-1, 1), fill=st.nothing()), st.integers(1, 4)
)
def test_a_tie_does_not_stand_in_for_a_nearer_row(grid, top):
    p, query = jl.Gaussian(4, 1, seed=0), np.array([0.5, 0, 0, 0])
    true = np.sort(((grid - query) ** 2).sum(axis=1))[:top].tolist()
    projected = np.abs(p.transform(grid - query)).ravel()
    assume(np.ptp(np.sort(projected)[top - 1 : top + 1]) > 1e-6)
    found = ((grid[np.argsort(projected)[:top]] - query) ** 2).sum(axis=1).tolist()
    hits = sum(min(found.count(d), true.count(d)) for d in set(true))
    assert jl.recall(grid, query, p, top=top, candidates=top).recall == hits / top


@pytest.mark.parametrize("count", [1, 20, 300])
def test_the_lower_bound_covers_every_binomial(count):
    successes = np.arange(count + 1)
    bounds = np.array([lower_bound(s / count, count, 0.05) for s in successes])
    for true in np.linspace(0.01, 0.99, 50):
        assert binom.pmf(successes, count, true)[bounds > true].sum() <= 0.05
    assert bounds[-1] == pytest.approx(0.05 ** (1 / count))


def test_queries_needed():
    alpha = 0.05 / 20
    assert samples_needed(0.96, alpha) == 147
    assert lower_bound(1, 146, alpha) < 0.96 < lower_bound(1, 147, alpha)


def test_the_latency_bound_is_the_least_sound_order_statistic():
    rank = quantile_upper_bound(np.arange(1000.0), 0.99, 0.05)
    assert binom.sf(rank, 1000, 0.99) <= 0.05 < binom.sf(rank - 1, 1000, 0.99)
    assert quantile_upper_bound(np.arange(100.0), 0.99, 0.05) == math.inf


@pytest.mark.parametrize(
    ("queries", "keywords", "error", "message"),
    [
        (800, {}, ValueError, "cannot hold out 800"),
        (0.1, {}, TypeError, "queries must be an integer"),
        (QUERIES[:0], {}, ValueError, "no queries"),
        (795, {}, ValueError, "top=10 needs more rows"),
        (50, {"slices": [0] * 50}, ValueError, "each of 800 rows of X"),
        (QUERIES, {"slices": [0] * 800}, ValueError, "each of 90 queries"),
        (QUERIES, {"confidence": 95}, ValueError, "confidence"),
        (np.full((1, 32), np.nan), {}, ValueError, "row 0 of queries"),
    ],
)
def test_bad_input(queries, keywords, error, message):
    with pytest.raises(error, match=message):
        jl.recall(X, queries, P, **keywords)


def test_sentence_embeddings(shared):
    X = np.load(shared / "data/dense/clinc150_mpnet.npz")["X"]
    small, large = (jl.recall(X, 500, jl.SRHT(768, k, seed=0), top=20) for k in (96, 192))
    assert 0.93 < small.recall < 0.98 < large.recall
    assert large.before_rerank < large.lower_bound < large.recall
