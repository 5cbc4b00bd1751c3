"""Applies a map, or its adjoint, to every kind of input but the plain array."""

from typing import Any, NamedTuple

import numpy as np

from .. import _core
from ..data import Array, Matrix, as_input, sparse
from ..data.errors import NotFiniteError, renumbered
from ..data.sources import Source
from ..data.types import is_sparse, refuse_masked


class Call(NamedTuple):
    """One call of `transform` or `adjoint`, with all its options but `out`."""

    map: _core.Projection
    adjoint: bool
    axis: int
    start: int | None
    threads: int | None
    check_finite: bool
    dense_output: bool = True

    def on(self, X: Any, out: Array | None = None) -> Any:
        if out is not None:
            refuse_masked(out)
        X = as_input(X)
        if not is_sparse(X):
            return self._on_source(X, out) if isinstance(X, Source) else self._on_array(X, out)
        if self.dense_output:
            return self._on_sparse(X, out)
        if out is not None:
            raise ValueError("a sparse result takes no out: drop either it or dense_output=False")
        return self._to_sparse(X)

    def _result_width(self) -> int:
        return self.map.n_features if self.adjoint else self.map.n_components

    def _result_shape(self, shape: tuple[int, ...], axis: int) -> tuple[int, ...]:
        return (*shape[:axis], self._result_width(), *shape[axis + 1 :])

    def _on_array(self, X: Array, out: Array | None) -> Array:
        map_, adjoint, axis, start, threads, check_finite, _ = self
        return _core.apply_dense(map_, X, adjoint, axis, start, out, threads, check_finite)

    def _on_source(self, X: Source, out: Array | None) -> Array:
        by_rows = _core.axis_number(self.axis, 2) == 1
        shape = self._result_shape(X.shape, 1 if by_rows else 0)
        result = _core.result_array(out, _core.result_type(X.dtype), shape)
        for vectors, block in X.row_blocks() if by_rows else X.column_blocks():
            try:
                self._on_array(block, result[vectors] if by_rows else result[:, vectors])
            except NotFiniteError as error:
                raise renumbered(error, vectors.start + error.vector, error.position) from None
        return result

    def _on_sparse(self, X: Any, out: Array | None) -> Array:
        map_, adjoint, axis, start, threads, check_finite, _ = self
        shape = X.shape
        last, axis = len(shape) - 1, _core.axis_number(axis, len(shape))
        vectors = sparse.for_core(X, axis)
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

    def _to_sparse(self, X: Any) -> Matrix:
        if X.ndim > 2:
            raise ValueError(f"dense_output=False takes one or two dimensions, got {X.ndim}")
        axis = _core.axis_number(self.axis, X.ndim)
        arrays = _core.transform_to_csr(
            self.map, sparse.for_core(X, axis), self.start, self.threads, self.check_finite
        )
        if X.ndim == 1:
            return sparse.from_core(arrays, (self.map.n_components,))
        result = sparse.from_core(arrays, (X.shape[1 - axis], self.map.n_components))
        return result if axis == 1 else result.T.tocsr()
