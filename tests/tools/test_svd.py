import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn.utils.extmath import randomized_svd

import jlsketch as jl

norm = np.linalg.norm


def with_spectrum(m, s):
    rng = np.random.default_rng(0)
    U, V = (np.linalg.qr(rng.standard_normal((rows, len(s))))[0] for rows in (m, len(s)))
    return (U * s) @ V.T


def error(A, U, s, Vt):
    return norm(A - (U.astype(float) * s) @ Vt)


@settings(max_examples=60)
@given(
    shape=st.sampled_from([(300, 120), (120, 300), (200, 200), (40, 12)]),
    true_rank=st.sampled_from([0, 1, 5, 12, 30]),
    rank=st.integers(1, 12),
    diagonal=st.booleans(),
    layout=st.sampled_from([np.asarray, np.asfortranarray, sparse.csr_matrix, sparse.coo_array]),
    dtype=st.sampled_from(["float64", "float32", "int16"]),
    seed=st.integers(0, 2**64 - 1),
)
def test_factors_are_orthonormal_and_best(shape, true_rank, rank, diagonal, layout, dtype, seed):
    rng = np.random.default_rng(seed)
    left, right = (rng.integers(-3, 4, (n, true_rank)) for n in shape)
    if diagonal:
        left, right = (np.eye(n, true_rank) for n in shape)
    A = (left @ right.T).astype(dtype)
    exact = np.linalg.svdvals(A.astype(float))

    U, s, Vt = jl.svd(layout(A), rank, seed=seed)
    assert U.dtype == s.dtype == Vt.dtype == np.result_type(dtype, np.float32)
    tolerance = 500 * np.finfo(s.dtype).eps
    np.testing.assert_allclose(U.T @ U, np.eye(rank), atol=tolerance)
    np.testing.assert_allclose(Vt @ Vt.T, np.eye(rank), atol=tolerance)
    np.testing.assert_allclose(s, exact[:rank], atol=tolerance * exact[0])
    assert error(A, U, s, Vt) <= norm(exact[rank:]) + tolerance * exact[0]


@pytest.mark.parametrize("decay", [0.1, 0.5, 1])
def test_no_worse_than_scikit_learn_on_slow_decay(decay):
    A = with_spectrum(1000, np.arange(1, 401) ** -float(decay))
    theirs = error(A, *randomized_svd(A, 20, random_state=0))
    assert error(A, *jl.svd(A, 20)) <= theirs * (1 + 1e-9)


def test_more_iterations_lower_the_error():
    A = with_spectrum(500, np.arange(1, 201) ** -0.5)
    errors = [error(A, *jl.svd(A, 10, iterations=count)) for count in range(4)]
    assert np.all(np.diff(errors) < 0)


@pytest.mark.parametrize(("dtype", "least"), [(np.float64, 1e-12), (np.float32, 1e-4)])
def test_small_singular_values_are_not_lost_to_squaring(dtype, least):
    exact = least ** (np.arange(200) / 14)
    s = jl.svd(with_spectrum(500, exact).astype(dtype), 15)[1]
    np.testing.assert_allclose(s, exact[:15], rtol=2e-3)


@pytest.mark.parametrize("unit", [1e-25, 1e25])
def test_units_do_not_matter(unit):
    A = with_spectrum(300, 1 / np.arange(1, 201)).astype(np.float32)
    np.testing.assert_allclose(jl.svd(A * unit, 5)[1] / unit, 1 / np.arange(1, 6), rtol=1e-4)


def test_images(shared):
    X = np.load(shared / "data/dense/fashion_mnist_10k.npz")["X"][:2000]
    np.testing.assert_allclose(jl.svd(X, 20)[1], np.linalg.svdvals(X / 1.0)[:20], rtol=1e-3)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"rank": 0}, ValueError, "from 1 to 100"),
        ({"rank": 101}, ValueError, "from 1 to 100"),
        ({"rank": 2.0}, TypeError, "integer"),
        ({"iterations": -1}, ValueError, "iterations must be at least 0, not -1"),
        ({"A": np.full((5, 5), np.nan)}, ValueError, "NaN"),
        ({"A": np.full((200, 100), np.nan)}, ValueError, "NaN"),
    ],
)
def test_bad_requests(options, error, message):
    with pytest.raises(error, match=message):
        jl.svd(**{"A": np.ones((200, 100)), "rank": 2, **options})
