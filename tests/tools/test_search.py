import pickle

import faiss
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

import jlsketch as jl
from jlsketch.search.exact import smallest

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
@pytest.mark.parametrize("candidates", [5, None, 10_000])
def test_searches_the_projections_then_reranks(metric, store, store_queries, candidates):
    found = jl.Index(store(X), P, metric=metric).search(store_queries(QUERIES), 5, candidates)
    assert_same(found, two_stages(X, QUERIES, metric, 5, candidates or 50))


def test_many_blocks_of_rows_and_queries():
    rng = np.random.default_rng(1)
    corpus, queries = rng.standard_normal((9000, 32)), rng.standard_normal((1100, 32))
    found = jl.Index(corpus, P).search(queries, 3)
    assert_same(
        [part[::25] for part in found], two_stages(corpus, queries[::25], "euclidean", 3, 30)
    )


@given(
    arrays(
        np.float64, array_shapes(min_dims=2, max_dims=2, max_side=20), elements=st.integers(0, 5)
    ),
    st.integers(1, 8),
    st.integers(1, 8),
)
def test_streamed_selection_equals_sorting(scores, width, count):
    blocks = ((at, scores[:, at : at + width]) for at in range(0, scores.shape[1], width))
    columns, values = smallest(blocks, count)
    assert_array_equal(values, np.sort(scores)[:, :count])
    assert_array_equal(values, np.take_along_axis(scores, columns, 1))
    assert all(len(set(row)) == len(row) for row in columns)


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
    found = jl.Index(corpus, P).search(queries, 3)
    assert_same(found, two_stages(corpus, queries, "euclidean", 3, 30))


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
    rows, distances = index.search(QUERIES, 5)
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


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: jl.Index(X[:0], P), "no rows"),
        (lambda: jl.Index(X, P, metric="dot"), "euclidean, cosine, not 'dot'"),
        (lambda: jl.Index(X, P, projected=P.transform(X[1:])), r"shape \(599, 16\)"),
        (lambda: jl.Index(X, P, projected=P.transform(X[::-1])), "another row order"),
        (lambda: jl.Index(X, P, projected=jl.Gaussian(32, 16, seed=1).transform(X)), "another map"),
        (
            lambda: jl.Index(1e5 * X, jl.Artifact(P, search={"dtype": "float16"})),
            "overflow float16",
        ),
        (lambda: jl.Index(X, P, faiss_index=faiss.IndexFlatL2(8)), "vectors of 8"),
        (lambda: jl.Index(X, P, faiss_index=faiss.IndexFlatIP(16)), "METRIC_L2"),
        (lambda: jl.Index(X, P).search(QUERIES, 601), "only 600 rows"),
        (lambda: jl.Index(X, P).search(QUERIES, 0), "top must be at least 1"),
        (lambda: jl.Index(X, P).search(QUERIES, 5, 4), "at least 5, not 4"),
        (lambda: jl.Index(X, P).search(QUERIES[:, 1:]), "queries has 31 features"),
        (lambda: jl.Index(X, P).search([QUERIES[0], np.full(32, np.nan)]), "row 1 of queries"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()
