import json
import tracemalloc

import dask.array as da
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import io, linalg, sparse, stats

import jlsketch as jl
from jlsketch.linalg import methods, preconditioners

METHODS = ["precondition", "solve"]
norm = np.linalg.norm


def noisy_problem(m=4000, n=20, seed=0):
    rng = np.random.default_rng(seed)
    A = rng.standard_normal((m, n))
    return A, A @ rng.standard_normal(n) + rng.standard_normal(m)


def lapack(A, b):
    return np.linalg.lstsq(np.asarray(A, float), b)[0]


@pytest.mark.parametrize("condition", [1, 1e4, 1e6, 1e8, 1e10])
@pytest.mark.parametrize("residual", [0, 1e-10, 1e-6, 1])
@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
def test_as_accurate_as_householder_qr(condition, residual, layout):
    rng = np.random.default_rng(1)
    U = np.linalg.qr(rng.standard_normal((4000, 51)))[0]
    V = stats.ortho_group.rvs(50, random_state=rng)
    s = np.geomspace(1, 1 / condition, 50)
    A, x = (U[:, :50] * s) @ V.T, V.sum(axis=1) / np.sqrt(50)
    b = A @ x + residual * U[:, 50]
    Q, R = np.linalg.qr(A)

    found = jl.lstsq(layout(A), b)
    assert (found.method, found.rank) == ("cholesky" if condition < 1e8 else "precondition", 50)
    assert norm(found.x - x) <= 10 * norm(linalg.solve_triangular(R, Q.T @ b) - x)
    # Karlson and Walden's estimate of the backward error.
    r, size = b - A @ found.x, np.hypot(norm(found.x), norm(b))
    assert norm(V.T @ (A.T @ r) / np.hypot(s * size, norm(r))) < 2e-15


@settings(max_examples=40)
@given(
    m=st.sampled_from([1, 7, 300, 2048, 5001]),
    n=st.integers(1, 12),
    rank=st.integers(0, 12),
    targets=st.sampled_from([(), (1,), (3,), (9,)]),
    layout=st.sampled_from(
        [np.asarray, np.asfortranarray, sparse.csr_array, sparse.csc_matrix, sparse.coo_array]
    ),
    dtype=st.sampled_from(["float64", "float32", "int16"]),
    seed=st.integers(0, 2**64 - 1),
)
def test_gives_the_solution_of_least_norm(m, n, rank, targets, layout, dtype, seed):
    rng = np.random.default_rng(seed)
    A = (rng.integers(-5, 6, (m, rank)) @ rng.integers(-5, 6, (rank, n))).astype(dtype)
    b = rng.standard_normal((m, *targets))
    x, _, true_rank, _ = np.linalg.lstsq(A.astype(float), b, rcond=1e-10)

    found = jl.lstsq(layout(A), b, seed=seed)
    assert (found.rank, found.x.shape) == (true_rank, x.shape)
    np.testing.assert_allclose(found.x, x, atol=1e-10 * norm(x))
    np.testing.assert_allclose(found.residual_norm, norm(b - A @ x, axis=0), atol=1e-10)


@pytest.mark.parametrize("seed", range(3))
def test_coherent_rows_keep_their_rank(seed):
    A = sparse.eye_array(100_100, 100)
    b = np.random.default_rng(0).standard_normal(100_100)
    np.testing.assert_allclose(jl.lstsq(A, b, seed=seed).x, b[:100], atol=1e-14)
    rough = jl.lstsq(A, b, seed=seed, method="solve")
    assert rough.rank == 100
    assert rough.residual_norm < 1.05 * norm(b[100:])


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("of_A", "of_b"), [(1e200, 1e200), (1e-200, 1e-200), (1e-100, 1e100)])
def test_units_do_not_matter(method, of_A, of_b):
    A, b = noisy_problem()
    plain, scaled = jl.lstsq(A, b, method=method), jl.lstsq(A * of_A, b * of_b, method=method)
    np.testing.assert_allclose(scaled.x * (of_A / of_b), plain.x, atol=1e-12)
    assert scaled.residual_norm / of_b == pytest.approx(plain.residual_norm)


def test_small_columns_and_right_hand_sides_get_full_accuracy():
    A, b = noisy_problem()
    columns, targets = np.geomspace(1, 1e-10, 20), np.array([1e-30, 0, 1e30])
    found = jl.lstsq(A * columns, np.outer(b, targets))
    np.testing.assert_allclose(
        found.x * columns[:, None], np.outer(lapack(A, b), targets), rtol=1e-11
    )


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
def test_ordered_data_converges(layout):
    t = np.linspace(0, 1, 200_000)
    A, b = np.vander(t, 8), np.sign(t - 0.3)
    np.testing.assert_allclose(jl.lstsq(layout(A), b).x, lapack(A, b), rtol=1e-7)


@pytest.mark.parametrize("last_column", [0, 1e-9, 1])
def test_many_columns(last_column):
    A, b = noisy_problem(n=300)
    A[:, -1] = (A[:, -1] + A[:, 0]) * last_column
    found = jl.lstsq(A, b)
    assert found.rank == 299 + bool(last_column)
    np.testing.assert_allclose(A @ found.x, A @ lapack(A, b), atol=1e-5)


def test_rcond_sets_the_rank():
    A, b = noisy_problem()
    A[:, 0] *= 1e-8
    assert jl.lstsq(A, b).rank == 20
    found = jl.lstsq(A, b, rcond=1e-6)
    assert found.rank == 19
    np.testing.assert_allclose(found.x, np.linalg.lstsq(A, b, rcond=1e-6)[0], atol=1e-7)


@pytest.mark.parametrize("tolerance", [0.01, 0.05])
@pytest.mark.parametrize(("leverage", "outlier"), [(1, 0), (1e4, 0), (1, 1e3), (1e4, 1e3)])
def test_solve_meets_its_tolerance_without_overshooting(tolerance, leverage, outlier):
    A, b = noisy_problem(m=10_000, n=40)
    A[:40] *= leverage
    b[:40] *= leverage
    b[-1] += outlier
    slack = 2 if leverage > 1 and outlier else 1  # the documented hard case for a sparse sketch
    least = norm(b - A @ lapack(A, b))
    options = {"method": "solve", "tolerance": tolerance, "delta": 0.1}
    found = [jl.lstsq(A, b, seed=seed, **options) for seed in range(30)]
    assert found[0].residual_norm == pytest.approx(norm(b - A @ found[0].x))
    excess = np.array([each.residual_norm for each in found]) / least - 1
    assert np.sum(excess > slack * tolerance) <= stats.binom.isf(1e-4, 30, 0.1)
    assert np.median(excess) > tolerance / 2


def test_solve_is_exact_on_a_consistent_rank_deficient_system():
    A, _ = noisy_problem()
    A = np.hstack([A, A[:, :3]]).astype(np.float32)
    B = A @ np.random.default_rng(1).standard_normal((23, 2))
    found = jl.lstsq(A, B, method="solve")
    assert (found.method, found.rank, found.iterations) == ("solve", 20, 0)
    np.testing.assert_allclose(found.x, lapack(A, B), atol=1e-12)


def test_a_planned_sketch_gives_the_proven_residual():
    A, b = noisy_problem(n=5)
    p = jl.plan(subspace_dim=6, eps=0.5, n_features=len(A)).build(seed=1)
    found = jl.lstsq(A, b, method="solve", sketch=p)
    assert found.residual_norm <= norm(b - A @ lapack(A, b)) / np.sqrt(1 - 0.5**2)
    assert json.loads(json.dumps(found.to_dict()))["sketch"] == p.spec


@pytest.mark.parametrize("method", METHODS)
def test_short_problems_go_to_lapack(method):
    A, b = noisy_problem(m=100)
    found = jl.lstsq(A.tolist(), b.tolist(), method=method)
    assert (found.method, found.iterations, found.sketch) == ("lapack", 0, None)
    np.testing.assert_allclose(found.x, lapack(A, b))


@pytest.mark.parametrize("method", METHODS)
def test_a_sketch_that_loses_rank_is_an_error(method):
    A = sparse.eye_array(5000, 100)
    with pytest.raises(np.linalg.LinAlgError, match="another seed"):
        jl.lstsq(A, A @ np.arange(100.0), method=method, sketch=jl.CountSketch(5000, 200, seed=0))


def test_failure_to_converge_is_an_error(monkeypatch):
    monkeypatch.setattr(preconditioners, "MOST_ITERATIONS", 1)
    with pytest.raises(np.linalg.LinAlgError, match="no convergence"):
        jl.lstsq(*noisy_problem(), sketch=jl.SparseJL(4000, 40, seed=0))


@pytest.mark.parametrize("method", METHODS)
def test_a_float32_memmap_is_not_copied(method, tmp_path):
    A, b = noisy_problem(m=200_000, n=64)
    np.save(tmp_path / "A.npy", A.astype(np.float32))
    A = np.load(tmp_path / "A.npy", mmap_mode="r")
    tracemalloc.start()
    found = jl.lstsq(A, b, method=method)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < A.nbytes
    assert found.residual_norm < 1.06 * np.sqrt(len(b))


@pytest.mark.parametrize(
    ("name", "least"),
    [("illc1033", 0.752158), ("well1033", 0.752158), ("illc1850", 1.27814), ("well1850", 1.27814)],
)
def test_harwell_boeing_problems(shared, name, least):
    A = io.mmread(shared / f"data/lstsq/{name}.mtx", spmatrix=False)
    b = io.mmread(shared / f"data/lstsq/{name}_rhs1.mtx", spmatrix=False).ravel()
    direct = jl.lstsq(A, b)
    assert direct.residual_norm == pytest.approx(least, rel=1e-5)
    # They are too short to be sketched. Repeating their rows keeps the solution.
    sketch = jl.SparseJL(4 * len(b), 4 * A.shape[1], seed=0, nonzeros=8)
    for method, p in [("cholesky", None), ("precondition", sketch)]:
        repeated = jl.lstsq(sparse.vstack([A] * 4), np.tile(b, 4), sketch=p)
        assert repeated.method == method
        assert norm(repeated.x - direct.x) < 1e-10 * norm(direct.x)


def test_health_insurance_regression(shared):
    table = np.loadtxt(shared / "data/lstsq/randhie.csv", delimiter=",", skiprows=1)
    A, b = np.c_[np.ones(len(table)), table[:, 1:]], table[:, 0]
    exact = jl.lstsq(A, b)
    np.testing.assert_allclose(exact.x, lapack(A, b), rtol=1e-11)
    assert jl.lstsq(A, b, method="solve").residual_norm < 1.05 * exact.residual_norm


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("m", [50, 4000])
@pytest.mark.parametrize("spoiled", [0, 1])
def test_nan_is_refused(method, m, spoiled):
    problem = noisy_problem(m)
    problem[spoiled][7] = np.nan
    with pytest.raises(ValueError, match="NaN"):
        jl.lstsq(*problem, method=method)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"A": np.ones(9)}, ValueError, "must be a matrix"),
        ({"A": np.ones((9, 0))}, ValueError, "must be a matrix"),
        ({"A": np.ones((9, 2), complex)}, TypeError, "complex128"),
        ({"A": np.ma.ones((9, 2))}, TypeError, "masked"),
        ({"b": np.ones(8)}, ValueError, r"needs shape \(9,\)"),
        ({"b": ["1"] * 9}, TypeError, "b must hold real"),
        ({"method": "qr"}, ValueError, "method must be"),
        ({"tolerance": 0.1}, ValueError, "no other use"),
        ({"method": "solve", "tolerance": 0}, ValueError, "positive"),
        ({"ridge": -1}, ValueError, "ridge must lie"),
        ({"ridge": np.nan}, ValueError, "ridge must lie"),
        ({"intercept": 1}, TypeError, "intercept must be True"),
        ({"weights": np.arange(9) - 1}, ValueError, "weights .* row 0 is -1"),
        ({"weights": [np.nan] * 9}, ValueError, "weights .* NaN"),
        ({"weights": np.zeros(9)}, ValueError, "all be zero"),
        ({"weights": np.ones(8)}, ValueError, r"weights needs shape \(9,\)"),
        ({"weights": np.ones(9, complex)}, TypeError, "weights must hold real"),
        ({"rcond": -1}, ValueError, "rcond must lie"),
        ({"sketch": "gaussian"}, TypeError, "jlsketch map"),
        ({"sketch": jl.Gaussian(8, 4, seed=0)}, ValueError, "n_features=9, not 8"),
        ({"sketch": jl.Gaussian(9, 2, seed=0)}, ValueError, "over 2 components"),
    ],
)
def test_bad_requests(options, error, message):
    with pytest.raises(error, match=message):
        jl.lstsq(**{"A": np.ones((9, 2)), "b": np.ones(9), **options})


@pytest.mark.parametrize("m", [200, 20_000])
@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("rcond", [None, 0])
def test_a_timestamp_beside_an_intercept(m, method, rcond):
    t = 1.7e9 + 60 * np.arange(m)
    found = jl.lstsq(np.c_[t, np.ones(m)], 3 + 1e-5 * (t - t[0]), method=method, rcond=rcond)
    assert found.rank == 2
    np.testing.assert_allclose(found.x, [1e-5, 3 - 1.7e4], rtol=1e-8)


@pytest.mark.parametrize("m", [300, 40_000])
@pytest.mark.parametrize("unit", [1e12, 1e-12, 1e100])
def test_one_column_in_other_units(m, unit):
    A, b = noisy_problem(m, 100)
    units = np.r_[unit, np.ones(99)]
    found = jl.lstsq(A * units, b)
    assert found.rank == 100
    np.testing.assert_allclose(found.x * units, lapack(A, b), rtol=1e-10)


@pytest.mark.parametrize("m", [300, 5000])
@pytest.mark.parametrize("unit", [1e3, 1e12, 1e20])
def test_dependent_columns_in_any_units_get_the_least_norm(m, unit):
    A, b = noisy_problem(m, 3)
    x = lapack(A, b)
    big, small, alone = A.T
    found = jl.lstsq(np.c_[unit * big, 2 * unit * big, small, 3 * small, alone, 0 * alone], b)
    assert found.rank == 3
    shares = [x[0] / unit / 5, 2 * x[0] / unit / 5, x[1] / 10, 3 * x[1] / 10, x[2], 0]
    np.testing.assert_allclose(found.x[:5], shares[:5], rtol=1e-9)
    assert abs(found.x[5]) < 1e-14


def test_a_wide_system_in_mixed_units():
    A, b = noisy_problem(5, 40)
    A *= np.geomspace(1, 1e4, 40)
    found = jl.lstsq(A, b)
    assert found.rank == 5
    np.testing.assert_allclose(found.x, lapack(A, b), atol=1e-12)


def hashed_text(rows):
    words = np.random.default_rng(0).zipf(1.2, (rows, 12)) % 30_000
    return jl.hash_tokens(words.astype(str).tolist())


def test_memory_follows_the_entries_of_hashed_text():
    A = hashed_text(5000)
    b = np.random.default_rng(1).standard_normal(5000)
    jl.lstsq(A[:5], b[:5])  # the imports
    tracemalloc.start()
    found = jl.lstsq(A, b)
    U, s, Vt = jl.svd(A[:60], 3)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * (found.x.nbytes + Vt.nbytes)
    assert (found.method, found.rank) == ("lsmr", None)
    assert norm(A.T @ (b - A @ found.x)) < 1e-9 * norm(b)
    np.testing.assert_allclose(U * s, A[:60] @ Vt.T, atol=1e-4)
    np.testing.assert_allclose(
        s**2, np.linalg.eigvalsh((A[:60] @ A[:60].T).toarray())[:-4:-1], 1e-4
    )


def test_lsmr_gives_the_least_norm_or_gives_way(monkeypatch):
    monkeypatch.setattr(methods, "SQUARE_FREELY", 0)
    A = sparse.random_array((150, 300), density=0.03, rng=0).tocsr()
    b = np.random.default_rng(1).standard_normal(150)
    found = jl.lstsq(A, b)
    assert found.method == "lsmr"
    np.testing.assert_allclose(found.x, lapack(A.toarray(), b), atol=1e-9)

    tall, b = A.T.multiply(np.r_[1e20, np.ones(149)]), np.tile(b, 2)
    least = norm(b - A.T @ lapack(A.T.toarray(), b))
    assert jl.lstsq(tall, b).residual_norm == pytest.approx(least)
    monkeypatch.setattr(methods, "SQUARE_IF_NEEDED", 0)
    assert jl.lstsq(tall, b).residual_norm == pytest.approx(least)
    with pytest.raises(np.linalg.LinAlgError, match="takes no rcond"):
        jl.lstsq(tall, b, rcond=1e-9)


def by_definition(A, B, ridge, weights, intercept):
    means = [np.average(M, 0, weights) * intercept for M in (A, B)]
    M, T = ((M - mean) * np.sqrt(weights)[:, None] for M, mean in zip((A, B), means, strict=True))
    U, s, Vt = np.linalg.svd(M, full_matrices=False)
    gains = np.divide(s, s**2 + ridge, out=0 * s, where=s > 1e-10 * s[0])
    X = Vt.T @ (gains[:, None] * (U.T @ T))
    return X, means[1] - means[0] @ X, norm(T - M @ X, axis=0)


@settings(max_examples=120)
@given(
    shape=st.sampled_from([(9, 4), (4, 9), (3000, 14), (14, 3000), (300, 100), (90, 200)]),
    layout=st.sampled_from([np.asarray, np.asfortranarray, sparse.csr_array, da.from_array]),
    ridge=st.sampled_from([0, 0.01, 300]),
    flags=st.tuples(*[st.booleans()] * 4),
    targets=st.sampled_from([1, 3]),
    way=st.sampled_from(["default", "lsmr", "in blocks"]),
    seed=st.integers(0, 2**32),
)
def test_ridge_weights_and_intercept(shape, layout, ridge, flags, targets, way, seed):
    (weighted, intercept, dependent, moved), rng = flags, np.random.default_rng(seed)
    A = rng.standard_normal(shape) * (rng.random(shape) < 0.6)
    A[:, 1] += 300 * moved
    if dependent:
        A[:, 2], A[2] = A[:, 0], A[0]
        A[:, 2] = A[:, 0]
    B = rng.standard_normal((len(A), targets)) + 5
    weights = rng.integers(0, 4, len(A)) if weighted else np.ones(len(A))
    weights[:2] = 1
    X, c, residual_norms = by_definition(A, B, ridge, weights, intercept)

    with pytest.MonkeyPatch.context() as patch:
        if way == "lsmr":
            patch.setattr(methods, "SQUARE_FREELY", 0)
            patch.setattr(methods, "SQUARE_IF_NEEDED", 0)
        if way == "in blocks":
            patch.setattr("jlsketch.data.blocks.LARGE", 5000)
        given_weights = weights if weighted else None
        found = jl.lstsq(layout(A), B, ridge=ridge, weights=given_weights, intercept=intercept)
    np.testing.assert_allclose(found.x, X, atol=1e-8 * norm(X))
    np.testing.assert_allclose(found.intercept, c, atol=1e-6 * (1 + norm(X)))
    np.testing.assert_allclose(found.residual_norm, residual_norms, atol=1e-7)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
def test_an_intercept_beside_a_timestamp_and_a_constant(method, layout):
    A, b = noisy_problem(20_000, 3)
    x = lapack(np.c_[A, np.arange(20_000), np.ones(20_000)], b)[:4]
    far = np.c_[A, 1.7e12 + np.arange(20_000), np.full(20_000, 0.1)]
    found = jl.lstsq(
        layout(far), b + 1e6, intercept=True, weights=np.full(20_000, 3), method=method
    )
    assert (found.rank, abs(found.x[4]) < 1e-14) == (4, True)
    np.testing.assert_allclose(found.x[:4], x, atol=1e-9 if method == "precondition" else 0.2)


@pytest.mark.parametrize("condition", [1e3, 1e10])
@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
def test_a_wide_system_is_as_accurate_as_qr(condition, layout):
    rng = np.random.default_rng(0)
    V = np.linalg.qr(rng.standard_normal((4000, 40)))[0]
    A = stats.ortho_group.rvs(40, random_state=rng) * np.geomspace(1, 1 / condition, 40) @ V.T
    b, (Q, R) = A @ (x := V @ rng.standard_normal(40)), np.linalg.qr(A.T)
    found = jl.lstsq(layout(A), b)
    assert found.method == ("cholesky" if condition < 1e6 else "precondition")
    assert norm(found.x - x) <= 10 * norm(Q @ linalg.solve_triangular(R, b, trans="T") - x)


def test_a_gram_matrix_in_float32_costs_no_accuracy(monkeypatch):
    monkeypatch.setattr(methods, "FLOAT32_FROM", 0)
    A, b = noisy_problem(4000, 100)
    A = A * np.geomspace(1, 1e-2, 100) @ stats.ortho_group.rvs(100, random_state=0)
    found = jl.lstsq(A, b)
    assert (found.method, found.iterations > 1) == ("cholesky", True)
    np.testing.assert_allclose(found.x, lapack(A, b), atol=1e-13 * norm(found.x))


@pytest.mark.parametrize("is_sparse", [False, True])
def test_ridge_weights_and_an_intercept_copy_nothing(is_sparse):
    A, b = noisy_problem(100_000, 64)
    A, size = (sparse.csr_array(A) if is_sparse else A + 9), A.nbytes
    tracemalloc.start()
    jl.lstsq(A, b, ridge=1, weights=np.abs(b), intercept=True)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < size / 2


@pytest.mark.parametrize("shape", [(500, 12), (12, 500)])
@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array, da.from_array])
@pytest.mark.parametrize("rank", [12, 7, 0])
def test_leverage_scores(shape, layout, rank):
    rng = np.random.default_rng(0)
    A = rng.standard_cauchy((shape[0], rank)) @ rng.standard_normal((rank, shape[1]))
    expected = norm(np.linalg.svd(A, full_matrices=False)[0][:, :rank], axis=1) ** 2
    np.testing.assert_allclose(jl.leverage_scores(layout(A)), expected, rtol=1e-9)


def test_sketched_leverage_scores_meet_their_tolerance():
    A = np.random.default_rng(0).standard_cauchy((6000, 300))
    exact = jl.leverage_scores(A)
    errors = [
        np.abs(np.log(jl.leverage_scores(A, tolerance=1, seed=s) / exact)).max() for s in range(3)
    ]
    assert np.log(1.2) < min(errors) < max(errors) < np.log(2)
