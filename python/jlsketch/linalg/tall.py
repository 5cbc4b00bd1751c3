"""Passes over a tall matrix, dense or sparse, that never copy the whole of it."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ..data import Array, Matrix, Rows, as_input, as_rows, blocks
from ..data.sparse import narrowed
from ..maps import Projection, SparseJL

EPS = float(np.finfo(np.float64).eps)
# One non-zero a column loses rank when two rows that each carry a direction collide.
NONZEROS = 8


def as_matrix(A: Any) -> Rows:
    A = as_input(A, "A")
    if A.ndim != 2 or 0 in A.shape:
        raise ValueError(f"A must be a matrix with rows and columns, not of shape {A.shape}")
    return as_rows(A, "A")


def without_empty_columns(A: Rows, at_least: int = 1) -> tuple[Rows, Array | slice]:
    """A's columns that hold entries, and which they are. Hashed text leaves nearly all empty."""
    if not (A.sparse and A.in_memory):
        return A, slice(None)
    matrix = A.stored()
    if A.width <= matrix.nnz:  # counting is quicker, but needs a place for every column
        used = np.flatnonzero(np.bincount(matrix.indices))
    else:
        used = np.unique(matrix.indices)
    columns = padded(used, at_least)
    if len(columns) == A.width:
        return A, slice(None)
    A.require_finite()  # while its columns have their own numbers
    return Rows(narrowed(matrix, columns), A.name), columns


def padded(chosen: Array, count: int) -> Array:
    """Rising numbers, with the first of the others added until there are `count`."""
    if len(chosen) >= count:
        return chosen
    return np.union1d(chosen, np.setdiff1d(np.arange(count), chosen)[: count - len(chosen)])


def check_map(p: Projection, A: Rows) -> None:
    if not isinstance(p, Projection):
        raise TypeError(f"the sketch must be a jlsketch map, not {type(p).__name__}")
    if p.n_features != len(A):
        raise ValueError(
            f"the map acts on columns of A, so it needs n_features={len(A)}, not {p.n_features}"
        )


def to_dense(A: Rows, dtype: DTypeLike = np.float64) -> Array:
    """A finite dense array, for LAPACK."""
    whole = Rows(A.take(dtype=dtype), A.name)
    whole.require_finite()
    return dense(whole.matrix)


def dense(block: Matrix) -> Array:
    return block if isinstance(block, np.ndarray) else np.asarray(block.toarray())


def default_rcond(A: Rows) -> float:
    """Above the rounding noise in a sketch of A, yet far below 1e-10 at a million rows."""
    return EPS * math.sqrt(len(A) * A.width)


def default_sketch(
    n_rows: int, n_components: int, seed: int, nonzeros: int = NONZEROS
) -> Projection:
    return SparseJL(n_rows, n_components, seed=seed, nonzeros=min(nonzeros, n_components))


def row_blocks(
    A: Rows, step: int | None = None, dtype: DTypeLike = np.float64
) -> Iterator[tuple[slice, Matrix]]:
    """A's rows. Slicing would copy a sparse matrix in memory, so that comes whole."""
    if A.sparse and A.in_memory:
        step = len(A)
    for rows in blocks.spans(0, len(A), step or blocks.rows_in_block(A.row_size)):
        yield rows, A.take(rows, dtype)


def sketch_rows(p: Projection, A: Rows, dtype: DTypeLike = np.float64) -> Array:
    """p @ A. By default it is summed in float64, so that rounding cannot pass for rank."""
    # Each share is as large as the result, so a block must be larger still to be worth one.
    step = max(blocks.rows_in_block(A.row_size), 2 * p.n_components)
    parts = row_blocks(A, len(A) if A.in_memory and A.matrix.dtype == dtype else step, dtype)
    shares = (p.transform(block, axis=0, start=rows.start) for rows, block in parts)
    with A.blamed():
        total: Array = next(shares)
        for share in shares:
            total += share
    return total


def column_norms(M: Array) -> Array:
    """Safe from overflow and underflow."""
    peak = np.abs(M).max(axis=0, initial=np.finfo(M.dtype).tiny)
    scaled = M / peak
    norms: Array = peak * np.sqrt(np.einsum("ij,ij->j", scaled, scaled))
    return norms
