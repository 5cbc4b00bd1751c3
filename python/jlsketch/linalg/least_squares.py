"""`lstsq`: checks the problem, and chooses how to solve it."""

import dataclasses
from typing import Any, Literal

import numpy as np

from .._checks import number
from .._extras import require
from .._inputs import is_dask, is_sparse
from .._results import Result
from ..maps import Projection
from . import preconditioned, sketched, tall
from .tall import Array, Matrix


@dataclasses.dataclass(frozen=True, eq=False)
class Solution(Result):
    """A least-squares solution. With a matrix b, `x` has a column and `residual_norm` an entry
    for each right-hand side. `method` is the one that ran, and `sketch` the map that it used.
    """

    x: Array = dataclasses.field(repr=False)
    residual_norm: float | Array
    rank: int
    iterations: int
    method: Literal["precondition", "solve", "lapack"]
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
    least, but for a chance `delta`. It also takes Dask arrays, for which `residual_norm` is an
    estimate. Problems too short to gain from a sketch go to LAPACK.

    Singular values below `rcond` times the largest (default: machine epsilon times the root of
    A's size) count as zero, and the solution of least norm is returned. `sketch` replaces the
    map drawn from `seed`. The work is done in float64, and so is `x`.

    Raises `numpy.linalg.LinAlgError` if the sketch fails or the iteration does not converge.
    """
    _check_options(method, tolerance, delta, rcond, sketch)
    lazy = method == "solve" and is_dask(A)
    if lazy:
        A, b = _as_lazy(A, b)
    else:
        A, b = tall.as_matrix(A), tall.to_dense("b", tall.as_real("b", b))
    m, n = A.shape
    if b.ndim not in (1, 2) or b.shape[0] != m or 0 in b.shape:
        raise ValueError(f"A has {m} rows, so b needs shape ({m},) or ({m}, count), not {b.shape}")
    B = b[:, None] if b.ndim == 1 else b
    rcond = tall.default_rcond(A) if rcond is None else rcond

    if sketch is not None:
        tall.check_map(sketch, A)
        if sketch.n_components <= n:
            raise ValueError(f"the sketch needs over {n} components, not {sketch.n_components}")
    elif method == "solve":
        sketch = sketched.choose_sketch(m, n, tolerance or 0.05, delta, seed)
    elif _worth_iterating(A, B):
        sketch = preconditioned.choose_sketch(A, B.shape[1], seed)

    iterations = 0
    if sketch is None:
        if lazy:
            A, B = require("dask", "dask").compute(A, B)
        A, B = tall.to_dense("A", A), tall.to_dense("b", B)
        X, norms, rank = sketched.solve_directly(A, B, rcond)
    elif method == "solve":
        X, norms, rank = (sketched.solve_lazy if lazy else sketched.solve)(A, B, sketch, rcond)
    else:
        X, norms, rank, iterations = preconditioned.solve(A, B, sketch, rcond)
    x, norm = (X[:, 0], float(norms[0])) if b.ndim == 1 else (X, norms)
    return Solution(x, norm, rank, iterations, "lapack" if sketch is None else method, sketch)


def _check_options(
    method: str, tolerance: float | None, delta: float, rcond: float | None, sketch: object
) -> None:
    if method not in ("precondition", "solve"):
        raise ValueError(f'method must be "precondition" or "solve", not {method!r}')
    if tolerance is not None and (method != "solve" or sketch is not None):
        raise ValueError('tolerance sizes the sketch of method="solve", and has no other use')
    if tolerance is not None and not tolerance > 0:
        raise ValueError(f"tolerance must be positive, not {tolerance}")
    for name, value in (("delta", delta), ("rcond", rcond)):
        if value is not None:
            number(name, value, below=1)


def _as_lazy(A: Any, b: Any) -> tuple[Any, Any]:
    if not is_dask(b):
        b = require("dask.array", "dask").asarray(tall.as_real("b", b))
    for name, array in (("A", A), ("b", b)):
        tall.check_type(name, array)
        if np.isnan(array.shape).any():
            raise ValueError(f"{name} has chunks of unknown size: call its compute_chunk_sizes()")
    tall.check_shape(A)
    return A, b


def _worth_iterating(A: Matrix, B: Array) -> bool:
    m, n = A.shape
    # Iterations cost in proportion to the right-hand sides, which LAPACK gets almost for free.
    few_targets = is_sparse(A) or B.shape[1] <= max(4, n // 4)
    return bool(m >= max(8 * n, 2048) and few_targets)
