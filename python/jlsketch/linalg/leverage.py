"""`leverage_scores`: how much each row of a matrix counts in a least-squares fit."""

from typing import Any

import numpy as np
from scipy import special

from .._support.bisection import first_true
from .._support.checks import number
from ..data import Array, blocks
from ..data.rows import squared_norms
from ..maps import Gaussian
from . import preconditioners, tall
from .matrix import DataMatrix
from .rank import Cutoff

# The normal equations serve while they leave a relative error below this.
GRAM_ERROR = 1e-9
MOST_SIDE = 2**14


def leverage_scores(
    A: Any, *, tolerance: float | None = None, delta: float = 0.01, seed: int = 0
) -> Array:
    """The diagonal of A's hat matrix, A @ pinv(A). The scores lie in [0, 1], and sum to the rank.

    By default their relative error is under 1e-9, or about 1e-16 times A's condition number. With
    `tolerance`, sketches from `seed` stand in where they are cheaper, and aim to keep every score
    within a factor 1 + `tolerance` but for a chance `delta`.

    Examples
    --------
    >>> jl.leverage_scores([[1.0, 0.0], [1.0, 0.0], [0.0, 1.0]]).round(9)
    array([0.5, 0.5, 1. ])
    """
    number("delta", delta, below=1)
    rows, _ = tall.without_empty_columns(tall.as_matrix(A))
    (m, n), M = rows.shape, DataMatrix(rows, np.dtype(np.float64))
    if min(m, n) > MOST_SIDE:
        raise ValueError(
            f"A may have {MOST_SIDE:,} rows or columns with entries, not {m:,} x {n:,}"
        )
    cutoff = Cutoff.of(rows, None)
    size = m if tolerance is None else _sketch_size(m, number("tolerance", tolerance), delta)
    rows.require_finite()
    if m < n:  # the hat matrix is then the projection onto the rows of the transpose's triangle
        R = M.T.triangle()
        P = preconditioners.from_rows(M.T, R, R[:, :0], 0, cutoff).P
        return squared_norms(np.linalg.qr(P)[0]).clip(max=1)

    if 4 * (n + size) <= m:
        sketch = M.sketch(tall.default_sketch(m, n + size, seed))
        P = preconditioners.from_rows(M, sketch, sketch[:, :0], 0, cutoff).P
        P = P * np.sqrt((len(sketch) - P.shape[1] + 1) / len(sketch))  # a sketch overstates them
    elif exact := preconditioners.from_gram(M, 0, cutoff, most_error=GRAM_ERROR):
        P = exact.P
    else:
        R = M.triangle()
        P = preconditioners.from_rows(M, R, R[:, :0], 0, cutoff).P
    if size < min(m, P.shape[1]):
        P = Gaussian(P.shape[1], size, seed=seed).transform(P)
    if not P.shape[1]:
        return np.zeros(m)
    spans = rows.spans(blocks.MEDIUM, P.shape[1])
    return np.concatenate([squared_norms(rows.take(it, np.float64) @ P) for it in spans]).clip(
        max=1
    )


def _sketch_size(m: int, tolerance: float, delta: float) -> int:
    """With two Gaussian sketches of this size, a score's ratio to the true one is Fisher's F."""

    def is_enough(size: int) -> bool:
        return bool(2 * m * special.fdtrc(size, size, 1 + tolerance) <= delta)

    return first_true(is_enough, 0, m)
