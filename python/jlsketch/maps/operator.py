"""A map as a SciPy linear operator."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.sparse.linalg import LinearOperator

from ..data import Array


class MapOperator(LinearOperator):
    """Defines only products with matrices. SciPy derives those with vectors, and with the batches
    of vectors that its later releases take.
    """

    def __init__(
        self,
        shape: tuple[int, int],
        dtype: np.dtype[Any],
        forward: Callable[..., Array],
        backward: Callable[..., Array],
    ) -> None:
        super().__init__(dtype, shape)  # type: ignore[call-arg]
        self._forward, self._backward = forward, backward

    def _matmat(self, X: Any) -> Array:
        """Like a matrix of the operator's dtype, it promotes, and takes complex columns."""
        if X.dtype.kind == "c":
            return self._matmat(X.real) + 1j * self._matmat(X.imag)
        return self._forward(X.astype(np.result_type(X.dtype, self.dtype), copy=False), axis=-2)

    def _adjoint(self) -> "MapOperator":
        rows, columns = self.shape
        return MapOperator((columns, rows), np.dtype(self.dtype), self._backward, self._forward)

    _transpose = _adjoint
