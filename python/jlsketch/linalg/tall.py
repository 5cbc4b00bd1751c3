"""Passes over a tall matrix, dense or sparse, that never copy the whole of it."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from .._inputs import as_array, is_dask, is_sparse
from ..maps import Projection, SparseJL

Array = NDArray[Any]
Matrix = Any  # a 2-D ndarray, or a CSR or CSC array

EPS = float(np.finfo(np.float64).eps)
# A block of 12 MB is still in cache when the second of two products reads it. Smaller ones make
# BLAS's threads meet so often that they stall on a busy machine.
_BLOCK_ENTRIES = 3 * 2**19
# One non-zero a column loses rank when two rows that each carry a direction collide.
NONZEROS = 8


def as_real(name: str, value: Any) -> Any:
    """`value` as a NumPy or SciPy sparse array of real numbers, copied only if it must be."""
    if not is_sparse(value):
        value = as_array(value)
    check_type(name, value)
    return value


def check_type(name: str, array: Any) -> None:
    if not np.can_cast(array.dtype, np.float64):
        raise TypeError(f"{name} must hold real numbers of at most 64 bits, not {array.dtype}")


def as_matrix(A: Any) -> Matrix:
    if is_dask(A):
        raise TypeError('A is lazy: compute it first. Only lstsq(method="solve") takes Dask arrays')
    A = as_real("A", A)
    check_shape(A)
    if not is_sparse(A):
        return A
    return sparse.csc_array(A) if A.format == "csc" else sparse.csr_array(A)


def check_shape(A: Any) -> None:
    if A.ndim != 2 or 0 in A.shape:
        raise ValueError(f"A must be a matrix with rows and columns, not of shape {A.shape}")


def check_map(p: Projection, A: Matrix) -> None:
    if not isinstance(p, Projection):
        raise TypeError(f"the sketch must be a jlsketch map, not {type(p).__name__}")
    if p.n_features != A.shape[0]:
        raise ValueError(
            f"the map acts on columns of A, so it needs n_features={A.shape[0]}, not {p.n_features}"
        )


def to_dense(name: str, A: Matrix, dtype: Any = np.float64) -> Array:
    """A finite dense array, for LAPACK."""
    dense: Array = A.astype(dtype).toarray() if is_sparse(A) else np.asarray(A, dtype)
    if not np.isfinite(dense).all():
        raise ValueError(f"{name} holds NaN or infinity")
    return dense


def default_rcond(A: Matrix) -> float:
    """Above the rounding noise in a sketch of A, yet far below 1e-10 at a million rows."""
    return EPS * math.sqrt(math.prod(A.shape))


def default_sketch(
    n_rows: int, n_components: int, seed: int, nonzeros: int = NONZEROS
) -> Projection:
    return SparseJL(n_rows, n_components, seed=seed, nonzeros=min(nonzeros, n_components))


def cached_rows(A: Matrix, at_least: int = 1) -> int:
    return max(at_least, _BLOCK_ENTRIES // int(A.shape[1]))


def row_slices(A: Matrix, step: int) -> Iterator[slice]:
    return (slice(start, start + step) for start in range(0, A.shape[0], step))


def row_blocks(A: Matrix, step: int | None = None) -> Iterator[tuple[slice, Matrix]]:
    """A's rows, in float64. Slicing would copy a sparse matrix, so that comes whole."""
    if is_sparse(A):
        yield slice(0, None), A.astype(np.float64, copy=False)
    else:
        for rows in row_slices(A, step or cached_rows(A)):
            yield rows, A[rows].astype(np.float64, copy=False)


def sketch_rows(p: Projection, A: Matrix) -> Array:
    """p @ A, summed in float64 whatever A's type, so that rounding cannot pass for rank."""
    # Each share is as large as the result, so a block must be larger still to be worth one.
    step = A.shape[0] if A.dtype == np.float64 else cached_rows(A, 2 * p.n_components)
    shares = (p.transform(block, axis=0, start=rows.start) for rows, block in row_blocks(A, step))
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
