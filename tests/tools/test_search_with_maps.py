"""`Index` with a map: float projections, fixed shortlists and FAISS."""

import pickle

import faiss
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

import jlsketch as jl

RNG = np.random.default_rng(0)
X = RNG.standard_normal((600, 32), np.float32) * RNG.uniform(0.2, 5, (600, 1)).astype(np.float32)
QUERIES = RNG.standard_normal((20, 32), np.float32)
P = jl.Gaussian(32, 16, seed=0)
METRICS = ["euclidean", "cosine"]
STORES = [np.asarray, sp.csr_array]


def two_stages(X, queries, metric, top, candidates):
    X, queries = X.astype(float), queries.astype(float)
    listed = np.argsort(cdist(P.transform(queries), P.transform(X), metric))[:, :candidates]
    exact = np.take_along_axis(cdist(queries, X, metric), listed, 1)
    return np.take_along_axis(listed, np.argsort(exact), 1)[:, :top], np.sort(exact)[:, :top]


def assert_same(found, expected):
    assert_array_equal(found[0], expected[0])
    assert_allclose(found[1], expected[1], rtol=1e-5)


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("store", STORES)
@pytest.mark.parametrize("store_queries", STORES)
@pytest.mark.parametrize("candidates", [5, 50, 10_000])
def test_searches_the_projections_then_reranks(metric, store, store_queries, candidates):
    found = jl.Index(store(X), P, metric=metric).search(store_queries(QUERIES), 5, candidates)
    assert_same(found, two_stages(X, QUERIES, metric, 5, candidates))


def test_many_blocks_of_rows_and_queries():
    rng = np.random.default_rng(1)
    corpus, queries = rng.standard_normal((9000, 32)), rng.standard_normal((1100, 32))
    found = jl.Index(corpus, P).search(queries, 3, 30)
    assert_same(
        [part[::25] for part in found], two_stages(corpus, queries[::25], "euclidean", 3, 30)
    )


@pytest.mark.parametrize(
    "move",
    [
        lambda rows: rows + 3000,
        lambda rows: rows + 3000 * (np.arange(len(rows), dtype=np.float32)[:, None] % 4),
        lambda rows: rows * 1e25,
        lambda rows: rows * 1e-25,
    ],
    ids=["far", "far clusters", "huge", "tiny"],
)
def test_float32_that_cancels_or_overflows(move):
    corpus, queries = move(X), move(QUERIES)
    found = jl.Index(corpus, P).search(queries, 3, 30)
    assert_same(found, two_stages(corpus, queries, "euclidean", 3, 30))


def test_a_map_without_the_law_keeps_a_fixed_shortlist():
    for p in (jl.CountSketch(32, 16, seed=0), jl.Achlioptas(32, 16, seed=0, density=0.05)):
        index = jl.Index(X, p)
        assert_same(index.search(QUERIES, 3), index.search(QUERIES, 3, 30))
        assert_same(index.search(QUERIES, 3, recall=1), index.search(QUERIES, 3, len(X)))
        with pytest.raises(ValueError, match=r"no recall can be promised.*chi-square"):
            index.search(QUERIES, recall=0.9)


@pytest.mark.parametrize("store", STORES)
@pytest.mark.parametrize("candidates", [None, 30])
@pytest.mark.parametrize("backend", [lambda: None, lambda: faiss.IndexFlatL2(16)])
def test_a_constant_column_changes_nothing(store, candidates, backend):
    def search(value):
        corpus, queries = X.copy(), QUERIES.copy()
        corpus[:, 0] = queries[:, 0] = value
        return jl.Index(store(corpus), P, faiss_index=backend()).search(queries, 3, candidates)

    assert_same(search(3e7), search(0))


def test_tiny_rows_keep_their_digits_in_float16():
    artifact = jl.Artifact(P, search={"dtype": "float16"})
    rows, _ = jl.Index(X * 1e-8, artifact).search(QUERIES * 1e-8, 3)
    assert_array_equal(rows, jl.Index(X, artifact).search(QUERIES, 3)[0])


def test_another_metric_than_the_tuned_one_sees_the_rows_as_they_are():
    tuning = jl.tune(X, 20, recall=0.1, metric="cosine", families=["gaussian"], dimensions=[16])
    found = jl.Index(X, tuning.best, metric="euclidean").search(QUERIES, 3, len(X))
    assert_allclose(found[1], np.sort(cdist(QUERIES, X))[:, :3], rtol=1e-5)


def test_one_stale_row_is_refused():
    saved = P.transform(X)
    saved[413] = saved[0]
    with pytest.raises(ValueError, match=r"row 413 of projected .* stale"):
        jl.Index(X, P, projected=saved)


def test_one_vector_no_vectors_and_a_row_itself():
    index = pickle.loads(pickle.dumps(jl.Index(X, P)))
    rows, distances = index.search(X[7])
    assert (rows.shape, rows[0], distances[0], distances.dtype) == ((10,), 7, 0, np.float32)
    assert index.search(X[:0], 3)[0].shape == (0, 3)


def test_unsigned_bytes_do_not_wrap():
    corpus = np.uint8([[0] * 32, [255] * 32])
    assert_allclose(jl.Index(corpus, P).search(corpus[1], 2)[1], [0, 255 * 32**0.5])


@pytest.mark.parametrize("store", STORES)
def test_a_zero_row_is_at_right_angles_to_everything(store):
    corpus = np.vstack([np.zeros((100, 32), np.float32), X])
    index = jl.Index(store(corpus), P, metric="cosine")
    rows, distances = index.search(QUERIES, 5, 50)
    assert_same((rows - 100, distances), two_stages(X, QUERIES, "cosine", 5, 50))
    assert_allclose(index.search(corpus[0], 700)[1], 1, rtol=1e-6)


@pytest.mark.parametrize("metric", METRICS)
def test_restarts_from_float16_on_disk(tmp_path, metric):
    np.save(tmp_path / "x.npy", X)
    np.save(tmp_path / "y.npy", P.transform(X).astype(np.float16))
    corpus, saved = (np.load(tmp_path / name, mmap_mode="r") for name in ("x.npy", "y.npy"))
    index = jl.Index(corpus, P, metric=metric, projected=saved)
    assert np.shares_memory(index.projected, saved)
    assert_same(index.search(QUERIES, 3), jl.Index(X, P, metric=metric).search(QUERIES, 3))


def test_takes_its_settings_and_steps_from_an_artifact():
    scale = np.linspace(0.5, 2, 32)
    search = {"metric": "cosine", "top": 4, "candidates": 6, "dtype": "float64"}
    index = jl.Index(X, jl.Artifact(P, scale=scale, search=search))
    assert index.projected.dtype == np.float64
    for top, candidates in [(2, 6), (4, 6), (8, 12)]:
        expected = two_stages(X * scale, QUERIES * scale, "cosine", top, candidates)
        assert_same(index.search(QUERIES, top), expected)


def test_queries_are_matched_to_a_dataframe_by_name():
    names = [f"c{i}" for i in range(32)]
    index = jl.Index(pd.DataFrame(X, columns=names), P)
    found = index.search(pd.DataFrame(QUERIES, columns=names)[names[::-1]])
    assert_same(found, index.search(QUERIES))


@pytest.mark.parametrize(
    ("metric", "make"),
    [
        ("euclidean", lambda: faiss.IndexFlatL2(16)),
        ("cosine", lambda: faiss.IndexFlatL2(16)),
        ("cosine", lambda: faiss.IndexFlatIP(16)),
        ("euclidean", lambda: faiss.index_factory(16, "IVF1,Flat")),
    ],
)
def test_faiss_is_filled_once(metric, make):
    backend, expected = make(), two_stages(X, QUERIES, metric, 3, 30)
    for _ in range(2):
        index = jl.Index(X, P, metric=metric, faiss_index=backend)
        assert_same(index.search(QUERIES, 3), expected)
    assert backend.ntotal == len(X)
    assert index.projected is None


def test_rows_that_faiss_does_not_find_are_marked():
    index = jl.Index(X, P, faiss_index=faiss.index_factory(16, "IVF8,Flat"))
    rows, distances = index.search(QUERIES, 599)
    assert (rows[:, -1] == -1).all()
    assert_array_equal(rows == -1, np.isinf(distances))


def filled(kind, Y, ids=None, metric=faiss.METRIC_L2):
    index = faiss.index_factory(16, kind, metric)
    index.train(Y)
    index.add(Y) if ids is None else index.add_with_ids(Y, ids)
    return index


def test_faiss_that_the_user_filled_or_that_keeps_ids():
    Y, order = P.transform(X), RNG.permutation(len(X))
    backends = [filled("Flat", Y), filled("IDMap,Flat", Y[order], order)]
    for backend in (*backends, faiss.index_factory(16, "IDMap,Flat")):
        found = jl.Index(X, P, faiss_index=backend).search(QUERIES, 3)
        assert_same(found, two_stages(X, QUERIES, "euclidean", 3, 30))
    for kind in ("HNSW16", "SQ4", "IVF4,PQ4x4"):
        assert jl.Index(X, P, faiss_index=filled(kind, Y)).search(X[5], 1)[0] == [5]


@pytest.mark.parametrize(
    ("metric", "make", "message"),
    [
        ("euclidean", lambda Y: filled("Flat", Y[::-1].copy()), "another map or in another order"),
        ("euclidean", lambda _: filled("Flat", jl.Gaussian(32, 16, seed=1).transform(X)), "map"),
        ("euclidean", lambda Y: filled("IDMap,Flat", Y, np.arange(1, 601)), "row numbers"),
        ("euclidean", lambda Y: filled("IVF4,Flat", Y, np.arange(1, 601)), "row numbers"),
        ("cosine", lambda Y: filled("Flat", Y), "without normalising"),
        ("cosine", lambda Y: filled("Flat", Y, None, faiss.METRIC_INNER_PRODUCT), "normalising"),
        ("euclidean", lambda Y: filled("Flat", Y[1:]), "holds 599 vectors, but X has 600"),
        ("euclidean", lambda _: faiss.index_factory(16, "NSG16"), "add the rows first"),
    ],
)
def test_faiss_with_other_contents_is_refused(metric, make, message):
    with pytest.raises(ValueError, match=message):
        jl.Index(X, P, metric=metric, faiss_index=make(P.transform(X)))


def test_faiss_that_shrank_is_refused():
    backend = faiss.IndexFlatL2(16)
    index = jl.Index(X, P, faiss_index=backend)
    backend.remove_ids(np.array([3]))
    with pytest.raises(ValueError, match="holds 599 vectors, but X has 600"):
        index.search(QUERIES)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: jl.Index(X, P, bits=4), "bits has no use with a map"),
        (lambda: jl.Index(X, P, rerank=False), "rerank=False needs codes"),
        (lambda: jl.Index(X, P, faiss_index=faiss.IndexFlatL2(16), recall=0.9), "may miss rows"),
        (lambda: jl.Index(X, P, projected=P.transform(X[1:])), r"shape \(599, 16\)"),
        (lambda: jl.Index(X, P, projected=P.transform(X[::-1])), "another row order"),
        (lambda: jl.Index(X, P, projected=jl.Gaussian(32, 16, seed=1).transform(X)), "another map"),
        (
            lambda: jl.Index(1e5 * X, jl.Artifact(P, search={"dtype": "float16"})),
            "overflow float16",
        ),
        (lambda: jl.Index(X, P, faiss_index=faiss.IndexFlatL2(8)), "vectors of 8"),
        (lambda: jl.Index(X, P, faiss_index=faiss.IndexFlatIP(16)), "METRIC_L2"),
        (lambda: jl.Index(X, P).search(QUERIES, 0), "top must be at least 1"),
        (lambda: jl.Index(X, P).search(QUERIES, 5, 4), "at least 5, not 4"),
        (lambda: jl.Index(X, P).search(QUERIES[:, 1:]), "queries has 31 features"),
        (lambda: jl.Index(X, P).search([QUERIES[0], np.full(32, np.nan)]), "row 1 of queries"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()
