"""`svd`: checks what is asked for, and takes the cheapest way to the leading singular triplets."""

import contextlib
import math
from typing import Any, NamedTuple

import numpy as np

from .._support.checks import flag, integer, number
from ..data import Array, Rows, blocks
from ..data.sparse import csr
from ..data.types import is_instance
from . import blas, krylov, tall, triangles
from .krylov import Directions
from .matrix import DataMatrix, of_array
from .operators import Operator, Transposed, Wrapped

TOLERANCE, OVERSAMPLE = 1e-3, 10
# One panel of the core's products. Narrow blocks need the fewest vectors in all.
NARROW_BLOCK = 16
# Up to this m n^2, nearly full accuracy takes no longer than setting up anything else.
SMALL, SMALL_TOLERANCE = 10**7, 1e-11


class Accuracy(NamedTuple):
    tolerance: float | None = None
    oversample: int | None = None
    iterations: int | None = None


def svd(
    A: Any,
    rank: int,
    *,
    center: bool = False,
    tolerance: float | None = None,
    seed: int = 0,
    oversample: int | None = None,
    iterations: int | None = None,
) -> tuple[Array, Array, Array]:
    """U, s, Vt such that (U * s) @ Vt is close to the best approximation of A of that rank.

    The entry of largest size in each row of Vt is positive. The results are float32 where a map's
    would be.

    Parameters
    ----------
    A
        Rows in any container, or a SciPy `LinearOperator`. It is never copied or made dense.
    center
        Decomposes A less the mean of its rows, as PCA does.
    tolerance
        It iterates until each singular value's relative error is estimated to be below this,
        by default 1e-3, or lies at the rounding of the largest. If that cannot be reached,
        it raises `numpy.linalg.LinAlgError`.
    oversample, iterations
        Take blocks of `rank + oversample` vectors, and stop after this many products. Without a
        `tolerance`, exactly so many `iterations` are done, and accuracy is not checked.

    Examples
    --------
    >>> U, s, Vt = jl.svd(np.diag([1.0, 3.0, 2.0]), 2)
    >>> s.round(9)
    array([3., 2.])
    """
    accuracy = Accuracy(
        None if tolerance is None else number("tolerance", tolerance, below=1),
        None if oversample is None else integer("oversample", oversample, 0),
        None if iterations is None else integer("iterations", iterations, 0),
    )
    integer("rank", rank, 0)
    return LowRank(A, flag("center", center)).triplets(rank, accuracy, seed)


class LowRank:
    """A, without its empty rows and columns, and scaled so that its squares are in range."""

    M: DataMatrix | Wrapped

    def __init__(self, A: Any, center: bool, dtype: Any = None) -> None:
        self._columns: Array | slice = slice(None)
        self._is_empty: Array | None = None
        if is_instance(A, "scipy.sparse.linalg", "LinearOperator"):
            self.shape, self.M, rows = A.shape, Wrapped.of(A), None
        else:
            rows = tall.as_matrix(A)
            occupied, self._columns = tall.without_empty_columns(rows)
            self.shape, self.M = rows.shape, self._merged(occupied, np.dtype(dtype or rows.dtype))
        self.dtype, self._unit, plain = self.M.dtype, 1.0, self.M
        with np.errstate(all="ignore"):
            self.M = plain.centred() if center else plain
            if not 1e-6 < _typical_size(self.M) < 1e6:
                if rows is not None:
                    rows.require_finite()
                self._rescale(plain, center)

    def _merged(self, rows: Rows, dtype: np.dtype[Any]) -> DataMatrix:
        """Empty rows are all alike, centred or not, so the last row stands for them all."""
        if not (rows.sparse and rows.in_memory):
            return DataMatrix(rows, dtype)
        A = rows.stored()
        if (count := np.count_nonzero(is_empty := A.indptr[1:] == A.indptr[:-1])) < 2:
            return DataMatrix(rows, dtype)
        self._is_empty, kept = is_empty, len(rows) - int(count)
        indptr = np.concatenate([A.indptr[:-1][~is_empty], A.indptr[[-1, -1]]])
        merged = Rows(csr(A.data, A.indices, indptr, (kept + 1, rows.width)), rows.name)
        return DataMatrix(merged, dtype, np.append(np.ones(kept), math.sqrt(count)))

    def _rescale(self, plain: DataMatrix | Wrapped, center: bool) -> None:
        if not 1e-25 < _typical_size(self.M) < 1e25:  # float32 would not even hold the products
            plain = plain.in_type(np.float64)
            self.M = plain.centred() if center else plain
        if not math.isfinite(size := _typical_size(self.M)):
            raise ValueError("A is too large for its products to fit float64: scale it down")
        self._unit = 2.0 ** round(math.log2(size)) if size > 1e-300 else 1.0
        self._unscaled, self.M = self.M, self.M.scaled(1 / self._unit)

    @property
    def mean(self) -> Array:
        """Of the rows, if they are centred."""
        assert isinstance(self.M, DataMatrix)
        mean = np.zeros(self.shape[1], self.dtype)
        mean[self._columns] = self.M.center
        return mean

    def squared_norm(self, centred: bool = False) -> float:
        M = self.M if self._unit == 1 else self._unscaled
        assert isinstance(M, DataMatrix)
        return (M.centred() if centred else M).squared_norm()

    def triplets(
        self, rank: int, accuracy: Accuracy, seed: int, left: bool = True
    ) -> tuple[Array, Array, Array]:
        """Without `left`, U may have no rows."""
        if not 1 <= rank <= min(self.shape):
            raise ValueError(
                f"rank must be from 1 to {min(self.shape)} for shape {self.shape}, not {rank}"
            )
        M, rng = self.M, np.random.default_rng(integer("seed", seed, 0, 2**64 - 1))
        count = min(rank, *M.shape)
        if M.shape[0] >= M.shape[1]:
            U, s, V = _tall_svd(M, count, accuracy, rng, left)
        else:
            wide = M.T if isinstance(M, DataMatrix) else Transposed(M)
            V, s, U = _tall_svd(wide, count, accuracy, rng, True)
        signs = np.where(V.max(axis=0) >= -V.min(axis=0), 1, -1).astype(self.dtype)
        Vt = np.zeros((count, self.shape[1]), self.dtype)
        Vt[:, self._columns] = (V * signs).T
        U = U.astype(self.dtype, copy=False)
        U *= signs
        U = krylov.completed(self._all_rows(U), rank, rng) if left else U[:0]
        with np.errstate(over="ignore"):
            s = np.append(s * np.float64(self._unit), np.zeros(rank - count)).astype(self.dtype)
        if not np.isfinite(s[0]):
            raise ValueError(f"A's singular values overflow {self.dtype}: scale it down")
        return U, s, krylov.completed(Vt.T, rank, rng).T

    def _all_rows(self, U: Array) -> Array:
        if self._is_empty is None:
            return U
        U[-1] /= math.sqrt(np.count_nonzero(self._is_empty))
        return U[np.where(self._is_empty, -1, np.cumsum(~self._is_empty) - 1)]


def _typical_size(M: Operator) -> float:
    """About the largest length of a row. It is not finite if any entry is not."""
    return float(
        np.abs(M.times(np.random.default_rng(0).random((M.shape[1], 1), np.float32) - 0.5)).max()
    )


def _tall_svd(
    M: Operator, rank: int, accuracy: Accuracy, rng: np.random.Generator, left: bool
) -> tuple[Array, Array, Array]:
    if accuracy.iterations is not None and accuracy.tolerance is None:
        width = min(M.shape[1], rank + _oversample(accuracy))
        start = M.normal(rng.standard_normal((M.shape[1], width), M.dtype))
        return _finished(M, krylov.refined(M, start, accuracy.iterations, rng)[1][:, :rank])
    M, (squares, V) = _directions(M, rank, accuracy, rng)
    return _finished(M, V) if left else (V[:0], np.sqrt(squares[:rank].clip(0)), V)


def _oversample(accuracy: Accuracy) -> int:
    return OVERSAMPLE if accuracy.oversample is None else accuracy.oversample


def _directions(
    M: Operator, rank: int, accuracy: Accuracy, rng: np.random.Generator
) -> tuple[Operator, Directions]:
    """Squaring M is quick, but loses singular values that are small beside the largest."""
    (m, n), tolerance = M.shape, accuracy.tolerance or TOLERANCE
    is_direct = _gram_is_cheaper(M, rank)
    if m * n * n <= SMALL:
        M, is_direct, tolerance = M.in_type(np.float64), True, min(tolerance, SMALL_TOLERANCE)
    for dtype in dict.fromkeys([M.dtype, np.dtype(np.float64)]):
        M = M.in_type(dtype)
        # Most of a spectrum usually spans more than float32's squares can.
        if (tolerance < 100 * np.finfo(dtype).eps or 2 * rank > n) and dtype != np.float64:
            continue
        found = _by_gram(M, rank) if is_direct else _by_lanczos(M, rank, accuracy, rng)
        largest = found.squares[0] + (M.implicit_squares if is_direct else 0)
        if np.finfo(dtype).eps * largest <= tolerance * found.squares[rank - 1]:
            return M, found
    if is_direct:
        return M, _by_qr(M, rank)
    start = krylov.completed(found.V, min(n, rank + _oversample(accuracy)), rng)
    V = krylov.by_restarts(M, start, rank, tolerance, rng)
    return M, Directions(tall.column_norms(M.times(V)) ** 2, V)


def _gram_is_cheaper(M: Operator, rank: int) -> bool:
    """In multiplications, with an eigendecomposition counted by its time beside a product."""
    (m, n), vectors = M.shape, 3 * rank + 100  # about what Lanczos needs
    gram, product = (m * n * n / 2, 2.5 * m * n) if M.is_dense else (16 * M.pairs, 6 * M.entries)
    return n <= vectors or gram + 8 * n**3 < product * vectors


def _by_gram(M: Operator, rank: int) -> Directions:
    squares, V = np.linalg.eigh(M.gram())
    return Directions(squares[::-1], V[:, ::-1][:, :rank].astype(M.dtype))


def _by_qr(M: Operator, rank: int) -> Directions:
    _, s, Vt = np.linalg.svd(M.triangle(), full_matrices=False)
    return Directions(s**2, Vt[:rank].T)


def _by_lanczos(M: Operator, rank: int, accuracy: Accuracy, rng: np.random.Generator) -> Directions:
    def run(width: int) -> Directions:
        steps = krylov.MOST_STEPS if accuracy.iterations is None else accuracy.iterations + 1
        # An operator of the user's may need BLAS itself, and a wide block is worth its threads.
        with contextlib.nullcontext() if M.reads_slowly or width > 64 else blas.serial():
            return krylov.by_lanczos(M, rank, width, accuracy.tolerance or TOLERANCE, steps, rng)

    full = rank + _oversample(accuracy)
    if accuracy.oversample is not None or accuracy.iterations is not None:
        return run(full)
    if M.reads_slowly:
        return run(NARROW_BLOCK * math.ceil(full / NARROW_BLOCK))
    found = run(narrow := NARROW_BLOCK * math.ceil(rank / (4 * NARROW_BLOCK)))
    return run(full) if krylov.may_hide_repeats(found.squares, rank, narrow) else found


def _finished(M: Operator, V: Array) -> tuple[Array, Array, Array]:
    """The best approximation whose rows lie in the span of V."""
    image = M.times(V)
    quick = triangles.of_gram(krylov.gram_of(image), image.dtype)
    if quick and quick.squared_condition < 2 * V.shape[1]:
        R, unmix = quick.R, quick.inverse
    else:  # dividing by the singular values would spoil the columns where those are tiny
        (image, R), unmix = np.linalg.qr(image), np.eye(V.shape[1])
    left, s, right = np.linalg.svd(R)
    turn = (unmix @ left).astype(image.dtype)
    for span in blocks.spans(0, len(image), blocks.rows_in_block(len(turn))):
        image[span] = of_array(image[span]).times(turn)
    return image, s, of_array(V).times(right.T)
