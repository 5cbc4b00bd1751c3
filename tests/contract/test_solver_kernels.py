"""The kernels behind the solvers, kernel features and audits, on every instruction set."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.spatial.distance import pdist

import jlsketch as jl
from jlsketch import _core
from jlsketch.data import as_rows
from jlsketch.linalg.matrix import DataMatrix


def with_wide_indices(A):
    A = sparse.csr_array(A)
    A.indices, A.indptr = A.indices.astype(np.int64), A.indptr.astype(np.int64)
    return A


@given(
    shape=st.tuples(st.sampled_from([1, 5, 13, 250, 2100]), st.integers(1, 70)),
    count=st.sampled_from([1, 2, 3, 16, 19]),
    layout=st.sampled_from(
        [np.asarray, np.asfortranarray, lambda A: A[::-1], sparse.csr_array, with_wide_indices]
    ),
    types=st.tuples(st.sampled_from(["f4", "f8", "i2"]), st.sampled_from(["f4", "f8"])),
    is_plain=st.booleans(),
    seed=st.integers(0, 2**32),
)
def test_a_sweep_of_small_integers_is_exact(shape, count, layout, types, is_plain, seed):
    def draw(*size):
        return np.random.default_rng([seed, *size]).integers(-2, 3, size).astype(float)

    given_rows, (m, n) = layout(draw(*shape).astype(types[0])), shape
    A = given_rows.toarray() if sparse.issparse(given_rows) else given_rows
    V, B, terms = draw(n, count), draw(m, count), {}
    if not is_plain:
        terms = {"scales": draw(m), "mean": draw(n), "offset": draw(1, n)}
        terms["offset"] = (
            sparse.csr_array(terms["offset"]) if A is not given_rows else terms["offset"]
        )
        A = draw(m)[:, None] * (A - draw(n) - draw(1, n))
    M = DataMatrix(as_rows(given_rows), np.dtype(types[1]), **terms)
    Y, Z, squares = M.sweep(V, B, keep=True, back=True)
    np.testing.assert_array_equal(Y, B + A @ V)
    np.testing.assert_array_equal(Z, A.T @ (B + A @ V))
    np.testing.assert_allclose(squares, ((B + A @ V) ** 2).sum(axis=0), 1e-6)
    np.testing.assert_array_equal(M.times_transposed(B), A.T @ B)


@pytest.mark.parametrize("layout", [sparse.csr_array, with_wide_indices])
@pytest.mark.parametrize("m", [3, 9000])
def test_a_gram_matrix_from_pairs_of_entries(layout, m):
    rng = np.random.default_rng(0)
    A = rng.integers(-3, 4, (m, 60)) * (rng.random((m, 60)) < 0.08)
    scales = rng.integers(1, 4, m).astype(float)
    M = DataMatrix(as_rows(layout(A.astype("i2"))), np.dtype(float), scales)
    assert M.pairs < M.entries * 60 / 8
    np.testing.assert_array_equal(M.gram(), (A.T * scales**2) @ A)
    centred = scales[:, None] * (A - np.average(A, 0, scales**2))
    np.testing.assert_allclose(M.centred().gram(), centred.T @ centred, 0, 1e-12 * m)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("width", [1, 2, 31, 32, 33, 100])
def test_waves(dtype, width):
    rows = np.random.default_rng(0).uniform(-5, 5, (40, width)).astype(dtype)
    angles = 1.5 * rows[:, : (width + 1) // 2].astype(float) + 1
    _core.to_waves(rows, 1.5, 1, 2)
    expected = 2 * np.hstack([np.cos(angles), np.sin(angles)])[:, :width]
    np.testing.assert_allclose(rows, expected, 0, 30 * np.finfo(dtype).eps)


def test_the_tally_of_an_audit():
    X = np.random.default_rng(0).standard_normal((45, 9))[[*range(45), 3]]
    audit, before = jl.audit(X, X[:, :8]), pdist(X, "sqeuclidean")
    ratios = pdist(X[:, :8], "sqeuclidean")[before > 0] / before[before > 0]
    assert (audit.n_pairs, audit.n_duplicates) == (len(ratios), 1)
    np.testing.assert_allclose([audit.min_ratio, audit.mean_ratio], [ratios.min(), ratios.mean()])
