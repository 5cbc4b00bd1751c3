"""Data on which approximate search goes wrong. The benchmarks time search on it too."""

import numpy as np


def clusters(rng, n, d):
    centres, subspace = rng.standard_normal((40, d)), rng.standard_normal((6, d))
    return centres[rng.integers(40, size=n)] + rng.standard_normal((n, 6)) @ subspace / 6


def one_hots(rng, n, d):
    """Two places each, so that a query has a few neighbours among many rows that tie."""
    X = np.zeros((n, d))
    for value in (1, 0.5):
        X[np.arange(n), rng.integers(d, size=n)] += value
    return X


def near_duplicates(rng, n, d):
    originals = rng.standard_normal((n // 30, d))
    return originals[rng.integers(n // 30, size=n)] + 1e-3 * rng.standard_normal((n, d))


ROWS = {
    "clusters": clusters,
    "Gaussian": lambda rng, n, d: rng.standard_normal((n, d)),
    "one-hots": one_hots,
    "near duplicates": near_duplicates,
    "zero rows": lambda rng, n, d: clusters(rng, n, d) * (rng.random((n, 1)) < 0.7),
    "six decades": lambda rng, n, d: clusters(rng, n, d) * 10 ** rng.uniform(-3, 3, (n, 1)),
    "far from the origin": lambda rng, n, d: clusters(rng, n, d) + 100,
}
KINDS = [*ROWS, "near ties", "opposite queries"]


def make(kind, n=6000, d=128, count=50):
    """n rows and `count` queries, in float32."""
    rng = np.random.default_rng(0)
    rows = ROWS.get(kind, ROWS["Gaussian"])(rng, n + count, d).astype(np.float32)
    X, queries = rows[:n], rows[n:]
    if kind == "near ties":  # each query has 30 rows at almost one distance
        steps = rng.standard_normal((count, 30, d))
        steps *= (1 + 1e-4 * np.arange(30)[:, None]) / np.linalg.norm(steps, axis=2, keepdims=True)
        X[rng.choice(n, (count, 30), replace=False)] = queries[:, None] + d**0.5 / 4 * steps
    if kind == "opposite queries":
        return X + 2, -queries - 2
    return X, queries
