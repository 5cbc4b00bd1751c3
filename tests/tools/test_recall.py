import math

import faiss
import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import assume, given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.spatial.distance import cdist
from scipy.special import rel_entr
from scipy.stats import binom, multinomial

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
    assert result.lower_bound == pytest.approx(lower_bound(after, 0.05))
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
    bounds = np.array([lower_bound(1.0 * (np.arange(count) < s), 0.05) for s in successes])
    for true in np.linspace(0.01, 0.99, 50):
        assert binom.pmf(successes, count, true)[bounds > true].sum() <= 0.05
    assert bounds[-1] == pytest.approx(0.05 ** (1 / count))


@pytest.mark.parametrize("levels", [(1, 0.9, 0), (1, 0.5, 0), (0.6, 0.5, 0.1)])
def test_the_lower_bound_covers_every_law_of_three_values(levels):
    counts = np.array([(a, b, 40 - a - b) for a in range(41) for b in range(41 - a)])
    bounds = np.array([lower_bound(np.repeat(levels, own), 0.05) for own in counts])
    laws = np.random.default_rng(0).dirichlet([2, 0.7, 0.2], 300)
    errors = [multinomial.pmf(counts, 40, law)[bounds > law @ levels].sum() for law in laws]
    assert 0 < max(errors) <= 0.05


def test_the_lower_bound_draws_on_the_variance():
    values = np.repeat([1, 0.9, 0.8], [2600, 350, 50])
    mean, gap = values.mean(), values.mean() - lower_bound(values, 0.01)
    wider = mean - 2 * gap  # which Hoeffding's bound cannot yet rule out
    assert 3000 * (rel_entr(mean, wider) + rel_entr(1 - mean, 1 - wider)) < -math.log(0.01)


def test_repeated_queries_count_once():
    once, often = jl.recall(X, QUERIES[:10], P), jl.recall(X, np.tile(QUERIES[:10], (60, 1)), P)
    assert often.to_dict() == once.to_dict()


def test_slices_are_ranked_by_the_evidence_of_a_shortfall():
    true = np.argsort(cdist(QUERIES, X))[:, :10]
    true[:40, 0] = true[40, :3] = -1
    labels = ["large"] * 40 + ["lone"] + ["fine"] * 47 + ["small"] * 2
    found = jl.recall(X, QUERIES, true, slices=labels)
    assert found.weakest_slices[0][0] == "large"
    assert "Weakest slice: 'large', with 0.9000" in repr(found)


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "inner_product"])
def test_any_search_is_judged_by_what_it_finds(metric, tmp_path):
    rows = X / np.linalg.norm(X, axis=1, keepdims=True) if metric == "cosine" else X
    true = np.argsort(-QUERIES @ X.T if metric == "inner_product" else cdist(QUERIES, X, metric))
    coarse = faiss.index_factory(32, "SQ4", int(metric != "inner_product"))
    coarse.train(rows)
    coarse.add(rows)
    unit = (
        QUERIES / np.linalg.norm(QUERIES, axis=1, keepdims=True) if metric == "cosine" else QUERIES
    )
    own = jl.Index(X, metric=metric, ids=[f"r{i}" for i in range(800)], rerank=False)
    searches = {"own": own, "faiss": coarse, "listed": true[:, 3:13], "twice": true[:, [0] * 10]}
    found = jl.recall(X, QUERIES, searches | {"map": P}, slices=np.arange(90) % 2)
    expected = {
        "own": [[int(id[1:]) for id in line] for line in own.search(QUERIES)[0]],
        "faiss": coarse.search(unit, 10)[1],
        "listed": true[:, 3:13],
        "twice": true[:, :1],
        "map": jl.Index(X, P, metric=metric).search(QUERIES, candidates=100)[0],
    }
    for name, lists in expected.items():
        assert found[name].recall == pytest.approx(shares_found(lists, true[:, :10]).mean())
    assert 0.5 < found["own"].recall < 1
    found.to_html(tmp_path / "page.html")
    assert f"{found['faiss'].by_slice[1].recall:.2%}" in (tmp_path / "page.html").read_text("utf-8")


def test_an_index_is_judged_under_its_filters_and_after_updates():
    index = jl.Index(X[:700], labels={"odd": np.arange(700) % 2}, rerank=False)
    index.add(X[700:], labels={"odd": np.arange(100) % 2})
    index.remove(np.arange(50))
    allowed = np.arange(51, 600, 2)
    true = allowed[np.argsort(cdist(QUERIES, X[allowed]))[:, :10]]
    filters = {"where": {"odd": 1}, "among": np.arange(600)}
    expected = shares_found(index.search(QUERIES, **filters)[0], true).mean()
    assert jl.recall(X, QUERIES, index, **filters).recall == pytest.approx(expected)
    assert jl.recall(X[50:], QUERIES, index, **filters).recall == pytest.approx(expected)
    assert jl.recall(X, QUERIES, true, among=allowed).recall == 1


def test_rows_of_x_as_queries_are_not_their_own_neighbours_in_any_search():
    index = jl.Index(X, recall=1)
    assert jl.recall(None, 50, index).recall == 1
    assert jl.recall(X, X[:50], index.search(X[:50])[0]).recall == 1
    assert jl.recall(X, X[:50], np.arange(50), top=1).n_queries == 50
    assert jl.recall(X, X[:50], index.search(X[:50], 11)[0][:, [0] * 11]).recall == 0


@pytest.mark.parametrize(
    ("search", "keywords", "error", "message"),
    [
        (jl.Index(X[::-1]), {}, ValueError, "not the index's 800 rows"),
        (jl.Index(X), {"metric": "cosine"}, ValueError, "metric is euclidean"),
        (faiss.IndexFlatL2(32), {}, ValueError, r"shape \(0, 32\)"),
        (np.full((90, 10), 800), {}, ValueError, "found row 800"),
        (np.zeros((90, 9), int), {}, ValueError, "need 10 each"),
        (np.zeros((90, 10)), {}, TypeError, "integer row numbers"),
        (P, {"where": {"a": 1}}, ValueError, "where needs an Index"),
        ({"a": P, "b": jl.Artifact(P, normalize=True)}, {}, ValueError, "differently"),
    ],
)
def test_a_search_that_does_not_fit_is_refused(search, keywords, error, message):
    with pytest.raises(error, match=message):
        jl.recall(X, QUERIES, search, **keywords)


def test_queries_needed():
    alpha = 0.05 / 20
    assert samples_needed(0.96, alpha) == 147
    assert lower_bound(np.ones(146), alpha) < 0.96 < lower_bound(np.ones(147), alpha)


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
