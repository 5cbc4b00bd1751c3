"""`audit` beside Gram matrices in NumPy, and the time that `tune` takes."""

import functools
import time

import numpy as np

import jlsketch as jl

from .. import datasets
from ..harness import Figure, Race, extra_megabytes

TITLE = "Auditing and tuning"

SETUP = """
X = np.random.default_rng(0).standard_normal(({rows}, 784), np.float32)
p, audit = jl.SRHT(784, 256, seed=0), jl.audit
"""


def squared_distances(X):
    gram = X @ X.T
    norms = gram.diagonal().copy()
    gram *= -2
    gram += norms
    gram += norms[:, None]
    np.fill_diagonal(gram, 1)
    return gram


def ratios_by_gram(X, p):
    ratios = squared_distances(p.transform(X))
    ratios /= squared_distances(X)
    return ratios


def worst_by_gram(X, p):
    ratios = ratios_by_gram(X, p)
    return [max(ratios.max() - 1, 1 - ratios.min())]


def figures_by_gram(X, p):
    distortions = ratios_by_gram(X, p)[np.tri(len(X), k=-1, dtype=bool)]
    distortions -= 1
    np.abs(distortions, out=distortions)
    rms = np.sqrt(distortions @ distortions / len(distortions))
    return distortions.max(), rms, np.quantile(distortions, 0.99, overwrite_input=True)


def check(audit, figures):
    assert audit.exhaustive
    ours = audit.max_distortion, audit.rms_distortion, audit.quantiles[0.99]
    for own, theirs, tolerance in zip(ours, figures, (1e-9, 1e-9, 1e-3), strict=False):
        np.testing.assert_allclose(own, theirs, rtol=tolerance)


def rows():
    X = np.random.default_rng(0).standard_normal((10_000, 784))
    p = jl.SRHT(784, 256, seed=0)
    for name, peer in [("worst, RMS and 99%", figures_by_gram), ("only the worst", worst_by_gram)]:
        yield Race(
            "`audit`, all pairs of 10,000 x 784 -> 256, float64",
            functools.partial(jl.audit, X, p),
            f"Gram matrices in NumPy: {name}",
            functools.partial(peer, X, p),
            check,
            target=2,
            repeats=3,
        )
    for count, pairs in [(10_000, "all pairs"), (100_000, "sampled")]:
        megabytes = extra_megabytes(SETUP.format(rows=count), "audit(X, p)")
        yield Figure(f"Extra memory, {count:,} x 784, {pairs}", megabytes, "MB", at_most=500)

    words = np.random.default_rng(0).permutation(datasets.load("mbert"))[:12_000]
    for target in (0.9, 0.98):
        start = time.process_time()
        jl.tune(words[:9000], words[9000:], recall=target)
        job = f"`tune` of 9,000 x 768 from mbert, 3,000 queries, `recall={target}`: CPU time"
        yield Figure(job, time.process_time() - start, "s", at_most=13)
