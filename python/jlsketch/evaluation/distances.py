"""Squared distances between dense or sparse rows, without cancellation."""

import numpy as np

from ..data import Array, Matrix, Rows
from ..data.rows import squared_norms
from ..data.sparse import narrowed

# |a|^2 + |b|^2 - 2 a.b keeps about nine digits while it is above this share of |a|^2 + |b|^2.
RELIABLE_SHARE = 1e-6
# Normalising parallel rows in float64 leaves them less than this squared distance apart.
SAME_DIRECTION = 1e-28


def zero_distance(rows: Rows) -> float:
    """The squared distance up to which two of these rows are equal."""
    return SAME_DIRECTION if rows.normalize else 0


class DistanceTable:
    """Float64 rows, laid out so that one matrix product gives their distances to a block."""

    def __init__(self, block: Matrix) -> None:
        self._block = block
        self._centre = centre_of(block)
        if self._centre is None:
            self._norms = squared_norms(block)
        else:
            padded, self._norms = self._padded(block)
            self._left = np.column_stack([-2 * padded[:, :-2], padded[:, -1], self._norms])

    def distances(self, block: Matrix, wanted: Array | None = None) -> Array:
        """Squared distances, a row for each of its own.

        With the mask `wanted`, there are as many rows as it has, and other entries may be inexact.
        """
        first = slice(None if wanted is None else len(wanted))
        own_norms = self._norms[first]
        if self._centre is None:
            norms = squared_norms(block)
            result = own_norms[:, None] + norms - 2 * inner_products(self._block[first], block)
        else:
            padded, norms = self._padded(block)
            result = self._left[first] @ padded.T
        if result.min() < RELIABLE_SHARE * (own_norms.max() + norms.max()):
            cancelled = result < RELIABLE_SHARE * (own_norms[:, None] + norms)
            self._repair(result, cancelled if wanted is None else cancelled & wanted, block)
        return np.asarray(result)

    def _padded(self, block: Array) -> tuple[Array, Array]:
        padded = np.empty((len(block), block.shape[1] + 2))
        norms = squared_norms(np.subtract(block, self._centre, out=padded[:, :-2]))  # type: ignore[arg-type]
        padded[:, -2], padded[:, -1] = norms, 1
        return padded, norms

    def _repair(self, result: Array, cancelled: Array, block: Matrix) -> None:
        """Moves the origin to a row: that mends its distances, and a tight cluster's at once."""
        for pivot in np.flatnonzero(cancelled.any(axis=1)):
            columns = np.flatnonzero(cancelled[pivot])
            if not len(columns):
                continue
            rows = np.flatnonzero(cancelled[:, columns[0]])
            left = self._block[rows] - self._block[np.full(len(rows), pivot)]
            right = block[columns] - self._block[np.full(len(columns), pivot)]
            sums = squared_norms(left)[:, None] + squared_norms(right)
            again = sums - 2 * inner_products(left, right)
            mended, tile = again >= RELIABLE_SHARE * sums, np.ix_(rows, columns)
            result[tile] = np.where(mended, again, result[tile])
            cancelled[tile] &= ~mended


def centre_of(block: Matrix) -> Array | None:
    """A point amid dense rows that outliers do not move. Sparse rows stay where they are."""
    if not isinstance(block, np.ndarray):
        return None
    sample = block[:: -(-len(block) // 15)]
    return np.asarray(np.sort(sample, axis=0)[len(sample) // 2])


def inner_products(left: Matrix, right: Matrix) -> Array:
    """`left @ right.T` as a dense array."""
    if isinstance(left, np.ndarray):
        return np.asarray(left @ right.T)
    columns = np.unique(left.indices)
    return np.asarray((narrowed(left, columns) @ narrowed(right, columns).T).toarray())
