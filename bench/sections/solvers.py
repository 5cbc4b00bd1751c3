"""Least squares, ridge regression and kernel features."""

import functools

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.linalg import lsmr
from sklearn import kernel_approximation, linear_model
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics.pairwise import rbf_kernel

import jlsketch as jl
from jlsketch.sklearn import RBFSampler, Ridge

from .. import datasets
from ..checks import dense
from ..harness import Race

TITLE = "Least squares, ridge and kernel features"
norm = np.linalg.norm


def rows():
    rng = np.random.default_rng(0)
    yield from dense_least_squares(rng, 200_000, 256, 1e3, solve_target=15)
    yield from dense_least_squares(rng, 200_000, 256, 1e10)
    yield from dense_least_squares(rng, 50_000, 1000, 1e3)
    yield from dense_least_squares(rng, 50_000, 1000, 1e10)
    for shape in [
        (1000, 5),
        (20_000, 5),
        (10**6, 5),
        (5000, 50),
        (300_000, 20),
        (200_000, 256),
        (50_000, 1000),
    ]:
        yield beside_cholesky(rng, *shape)
    yield wide_least_squares(rng, 256, 100_000, 1e3)
    yield wide_least_squares(rng, 256, 100_000, 1e10)
    yield sparse_least_squares(rng, 1_000_000, 500)
    yield ridge(rng, "200,000 x 256", rng.random((200_000, 256)))
    yield ridge(rng, "TF-IDF of FOLDOC", TfidfVectorizer().fit_transform(datasets.foldoc_texts()))
    for width, target in [(16, 1), (784, 5), (4096, 15)]:
        yield kernel_features(rng, 4000, width, np.float32, target)
    yield kernel_features(rng, 4000, 784, np.float64, 5)
    yield kernel_features(rng, 1, 784, np.float32, None)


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

    target = 5 if condition < 1e6 else 3
    job, peer = f"{m:,} x {n}, condition {condition:.0e}", ("np.linalg.lstsq", lapack)
    yield Race(
        f"`lstsq` {job}", lambda: jl.lstsq(A, b).x, *peer, equally_accurate, target, repeats=3
    )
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


def by_cholesky(A, b):
    """With one refinement, which makes it as accurate as QR at this condition."""
    factor = linalg.cho_factor(dense(A.T @ A), check_finite=False)
    x = linalg.cho_solve(factor, A.T @ b, check_finite=False)
    return x + linalg.cho_solve(factor, A.T @ (b - A @ x), check_finite=False)


def beside_cholesky(rng, m, n):
    A = with_spectrum(rng, m, np.geomspace(1, 1e-3, n))
    b = noisy_target(rng, A)
    return Race(
        f"`lstsq` {m:,} x {n}, condition 1e+03",
        lambda: jl.lstsq(A, b).x,
        "Cholesky with refinement",
        lambda: by_cholesky(A, b),
        functools.partial(np.testing.assert_allclose, rtol=1e-8),
        0.9,
    )


def wide_least_squares(rng, m, n, condition):
    A = np.ascontiguousarray(with_spectrum(rng, n, np.geomspace(1, 1 / condition, m)).T)
    b = rng.standard_normal(m)

    def agree(ours, theirs):
        assert norm(ours - theirs) < 100 * np.finfo(float).eps * condition * norm(theirs)

    job, peer = f"`lstsq` {m} x {n:,}, condition {condition:.0e}", "np.linalg.lstsq"
    return Race(
        job, lambda: jl.lstsq(A, b).x, peer, lambda: np.linalg.lstsq(A, b)[0], agree, 2, repeats=3
    )


def ridge(rng, name, X):
    y, weights = noisy_target(rng, X), rng.random(X.shape[0])

    def fitted(kind, **settings):
        return kind(**settings).fit(X, y, weights).coef_

    def agree(ours, theirs):
        assert norm(ours - theirs) < 1e-5 * norm(theirs)

    theirs = functools.partial(fitted, linear_model.Ridge, tol=1e-10)
    job = f"`Ridge` with weights and an intercept, {name}"
    return Race(job, functools.partial(fitted, Ridge), "scikit-learn", theirs, agree, 2, repeats=3)


def kernel_features(rng, m, width, dtype, target):
    X = (rng.standard_normal((m, width)) / np.sqrt(2 * width)).astype(dtype)
    kinds = RBFSampler, kernel_approximation.RBFSampler
    ours, theirs = (kind(n_components=4096, random_state=0).fit(X) for kind in kinds)

    def no_worse(*features):
        exact = rbf_kernel(X[:200], gamma=1)
        errors = [norm(Z[:200] @ Z[:200].T - exact) for Z in features]
        assert features[0].shape == features[1].shape
        assert errors[0] <= errors[1] or m == 1

    job = f"`RBFSampler`, {m:,} x {width} {X.dtype} to 4,096"
    return Race(
        job,
        lambda: ours.transform(X),
        "scikit-learn",
        lambda: theirs.transform(X),
        no_worse,
        target,
    )
