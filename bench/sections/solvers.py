"""Least squares and low-rank approximation."""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import lsmr
from sklearn.utils.extmath import randomized_svd

import jlsketch as jl

from ..harness import Race

TITLE = "Least squares and low rank"
norm = np.linalg.norm


def rows():
    rng = np.random.default_rng(0)
    yield from dense_least_squares(rng, 200_000, 256, 1e3, solve_target=15)
    yield from dense_least_squares(rng, 50_000, 1000, 1e3)
    yield from dense_least_squares(rng, 50_000, 1000, 1e10)
    yield sparse_least_squares(rng, 1_000_000, 500)
    for dtype in (np.float64, np.float32):
        A = with_spectrum(rng, 20_000, np.arange(1, 1001) ** -0.5).astype(dtype)
        yield low_rank(f"20,000 x 1000 {A.dtype}", A, 50)
    yield low_rank("sparse 50,000 x 20,000, 50 a row", word_counts(rng, 50_000, 20_000, 50), 50)


def with_spectrum(rng, m, s):
    """A tall matrix whose singular values are about `s`, with no structure to its columns."""
    rotation = np.linalg.qr(rng.standard_normal((len(s), len(s))))[0]
    return rng.standard_normal((m, len(s))) @ (s[:, None] * rotation / np.sqrt(m))


def noisy_target(rng, A):
    b = A @ rng.standard_normal(A.shape[1])
    return b + rng.standard_normal(len(b)) * b.std()


def dense_least_squares(rng, m, n, condition, solve_target=None):
    A = with_spectrum(rng, m, np.geomspace(1, 1 / condition, n))
    b = noisy_target(rng, A)

    def lapack():
        return np.linalg.lstsq(A, b)[0]

    def equally_accurate(ours, theirs):
        # Two stable solvers may differ by this much (Wedin's bound), and no more.
        assert norm(A @ (ours - theirs)) < 100 * np.finfo(float).eps * condition * norm(b)

    def within_tolerance(ours, theirs):
        assert norm(A @ ours - b) < 1.05 * norm(A @ theirs - b)

    job, peer = f"{m:,} x {n}, condition {condition:.0e}", ("np.linalg.lstsq", lapack)
    yield Race(f"`lstsq` {job}", lambda: jl.lstsq(A, b).x, *peer, equally_accurate, 3, repeats=3)
    if solve_target:
        yield Race(
            f'`lstsq(method="solve")` {job}',
            lambda: jl.lstsq(A, b, method="solve").x,
            *peer,
            within_tolerance,
            solve_target,
            repeats=3,
        )


def sparse_least_squares(rng, m, n):
    A = sparse.random_array((m, n), density=4 / n, rng=rng, data_sampler=rng.standard_normal)
    # Ten columns nearly repeat another. A whole spectrum this wide would take LSMR far longer.
    mixing = np.eye(n)
    mixing[range(10), range(10)] = np.geomspace(1e-1, 2e-6, 10)
    mixing[range(10, 20), range(10)] = 1
    A = A.tocsr() @ sparse.csr_array(mixing)
    b = noisy_target(rng, A)

    def at_least_as_accurate(ours, theirs):
        assert norm(A.T @ (A @ ours - b)) <= norm(A.T @ (A @ theirs - b)) < 1e-10 * norm(A.T @ b)

    return Race(
        f"`lstsq` sparse {m:,} x {n}, 4 a row, condition 1e+06",
        lambda: jl.lstsq(A, b).x,
        "SciPy `lsmr`",
        lambda: lsmr(A, b, atol=1e-14, btol=1e-14, maxiter=100 * n)[0],
        at_least_as_accurate,
        3,
        repeats=1,
    )


def word_counts(rng, m, n, per_row):
    """Rows that draw their columns by Zipf's law, as documents do."""
    weights = 1 / np.arange(1, n + 1)
    columns = rng.choice(n, m * per_row, p=weights / weights.sum())
    return sparse.csr_array(
        (np.ones(len(columns)), (np.arange(m).repeat(per_row), columns)), (m, n)
    )


def low_rank(name, A, rank):
    def squared_error(factors):
        U, s, Vt = (factor.astype(float) for factor in factors)
        return np.sum(A.astype(float) ** 2) - 2 * np.sum((A @ Vt.T) * U * s) + s @ s

    def at_least_as_accurate(ours, theirs):
        assert squared_error(ours) <= squared_error(theirs)

    return Race(
        f"`svd` rank {rank} of {name}",
        lambda: jl.svd(A, rank),
        "scikit-learn `randomized_svd`",
        lambda: randomized_svd(A, rank, random_state=0),
        at_least_as_accurate,
        1,
        repeats=3,
    )
