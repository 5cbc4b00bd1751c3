import tracemalloc

import dask.array as da
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from scipy.sparse.linalg import aslinearoperator
from sklearn.utils.extmath import randomized_svd

import jlsketch as jl
from jlsketch.sklearn import PCA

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
    center=st.booleans(),
    seed=st.integers(0, 2**64 - 1),
)
def test_factors_are_orthonormal_and_best(
    shape, true_rank, rank, diagonal, layout, dtype, center, seed
):
    rng = np.random.default_rng(seed)
    left, right = (rng.integers(-3, 4, (n, true_rank)) for n in shape)
    if diagonal:
        left, right = (np.eye(n, true_rank) for n in shape)
    A = (left @ right.T).astype(dtype)
    U, s, Vt = jl.svd(layout(A), rank, center=center, seed=seed)
    A = A - center * A.mean(axis=0, dtype=float)
    exact = np.linalg.svdvals(A)

    assert (Vt.max(axis=1) >= -Vt.min(axis=1)).all()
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
    assert error(A, *jl.svd(A, 20)) <= theirs * (1 + 1e-6)


def test_more_iterations_lower_the_error():
    A = with_spectrum(500, np.arange(1, 201) ** -0.5)
    errors = [error(A, *jl.svd(A, 10, iterations=count)) for count in range(4)]
    assert np.all(np.diff(errors) < 0)


@pytest.mark.parametrize(("dtype", "least"), [(np.float64, 1e-12), (np.float32, 1e-4)])
def test_small_singular_values_are_not_lost_to_squaring(dtype, least):
    exact = least ** (np.arange(200) / 14)
    s = jl.svd(with_spectrum(500, exact).astype(dtype), 15)[1]
    np.testing.assert_allclose(s, exact[:15], rtol=2e-3)


@pytest.mark.parametrize("unit", [1e-35, 1e-12, 1e12, 1e37])
def test_units_do_not_matter(unit):
    A = with_spectrum(750, 1 / np.arange(1, N + 1)).astype(np.float32)
    np.testing.assert_allclose(jl.svd(A * unit, 5)[1] / unit, 1 / np.arange(1, 6), rtol=1e-4)


N = 700
SPECTRA = {
    "flat": np.linspace(1, 0.5, N),
    "slow": np.arange(1, N + 1) ** -0.3,
    "one huge value": np.r_[1e9, np.linspace(1, 0.1, N - 1)],
    "more repeats than a block": np.r_[[2] * 22, np.linspace(1, 0.1, N - 22)],
    "geometric": 0.4 ** np.arange(N),
    "low rank": np.r_[3, 2, 1, np.zeros(N - 3)],
}


@pytest.mark.parametrize("name", SPECTRA)
@pytest.mark.parametrize(("dtype", "tolerance"), [("f4", 1e-3), ("f8", 1e-3), ("f8", 1e-7)])
def test_iterates_to_its_tolerance(name, dtype, tolerance):
    exact = SPECTRA[name][:30]
    U, s, Vt = jl.svd(with_spectrum(750, SPECTRA[name]).astype(dtype), 30, tolerance=tolerance)
    np.testing.assert_allclose(s, exact, tolerance, 20 * np.finfo(dtype).eps * exact[0])
    for Q in (U, Vt.T):
        np.testing.assert_allclose(Q.T @ Q, np.eye(30), atol=200 * np.finfo(dtype).eps)


def test_it_says_so_if_it_cannot_converge():
    with pytest.raises(np.linalg.LinAlgError, match="did not converge in 3 iterations"):
        jl.svd(with_spectrum(750, SPECTRA["flat"]), 5, tolerance=1e-6, iterations=2)


@pytest.mark.parametrize("shape", [(900, 500), (500, 900), (3000, 70), (70, 3000)])
@pytest.mark.parametrize(
    "layout", [np.asarray, sparse.csr_array, aslinearoperator, lambda A: da.from_array(A, 400)]
)
def test_centring_far_from_the_origin(shape, layout):
    rng = np.random.default_rng(0)
    A = rng.standard_normal(shape) / np.arange(1, shape[1] + 1) ** 0.5
    # An operator's products are rounded before they can be centred.
    A = (A + 1e6 * (np.arange(shape[1]) % 7 == 0)).astype(
        "f8" if layout is aslinearoperator else "f4"
    )
    centred = A - A.mean(axis=0, dtype=float)
    U, s, Vt = jl.svd(layout(A), 5, center=True)
    np.testing.assert_allclose(s, np.linalg.svdvals(centred)[:5], 1e-3)
    np.testing.assert_allclose(U * s, centred @ Vt.T, atol=0.02 * s[-1])


@pytest.mark.parametrize("center", [False, True])
def test_empty_rows_and_columns_cost_nothing(center):
    small = sparse.random_array((300, 250), density=0.05, rng=0).tocoo()
    A = sparse.coo_array(
        (small.data, (small.row * 600, small.col * 4000)), (200_000, 2**20)
    ).tocsr()
    tracemalloc.start()
    U, s, Vt = jl.svd(A, 3, center=center, tolerance=1e-8)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.5 * (U.nbytes + Vt.nbytes)
    dense = np.vstack([small.toarray(), np.zeros(250)])
    dense -= center * dense.sum(axis=0) / 200_000
    dense[-1] *= np.sqrt(200_000 - 300)
    np.testing.assert_allclose(s, np.linalg.svdvals(dense)[:3], 1e-8)
    np.testing.assert_allclose(U * s, A @ Vt.T - center * (A.mean(axis=0) @ Vt.T), atol=1e-3)


def test_images(shared):
    X = np.load(shared / "data/dense/fashion_mnist_10k.npz")["X"][:2000]
    np.testing.assert_allclose(jl.svd(X, 20)[1], np.linalg.svdvals(X / 1.0)[:20], rtol=1e-3)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"rank": 0}, ValueError, "from 1 to 100"),
        ({"rank": 101}, ValueError, "from 1 to 100"),
        ({"rank": 2.0}, TypeError, "integer"),
        ({"tolerance": 0}, ValueError, "tolerance must lie"),
        ({"A": np.ones((5, 5), complex)}, TypeError, "complex"),
        ({"A": aslinearoperator(np.ones((5, 5), complex))}, TypeError, "complex"),
        ({"A": aslinearoperator(np.full((5, 5), np.nan))}, ValueError, "NaN"),
        ({"A": sparse.csr_array(np.full((5, 5), np.inf)), "center": True}, ValueError, "infinity"),
        ({"iterations": -1}, ValueError, "iterations must be at least 0, not -1"),
        ({"A": np.full((5, 5), np.nan)}, ValueError, "NaN"),
        ({"A": np.full((200, 100), np.nan)}, ValueError, "NaN"),
    ],
)
def test_bad_requests(options, error, message):
    with pytest.raises(error, match=message):
        jl.svd(**{"A": np.ones((200, 100)), "rank": 2, **options})


@pytest.mark.parametrize("m", [300, 30_000])
def test_small_values_of_float32_rows_survive_their_mean(m):
    A = (np.sqrt(m) * with_spectrum(m, np.geomspace(1, 1e-4, 20)) + 0.5).astype(np.float32)
    exact = np.linalg.svdvals(A - A.mean(axis=0, dtype=float))
    np.testing.assert_allclose(PCA(20).fit(A).singular_values_, exact, 1e-5)
