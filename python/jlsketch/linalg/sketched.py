"""Sketch-and-solve: the exact solution of a small problem stands in for that of a tall one."""

import math
from typing import Any

import numpy as np
from scipy import special

from .._support.bisection import first_true
from .._support.extras import require
from ..data import Array, Rows, as_rows
from ..maps import Projection
from .direct import by_lapack
from .matrix import DataMatrix
from .preconditioners import SKETCH_FAILED
from .rank import Cutoff
from .refinement import Found
from .tall import NONZEROS, column_norms, default_sketch

# With fewer rows to spare, a sparse sketch stops behaving like a Gaussian one.
_SPARE_ROWS = 256
_WITNESS_ROWS = 2048  # estimates a residual norm to about 2%


def choose_sketch(m: int, n: int, tolerance: float, delta: float, seed: int) -> Projection | None:
    """A sparse map of the size at which a Gaussian one would miss the tolerance with chance delta.

    None if that would not even halve the rows.
    """

    def enough(spare: int) -> bool:
        # (residual / least residual)**2 is 1 + n / spare times an F(n, spare) variable.
        return bool(special.fdtrc(n, spare, tolerance * (2 + tolerance) * spare / n) <= delta)

    k = n - 1 + first_true(enough, _SPARE_ROWS - 1, max(m, _SPARE_ROWS))
    # An outlier that collides with a row of high leverage adds 1 / nonzeros**2 to the squared
    # residual. Keep that well below the n / k that the tolerance allows for.
    nonzeros = max(NONZEROS, math.isqrt(5 * k // n))
    return default_sketch(m, k, seed, nonzeros) if 2 * k <= m else None


def solve(M: DataMatrix, B: Array, ridge: float, p: Projection, cutoff: Cutoff) -> Found:
    return _solve_and_check(M.sketch(p), p.transform(B, axis=0), M, B, ridge, cutoff)


def solve_lazy(A: Any, B: Any, ridge: float, p: Projection, cutoff: Cutoff) -> Found:
    """Reads Dask arrays only once: an independent sketch stands in for them in the check."""
    witness = default_sketch(p.n_features, _WITNESS_ROWS, p.seed ^ 1)
    sketches = [q.transform(M.astype(np.float64), axis=0) for q in (p, witness) for M in (A, B)]
    with as_rows(A, "A").blamed(), as_rows(B, "b").blamed():
        SA, SB, WA, WB = require("dask", "dask").compute(*sketches)
    return _solve_and_check(SA, SB, DataMatrix(Rows(WA), WA.dtype), WB, ridge, cutoff)


def _solve_and_check(
    SA: Array, SB: Array, M: DataMatrix, B: Array, ridge: float, cutoff: Cutoff
) -> Found:
    X, sketched_norms, rank, _ = by_lapack(SA, SB, ridge, cutoff)
    residual_norms = column_norms(M.sweep(-X, B, keep=True).Y)

    # Fitting a sketch flatters it by a known factor. Far more than that means a bad sketch.
    expected = sketched_norms * len(SA) / (len(SA) - (rank or 0))
    rounding = 1e-10 * (column_norms(SB) + column_norms(SA) @ np.abs(X))
    if np.any(residual_norms > 2 * expected + rounding):
        raise np.linalg.LinAlgError(SKETCH_FAILED)
    return Found(X, residual_norms, rank)
