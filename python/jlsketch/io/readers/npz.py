"""Reads .npz: a SciPy sparse matrix, or one dense matrix beside arrays of labels."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import scipy.sparse as sp
from numpy.lib.npyio import NpzFile

from ..._support.checks import some
from .columns import refuse_column_options
from .reading import Reading
from .vectors import MatrixVectors, Vectors


def read(path: Path, reading: Reading, notes: list[str]) -> Vectors:
    with path.open("rb") as file, NpzFile(file, allow_pickle=False) as archive:
        if {"format", "shape", "data"} <= set(archive):
            refuse_column_options(reading)
            return MatrixVectors(path, sp.load_npz(path))
        arrays = dict(_arrays(archive, reading.columns or list(archive), notes))
    chosen = reading.columns or [name for name, array in arrays.items() if array.ndim == 2]
    if len(chosen) != 1 or chosen[0] not in arrays:
        raise ValueError(f"choose one array with --column, among {some(list(arrays))}")
    matrix = arrays.pop(chosen[0])
    rows = matrix.shape[:-1]
    return MatrixVectors(path, matrix, {k: v for k, v in arrays.items() if rows == v.shape != ()})


def _arrays(archive: Any, needed: Sequence[str], notes: list[str]) -> Iterator[tuple[str, Any]]:
    for name in archive:
        try:
            array = archive[name]
            yield name, array.astype(array.dtype.newbyteorder("="), copy=False)
        except (ValueError, AttributeError) as error:
            fault = f"{name!r} is not an array of plain numbers or text"
            if name in needed:
                raise ValueError(f"{fault} ({error}); --column can choose another") from error
            notes.append(f"{fault}, so it is left out")
