"""Reads .npz: a SciPy sparse matrix, or one dense matrix beside arrays of labels."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import scipy.sparse as sp
from numpy.lib.npyio import NpzFile

from ..display import listed, note
from . import Reading
from .columns import refuse_column_options
from .vectors import MatrixVectors, Vectors


def read(path: Path, reading: Reading) -> Vectors:
    with path.open("rb") as file, NpzFile(file, allow_pickle=False) as archive:
        if {"format", "shape", "data"} <= set(archive):
            refuse_column_options(reading)
            matrix = sp.load_npz(path)
            if hasattr(matrix, "check_format"):  # SciPy's conversions trust the indices
                matrix.check_format(full_check=True)
            return MatrixVectors(path, matrix)
        arrays = dict(_arrays(archive, needed=reading.columns or list(archive)))
    chosen = reading.columns or [name for name, array in arrays.items() if array.ndim == 2]
    if len(chosen) != 1 or chosen[0] not in arrays:
        raise ValueError(f"choose one array with --column, among {listed(list(arrays))}")
    matrix = arrays.pop(chosen[0])
    rows = matrix.shape[:-1]
    return MatrixVectors(path, matrix, {k: v for k, v in arrays.items() if rows == v.shape != ()})


def _arrays(archive: Any, needed: Sequence[str]) -> Iterator[tuple[str, Any]]:
    for name in archive:
        try:
            array = archive[name]
            yield name, array.astype(array.dtype.newbyteorder("="), copy=False)
        except (ValueError, AttributeError) as error:
            fault = f"{name!r} is not an array of plain numbers or text"
            if name in needed:
                raise ValueError(f"{fault} ({error}); --column can choose another") from error
            note(f"{fault}, so it is left out")
