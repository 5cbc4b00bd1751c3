"""The dense maps, the FJLT and rotations against BLAS, NumPy, scikit-learn and rabitqlib."""

import functools

import numpy as np
from rabitqlib import quant
from sklearn.random_projection import GaussianRandomProjection

import jlsketch as jl

from ..checks import keeps_energy, normal, same
from ..harness import Figure, Race, extra_megabytes

TITLE = "Dense maps, FJLT and rotations"


def against_product(family, n, d, k, dtype=np.float32, **options):
    x, p = normal(n, d, dtype=dtype), family(d, k, seed=0)
    w = np.ascontiguousarray(p.to_dense(dtype).T)
    job = f"{family.__name__}, {n} x {d} -> {k}, {x.dtype}"
    return Race(job, lambda: p.transform(x), "`X @ W`", lambda: x @ w, same, **options)


def rows():
    targets = {jl.Rademacher: 3, jl.Achlioptas: 1.5, jl.Gaussian: 0.95, jl.FJLT: 6}
    for family, target in targets.items():
        yield against_product(family, 8192, 4096, 512, target=target)
    for family in targets:
        yield against_product(family, 8192, 4096, 512, np.float64, repeats=3)

    def unit_variance(ours, peer):
        np.testing.assert_allclose([ours.var() * 512, peer.var()], 1, rtol=0.01)

    rng = np.random.default_rng(0)
    yield Race(
        "`Gaussian.to_dense`, 512 x 4096, with construction",
        lambda: jl.Gaussian(4096, 512, seed=0).to_dense(np.float32),
        "`standard_normal`",
        lambda: rng.standard_normal((512, 4096), np.float32),
        unit_variance,
        8,
    )

    wide = normal(256, 100_000)
    for family, target in [(jl.Gaussian, 6), (jl.Rademacher, 15)]:
        job = f"{family.__name__}, 256 x 100,000 -> 1024"
        yield Race(
            f"{job}, with construction",
            lambda family=family: family(100_000, 1024, seed=0).transform(wide),
            "`fit_transform`",
            lambda: GaussianRandomProjection(1024, random_state=0).fit_transform(wide),
            keeps_energy(wide, (256, 1024)),
            target,
            repeats=3,
        )
        statement = f"result = jl.{family.__name__}(100_000, 1024, seed=0).transform(x)"
        used = extra_megabytes("x = np.ones((256, 100_000), 'f4')", statement)
        yield Figure(f"Extra memory, {job}", used, "MB", at_most=100)

    for d in (384, 768, 1024, 1536):
        yield rotation(2**24 // d, d)
        yield rotation(256, d)


def rotation(n, d):
    """Both sides write to an array that exists, which is the peer's quickest form."""
    x, p, theirs = normal(n, d), jl.Rotation(d, seed=0), quant.Rotator(d, seed=0)
    ours = functools.partial(p.transform, x, out=np.empty_like(x))
    peer = functools.partial(theirs.rotate, x, out=np.empty_like(x))
    return Race(f"Rotation, {n} x {d}", ours, "rabitqlib", peer, keeps_energy(x, x.shape, 1e-4), 2)
