"""`svd`: the leading singular triplets, from a block Krylov space that a sketch starts.

The method is that of Musco and Musco (2015).
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._support.checks import integer
from ..data import Array, Rows
from ..maps import Projection
from ..pipeline import project
from . import tall, triangles


def svd(
    A: Any, rank: int, *, seed: int = 0, oversample: int = 10, iterations: int = 4
) -> tuple[Array, Array, Array]:
    """U, s, Vt such that (U * s) @ Vt is close to the best approximation of A of that rank.

    The sketch has `rank + oversample` rows, and each of the `iterations`
    reads A twice to sharpen it. The results are float32 where a map's would be.
    """
    A = tall.as_matrix(A)
    for name, value in (("rank", rank), ("oversample", oversample), ("iterations", iterations)):
        integer(name, value, 0)
    if not 1 <= rank <= min(A.shape):
        raise ValueError(f"rank must be from 1 to {min(A.shape)} for shape {A.shape}, not {rank}")

    occupied, columns = tall.without_empty_columns(A, at_least=rank)
    U, s, Vt = _leading_triplets(occupied, rank, rank + oversample, iterations, seed)
    if occupied is A:
        return U, s, Vt
    all_columns = np.zeros((rank, A.width), Vt.dtype)
    all_columns[:, columns] = Vt
    return U, s, all_columns


def _leading_triplets(
    A: Rows, rank: int, width: int, iterations: int, seed: int
) -> tuple[Array, Array, Array]:
    if width * (iterations + 1) >= min(A.shape):  # the space would be the whole
        U, s, Vt = np.linalg.svd(tall.to_dense(A, A.dtype), full_matrices=False)
        return U[:, :rank].copy(), s[:rank], Vt[:rank].copy()
    operator = _Operator(Rows(A.take(), A.name) if A.in_memory else A)  # converted once
    if len(A) >= A.width:
        U, s, V = _tall_svd(operator, rank, width, iterations, seed)
    else:
        V, s, U = _tall_svd(operator.T, rank, width, iterations, seed)
    return U, s, V.T


@dataclass(frozen=True)
class _Operator:
    """A matrix or its transpose, for products that read it in blocks if it is not in memory."""

    rows: Rows
    transposed: bool = False

    @property
    def T(self) -> "_Operator":
        return _Operator(self.rows, not self.transposed)

    @property
    def shape(self) -> tuple[int, int]:
        return self.rows.shape[::-1] if self.transposed else self.rows.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.rows.dtype

    def __matmul__(self, other: Array) -> Array:
        A = self.rows
        if A.in_memory:
            return np.asarray((A.stored().T if self.transposed else A.stored()) @ other)
        parts = tall.row_blocks(A, dtype=A.dtype)
        if self.transposed:
            return np.asarray(sum(block.T @ other[rows] for rows, block in parts))
        return np.vstack([block @ other for _, block in parts])

    def sketch(self, p: Projection) -> Array:
        if self.transposed:
            return project(self.rows, p).T
        return tall.sketch_rows(p, self.rows, self.dtype)


def _tall_svd(
    A: _Operator, rank: int, width: int, iterations: int, seed: int
) -> tuple[Array, Array, Array]:
    """The best approximation whose rows lie in the Krylov space."""
    sketch = A.sketch(tall.default_sketch(A.shape[0], width, seed))
    unit = np.abs(sketch).max() or 1  # keeps A.T @ A from overflowing
    basis, image = _krylov_space(A, _orthonormal(sketch.T), iterations, unit)
    quick = triangles.by_cholesky(image)
    R = quick.R if quick else triangles.by_householder(image)
    _, s, Vt = np.linalg.svd(R.astype(A.dtype))
    leading = Vt[:rank].T
    # Dividing by s instead would spoil the columns of U where s is tiny.
    return _orthonormal(image @ leading), s[:rank] * unit, basis @ leading


def _krylov_space(A: _Operator, block: Array, iterations: int, unit: float) -> tuple[Array, Array]:
    """An orthonormal basis of `block` times powers of A.T @ A, and its image under A / unit.

    Keeping every power, not only the last, takes about half the passes for the same error.
    """
    image, basis = (np.empty((n, block.shape[1] * (iterations + 1)), A.dtype) for n in A.shape)
    size = 0
    for remaining in range(iterations, -1, -1):
        new = slice(size, size + block.shape[1])
        product = A @ (block / unit)
        basis[:, new], image[:, new], size = block, product, new.stop
        if remaining:
            block = _new_directions(A.T @ product, basis[:, :size])
        if block.size == 0:
            break
    return basis[:, :size], image[:, :size]


def _new_directions(block: Array, basis: Array) -> Array:
    """An orthonormal basis of what `block` adds to `basis`."""
    block -= basis @ (basis.T @ block)
    block = _orthonormal(block, passes=1)
    block -= basis @ (basis.T @ block)
    # A direction that the second projection shrinks was rounding noise inside the old span.
    squares, directions = np.linalg.eigh(block.T @ block)
    kept = squares > 0.5
    fresh: Array = block @ (directions[:, kept] / np.sqrt(squares[kept]))
    return fresh


def _orthonormal(M: Array, passes: int = 2) -> Array:
    """Q of M = QR, with no negative number on R's diagonal. One pass is good to 1%."""
    for _ in range(passes):
        quick = triangles.by_cholesky(M)
        if quick is None:
            Q, R = np.linalg.qr(M)
            Q *= np.copysign(1, R.diagonal())
            return Q
        M = M @ quick.inverse.astype(M.dtype)
        if quick.squared_condition < 2 * M.shape[1]:  # M was nearly orthogonal already
            break
    return M
