"""Reads Matrix Market."""

import io
import warnings
from pathlib import Path

import numpy as np
from scipy.io import mminfo, mmread

from ..reading import Reading
from ..table import MatrixTable, Table
from .text import opened

# Every row takes memory, even if it is empty. Past this many, most rows must have an entry.
MOST_EMPTY_ROWS = 2**24


def read(path: Path, reading: Reading) -> Table:
    reading.refuse_columns()
    with opened(path) as file:
        text = file.read() + b"\n"  # SciPy's reader crashes on some last lines that lack this
    _check(text)
    return MatrixTable(path, mmread(io.BytesIO(text), spmatrix=False))


def _check(text: bytes) -> None:
    """SciPy's reader takes 3,5 for 3 and 1e3 for 1, and crashes on a NUL or an impossible shape."""
    rows, columns, entries, layout, field, symmetry = mminfo(io.BytesIO(text))
    if not (rows and columns) or (symmetry != "general" and rows != columns):
        raise ValueError(f"a {symmetry} matrix of {rows} x {columns} holds no vectors")
    if field == "complex":
        raise ValueError("the values are complex, but must be real")
    if rows - 2 * entries > MOST_EMPTY_ROWS:
        raise ValueError(
            f"the header gives {rows:,} rows for {entries:,} entries, "
            f"but at most {MOST_EMPTY_ROWS:,} rows may be empty"
        )
    if layout == "array" and symmetry != "general":
        entries = rows * (rows + (-1 if symmetry == "skew-symmetric" else 1)) // 2
    value = [] if field == "pattern" else ["f8" if field in ("real", "double") else "i8"]
    entry = np.dtype([("", kind) for kind in ["i8", "i8"] * (layout == "coordinate") + value])
    lines = (line for line in io.BytesIO(text) if line.strip()[:1] not in (b"", b"%"))
    next(lines)  # the sizes
    with warnings.catch_warnings(action="ignore"):  # about a file without entries
        # Before 2.3, NumPy only warns when it reads an integer by way of a float.
        warnings.simplefilter("error", DeprecationWarning)
        found = len(np.loadtxt(lines, entry, comments=None, ndmin=1))
    if found != entries:
        raise ValueError(f"there are {found} entries, but the header promises {entries}")
