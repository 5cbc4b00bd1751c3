"""The quick way for a small, plain least-squares problem, where Python's time would dominate."""

import math
from typing import Any

import numpy as np
from scipy.linalg import lapack

from ..data import Array
from .tall import EPS

MOST_VALUES, MOST_COLUMNS = 2**19, 64
# One correction leaves the square of this relative error.
MOST_DEFECT = 1e-7


def solve(A: Any, b: Any) -> tuple[Array, float] | None:
    """x and its residual norm, by the normal equations. None for all that is doubtful or wrong."""
    if not (type(A) is type(b) is np.ndarray and A.dtype == b.dtype == np.float64 and A.ndim == 2):
        return None
    m, n = A.shape
    if b.shape != (m,) or not (0 < n <= min(m, MOST_COLUMNS) and m * n <= MOST_VALUES):
        return None
    with np.errstate(all="ignore"):
        gram = A.T.dot(A)
        R, failure = lapack.dpotrf(gram)
        P = lapack.dtrtri(R)[0]
        inverse = P.dot(P.T)
        defect = EPS * gram.diagonal().dot(inverse.diagonal())
        if failure or not (defect < MOST_DEFECT and 1e-100 < gram.trace() < 1e100):
            return None
        x = inverse.dot(b.dot(A))
        residuals = b - A.dot(x)
        gradient = residuals.dot(A)
        step = inverse.dot(gradient)
        squares, gained = residuals.dot(residuals), step.dot(gradient)
        x += step
        if not gained < 1e-10 * squares:
            squares = (residuals := b - A.dot(x)).dot(residuals)
    return (x, math.sqrt(squares)) if 1e-100 < squares < 1e100 else None
