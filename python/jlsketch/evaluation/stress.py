"""A map on the vectors that it finds hardest."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import scipy.linalg
import scipy.sparse as sp

from .._support.results import Result
from ..data import Matrix, as_rows
from ..data.sparse import one_hots
from ..maps import Projection
from ..pipeline import Baseline
from .distortion import audit_rows
from .limits import check

VECTORS = 128


@dataclass(frozen=True, eq=False)
class Stress(Result):
    """The distortion among made-up vectors, and which of `monitor`'s limits they break."""

    name: str
    max_distortion: float
    rms_distortion: float
    alarms: tuple[str, ...]


def stress(p: Projection, baseline: Baseline, seed: int) -> Iterator[Stress]:
    for name, vectors in _hard_vectors(p, np.random.default_rng(seed)):
        audit = audit_rows(as_rows(vectors, name), p)
        alarms = tuple(each.name for each in check(p, baseline, audit.baseline) if not each.ok)
        yield Stress(name, audit.max_distortion, audit.rms_distortion, alarms)


def _hard_vectors(p: Projection, rng: np.random.Generator) -> Iterator[tuple[str, Matrix]]:
    d, k = p.n_features, p.n_components
    yield "one non-zero a vector", one_hots(rng.choice(d, min(d, VECTORS), replace=False), d)
    if d >= 16:
        features = np.array([rng.choice(d, 8, replace=False) for _ in range(VECTORS)])
        yield "eight equal non-zeros", _sparse_rows(np.ones(features.shape), features, d)
    if k < d:
        # Any k + 1 columns are dependent, so a few of them serve for a map of any width.
        features = rng.choice(d, min(d, k + 32), replace=False)
        basis = scipy.linalg.qr(p.transform(one_hots(features, d)))[0][:, k:]
        values = rng.standard_normal((VECTORS, basis.shape[1])) @ basis.T
        yield "the map's null space", _sparse_rows(values, np.tile(features, (VECTORS, 1)), d)


def _sparse_rows(values: Matrix, features: Matrix, width: int) -> Matrix:
    starts = np.arange(0, values.size + 1, values.shape[1])
    return sp.csr_array((values.ravel(), features.ravel(), starts), shape=(len(values), width))
