"""The tools' input, on its way to a map: rows in memory or on disk, dense or sparse."""

import dataclasses
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ._checks import repeats, some
from ._inputs import as_array, is_sparse
from .maps import Projection

Array: TypeAlias = NDArray[Any]
Matrix: TypeAlias = Any  # a 2-d ndarray, or a csr_array in canonical form

LARGEST_SQUARE = 1e290  # leaves room in float64 for the sums that distances take


@dataclass(frozen=True, eq=False)
class Rows:
    """Some rows of a matrix that may be on disk, scaled and normalised a block at a time."""

    matrix: Matrix
    scale: Array | None = None
    normalize: bool = False
    subset: Array | None = None
    name: str = "X"

    def __len__(self) -> int:
        return int(self.matrix.shape[0] if self.subset is None else len(self.subset))

    @property
    def width(self) -> int:
        return int(self.matrix.shape[1])

    @property
    def sparse(self) -> bool:
        return not isinstance(self.matrix, np.ndarray)

    @property
    def dtype(self) -> np.dtype[Any]:
        return _float_type(self.matrix.dtype)

    @property
    def row_size(self) -> int:
        """The mean number of values stored for a row."""
        return int(self.matrix.size // max(1, self.matrix.shape[0]) or 1)

    def select(self, rows: Array) -> "Rows":
        return dataclasses.replace(self, subset=self._in_matrix(rows))

    def spans(self, values: int = 2**21, most: int = 2**62, start: int = 0) -> list[slice]:
        """Consecutive blocks of about `values` values, and of at `most` that many rows."""
        return spans(start, len(self), min(most, values // self.row_size))

    def take(self, rows: slice | Array = slice(None), dtype: DTypeLike | None = None) -> Matrix:
        """A block of floats. It may be a view of the matrix, so must not be written to."""
        block = self.matrix[self._in_matrix(rows)].astype(dtype or self.dtype, copy=False)
        if self.scale is not None:
            scale = self.scale[block.indices] if self.sparse and self.scale.ndim else self.scale
            with np.errstate(over="ignore", invalid="ignore"):  # shows as a row that is not finite
                block = _with_values(block, _values(block) * scale.astype(block.dtype))
        if self.normalize:
            lengths = np.sqrt(self.finite_norms(block, rows)).astype(block.dtype)
            lengths[lengths == 0] = 1
            lengths = np.repeat(lengths, np.diff(block.indptr)) if self.sparse else lengths[:, None]
            block = _with_values(block, _values(block) / lengths)
        return block

    def finite_norms(self, block: Matrix, rows: slice | Array) -> Array:
        """The squared norms of `block`, which came from `rows`. A bad row is refused by number."""
        norms = squared_norms(block)
        if not (finite := norms < LARGEST_SQUARE).all():
            row = np.arange(self.matrix.shape[0])[self._in_matrix(rows)][np.argmin(finite)]
            raise ValueError(f"row {row} of {self.name} holds NaN, infinity or too large a value")
        return norms

    def require_finite(self) -> None:
        for span in self.spans():
            self.finite_norms(self.take(span), span)

    def project(self, p: Projection, dtype: DTypeLike | None = None) -> Array:
        """The projections of all rows, rounded to `dtype`."""
        Y = np.empty((len(self), p.n_components), dtype or self.dtype)
        for span in self.spans(2**24, most=2**24 // p.n_components):
            block = self.take(span)
            try:
                with np.errstate(over="raise"):
                    Y[span] = p.transform(block)
            except FloatingPointError as error:
                raise ValueError(f"the projections of {self.name} overflow {Y.dtype}") from error
            except ValueError:
                self.finite_norms(block, span)  # the map numbers rows from the block's start
                raise
        return Y

    def _in_matrix(self, rows: Any) -> Any:
        return rows if self.subset is None else self.subset[rows]


def spans(start: int, stop: int, step: int) -> list[slice]:
    step = max(1, step)
    return [slice(first, min(first + step, stop)) for first in range(start, stop, step)]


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


def one_hots(features: Any, width: int, dtype: DTypeLike = np.float64) -> Matrix:
    count = len(features)
    parts = np.ones(count, dtype), np.asarray(features, np.int64), np.arange(count + 1)
    return _csr(parts, shape=(count, width))


def column_names(X: Any) -> list[str] | None:
    return [str(label) for label in X.columns] if hasattr(X, "columns") else None


def as_matrix(X: Any, name: str) -> Matrix:
    """X as rows of numbers, without a copy where it already is. One vector is one row."""
    matrix: Any = X if is_sparse(X) else as_array(X)
    if not is_numeric(matrix.dtype):
        raise TypeError(f"{name} must hold real numbers of up to 64 bits, not {matrix.dtype}")
    if matrix.ndim not in (1, 2) or matrix.shape[-1] == 0:
        raise ValueError(f"{name} must be a vector or rows of vectors, not of shape {matrix.shape}")
    matrix = matrix.reshape(1, -1) if matrix.ndim == 1 else matrix
    return _canonical(matrix) if is_sparse(matrix) else matrix


def _csr(parts: Any, shape: Any = None) -> Matrix:
    # Not at the top: on dense data, importing SciPy would take most of a short command's time.
    from scipy.sparse import csr_array

    return csr_array(parts, shape=shape)


def _canonical(X: Any) -> Matrix:
    if X.format in ("csr", "csc"):
        X = _csr(X) if X.format == "csr" else _csr(X.T).T
        X.check_format(full_check=True)  # SciPy's loops trust the indices
        if X.format == "csr" and X.has_canonical_format:
            return X
    X = X.tocoo()
    return _csr((X.data.astype(_float_type(X.dtype)), X.coords), shape=X.shape)


def by_name(X: Any, names: tuple[str, ...], name: str) -> Any:
    if hasattr(X, "columns"):
        labels = list(X.columns)
    elif hasattr(X, "iloc"):  # one row of a DataFrame
        labels = list(X.index)
    else:
        return X
    label_of = {str(label): label for label in labels}
    if missing := [feature for feature in names if feature not in label_of]:
        raise ValueError(f"{name} lacks the columns {some(missing)}")
    if repeated := sorted(set(repeats(map(str, labels))).intersection(names)):
        raise ValueError(f"{name} repeats the columns {some(repeated)}")
    chosen = X[[label_of[feature] for feature in names]]
    return chosen if hasattr(X, "columns") else chosen.infer_objects()


def is_numeric(dtype: Any) -> bool:
    if not isinstance(dtype, np.dtype):
        return False
    return (dtype.kind in "biuf" and dtype.itemsize <= 8) or dtype.name == "bfloat16"


def _float_type(dtype: np.dtype[Any]) -> np.dtype[Any]:
    return np.result_type(dtype, np.float32) if dtype.kind in "biuf" else np.dtype(np.float32)


def _values(block: Matrix) -> Any:
    return block if isinstance(block, np.ndarray) else block.data


def _with_values(block: Matrix, values: Array) -> Matrix:
    if isinstance(block, np.ndarray):
        return values
    return _csr((values, block.indices, block.indptr), shape=block.shape)
