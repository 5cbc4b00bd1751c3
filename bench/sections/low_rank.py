"""`svd` and `PCA`, with every singular value good to 1e-3 on both sides."""

import functools
import itertools
import tempfile
import time
import tracemalloc
from pathlib import Path

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import svds
from sklearn import decomposition
from sklearn.feature_extraction.text import TfidfVectorizer

import jlsketch as jl
from jlsketch.sklearn import PCA, TruncatedSVD

from .. import datasets
from ..harness import Figure, Finished, Race, extra_megabytes, seconds_per_call

TITLE = "PCA and low rank"
RANK, TOLERANCE = 50, 1e-3


def rows():
    rng = np.random.default_rng(0)
    yield centred("50,000 x 3,000 sparse log counts", cell_counts(rng, 50_000, 3000), 6)
    glosses = datasets.gloss_texts()
    for name, texts, target in [
        ("the glosses", glosses, 2),
        ("FOLDOC", datasets.foldoc_texts(), 1.3),
    ]:
        X = TfidfVectorizer(dtype=np.float32).fit_transform(texts)
        yield centred(f"TF-IDF of {name}, {X.shape[0]:,} x {X.shape[1]:,}", X, target)
    yield uncentred(X)
    yield from hashed(glosses)
    yield centred("20,000 x 4,000 dense", decaying(rng, 20_000, 4000), 2)
    yield centred("Fashion-MNIST, 60,000 x 784", datasets.load("fashion"), None)
    yield centred("2,000 x 100 dense", decaying(rng, 2000, 100), None)
    yield from on_disk(rng)


def cell_counts(rng, m, n):
    """As of genes in cells: 30 kinds, uneven rates, and Poisson noise. About 8.5% full."""
    kinds = rng.lognormal(-3.3, 1.3, n) * rng.lognormal(0, 0.7, (30, n))
    blocks = (rng.poisson(rng.dirichlet([0.1] * 30, 1000) @ kinds) for _ in range(m // 1000))
    return sparse.vstack([sparse.csr_array(np.log1p(it, dtype=np.float32)) for it in blocks])


def decaying(rng, m, n):
    """Variances that fall as 1 / i, in random directions."""
    scaled = rng.standard_normal((m, n), np.float32) / np.sqrt(np.arange(1, n + 1, dtype="f4"))
    return jl.Rotation(n, seed=1).transform(scaled)


def is_accurate(values, exact):
    return np.abs(values / exact - 1).max() <= TOLERANCE


def check(exact, ours, theirs):
    assert is_accurate(ours, exact)
    assert is_accurate(theirs, exact)


def fitted(kind, X, rank=RANK, **settings):
    estimator = kind(rank, random_state=0, **settings)
    assert estimator.fit_transform(X).shape == (X.shape[0], rank)
    return estimator.singular_values_


def fastest(exact, *ladders):
    """Each ladder is a solver at rising cost, of which the first accurate rung counts."""
    rungs = (next((it for it in ladder if is_accurate(it[1](), exact)), None) for ladder in ladders)
    return min(filter(None, rungs), key=lambda rung: seconds_per_call(rung[1]))


def ladder(kind, X, name, values, rank=RANK, **settings):
    for value in values:
        call = functools.partial(fitted, kind, X, rank, **settings, **{name: value})
        yield f"`{kind.__name__}`, {next(iter(settings.values()))}, {name}={value}", call


def centred(name, X, target, rank=RANK, repeats=3):
    theirs = decomposition.PCA
    exact = fitted(theirs, X.astype(np.float64), rank, svd_solver="arpack")
    ladders = [ladder(theirs, X, "tol", [0.1, 0.03, 0], rank, svd_solver="arpack")]
    if not sparse.issparse(X):
        ladders.append(
            ladder(theirs, X, "iterated_power", range(2, 30), rank, svd_solver="randomized")
        )
    if X.shape[1] <= 4000:
        ladders.append(ladder(theirs, X, "tol", [0], rank, svd_solver="covariance_eigh"))
    ours, agree = functools.partial(fitted, PCA, X, rank), functools.partial(check, exact)
    return Race(f"`PCA` of {name}", ours, *fastest(exact, *ladders), agree, target, repeats=repeats)


def uncentred(X):
    theirs = decomposition.TruncatedSVD
    exact = fitted(theirs, X.astype(np.float64), algorithm="arpack")
    peer = fastest(
        exact,
        ladder(theirs, X, "tol", [0.1, 0.03, 0], algorithm="arpack"),
        ladder(theirs, X, "n_iter", range(4, 30, 2), algorithm="randomized"),
    )
    ours, agree = functools.partial(fitted, TruncatedSVD, X), functools.partial(check, exact)
    return Race("`TruncatedSVD` of the same", ours, *peer, agree, 1.3, repeats=3)


def hashed(texts):
    X = jl.hash_tokens([text.lower().split() for text in texts])

    def arpack(tol, A=X):
        return svds(A, 10, tol=tol, rng=0)[1][::-1]

    exact = arpack(0, X.astype(np.float64))
    peer = fastest(exact, ((f"`svds`, tol={it}", functools.partial(arpack, it)) for it in (0.1, 0)))
    job = f"`svd` of the hashed glosses, {X.shape[0]:,} x 2^20, rank 10"
    yield Race(job, lambda: jl.svd(X, 10)[1], *peer, functools.partial(check, exact), 3, repeats=3)
    with tempfile.TemporaryDirectory() as folder:
        sparse.save_npz(path := Path(folder, "X.npz"), X)
        setup = f"import scipy.sparse\nX, svd = scipy.sparse.load_npz({str(path)!r}), jl.svd"
        megabytes = extra_megabytes(setup, "U, s, Vt = svd(X, 10)") - 40 * sum(X.shape) / 1e6
    yield Figure("... memory beyond the result", megabytes, "MB", at_most=100)


def timed(call):
    start = time.perf_counter()
    return call(), time.perf_counter() - start


def on_disk(rng):
    with tempfile.TemporaryDirectory() as folder:
        X = np.lib.format.open_memmap(path := Path(folder, "X.npy"), "w+", "f4", (1_300_000, 768))
        for start, stop in itertools.pairwise(range(0, len(X) + 1, 50_000)):
            X[start:stop] = decaying(rng, stop - start, X.shape[1])
        X.flush()
        X = np.load(path, mmap_mode="r")

        def incremental():
            estimator = decomposition.IncrementalPCA(RANK)
            for start in range(0, len(X), 10_000):  # `fit` would copy the file into memory
                estimator.partial_fit(X[start : start + 10_000])
            return estimator.singular_values_

        def ours():
            return PCA(RANK).fit(X).singular_values_

        (own, own_seconds), (theirs, seconds) = timed(ours), timed(incremental)
        # It drops components as it goes, so its values can only fall short.
        assert (own > (1 - TOLERANCE) * theirs).all()
        assert (theirs > 0.95 * own).all()
        job = "`PCA.fit` of a 4 GB memmap, 1,300,000 x 768, once each"
        yield Finished(job, own_seconds, "`IncrementalPCA`", seconds, seconds / own_seconds, 5)
        tracemalloc.start()
        ours()
        yield Figure("... its memory", tracemalloc.get_traced_memory()[1] / 1e6, "MB", at_most=100)
        tracemalloc.stop()
