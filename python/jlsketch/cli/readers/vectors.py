"""What every reader returns."""

import gzip
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..._inputs import is_sparse
from ..._rows import Matrix, as_matrix
from ..display import listed

BLOCK_VALUES = 2**22
SPEC_KEY = b"jlsketch.spec"


@contextmanager
def blamed_on(path: Path) -> Iterator[None]:
    """Names the file. Each library has exception types of its own for a damaged one."""
    try:
        yield
    except Exception as error:
        raise ValueError(f"{path}: {str(error) or type(error).__name__}") from error


def opened(path: Path, mode: str, **options: Any) -> Any:
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    return opener(path, mode, **options)


class Block(NamedTuple):
    start: int
    values: Matrix
    labels: Mapping[str, Any]


class Vectors:
    """The rows of a file, with their ids and labels. `names` are those of the features."""

    path: Path
    n_rows: int
    width: int
    label_names: list[str]
    names: tuple[str, ...] | None = None
    sparse = False
    column = "embedding"  # what Parquet output calls the vectors
    spec: str | None = None  # of the map that wrote the file

    def blocks(self, n_components: int = 1) -> Iterator[Block]:
        """Rows in order, few enough at a time that they and their projections stay small."""
        raise NotImplementedError

    def _matrix(self) -> Matrix:
        raise NotImplementedError

    def _label(self, name: str) -> Any:
        raise NotImplementedError

    def whole(self) -> Matrix:
        """All rows, still on disk where the format allows it."""
        matrix = self._matrix()
        for start in range(0, self.n_rows, step := block_rows(matrix.size // self.n_rows)):
            self.require_finite(Block(start, matrix[start : start + step], {}))
        return matrix

    def label(self, name: str | None) -> Any:
        if name is not None and name not in self.label_names:
            known = listed(self.label_names) or "none"
            raise ValueError(f"{self.path} has no label {name!r}; it has {known}")
        return None if name is None else self._label(name)

    def require_finite(self, block: Block) -> None:
        values = block.values.data if self.sparse else block.values
        if (finite := np.isfinite(values)).all():
            return
        first = np.unravel_index(np.argmin(finite), finite.shape)
        row, column = (
            [axis[first] for axis in block.values.tocoo().coords] if self.sparse else first
        )
        where = f"row {block.start + row}, column {self.names[column] if self.names else column}"
        raise ValueError(f"{self.path}: {where} is {values[first]}, not a finite number")


class MatrixVectors(Vectors):
    """Rows that are in memory, or mapped into it."""

    def __init__(
        self,
        path: Path,
        matrix: Any,
        labels: Mapping[str, Any] | None = None,
        names: Sequence[str] | None = None,
    ) -> None:
        self.path, self._values, self._labels = path, as_matrix(matrix, "the array"), labels or {}
        self.n_rows, self.width = map(int, self._values.shape)
        self.label_names, self.names = list(self._labels), tuple(names) if names else None
        self.sparse = is_sparse(matrix)

    def blocks(self, n_components: int = 1) -> Iterator[Block]:
        step = block_rows(max(self._values.size // self.n_rows, n_components))
        for start in range(0, self.n_rows, step):
            rows = slice(start, start + step)
            labels = {name: values[rows] for name, values in self._labels.items()}
            yield Block(start, self._values[rows], labels)

    def _matrix(self) -> Matrix:
        return self._values

    def _label(self, name: str) -> Any:
        return self._labels[name]


def block_rows(row_size: int) -> int:
    return max(1, BLOCK_VALUES // max(64, row_size))  # even narrow rows may have bulky labels
