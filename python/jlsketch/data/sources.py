"""Matrices that are not one array in memory, and so are read a block at a time."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from .blocks import rows_in_block, spans
from .sparse import stack_rows
from .types import Array, Matrix, RowChoice


class Source(ABC):
    shape: tuple[int, int]
    dtype: np.dtype[Any]
    sparse = False
    ndim = 2

    @abstractmethod
    def __getitem__(self, rows: RowChoice) -> Matrix: ...

    @property
    def size(self) -> int:
        """The values stored, as a SciPy sparse array counts them."""
        return self.shape[0] * self.shape[1]

    def row_blocks(self) -> Iterator[tuple[slice, Matrix]]:
        # A table costs some microseconds a column for each block, so a block needs many rows.
        for rows in spans(0, self.shape[0], max(1024, rows_in_block(self.shape[1]))):
            yield rows, self[rows]

    def column_blocks(self) -> Iterator[tuple[slice, Matrix]]:
        """Whole columns, which a source that is stored by rows can only give all at once."""
        yield slice(0, self.shape[1]), self[:]


class Indexable(Source):
    """Any object with a shape, a dtype and NumPy's indexing, such as a Zarr or HDF5 array."""

    def __init__(self, array: Any) -> None:
        self._array = array
        self.shape, self.dtype = (int(array.shape[0]), int(array.shape[1])), array.dtype

    def __getitem__(self, rows: RowChoice) -> Array:
        if isinstance(rows, slice):
            return np.asarray(self._array[rows])
        if not len(rows):
            return self[:0]
        rising, places = np.unique(rows, return_inverse=True)  # HDF5 takes no other order
        return np.asarray(self._array[rising])[places]


class Chunked(Source):
    """Chunks of rows, one below the other."""

    def __init__(self, lengths: Sequence[int], width: int, dtype: np.dtype[Any]) -> None:
        self._starts = np.cumsum([0, *lengths])
        self.shape, self.dtype = (int(self._starts[-1]), width), dtype

    @abstractmethod
    def _chunk(self, number: int) -> Matrix: ...

    def __getitem__(self, rows: RowChoice) -> Matrix:
        if isinstance(rows, slice):
            first, stop, _ = rows.indices(self.shape[0])
            parts = [
                self._chunk(number)[max(0, first - start) : stop - start]
                for number, start in self._chunks_of(np.arange(first, stop))
            ]
            return self._stacked(parts)
        rising, places = np.unique(rows, return_inverse=True)
        cuts = rising.searchsorted(self._starts)
        parts = [
            self._chunk(number)[rising[cuts[number] : cuts[number + 1]] - start]
            for number, start in self._chunks_of(rising)
        ]
        return self._stacked(parts)[places]

    def _chunks_of(self, rows: Array) -> list[tuple[int, int]]:
        """The number and first row of each chunk that holds any of these rising rows."""
        numbers = np.flatnonzero(np.diff(rows.searchsorted(self._starts)))
        return list(zip(numbers.tolist(), self._starts[numbers].tolist(), strict=True))

    def _stacked(self, parts: list[Matrix]) -> Matrix:
        if len(parts) == 1:
            return parts[0]
        empty = np.empty((0, self.shape[1]), self.dtype)
        return stack_rows([empty, *parts]) if self.sparse else np.concatenate([empty, *parts])


class Stacked(Chunked):
    """Arrays in memory, one below the other."""

    def __init__(self, arrays: Sequence[Array]) -> None:
        dtype = np.result_type(*{array.dtype for array in arrays})
        super().__init__([len(array) for array in arrays], arrays[0].shape[1], dtype)
        self._arrays = arrays

    def _chunk(self, number: int) -> Array:
        return self._arrays[number].astype(self.dtype, copy=False)
