"""`Rows`, the one block reader: the tools' view of their input, dense or sparse, anywhere."""

import dataclasses
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from .. import _core
from . import blocks
from .errors import NotFiniteError, not_finite
from .gate import as_input
from .sources import Source
from .sparse import as_csr, canonical, csr
from .types import Array, Matrix, RowChoice, float_type, is_sparse

# Squared lengths in this range leave room in float64 for the sums and differences of distances.
LARGEST_SQUARE, SMALLEST_SQUARE = 1e290, 1e-290
LARGEST_EXACT_INTEGER = 2**53

ALL = slice(None)


def as_rows(X: Any, name: str = "X") -> "Rows":
    """X as rows of real numbers, without a copy where it already is. One vector is one row."""
    matrix = as_input(X, name)
    float_type(matrix.dtype, name)
    if matrix.ndim not in (1, 2) or matrix.shape[-1] == 0:
        raise ValueError(f"{name} must be a vector or rows of vectors, not of shape {matrix.shape}")
    is_vector = matrix.ndim == 1
    if is_sparse(matrix):
        matrix = canonical(matrix)
    elif is_vector:
        matrix = matrix[None]
    return Rows(matrix, name, is_vector)


@dataclass(frozen=True, eq=False)
class Rows:
    """The rows of `matrix`, or a `subset` of them, scaled and normalised as they are read.

    Errors give a row's number in the whole matrix.
    """

    matrix: Matrix | Source
    name: str = "X"
    is_vector: bool = False  # the caller gave one vector, and expects one back
    scale: Array | None = None
    normalize: bool = False
    subset: Array | None = None

    def __len__(self) -> int:
        return int(self.matrix.shape[0] if self.subset is None else len(self.subset))

    @property
    def width(self) -> int:
        return int(self.matrix.shape[1])

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), self.width

    @property
    def in_memory(self) -> bool:
        """Whether the matrix is one array, which includes one that is mapped from a file."""
        return type(self.matrix) is np.ndarray or not isinstance(self.matrix, Source)

    @property
    def is_plain(self) -> bool:
        """Whether `matrix` itself holds just these rows, but for their type."""
        return self.in_memory and self.scale is None and not self.normalize and self.subset is None

    @property
    def sparse(self) -> bool:
        return is_sparse(self.matrix) if self.in_memory else self.matrix.sparse

    @property
    def dtype(self) -> np.dtype[Any]:
        """The type that blocks have by default: float32 or float64."""
        return float_type(self.matrix.dtype)

    @property
    def row_size(self) -> int:
        """The mean number of values stored for a row."""
        return int(self.matrix.size // max(1, self.matrix.shape[0]) or 1)

    @property
    def nbytes(self) -> int:
        """The size of the whole matrix in its own type."""
        X = self.matrix
        if is_sparse(X):
            return int(X.data.nbytes + X.indices.nbytes + X.indptr.nbytes)  # type: ignore[union-attr]
        index_bytes = np.dtype(np.int32).itemsize if self.sparse else 0
        return int(X.size * (X.dtype.itemsize + index_bytes))

    def select(self, rows: RowChoice) -> "Rows":
        if isinstance(rows, slice):
            rows = np.arange(*rows.indices(len(self)))
        return dataclasses.replace(self, subset=self._in_matrix(rows))

    def on(self, matrix: Matrix) -> "Rows":
        """Other rows, which are scaled and normalised as these are."""
        return Rows(matrix, self.name, False, self.scale, self.normalize)

    def normalized(self) -> "Rows":
        return dataclasses.replace(self, normalize=True)

    def spans(self, size: int = blocks.MEDIUM, result_width: int = 1) -> list[slice]:
        """Blocks of about `size` values, whose results of `result_width` a row are no larger."""
        step = blocks.rows_in_block(max(self.row_size, result_width), size)
        return blocks.spans(0, len(self), step)

    def dense_spans(self) -> list[slice]:
        """At least one block for the core, which takes a dense matrix in memory whole."""
        if (self.in_memory and not self.sparse and self.subset is None) or not len(self):
            return [slice(0, len(self))]
        return self.spans(blocks.LARGE, self.width)

    def stored(self, rows: RowChoice = ALL) -> Matrix:
        """A block as the matrix has it: in its own type, not scaled and not normalised."""
        rows = self._in_matrix(rows)
        if isinstance(rows, slice) and self.in_memory:
            count = self.matrix.shape[0]
            if rows.indices(count) == (0, count, 1):
                return self.matrix  # slicing would copy a sparse one
        return self.matrix[rows]

    def take(self, rows: RowChoice = ALL, dtype: DTypeLike | None = None) -> Matrix:
        """A block of floats. It may be a view of the matrix, so must not be written to."""
        block, dtype = self.stored(rows), np.dtype(dtype or self.dtype)
        if block.dtype == dtype and self.scale is None and not self.normalize:
            return block
        if isinstance(block, np.ndarray):
            return _core.preprocess(block, self.scale, self.normalize, dtype)
        scale = self.scale
        if scale is not None and len(scale) > 1:
            scale = scale[block.indices]
        values = _core.preprocess(block.data, scale, False, dtype)
        if self.normalize:
            _core.normalize_runs(values, block.indptr)
        return csr(values, block.indices, block.indptr, block.shape)

    def like(self, block: Matrix) -> Matrix:
        """`block` as dense or sparse, whichever these rows are."""
        if self.sparse:
            return as_csr(block)
        return block if isinstance(block, np.ndarray) else block.toarray()

    def for_core(self, span: slice = ALL, *, sparse: bool = False) -> Matrix:
        """A block as it is stored, made dense or sparse as the core's caller needs it."""
        block = self.stored(span)
        if sparse == self.sparse:
            return block
        block = Rows(block).take()
        return as_csr(block) if sparse else block.toarray()

    @contextmanager
    def numbered_from(self, first: int, what: str = "is too large for") -> Iterator[None]:
        """Restates the core's error about the block that starts at row `first`."""
        try:
            yield
        except NotFiniteError as error:
            raise self.fault(first + error.vector, what) from None

    def require_finite(self) -> None:
        for span in self.spans():
            block = self.take(span)
            if not np.isfinite(_values(block)).all():
                raise self.fault(span.start + _first_not_finite(block)[0])

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Restates the core's error about some block of these rows as one about the whole."""
        try:
            yield
        except NotFiniteError:
            self.require_finite()
            raise

    def require_measurable(self) -> None:
        """Refuses rows whose distances float64 could not give."""
        for span in self.spans():
            self.measurable_norms(self.take(span), span)

    def measurable_norms(self, block: Matrix, span: slice) -> Array:
        """The squared norms of `block`, which is `take(span)`, if its distances can be taken."""
        norms = squared_norms(block)
        if not (fits := norms < LARGEST_SQUARE).all():
            raise self.fault(span.start + int(fits.argmin()))
        if self.dtype == np.float64:  # the squares of narrower types always fit
            small = np.flatnonzero(norms < SMALLEST_SQUARE)
            if len(lost := small[block[small].nonzero()[0]]):
                raise ValueError(
                    f"{self._row(span.start + lost[0])} is so small that its squared distances "
                    f"vanish in float64: scale {self.name} up"
                )
        if self.matrix.dtype.kind in "iu" and self.matrix.dtype.itemsize == 8:
            self._require_exact_integers(span)
        return norms

    def fault(self, row: int, what: str = "is too large for") -> NotFiniteError:
        """The error for a row that is not finite itself, or gave a result that is not."""
        raw = Rows(self.stored(slice(row, row + 1))).take(dtype=np.float64)
        number = self._number(row)
        if np.isfinite(_values(raw)).all():
            message = f"{self._row(row)} {what} {self.dtype}: scale {self.name} down"
            return not_finite(message, "overflow", number)
        _, column = _first_not_finite(raw)
        cause = "NaN" if np.isnan(raw[0, column]) else "infinity"
        message = f"{self._row(row)} holds {cause}, in column {column}"
        return not_finite(message, cause, number, column)

    def _require_exact_integers(self, span: slice) -> None:
        block = self.stored(span)
        large = (_values(block) > LARGEST_EXACT_INTEGER) | (_values(block) < -LARGEST_EXACT_INTEGER)
        if large.any():
            row, column = _first_place(block, large)
            raise ValueError(
                f"{self._row(span.start + row)} holds {block[row, column]}, in column {column}. "
                "Past 2**53, float64 cannot tell whole numbers apart: subtract an offset first"
            )

    def _row(self, row: int) -> str:
        return f"row {self._number(row)} of {self.name}"

    def _number(self, row: int) -> int:
        return int(row if self.subset is None else self.subset[row])

    def _in_matrix(self, rows: Any) -> Any:
        return rows if self.subset is None else self.subset[rows]


def squared_norms(block: Matrix) -> Array:
    """Each row's squared length, as float64."""
    with np.errstate(over="ignore", invalid="ignore"):
        if not isinstance(block, np.ndarray):
            owners = np.repeat(np.arange(block.shape[0]), np.diff(block.indptr))
            squares = np.square(block.data, dtype=np.float64)
            return np.bincount(owners, squares, block.shape[0]).astype(np.float64)
        norms: Array = np.vecdot(block, block).astype(np.float64)
        if block.dtype == np.float32 and (extreme := (norms < 1e-30) | (norms > 1e30)).any():
            norms[extreme] = squared_norms(block[extreme].astype(np.float64))
        return norms


def _values(block: Matrix) -> Array:
    return np.asarray(block if isinstance(block, np.ndarray) else block.data)


def _first_not_finite(block: Matrix) -> tuple[int, int]:
    return _first_place(block, ~np.isfinite(_values(block)))


def _first_place(block: Matrix, chosen: Array) -> tuple[int, int]:
    """The row and column of the first of the block's values that is `chosen`."""
    first = int(chosen.argmax())
    if isinstance(block, np.ndarray):
        return divmod(first, int(block.shape[1]))
    return int(block.indptr.searchsorted(first, "right") - 1), int(block.indices[first])
