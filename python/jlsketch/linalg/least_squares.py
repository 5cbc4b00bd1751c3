"""`lstsq`: checks the problem, and states it as a plain one."""

import dataclasses
from typing import Any, Literal

import numpy as np

from .._support.checks import flag, number
from .._support.extras import require
from .._support.results import Result
from ..data import Array, Rows, as_array, as_input, as_rows, blocks
from ..data.lazy import DaskRows, known_axis
from ..data.types import float_type, is_dask
from ..maps import Projection
from . import quick, sketched, tall
from .matrix import DataMatrix
from .methods import DENSE_IF_NEEDED, Method, Outcome, Problem
from .rank import Cutoff

FLOAT64 = np.dtype(np.float64)


@dataclasses.dataclass(frozen=True, eq=False)
class Solution(Result):
    """A least-squares solution. With a matrix b, `x` has a column, and `intercept` and
    `residual_norm` an entry, for each right-hand side. The residuals are weighted, and leave out
    the ridge. `method` is the one that ran, and `sketch` the map that it used. `rank` is None
    after "lsmr", which does not find it.
    """

    x: Array = dataclasses.field(repr=False)
    intercept: float | Array
    residual_norm: float | Array
    rank: int | None
    iterations: int
    method: Method
    sketch: Projection | None


def lstsq(
    A: Any,
    b: Any,
    *,
    ridge: float = 0.0,
    weights: Any = None,
    intercept: bool = False,
    seed: int = 0,
    method: Literal["precondition", "solve"] = "precondition",
    tolerance: float | None = None,
    delta: float = 0.01,
    rcond: float | None = None,
    sketch: Projection | None = None,
) -> Solution:
    """Minimises the sum of `weights * (A x + c - b)**2`, plus `ridge * |x|**2`.

    A is dense or sparse, tall or wide, and b a vector or a matrix. c is 0 unless `intercept`. The
    work is done in float64, and so is `x`. If the solution is not unique, it has the least norm.

    Parameters
    ----------
    method
        "precondition" reaches LAPACK's accuracy by the cheapest way that can. "solve" solves one
        sketch of a tall problem. It reads Dask arrays only once, unless there are weights or an
        intercept, and `residual_norm` is then an estimate.
    tolerance, delta
        For "solve": the residual norm should be within a factor 1 + `tolerance` (default 0.05) of
        the least, but for a chance `delta`.
    rcond
        Singular values below this share of the largest count as zero, as in NumPy. By default the
        columns' units play no part in that judgement.
    seed, sketch
        Draws the sketch, or replaces it.

    Raises `numpy.linalg.LinAlgError` if the sketch fails or the iteration does not converge.

    Examples
    --------
    >>> fit = jl.lstsq([[0.0], [1.0], [2.0]], [1.0, 3.0, 5.0], intercept=True)
    >>> print(fit.x.round(9), round(fit.intercept, 9))
    [2.] 1.0
    """
    _check_options(method, tolerance, delta, rcond, sketch)
    ridge, intercept = number("ridge", ridge, zero=True), flag("intercept", intercept)
    is_plain = not (ridge or intercept) and weights is None and rcond is None and sketch is None
    if is_plain and method == "precondition" and (quickly := quick.solve(A, b)):
        return Solution(quickly[0], 0.0, quickly[1], len(quickly[0]), 1, "cholesky", None)
    whole = tall.as_matrix(A)
    A, columns = tall.without_empty_columns(whole)
    targets, is_vector = _right_hand_sides(b, len(A))
    scales = None if weights is None else np.sqrt(checked_weights(weights, len(A)))
    (m, n), cutoff = A.shape, Cutoff.of(A, rcond)
    if sketch is not None:
        tall.check_map(sketch, A)
        if sketch.n_components <= n:
            raise ValueError(f"the sketch needs over {n} components, not {sketch.n_components}")
    elif method == "solve" and (not A.sparse or 8 * n * n <= DENSE_IF_NEEDED):
        sketch = sketched.choose_sketch(m, n, tolerance or 0.05, delta, seed)

    shift, units = np.zeros(targets.width), np.ones(targets.width)
    is_rough = method == "solve" and sketch is not None
    if sketch and is_rough and isinstance(A.matrix, DaskRows) and scales is None and not intercept:
        found = sketched.solve_lazy(A.matrix.array, _as_dask(targets), ridge, sketch, cutoff)
        outcome = Outcome(found, "solve", sketch)
    else:
        A, targets = _computed_if_small(A, targets)
        M, (B, units) = DataMatrix(A, FLOAT64, scales), _in_range(tall.to_dense(targets))
        if intercept:
            with np.errstate(all="ignore"):  # NaN is refused later
                M, shift = (
                    M.centred(each_column=True),
                    DataMatrix(Rows(B), FLOAT64, scales).centred(each_column=True).center,
                )
            B = B - shift
        B = B if scales is None else B * scales[:, None]
        if sketch and is_rough:
            outcome = Outcome(sketched.solve(M, B, ridge, sketch, cutoff), "solve", sketch)
        else:
            outcome = Problem(M, B, ridge, cutoff, seed).solve(sketch)
        shift = shift - M.center @ outcome.found.X if intercept else shift

    X, (solved, norms, rank, iterations) = np.zeros((whole.width, targets.width)), outcome.found
    X[columns], shift, norms = solved * units, shift * units, norms * units
    how = rank, iterations, outcome.method, outcome.sketch
    if is_vector:
        return Solution(X[:, 0], float(shift[0]), float(norms[0]), *how)
    return Solution(X, shift, norms, *how)


def checked_weights(weights: Any, count: int, name: str = "weights") -> Array:
    given = as_array(weights, name)
    float_type(given.dtype, name)
    if given.shape != (count,):
        raise ValueError(
            f"there are {count} rows, so {name} needs shape ({count},), not {given.shape}"
        )
    values = np.asarray(Rows(given[None]).take(dtype=np.float64)[0])
    if not (values.min() >= 0 and values.max() < np.inf):
        row = int(np.argmin((values >= 0) & (values < np.inf)))
        value = "NaN" if np.isnan(values[row]) else values[row]
        raise ValueError(
            f"{name} must be finite and not negative, but that of row {row} is {value}"
        )
    if not values.any():
        raise ValueError(f"{name} must not all be zero")
    return values


def _right_hand_sides(b: Any, m: int) -> tuple[Rows, bool]:
    """b as columns, and whether it was one vector."""
    if is_dask(b):
        known_axis(b, 0)
    else:
        b = as_input(b, "b")
    if b.ndim not in (1, 2) or b.shape[0] != m or 0 in b.shape:
        raise ValueError(f"A has {m} rows, so b needs shape ({m},) or ({m}, count), not {b.shape}")
    return as_rows(b.reshape(m, 1) if b.ndim == 1 else b, "b"), b.ndim == 1


def _in_range(B: Array) -> tuple[Array, Array]:
    """Divided by units that keep its squares, and its products with A, within float64."""
    norms = tall.column_norms(B)
    units = np.where((norms > 1e20) | ((norms > 0) & (norms < 1e-20)), norms, 1)
    return (B if (units == 1).all() else B / units), units


def _computed_if_small(A: Rows, B: Rows) -> tuple[Rows, Rows]:
    """Together, so that chunks which they share are read once."""
    if not isinstance(A.matrix, DaskRows) or A.matrix.size > blocks.LARGE:
        return A, B
    together = require("dask", "dask").compute(A.matrix.array, _as_dask(B))
    return as_rows(together[0], "A"), as_rows(together[1], "b")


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
