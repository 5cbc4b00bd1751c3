"""Applies a map, or its adjoint, to every kind of input but the plain array."""

import math
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._inputs import as_array, frame_dtype, frame_values, is_frame, is_sparse, refuse_masked

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_FRAME_PIECE_BYTES = 8 << 20
_TRANSPOSED = {"csr": "csc", "csc": "csr", "coo": "coo"}


class Call(NamedTuple):
    map: _core.Projection
    adjoint: bool
    axis: int
    start: int | None
    threads: int | None
    check_finite: bool

    def dense_result(self, X: Any, out: NDArray[Any] | None) -> NDArray[Any]:
        if out is not None:
            refuse_masked(out)
        if is_sparse(X):
            return self._on_sparse(X, out)
        if is_frame(X) and not _is_one_block(X):
            return self._on_frame(X, out)
        return self._on_array(as_array(X), out)

    def sparse_result(self, X: Any) -> "csr_array[Any]":
        if X.ndim > 2:
            raise ValueError(f"dense_output=False takes one or two dimensions, got {X.ndim}")
        axis = _core.axis_number(self.axis, X.ndim)
        arrays = _core.transform_to_csr(
            self.map, _sparse_vectors(X, axis), self.start, self.threads, self.check_finite
        )
        if X.ndim == 1:
            return as_csr(arrays, (self.map.n_components,))
        result = as_csr(arrays, (X.shape[1 - axis], self.map.n_components))
        return result if axis == 1 else result.T.tocsr()

    def _result_width(self) -> int:
        return self.map.n_features if self.adjoint else self.map.n_components

    def _result_shape(self, shape: tuple[int, ...], axis: int) -> tuple[int, ...]:
        return (*shape[:axis], self._result_width(), *shape[axis + 1 :])

    def _on_array(self, X: NDArray[Any], out: NDArray[Any] | None, first: int = 0) -> NDArray[Any]:
        map_, adjoint, axis, start, threads, check_finite = self
        return _core.apply_dense(map_, X, adjoint, axis, start, out, threads, check_finite, first)

    def _on_frame(self, frame: Any, out: NDArray[Any] | None) -> NDArray[Any]:
        """Columns that lie apart in memory are joined a few vectors at a time."""
        axis = _core.axis_number(self.axis, 2)
        dtype = frame_dtype(frame)
        shape = self._result_shape(frame.shape, axis)
        result = _core.result_array(out, _core.result_type(dtype), shape)
        # Each piece costs pandas some microseconds a column, so it should have many rows.
        length = max(1024 if axis == 1 else 1, _FRAME_PIECE_BYTES // (8 * frame.shape[axis]))
        for first in range(0, shape[1 - axis], length):
            vectors = slice(first, first + length)
            piece = (vectors, slice(None)) if axis == 1 else (slice(None), vectors)
            self._on_array(frame_values(frame.iloc[piece], dtype), result[piece], first)
        return result

    def _on_sparse(self, X: Any, out: NDArray[Any] | None) -> NDArray[Any]:
        map_, adjoint, axis, start, threads, check_finite = self
        shape = X.shape
        last, axis = len(shape) - 1, _core.axis_number(axis, len(shape))
        vectors = _sparse_vectors(X, axis)
        dtype = _core.result_type(vectors[-1].dtype)
        if out is not None:
            out = _core.result_array(out, dtype, self._result_shape(shape, axis))
            if last < 2:
                _core.apply_sparse(map_, vectors, adjoint, start, out, axis, threads, check_finite)
                return out

        # Sparse input is fastest into results that are each contiguous.
        result = np.empty((*shape[:axis], *shape[axis + 1 :], self._result_width()), dtype)
        _core.apply_sparse(map_, vectors, adjoint, start, result, last, threads, check_finite)
        if axis != last:
            result = result.transpose(*range(axis), last, *range(axis, last))
        if out is None:
            return result
        out[...] = result
        return out


def _is_one_block(frame: Any) -> bool:
    """Whether `to_numpy` gives a view, or the frame is so small that it does not matter."""
    if 8 * frame.size <= _FRAME_PIECE_BYTES:
        return True
    head = frame.iloc[:1]
    return bool(np.may_share_memory(head.to_numpy(), head.iloc[:, 0].to_numpy()))


def _sparse_vectors(X: Any, axis: int) -> "_core._Sparse":
    """A SciPy sparse array as a matrix whose rows are its vectors along `axis`."""
    if X.format not in _TRANSPOSED:
        X = X.tocoo()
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


def as_csr(arrays: "_core._Csr", shape: Any) -> "csr_array[Any]":
    from scipy.sparse import csr_array

    indptr, indices, values = arrays
    if len(values) <= np.iinfo(np.int32).max:
        indptr = indptr.astype(np.int32)
    matrix: csr_array[Any] = csr_array((values, indices, indptr), shape=shape)
    matrix.has_canonical_format = True
    return matrix
