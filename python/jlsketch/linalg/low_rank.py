"""`svd`: the leading singular triplets, from a block Krylov space that a sketch starts."""

from typing import Any

import numpy as np

from .._checks import integer
from . import tall, triangles
from .tall import Array, Matrix


def svd(
    A: Any, rank: int, *, seed: int = 0, oversample: int = 10, iterations: int = 4
) -> tuple[Array, Array, Array]:
    """U, s, Vt such that (U * s) @ Vt is close to the best approximation of A of that rank.

    A is dense or sparse. The sketch has `rank + oversample` rows, and each of the `iterations`
    reads A twice to sharpen it. The results are float32 where a map's would be.
    """
    A = tall.as_matrix(A)
    for name, value in (("rank", rank), ("oversample", oversample), ("iterations", iterations)):
        integer(name, value, 0)
    if not 1 <= rank <= min(A.shape):
        raise ValueError(f"rank must be from 1 to {min(A.shape)} for shape {A.shape}, not {rank}")

    dtype = np.result_type(A.dtype, np.float32)
    width = rank + oversample
    if width * (iterations + 1) >= min(A.shape):  # the space would be the whole
        U, s, Vt = np.linalg.svd(tall.to_dense("A", A, dtype), full_matrices=False)
        return U[:, :rank].copy(), s[:rank], Vt[:rank].copy()

    A = A.astype(dtype, copy=False)
    if A.shape[0] >= A.shape[1]:
        U, s, V = _tall_svd(A, rank, width, iterations, seed)
    else:
        V, s, U = _tall_svd(A.T, rank, width, iterations, seed)
    return U, s, V.T


def _tall_svd(
    A: Matrix, rank: int, width: int, iterations: int, seed: int
) -> tuple[Array, Array, Array]:
    """The best approximation whose rows lie in the Krylov space."""
    sketch = tall.default_sketch(A.shape[0], width, seed).transform(A, axis=0)
    unit = np.abs(sketch).max() or 1  # keeps A.T @ A from overflowing
    basis, image = _krylov_space(A, _orthonormal(sketch.T), iterations, unit)
    quick = triangles.by_cholesky(image)
    R = quick.R if quick else triangles.by_householder(image)
    _, s, Vt = np.linalg.svd(R.astype(A.dtype))
    leading = Vt[:rank].T
    # Dividing by s instead would spoil the columns of U where s is tiny.
    return _orthonormal(image @ leading), s[:rank] * unit, basis @ leading


def _krylov_space(A: Matrix, block: Array, iterations: int, unit: float) -> tuple[Array, Array]:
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
