"""`audit` beside SciPy's `pdist`."""

import functools

import numpy as np
from scipy.spatial.distance import pdist

import jlsketch as jl

from ..harness import Figure, Race, extra_megabytes

TITLE = "Auditing distortion"

SETUP = """
X = np.random.default_rng(0).standard_normal(({rows}, 784), np.float32)
p, audit = jl.SRHT(784, 256, seed=0), jl.audit
"""


def worst_by_pdist(X, Y):
    ratios = pdist(Y, "sqeuclidean")
    ratios /= pdist(X, "sqeuclidean")
    return max(ratios.max() - 1, 1 - ratios.min())


def check(audit, worst):
    assert audit.exhaustive
    np.testing.assert_allclose(audit.max_distortion, worst, rtol=1e-9)


def rows():
    X = np.random.default_rng(0).standard_normal((10_000, 784))
    p = jl.SRHT(784, 256, seed=0)
    yield Race(
        "All pairs of 10,000 x 784 -> 256",
        functools.partial(jl.audit, X, p),
        "two SciPy `pdist` calls",
        functools.partial(worst_by_pdist, X, p.transform(X)),
        check,
        target=10,
        repeats=2,
    )
    for count, pairs in [(10_000, "all pairs"), (100_000, "sampled")]:
        megabytes = extra_megabytes(SETUP.format(rows=count), "audit(X, p)")
        yield Figure(f"Extra memory, {count:,} x 784, {pairs}", megabytes, "MB", at_most=500)
