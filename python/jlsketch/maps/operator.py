"""A map as a SciPy linear operator."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.sparse.linalg import LinearOperator

from .projection import Array, Projection


class MapOperator(LinearOperator):
    def __init__(self, projection: Projection, dtype: np.dtype[Any]) -> None:
        shape = projection.n_components, projection.n_features
        super().__init__(dtype, shape)  # type: ignore[call-arg]
        self.projection = projection

    def _matmat(self, X: Any) -> Array:
        return self._on_columns(self.projection.transform, X)

    def _rmatmat(self, X: Any) -> Array:
        return self._on_columns(self.projection.adjoint, X)

    _matvec = _matmat
    _rmatvec = _rmatmat

    def _on_columns(self, apply: Callable[..., Array], X: Any) -> Array:
        """Like a matrix of the operator's dtype, it promotes, and takes complex columns."""
        if X.dtype.kind == "c":
            return self._on_columns(apply, X.real) + 1j * self._on_columns(apply, X.imag)
        return apply(X.astype(np.result_type(X.dtype, self.dtype), copy=False), axis=0)
