"""What every reader returns."""

import gzip
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from ..._support.checks import some
from ...data import Matrix, as_rows, blocks
from ...data.errors import NotFiniteError, renumbered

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
    notes: tuple[str, ...] = ()  # what the reader decided, for the user to see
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
        with self.numbered_from(0):
            as_rows(matrix).require_finite()
        return matrix

    def label(self, name: str | None) -> Any:
        if name is not None and name not in self.label_names:
            known = some(self.label_names) or "none"
            raise ValueError(f"{self.path} has no label {name!r}; it has {known}")
        return None if name is None else self._label(name)

    @contextmanager
    def numbered_from(self, start: int) -> Iterator[None]:
        """Restates an error about the rows from `start` on in the file's own terms."""
        try:
            yield
        except NotFiniteError as error:
            row = start + error.vector
            if error.cause == "overflow":
                raise ValueError(f"{self.path}: {renumbered(error, row, 0)}") from error
            column = self.names[error.position] if self.names else error.position
            raise ValueError(
                f"{self.path}: row {row}, column {column} is {error.cause}, not a finite number"
            ) from error


class MatrixVectors(Vectors):
    """Rows that are in memory, or mapped into it."""

    def __init__(
        self,
        path: Path,
        matrix: Any,
        labels: Mapping[str, Any] | None = None,
        names: Sequence[str] | None = None,
    ) -> None:
        rows = as_rows(matrix, "the array")
        self.path, self._labels = path, labels or {}
        self._values: Matrix = rows.matrix
        self.n_rows, self.width = rows.shape
        self.label_names, self.names = list(self._labels), tuple(names) if names else None
        self.sparse = rows.sparse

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
    # Even narrow rows may have bulky labels. Two blocks are alive at once: one read, one written.
    return blocks.rows_in_block(max(64, row_size), blocks.LARGE // 2)
