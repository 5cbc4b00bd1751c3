"""Least squares without a preconditioner: by LAPACK, or by LSMR for large sparse problems."""

import functools
import math

import numpy as np
from scipy.sparse.linalg import LinearOperator, lsmr

from ..data import Array
from ..data.sparse import scaled_rows
from . import blas
from .matrix import DataMatrix
from .preconditioners import with_ridge
from .rank import Cutoff, pseudo_inverse
from .refinement import Found
from .tall import column_norms

# LSMR needs at most min(m, n) iterations in exact arithmetic, and a few times that in floats.
_PATIENCE = 10
_GRADIENT_LEFT = 1e-12


def by_lapack(A: Array, B: Array, ridge: float, cutoff: Cutoff) -> Found:
    rows, targets = with_ridge(A, B, ridge)
    units = cutoff.units(rows)
    balanced = (units == 1).all()
    X, _, rank, _ = np.linalg.lstsq(rows if balanced else rows / units, targets, rcond=cutoff.share)
    X /= units[:, None]
    if rank < A.shape[1] and not balanced:  # X has the least norm only in the scaled units
        inverse = pseudo_inverse(rows, cutoff)
        X, rank = inverse.right @ (inverse.left.T @ targets), inverse.left.shape[1]
    return Found(X, column_norms(B - A @ X), int(rank))


def by_qr(M: DataMatrix, B: Array, ridge: float, cutoff: Cutoff) -> Found:
    """In one pass. The triangle of [M, B] is a short problem with the same residuals."""
    R = M.triangle(B)
    if not np.isfinite(R).all():
        M.rows.require_finite()
        raise ValueError("A is too large for its columns' lengths to fit float64: scale it down")
    return by_lapack(R[:, : M.shape[1]], R[:, M.shape[1] :], ridge, cutoff)


@blas.serial()
def by_lsmr(M: DataMatrix, B: Array, ridge: float, balanced: bool = False) -> Found | None:
    """None if it does not converge.

    LSMR (Fong and Saunders, 2011) stays in the row space, so its solution has the least norm: with
    `balanced`, in the units that make all columns equally long.
    """
    (m, n), damp = M.shape, math.sqrt(ridge)
    lengths = np.hypot(_column_lengths(M), damp)
    units = np.where(lengths > 0, lengths, 1) if balanced else np.full(n, lengths.max() or 1)
    padding = n if ridge else 0

    def forward(z: Array) -> Array:
        x = z / units
        return np.concatenate([M.times(x[:, None])[:, 0], damp * x[:padding]])

    def backward(y: Array) -> Array:
        return (
            np.asarray(M.times_transposed(y[:m, None])[:, 0] + (damp * y[m:] if ridge else 0))
            / units
        )

    operator = LinearOperator((m + padding, n), forward, backward, dtype=np.float64)
    sizes = np.where((sizes := column_norms(B)) > 0, sizes, 1)
    most = _PATIENCE * min(m, n) + 100
    solve = functools.partial(lsmr, operator, atol=1e-16, btol=1e-16, conlim=0, maxiter=most)
    runs = [solve(np.pad(b, (0, padding))) for b in (B / sizes).T]
    X = np.column_stack([run[0] / units for run in runs]) * sizes

    # LSMR's own test overlooks columns that are much shorter than the others.
    _, gradient, squares = M.sweep(-X, B, back=True)
    allowed = _GRADIENT_LEFT * lengths[:, None] * (sizes + column_norms(lengths[:, None] * X))
    if not (np.abs(gradient - ridge * X) <= allowed).all():
        return None
    return Found(X, np.sqrt(squares), None, max(run[2] for run in runs))


def _column_lengths(M: DataMatrix) -> Array:
    """Before centring, which leaves sparse columns nearly as long."""
    lengths = np.zeros(M.shape[1])
    for span in M.rows.spans():
        block = M.rows.take(span, np.float64)
        block = block if M.scales is None else scaled_rows(block, M.scales[span])
        peak = np.abs(block.data).max(initial=0) or 1
        squares = np.bincount(block.indices, (block.data / peak) ** 2, len(lengths))
        lengths = np.hypot(lengths, peak * np.sqrt(squares))
    return lengths
