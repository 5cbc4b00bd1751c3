"""Numerical rank, and solutions of least norm, whatever the units of the columns.

A timestamp beside a column of ones makes a matrix look singular when it is not. So rank is judged
with each column scaled to length 1, which comes within a factor sqrt(n) of the best condition
number that any scaling can give (van der Sluis, 1969).
"""

from dataclasses import dataclass

import numpy as np
import scipy.linalg

from ..data import Array, Rows
from .tall import EPS, column_norms, default_rcond

# Columns whose lengths differ by less are left as they are, so that LAPACK's answer can stand.
_BALANCED = 16


@dataclass(frozen=True)
class Cutoff:
    """Singular values below `share` of the largest count as zero."""

    share: float
    scaled: bool  # whether those are the singular values with the columns scaled

    @classmethod
    def of(cls, A: Rows, rcond: float | None) -> "Cutoff":
        """A caller's own `rcond` has NumPy's meaning, and 0 leaves out only what rounding hides."""
        if rcond is None:
            return cls(default_rcond(A), scaled=True)
        return cls(rcond, scaled=False) if rcond > 0 else cls(EPS, scaled=True)

    def units(self, M: Array) -> Array:
        """What M's columns are divided by."""
        norms = column_norms(M)
        used = norms[norms > 0]
        if not self.scaled or not len(used) or used.max() <= _BALANCED * used.min():
            return np.ones(len(norms))
        return np.where(norms > 0, norms, 1)


@dataclass(frozen=True)
class PseudoInverse:
    """`right @ left.T`, where `left` is orthonormal and M @ right = left."""

    right: Array
    left: Array
    dropped: Array  # directions that count as null: M takes each to at most `negligible`
    negligible: float


def pseudo_inverse(M: Array, cutoff: Cutoff) -> PseudoInverse:
    units = cutoff.units(M)
    U, s, Vt = np.linalg.svd(M / units, full_matrices=False)
    rank = int(np.count_nonzero(s > cutoff.share * s[0]))
    if rank in (0, M.shape[1]) or (units == 1).all():
        right = Vt[:rank].T / units[:, None]
    else:
        right = _least_norm_inverse(Vt[:rank], units, cutoff.share)
    negligible = max(cutoff.share, M.shape[1] * EPS) * s[0]
    return PseudoInverse(right / s[:rank], U[:, :rank], Vt[rank:].T / units[:, None], negligible)


def _least_norm_inverse(Vt: Array, units: Array, noise: float) -> Array:
    """The right inverse of `Vt * units` whose columns are shortest."""
    # Writing each column in terms of independent ones shows which depend on which. Rounding noise
    # in those relations has to go, or the ratios of the units would magnify it.
    rank = len(Vt)
    independent = scipy.linalg.qr(Vt, mode="r", pivoting=True)[1][:rank]
    unmix = np.linalg.inv(Vt[:, independent])
    relations = unmix @ Vt
    relations[np.abs(relations) < noise] = 0
    relations[:, independent] = np.eye(rank)

    # Householder's method copes with rows of very different sizes if the largest come first and
    # the columns are pivoted (Cox and Higham, 1998).
    graded = (relations * units).T
    order = np.argsort(-np.abs(graded).max(axis=1))
    Q, R, pivots = scipy.linalg.qr(graded[order], mode="economic", pivoting=True)
    inverse = np.empty_like(graded)
    inverse[order] = Q @ scipy.linalg.solve_triangular(R, unmix[pivots], trans="T")
    return inverse
