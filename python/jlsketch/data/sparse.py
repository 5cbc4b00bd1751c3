"""SciPy's sparse arrays. SciPy trusts their indices, so they are checked before it sees them.

SciPy is imported late: on dense data, that would take most of a short command's time.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from .. import _core
from .types import Array, Matrix, float_type

_TRANSPOSED = {"csr": "csc", "csc": "csr", "coo": "coo"}


def csr(values: Array, indices: Array, indptr: Array, shape: tuple[int, ...]) -> Matrix:
    from scipy.sparse import csr_array

    return csr_array((values, indices, indptr), shape=shape)  # type: ignore[arg-type]


def from_core(arrays: "_core._Csr", shape: tuple[int, ...]) -> Matrix:
    indptr, indices, values = arrays
    if len(values) <= np.iinfo(np.int32).max:
        indptr = indptr.astype(np.int32)
    matrix = csr(values, indices, indptr, shape)
    matrix.has_canonical_format = True
    return matrix


def for_core(X: Any, axis: int) -> "_core._Sparse":
    """A sparse array as a matrix whose rows are its vectors along `axis`. The core checks it."""
    if X.format not in _TRANSPOSED:
        X = _as_coo(X)
    layout, shape = X.format, X.shape
    batch = shape[:axis] + shape[axis + 1 :]
    if layout == "coo":
        coords = list(X.coords)
        minor = coords.pop(axis)
        if len(coords) > 1:
            coords = [np.ravel_multi_index(coords, batch)]
        major = coords[0] if coords else np.zeros_like(minor)
    else:
        major, minor = X.indptr, X.indices
        if axis < len(shape) - 1:
            layout = _TRANSPOSED[layout]
    return layout, math.prod(batch), shape[axis], major, minor, X.data


def _as_coo(X: Any) -> Any:
    if X.format == "bsr":
        rows, columns = (size // block for size, block in zip(X.shape, X.blocksize, strict=True))
        blocks = np.zeros(len(X.data), bool)
        _core.validate_sparse(("csr", rows, columns, X.indptr, X.indices, blocks))
    return X.tocoo()


def canonical(X: Any) -> Matrix:
    """A vector or matrix as checked CSR rows, with sorted indices and no duplicates.

    Duplicates add as floats, as they do in a map. A matrix already in this form is not copied.
    """
    from scipy.sparse import coo_array, csc_array

    parts = for_core(X, X.ndim - 1)
    layout, count, width, major, minor, values = parts
    if _core.is_canonical(parts):
        same = csr(values, minor, major, (count, width))
        same.has_canonical_format = True
        return same
    _core.validate_sparse(parts)
    values = _core.preprocess(values, None, False, float_type(values.dtype))
    if layout == "coo":
        return coo_array((values, (major, minor)), shape=(count, width)).tocsr()
    if layout == "csc":
        matrix = csc_array((values, minor, major), shape=(count, width)).tocsr()
    else:
        matrix = csr(values, minor.copy(), major.copy(), (count, width))
    matrix.sum_duplicates()
    return matrix


def as_csr(block: Matrix) -> Matrix:
    from scipy.sparse import csr_array

    return csr_array(block)


def stack_rows(blocks: list[Matrix]) -> Matrix:
    from scipy.sparse import vstack

    return vstack([as_csr(block) for block in blocks], "csr")


def one_hots(features: Any, width: int, dtype: DTypeLike = np.float64) -> Matrix:
    count = len(features)
    indices = np.asarray(features, np.int64)
    return csr(np.ones(count, dtype), indices, np.arange(count + 1), (count, width))


def narrowed(block: Matrix, columns: Array) -> Matrix:
    """`block[:, columns]` for sorted columns, which SciPy does in memory as large as the width."""
    kept = np.flatnonzero(np.isin(block.indices, columns))
    indices, indptr = np.searchsorted(columns, block.indices[kept]), kept.searchsorted(block.indptr)
    return csr(block.data[kept], indices, indptr, (block.shape[0], len(columns)))


def scaled_rows(block: Matrix, factors: Array) -> Matrix:
    values = block.data * np.repeat(factors, np.diff(block.indptr))
    return csr(values, block.indices, block.indptr, block.shape)
