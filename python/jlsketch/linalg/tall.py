"""What the solvers share: checks of a matrix, default sketches, and norms."""

import math
from typing import Any

import numpy as np

from ..data import Array, Matrix, Rows, as_input, as_rows, blocks
from ..data.sparse import csr
from ..maps import Projection, SparseJL

EPS = float(np.finfo(np.float64).eps)
# One non-zero a column loses rank when two rows that each carry a direction collide.
NONZEROS = 8
_TABLE_SIZE = 2**21


def as_matrix(A: Any) -> Rows:
    A = as_input(A, "A")
    if A.ndim != 2 or 0 in A.shape:
        raise ValueError(f"A must be a matrix with rows and columns, not of shape {A.shape}")
    return as_rows(A, "A")


def without_empty_columns(A: Rows) -> tuple[Rows, Array | slice]:
    """A's columns that hold entries, and which they are. Hashed text leaves nearly all empty."""
    if not (A.sparse and A.in_memory):
        return A, slice(None)
    matrix = A.stored()
    if A.width <= max(_TABLE_SIZE, 4 * matrix.nnz):  # far quicker than sorting
        is_used = np.zeros(A.width, bool)
        for span in blocks.spans(0, matrix.nnz, blocks.SMALL):
            is_used[matrix.indices[span]] = True
            if is_used.size <= blocks.SMALL and is_used.all():
                return A, slice(None)
        is_used[0] |= not matrix.nnz
        columns = np.flatnonzero(is_used)
        indices = (np.cumsum(is_used, dtype=matrix.indices.dtype) - 1).take(matrix.indices)
    else:
        columns, indices = np.unique(matrix.indices, return_inverse=True)
        columns = columns if len(columns) else np.zeros(1, np.intp)
    if len(columns) == A.width:
        return A, slice(None)
    if not np.isfinite(Rows(matrix.data[None]).take()).all():
        A.require_finite()  # while its columns have their own numbers
    return Rows(csr(matrix.data, indices, matrix.indptr, (len(A), len(columns))), A.name), columns


def check_map(p: Projection, A: Rows) -> None:
    if not isinstance(p, Projection):
        raise TypeError(f"the sketch must be a jlsketch map, not {type(p).__name__}")
    if p.n_features != len(A):
        raise ValueError(
            f"the map acts on columns of A, so it needs n_features={len(A)}, not {p.n_features}"
        )


def to_dense(A: Rows) -> Array:
    """A finite array of float64."""
    whole = Rows(A.take(dtype=np.float64), A.name)
    if not np.isfinite(matrix := dense(whole.matrix)).all():
        whole.require_finite()
    return matrix


def dense(block: Matrix) -> Array:
    return block if isinstance(block, np.ndarray) else np.asarray(block.toarray())


def default_rcond(A: Rows) -> float:
    """Above the rounding noise in a sketch of A, yet far below 1e-10 at a million rows."""
    return EPS * math.sqrt(len(A) * A.width)


def default_sketch(
    n_rows: int, n_components: int, seed: int, nonzeros: int = NONZEROS
) -> Projection:
    return SparseJL(n_rows, n_components, seed=seed, nonzeros=min(nonzeros, n_components))


def column_norms(M: Array) -> Array:
    """Safe from overflow and underflow."""
    with np.errstate(over="ignore"):
        squares = np.einsum("ij,ij->j", M, M)
    if M.dtype == np.float64 and ((squares > 1e-280) & (squares < np.inf)).all():
        return np.asarray(np.sqrt(squares))
    peak = np.abs(M).max(axis=0, initial=np.finfo(M.dtype).tiny)
    scaled = M / peak
    norms: Array = peak * np.sqrt(np.einsum("ij,ij->j", scaled, scaled))
    return norms
