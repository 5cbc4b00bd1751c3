"""`jlsketch.sklearn` beside the bare maps, and beside scikit-learn's own estimators."""

import numpy as np
import scipy.sparse as sp
from sklearn import feature_extraction, random_projection

import jlsketch as jl
from jlsketch import sklearn as ours

from ..harness import Race

TITLE = "scikit-learn estimators: `fit_transform`"

# Each estimator's arguments, its bare map, and the estimator of scikit-learn that it replaces.
ESTIMATORS = {
    "Gaussian": ({}, jl.Gaussian, "Gaussian"),
    "Sparse": ({"dense_output": True}, jl.SparseJL, "Sparse"),
    "Hadamard": ({}, jl.SRHT, "Gaussian"),
}


def fit_transform(module, name, X, k, **options):
    kind = getattr(module, f"{name}RandomProjection")
    return lambda: kind(k, random_state=0, **options).fit_transform(X)


def energy(X):
    return np.square(X.data if sp.issparse(X) else X).sum(dtype=float)


def against_scikit_learn(job, name, X, k, **options):
    def check(*results):
        assert len({(type(Y), Y.dtype, Y.shape) for Y in results}) == 1
        np.testing.assert_allclose([energy(Y) for Y in results], energy(X), rtol=0.1)

    peer = ESTIMATORS[name][2]
    return Race(
        f"{name}, {job}",
        fit_transform(ours, name, X, k, **options),
        f"scikit-learn's {peer}",
        fit_transform(random_projection, peer, X, k, **options),
        check,
        target=1,
        repeats=3,
    )


def against_bare_map(job, name, X, k):
    options, family, _ = ESTIMATORS[name]
    return Race(
        f"{name}, {job}",
        fit_transform(ours, name, X, k, **options),
        f"bare `{family.__name__}`",
        lambda: family(X.shape[1], k, seed=0).transform(X),
        np.testing.assert_array_equal,
        target=1 / 1.1,
    )


def sparse_rows(rng, n, d):
    X = sp.random_array((n, d), density=60 / d, format="csr", dtype=np.float32, rng=rng)
    X.data -= 0.5
    return sp.csr_matrix(X)


def hashed(module, input_type, samples):
    return lambda: module.FeatureHasher(input_type=input_type).fit_transform(samples)


def hashing(rng):
    words = np.char.add("w", rng.zipf(1.3, (10_000, 50)).astype(str)).tolist()
    counts = [dict.fromkeys(document, 2.0) for document in words]

    def check(X, Y):
        assert (X != Y).nnz == 0

    for input_type, samples in [("string", words), ("dict", counts), ("string", words[:10])]:
        mine, theirs = (
            hashed(module, input_type, samples) for module in (ours, feature_extraction)
        )
        job = f"FeatureHasher, {len(samples):,} samples of 50 words, {input_type}"
        yield Race(job, mine, "scikit-learn's", theirs, check, target=1, repeats=3)


def rows():
    rng = np.random.default_rng(0)
    small, text = sparse_rows(rng, 100, 2**12), sparse_rows(rng, 50_000, 2**17)
    for X, k, large in [
        (rng.standard_normal((100, 256)), 32, False),
        (rng.standard_normal((16_384, 4096), np.float32), 512, True),
        (rng.standard_normal((256, 50_000), np.float32), 512, True),
        (small, 64, False),
        (text, 256, True),
    ]:
        form = "CSR" if sp.issparse(X) else "dense"
        job = f"{form} {X.dtype} {X.shape[0]:,} x {X.shape[1]:,} -> {k}"
        for name, (options, *_) in ESTIMATORS.items():
            if name == "Hadamard" and sp.issparse(X):  # it is for dense rows
                continue
            yield against_scikit_learn(job, name, X, k, **options)
            if large:
                yield against_bare_map(job, name, X, k)

    yield from hashing(rng)

    # "auto" fills many more entries than scikit-learn's does, so its own density is raced too.
    for X, k in [(small, 64), (text, 256)]:
        job = f"**sparse output**, CSR {X.shape[0]:,} x {X.shape[1]:,} -> {k}"
        yield against_scikit_learn(f'{job}, `density="auto"`', "Sparse", X, k)
        density = X.shape[1] ** -0.5
        yield against_scikit_learn(f"{job}, density 1/sqrt(d)", "Sparse", X, k, density=density)
