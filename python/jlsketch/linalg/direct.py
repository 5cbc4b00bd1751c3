"""Least squares without a sketch: LAPACK for dense problems, and LSMR for large sparse ones."""

import numpy as np
from scipy.sparse.linalg import LinearOperator, lsmr

from ..data import Array, Matrix
from .rank import Cutoff, pseudo_inverse
from .tall import column_norms

# LSMR needs at most min(m, n) iterations in exact arithmetic, and a few times that in floats.
_PATIENCE = 10
_GRADIENT_LEFT = 1e-12


def by_lapack(A: Array, B: Array, cutoff: Cutoff) -> tuple[Array, Array, int]:
    """The solutions, their residual norms and A's rank."""
    units = cutoff.units(A)
    balanced = (units == 1).all()
    X, _, rank, _ = np.linalg.lstsq(A if balanced else A / units, B, rcond=cutoff.share)
    X /= units[:, None]
    if rank < A.shape[1] and not balanced:  # X has the least norm only in the scaled units
        inverse = pseudo_inverse(A, cutoff)
        X, rank = inverse.right @ (inverse.left.T @ B), inverse.left.shape[1]
    return X, column_norms(B - A @ X), int(rank)


def by_lsmr(A: Matrix, B: Array) -> tuple[Array, Array, int] | None:
    """The solutions, their residual norms and the iterations, or None if they do not converge.

    LSMR (Fong and Saunders, 2011) stays in A's row space, so its solution has the least norm.
    """
    peak, units = np.abs(A.data).max(initial=0) or 1, column_norms(B)
    units[units == 0] = 1
    A, B = A / peak, B / units
    transposed = A.T.tocsr()
    operator = LinearOperator(A.shape, A.dot, transposed.dot, dtype=np.float64)
    most = _PATIENCE * min(A.shape)
    runs = [lsmr(operator, b, atol=1e-16, btol=1e-16, conlim=0, maxiter=most) for b in B.T]
    X = np.column_stack([run[0] for run in runs])

    # LSMR's own test overlooks columns that are much shorter than the others.
    lengths, residuals = np.sqrt(transposed.power(2).sum(axis=1))[:, None], B - A @ X
    allowed = _GRADIENT_LEFT * lengths * (1 + column_norms(lengths * X))
    if not (np.abs(transposed @ residuals) <= allowed).all():
        return None
    return X * (units / peak), column_norms(residuals) * units, max(run[2] for run in runs)
