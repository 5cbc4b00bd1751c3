"""The triangle R of M = QR, for tall dense M, in a quick way and a sure way."""

from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import lapack

from ..data import Array


class Triangle(NamedTuple):
    R: Array
    inverse: Array
    squared_condition: float  # in the Frobenius norm, with M's columns scaled to length 1


def by_cholesky(M: Array) -> Triangle | None:
    """R from M's Gram matrix, if that leaves M @ inverse nearly orthonormal.

    It is several times faster than Householder's method, but squares the condition number.
    """
    with np.errstate(all="ignore"):
        return of_gram((M.T @ M).astype(np.float64, copy=False), M.dtype)


def of_gram(gram: Array, dtype: np.dtype[Any], most_error: float = 0.01) -> Triangle | None:
    """`dtype` is the type that the Gram matrix was summed in."""
    limits, squares = np.finfo(dtype), gram.diagonal()
    if not np.all((squares > limits.tiny / limits.eps) & np.isfinite(squares)):
        return None
    with np.errstate(all="ignore"):
        try:
            R = np.linalg.cholesky(gram, upper=True)
        except np.linalg.LinAlgError:
            return None
        inverse = invert(R)
        found = Triangle(R, inverse, float(squares @ np.einsum("ij,ij->i", inverse, inverse)))
    return found if found.squared_condition < most_error / float(limits.eps) else None


def by_householder(M: Array) -> Array:
    """R, with min(M.shape) rows."""
    # geqrt factors its panels recursively, which on tall matrices is 2-3x faster than geqrf.
    geqrt = lapack.sgeqrt if M.dtype == np.float32 else lapack.dgeqrt
    packed: Array = geqrt(min(64, *M.shape), M)[0]
    return np.triu(packed[: min(M.shape)])


def invert(R: Array) -> Array:
    """The inverse of an upper triangle. It is not finite if R is singular."""
    # SciPy's trtri would wake a second BLAS, whose threads then spin on our cores. NumPy's inv
    # does not know that R is a triangle, so it gets only small ones.
    if len(R) <= 128:
        return np.linalg.inv(R) if R.diagonal().all() else np.full_like(R, np.inf)
    half = len(R) // 2
    top, bottom = invert(R[:half, :half]), invert(R[half:, half:])
    corner = -(top @ R[:half, half:]) @ bottom
    return np.block([[top, corner], [np.zeros_like(corner.T), bottom]])
