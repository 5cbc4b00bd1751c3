"""Formats that hold one plain matrix, which is mapped into memory where it lies."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from numpy.lib.format import open_memmap

from ...data import Array, Matrix
from ..faults import blamed_on
from ..reading import Reading
from ..table import MatrixTable, Part, Table

_TYPES = {
    **dict.fromkeys(["fvecs", "fbin"], "<f4"),
    **dict.fromkeys(["bvecs", "u8bin"], "u1"),
    **dict.fromkeys(["ivecs", "ibin"], "<i4"),
    "f16bin": "<f2",
    "i8bin": "i1",
}


def read_npy(path: Path, reading: Reading) -> Table:
    """A memory map cannot unpickle."""
    reading.refuse_columns()
    try:
        array = open_memmap(path, "r")
    except ValueError as error:
        raise ValueError(f"not a complete .npy file of plain numbers ({error})") from error
    return MatrixTable(path, array)


def read_bin(path: Path, reading: Reading) -> Table:
    """big-ann's files: the numbers of rows and columns as uint32, and then the values."""
    reading.refuse_columns()
    data, dtype = np.memmap(path, np.uint8, "r"), np.dtype(_TYPES[str(reading.format)])
    rows, width = (int.from_bytes(data[at : at + 4].tobytes(), "little") for at in (0, 4))
    if len(data) != (size := 8 + rows * width * dtype.itemsize):
        raise ValueError(
            f"the header says {rows:,} x {width:,} values of {dtype.name}, which take {size:,} "
            f"bytes, but the file has {len(data):,}"
        )
    return MatrixTable(path, data[8:].view(dtype).reshape(rows, width))


def read_vecs(path: Path, reading: Reading) -> Table:
    """TEXMEX's files: each row is its length as int32, and then its values."""
    reading.refuse_columns()
    data, dtype = np.memmap(path, np.uint8, "r"), np.dtype(_TYPES[str(reading.format)])
    width = int.from_bytes(data[:4].tobytes(), "little", signed=True)
    row_bytes = 4 + width * dtype.itemsize
    if width < 1 or row_bytes > len(data):
        raise ValueError(f"row 0 claims {width} values, in a file of {len(data)} bytes")
    rows, spare = divmod(len(data), row_bytes)
    records = data[: rows * row_bytes].reshape(rows, row_bytes)
    table = _Records(path, records[:, 4:].view(dtype), records[:, :4].view("<i4")[:, 0])
    if spare:
        table.check_lengths(0, rows)
        raise ValueError(f"row {rows} is cut short: it has {spare} of {row_bytes} bytes")
    return table


class _Records(MatrixTable):
    """Checks the rows' lengths as they are used, so that streaming reads the file only once."""

    def __init__(self, path: Path, values: Array, lengths: Array) -> None:
        super().__init__(path, values)
        self._lengths = lengths

    def check_lengths(self, start: int, count: int) -> None:
        if (odd := self._lengths[start : start + count] != self.width).any():
            row = start + odd.argmax()
            raise ValueError(f"row {row} has {self._lengths[row]} values, not {self.width}")

    def _parts(self, labels: Sequence[str]) -> Iterator[Part]:
        start = 0
        for vectors, found in super()._parts(labels):
            self.check_lengths(start, len(vectors))
            yield vectors, found
            start += len(vectors)

    def _load(self) -> Matrix:
        with blamed_on(self.source):
            self.check_lengths(0, len(self))
        return super()._load()
