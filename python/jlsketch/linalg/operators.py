"""Matrices as the solvers see them: by their products."""

import dataclasses
import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..data import Array, blocks
from ..data.types import float_type
from . import triangles


class Operator(ABC):
    shape: tuple[int, int]
    dtype: np.dtype[Any]  # what it computes in
    entries: int  # the multiplications in a product with one vector
    is_dense = False
    reads_slowly = False  # so that passes over it should be few

    @property
    def implicit_squares(self) -> float:
        """What `gram` first adds and then subtracts again, at a cost in digits."""
        return 0

    @property
    def pairs(self) -> float:
        """The multiplications in a Gram matrix, where that can be made from sparse rows."""
        return math.inf

    @abstractmethod
    def times(self, V: Array) -> Array: ...

    @abstractmethod
    def times_transposed(self, Y: Array) -> Array: ...

    @abstractmethod
    def in_type(self, dtype: Any) -> "Operator": ...

    def normal(self, V: Array) -> Array:
        """M.T @ M @ V."""
        return self.times_transposed(self.times(V))

    def gram(self, dtype: Any = None) -> Array:
        """M.T @ M, as float64. Dense rows may be rounded to a narrower `dtype` first."""
        n, step = self.shape[1], max(16, blocks.rows_in_block(self.shape[0]) // 16 * 16)
        units = (np.eye(n, it.stop - it.start, -it.start) for it in blocks.spans(0, n, step))
        return np.hstack([self.normal(some) for some in units], dtype=np.float64)

    def dense_blocks(self) -> Iterator[tuple[slice, Array]]:
        """Its rows. A block is read-only, and lasts until the next is asked for."""
        yield slice(0, self.shape[0]), self.times(np.eye(self.shape[1]))

    def triangle(self, B: Array | None = None) -> Array:
        """R of [M, B] = QR, from one block of rows at a time."""
        R = np.zeros((1, self.shape[1] + (0 if B is None else B.shape[1])), self.dtype)
        for span, block in self.dense_blocks():
            R = triangles.by_householder(
                np.block([[R], [block] if B is None else [block, B[span]]])
            )
        return R


def block_height(width: int) -> int:
    """A block must be several times as tall as it is wide, to pay for a square result."""
    return max(blocks.rows_in_block(width), 4 * width)


@dataclasses.dataclass(frozen=True, eq=False)
class Wrapped(Operator):
    """A SciPy `LinearOperator` less a `mean` row, times a `factor`."""

    operator: Any
    dtype: np.dtype[Any]
    mean: Array | None = None
    factor: float = 1

    reads_slowly = True

    @classmethod
    def of(cls, operator: Any) -> "Wrapped":
        return cls(operator, float_type(np.dtype(operator.dtype), "A"))

    def __post_init__(self) -> None:
        m, n = self.operator.shape
        vars(self).update(shape=(m, n), entries=m * n)

    def centred(self) -> "Wrapped":
        mean = self.times_transposed(np.ones((self.shape[0], 1)))[:, 0] / self.shape[0]
        return dataclasses.replace(self, mean=mean)

    def scaled(self, factor: float) -> "Wrapped":
        return dataclasses.replace(self, factor=factor)

    def in_type(self, dtype: Any) -> "Wrapped":
        return dataclasses.replace(self, dtype=np.dtype(dtype))

    def times(self, V: Array) -> Array:
        Y = self._checked(self.operator.matmat(V.astype(self.dtype, copy=False)))
        return self._finished(Y if self.mean is None else Y - self.mean @ V)

    def times_transposed(self, Y: Array) -> Array:
        Y = Y if self.mean is None else Y - Y.mean(axis=0)
        return self._finished(self._checked(self.operator.rmatmat(Y.astype(self.dtype))))

    def _checked(self, product: Any) -> Array:
        if not np.isfinite(product).all():
            raise ValueError("a product with the operator A holds NaN or infinity")
        return np.asarray(product)

    def _finished(self, product: Array) -> Array:
        return (product * self.factor).astype(self.dtype, copy=False)


class Transposed(Operator):
    def __init__(self, inner: Operator) -> None:
        self.inner, self.shape, self.dtype = inner, inner.shape[::-1], inner.dtype
        self.entries, self.is_dense = inner.entries, inner.is_dense
        self.reads_slowly = inner.reads_slowly

    def times(self, V: Array) -> Array:
        return self.inner.times_transposed(V)

    def times_transposed(self, Y: Array) -> Array:
        return self.inner.times(Y)

    def in_type(self, dtype: Any) -> "Transposed":
        return type(self)(self.inner.in_type(dtype))
