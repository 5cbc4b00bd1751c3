"""Reads .fvecs and .bvecs: each row is its length as int32, then float32 or uint8 values."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ...data import Array, Matrix
from .columns import refuse_column_options
from .reading import Reading
from .vectors import Block, MatrixVectors, Vectors, blamed_on


def read(path: Path, reading: Reading, notes: list[str]) -> Vectors:
    refuse_column_options(reading)
    dtype = np.dtype("<f4" if reading.format == "fvecs" else "u1")
    data = np.memmap(path, np.uint8, "r")
    width = int.from_bytes(data[:4].tobytes(), "little", signed=True)
    row_bytes = 4 + width * dtype.itemsize
    if width < 1 or row_bytes > len(data):
        raise ValueError(f"row 0 claims {width} values, in a file of {len(data)} bytes")
    rows, spare = divmod(len(data), row_bytes)
    records = data[: rows * row_bytes].reshape(rows, row_bytes)
    vectors = _Records(path, records[:, 4:].view(dtype), records[:, :4].view("<i4")[:, 0])
    if spare:
        vectors.check_lengths(0, rows)
        raise ValueError(f"row {rows} is cut short: it has {spare} of {row_bytes} bytes")
    return vectors


class _Records(MatrixVectors):
    """Checks the rows' lengths as they are used, so that the file is read only once."""

    def __init__(self, path: Path, values: Array, lengths: Array) -> None:
        super().__init__(path, values)
        self._lengths = lengths

    def check_lengths(self, start: int, count: int) -> None:
        if (odd := self._lengths[start : start + count] != self.width).any():
            row = start + odd.argmax()
            raise ValueError(f"row {row} has {self._lengths[row]} values, not {self.width}")

    def blocks(self, n_components: int = 1) -> Iterator[Block]:
        with blamed_on(self.path):
            for block in super().blocks(n_components):
                self.check_lengths(block.start, len(block.values))
                yield block

    def _matrix(self) -> Matrix:
        with blamed_on(self.path):
            self.check_lengths(0, self.n_rows)
        return super()._matrix()
