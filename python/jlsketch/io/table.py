"""What every reader returns."""

import functools
import itertools
import tempfile
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from .._support.checks import some
from ..data import Array, Matrix, Rows, as_rows, blocks
from ..data.errors import NotFiniteError, renumbered
from ..data.sparse import stack_rows
from ..data.tables import NamedRows
from .faults import FileError, blamed_on
from .labels import joined

SPEC_KEY = b"jlsketch.spec"
# Decoded vectors beyond this many bytes are kept on disk.
MOST_IN_MEMORY = 2**25

Part: TypeAlias = tuple[Matrix, Mapping[str, Any]]  # some rows' vectors and labels


class Block(NamedTuple):
    """Consecutive rows. Each label is a NumPy or an Arrow array."""

    start: int
    vectors: Matrix
    labels: Mapping[str, Any]
    file: "Table"
    start_in_file: int

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Restates an error about these rows' numbers in their file's own terms."""
        try:
            yield
        except NotFiniteError as error:
            file, row = self.file, self.start_in_file + error.vector
            if error.cause == "overflow":
                raise FileError(f"{file.source}: {renumbered(error, row, 0)}") from error
            column = repr(file.feature_names[error.position]) if file.feature_names else None
            raise FileError(
                f"{file.source}: row {row}, column {column or error.position} is {error.cause}, "
                "not a finite number"
            ) from error

    def require_finite(self) -> None:
        with self.blamed():
            Rows(self.vectors).require_finite()


class Table(NamedRows):
    """The rows of a file or of shards, with their ids and labels. Every tool takes one as X.

    Attributes
    ----------
    vectors
        A NumPy array, or a SciPy CSR array. A large one is mapped from a file, not held in memory.
    labels
        Each other column by name, as an array. It is read when it is asked for.
    feature_names
        The names of the vectors' columns, if they have any.
    notes
        What the reader decided.
    """

    source: str
    width: int
    dtype: np.dtype[Any]
    sparse = False
    known_rows: int | None = None  # None where only reading the whole file tells
    label_names: Sequence[str] = ()
    column = "embedding"  # what Parquet output calls the vectors
    spec: str | None = None  # of the map that wrote the file
    # The options that make another shard's columns mean what this one's do.
    alike: Mapping[str, Any] = {}

    def __init__(self, path: Path | str) -> None:
        self.source, self.notes = str(path), list[str]()
        self.paths = [Path(path)]
        # The blocks pass through this while `vectors` decodes them, as for a progress bar.
        self.watch: Callable[[Iterator[Block]], Iterator[Block]] = iter

    @abstractmethod
    def _parts(self, labels: Sequence[str]) -> Iterable[Part]:
        """All rows in order, a few megabytes at a time."""

    def _blocks(self, labels: Sequence[str]) -> Iterator[Block]:
        start = 0
        with blamed_on(self.source):
            for vectors, found in self._parts(labels):
                yield Block(start, vectors, found, self, start)
                start += vectors.shape[0]
            if self.known_rows not in (None, start):
                raise ValueError(f"there are {start} rows, but the file says {self.known_rows}")

    def blocks(self, labels: Sequence[str] | None = None, result_width: int = 1) -> Iterator[Block]:
        """Streams the rows with these labels, by default all, and keeps nothing.

        A block has so few rows that `result_width` values for each are still small.
        """
        step = block_rows(result_width)
        for block in self._blocks(self.label_names if labels is None else self._known(labels)):
            count = block.vectors.shape[0]
            for rows in blocks.spans(0, count, step):
                yield Block(
                    block.start + rows.start,
                    block.vectors if count <= step else block.vectors[rows],
                    {name: values[rows] for name, values in block.labels.items()},
                    block.file,
                    block.start_in_file + rows.start,
                )

    @functools.cached_property
    def vectors(self) -> Matrix:
        return self._load()

    def _load(self) -> Matrix:
        found = map(_finite_vectors, self.watch(self._blocks(())))
        if self.sparse:
            return stack_rows(list(found))
        return _gathered(found, self.width, self.dtype)

    def require_finite(self) -> None:
        """Decoded vectors are checked as they are read, but mapped ones only here."""
        self.vectors  # noqa: B018

    @functools.cached_property
    def labels(self) -> Mapping[str, Array]:
        return _Labels(self)

    def label_parts(self, name: str) -> Iterable[Any]:
        return (block.labels[name] for block in self._blocks([name]))

    def label(self, name: str | None) -> Array | None:
        return None if name is None else self.labels[self._known([name])[0]]

    def _known(self, labels: Sequence[str]) -> Sequence[str]:
        if unknown := [name for name in labels if name not in self.label_names]:
            known = some(self.label_names) or "none"
            raise ValueError(f"{self.source} has no label {some(unknown)}; it has {known}")
        return labels

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), self.width

    def __len__(self) -> int:
        return int(self.vectors.shape[0]) if self.known_rows is None else self.known_rows

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        if self.sparse:
            raise TypeError(f"the vectors of {self.source} are sparse: use the table's .vectors")
        return np.array(self.vectors, dtype, copy=copy)

    def __repr__(self) -> str:
        rows = "" if self.known_rows is None else f"{self.known_rows:,} rows, "
        labels = f", labels {some(self.label_names)}" if self.label_names else ""
        return f"<Table {self.source!r}: {rows}{self.width:,} features{labels}>"


class MatrixTable(Table):
    """Rows that are in memory or mapped into it, or that their library gives by slices."""

    def __init__(self, path: Path, matrix: Any, labels: Mapping[str, Any] | None = None) -> None:
        super().__init__(path)
        self._rows, self._labels = as_rows(matrix, "the array"), labels or {}
        self.known_rows, self.width = self._rows.shape
        self.dtype, self.sparse = self._rows.matrix.dtype, self._rows.sparse
        self.label_names = list(self._labels)

    def _load(self) -> Matrix:
        return self._rows.matrix if self._rows.in_memory else super()._load()

    def _parts(self, labels: Sequence[str]) -> Iterator[Part]:
        for rows in blocks.spans(0, len(self._rows), block_rows(self._rows.row_size)):
            yield self._rows.stored(rows), {name: self._labels[name][rows] for name in labels}

    def require_finite(self) -> None:
        for block in self._blocks(()) if self._rows.in_memory else ():
            block.require_finite()
        super().require_finite()

    def label_parts(self, name: str) -> Iterable[Any]:
        with blamed_on(self.source):
            return [self._labels[name][: len(self)]]


class _Labels(Mapping[str, Array]):
    def __init__(self, table: Table) -> None:
        self._table, self._read = table, dict[str, Array]()

    def __getitem__(self, name: str) -> Array:
        if name not in self:
            raise KeyError(name)
        if name not in self._read:
            self._read[name] = joined(name, list(self._table.label_parts(name)))
        return self._read[name]

    def __contains__(self, name: object) -> bool:
        return name in self._table.label_names

    def __iter__(self) -> Iterator[str]:
        return iter(self._table.label_names)

    def __len__(self) -> int:
        return len(self._table.label_names)

    def __repr__(self) -> str:
        return f"<labels {some(list(self)) or 'none'}>"


def block_rows(row_size: int) -> int:
    # Even narrow rows may have bulky labels. Two blocks are alive at once: one read, one written.
    return blocks.rows_in_block(max(64, row_size), blocks.LARGE // 2)


def _finite_vectors(block: Block) -> Matrix:
    block.require_finite()
    return block.vectors


def _gathered(parts: Iterator[Array], width: int, dtype: np.dtype[Any]) -> Array:
    """One matrix. A large one goes to a file without a name, which the system removes."""
    first, size = [np.empty((0, width), dtype)], 0
    for part in parts:
        first.append(part)
        if (size := size + part.nbytes) > MOST_IN_MEMORY:
            break
    else:
        return np.concatenate(first, dtype=dtype)
    try:
        with tempfile.TemporaryFile() as file:
            for part in itertools.chain(first, parts):
                file.write(np.ascontiguousarray(part, dtype).view(np.uint8).data)
            file.flush()
            return np.asarray(np.memmap(file, dtype, "r")).reshape(-1, width)
    except OSError as error:
        raise OSError(
            f"cannot keep the decoded vectors in {tempfile.gettempdir()} ({error}): "
            "set TMPDIR to a folder with room for them"
        ) from error
