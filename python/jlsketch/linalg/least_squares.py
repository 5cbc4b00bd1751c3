"""`lstsq`: checks the problem, and chooses how to solve it."""

import dataclasses
from typing import Any, Literal

import numpy as np

from .._support.checks import number
from .._support.extras import require
from .._support.results import Result
from ..data import Array, Rows, as_input, as_rows
from ..data.lazy import DaskRows, known_axis
from ..data.types import is_dask
from ..maps import Projection
from . import direct, preconditioned, sketched, tall
from .rank import Cutoff

# A sparse problem is made dense, or given a dense sketch, only while that takes this many values.
_DENSE_FREELY = 2**22
_DENSE_IF_NEEDED = 2**27  # 1 GB


@dataclasses.dataclass(frozen=True, eq=False)
class Solution(Result):
    """A least-squares solution. With a matrix b, `x` has a column and `residual_norm` an entry
    for each right-hand side. `method` is the one that ran, and `sketch` the map that it used.
    `rank` is None after "lsmr", which does not find it.
    """

    x: Array = dataclasses.field(repr=False)
    residual_norm: float | Array
    rank: int | None
    iterations: int
    method: Literal["precondition", "solve", "lapack", "lsmr"]
    sketch: Projection | None


def lstsq(
    A: Any,
    b: Any,
    *,
    seed: int = 0,
    method: Literal["precondition", "solve"] = "precondition",
    tolerance: float | None = None,
    delta: float = 0.01,
    rcond: float | None = None,
    sketch: Projection | None = None,
) -> Solution:
    """Minimises |A x - b| for a tall dense or sparse A, and a vector or matrix b.

    "precondition" iterates to LAPACK's accuracy. "solve" solves one sketch of the problem, sized
    so that the residual norm should be within a factor 1 + `tolerance` (default 0.05) of the
    least, but for a chance `delta`. It reads Dask arrays only once, and `residual_norm` is then an
    estimate. Problems too short to gain from a sketch go to LAPACK or, if large and sparse, LSMR.

    If A's columns are dependent, the solution of least norm is returned. By default their units
    play no part in that judgement. With `rcond`, singular values below that share of the largest
    count as zero, as in NumPy. `sketch` replaces the map drawn from `seed`. The work is done in
    float64, and so is `x`.

    Raises `numpy.linalg.LinAlgError` if the sketch fails or the iteration does not converge.
    """
    _check_options(method, tolerance, delta, rcond, sketch)
    whole = tall.as_matrix(A)
    A, columns = tall.without_empty_columns(whole)
    B, is_vector = _right_hand_sides(b, len(A))
    m, n = A.shape
    sketch_fits = not A.sparse or 8 * n * n <= _DENSE_IF_NEEDED  # it has several times n rows
    if sketch is not None:
        tall.check_map(sketch, A)
        if sketch.n_components <= n:
            raise ValueError(f"the sketch needs over {n} components, not {sketch.n_components}")
    elif method == "solve" and sketch_fits:
        sketch = sketched.choose_sketch(m, n, tolerance or 0.05, delta, seed)
    elif method == "precondition" and sketch_fits and _worth_iterating(A, B):
        sketch = preconditioned.choose_sketch(A, B.width, seed)

    cutoff = Cutoff.of(A, rcond)
    if sketch is None:
        found = _solve_directly(A, B, cutoff)
    elif method == "precondition":
        found = Solution(*preconditioned.solve(A, tall.to_dense(B), sketch, cutoff), method, sketch)
    elif isinstance(A.matrix, DaskRows):
        lazy = sketched.solve_lazy(A.matrix.array, _as_dask(B), sketch, cutoff)
        found = Solution(*lazy, 0, method, sketch)
    else:
        found = Solution(*sketched.solve(A, tall.to_dense(B), sketch, cutoff), 0, method, sketch)

    X = np.zeros((whole.width, B.width))
    X[columns] = found.x
    norms = np.asarray(found.residual_norm)
    x, norm = (X[:, 0], float(norms[0])) if is_vector else (X, norms)
    return dataclasses.replace(found, x=x, residual_norm=norm)


def _right_hand_sides(b: Any, m: int) -> tuple[Rows, bool]:
    """b as columns, and whether it was one vector."""
    if is_dask(b):
        known_axis(b, 0)
    else:
        b = as_input(b, "b")
    if b.ndim not in (1, 2) or b.shape[0] != m or 0 in b.shape:
        raise ValueError(f"A has {m} rows, so b needs shape ({m},) or ({m}, count), not {b.shape}")
    return as_rows(b.reshape(m, 1) if b.ndim == 1 else b, "b"), b.ndim == 1


def _solve_directly(A: Rows, B: Rows, cutoff: Cutoff) -> Solution:
    if isinstance(A.matrix, DaskRows):  # together, so that chunks which they share are read once
        together = require("dask", "dask").compute(A.matrix.array, _as_dask(B))
        A, B = as_rows(together[0], "A"), as_rows(together[1], "b")
    targets, dense_size = tall.to_dense(B), len(A) * A.width
    wasteful = A.sparse and dense_size > max(_DENSE_FREELY, 8 * A.matrix.size)
    if wasteful and cutoff.scaled:
        A.require_finite()
        if found := direct.by_lsmr(A.take(dtype=np.float64), targets):
            X, norms, iterations = found
            return Solution(X, norms, None, iterations, "lsmr", None)
    if wasteful and dense_size > _DENSE_IF_NEEDED:
        cause = "too ill-conditioned for LSMR: scale its columns alike"
        raise np.linalg.LinAlgError(
            f"A, of {len(A):,} rows and {A.width:,} columns with entries, is too large to make "
            f"dense, and {cause if cutoff.scaled else 'LSMR takes no rcond: leave that out'}"
        )
    return Solution(*direct.by_lapack(tall.to_dense(A), targets, cutoff), 0, "lapack", None)


def _check_options(
    method: str, tolerance: float | None, delta: float, rcond: float | None, sketch: object
) -> None:
    if method not in ("precondition", "solve"):
        raise ValueError(f'method must be "precondition" or "solve", not {method!r}')
    if tolerance is not None and (method != "solve" or sketch is not None):
        raise ValueError('tolerance sizes the sketch of method="solve", and has no other use')
    if tolerance is not None and not tolerance > 0:
        raise ValueError(f"tolerance must be positive, not {tolerance}")
    number("delta", delta, below=1)
    if rcond is not None:
        number("rcond", rcond, below=1, zero=True)


def _as_dask(B: Rows) -> Any:
    if isinstance(B.matrix, DaskRows):
        return B.matrix.array
    return require("dask.array", "dask").asarray(tall.to_dense(B))


def _worth_iterating(A: Rows, B: Rows) -> bool:
    m, n = A.shape
    # Iterations cost in proportion to the right-hand sides, which LAPACK gets almost for free.
    few_targets = A.sparse or B.width <= max(4, n // 4)
    return bool(m >= max(8 * n, 2048) and few_targets)
