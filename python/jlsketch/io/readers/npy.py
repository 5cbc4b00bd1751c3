"""Reads .npy through a memory map, which cannot unpickle."""

from pathlib import Path

from numpy.lib.format import open_memmap

from .columns import refuse_column_options
from .reading import Reading
from .vectors import MatrixVectors, Vectors


def read(path: Path, reading: Reading, notes: list[str]) -> Vectors:
    refuse_column_options(reading)
    try:
        array = open_memmap(path, "r")
    except ValueError as error:
        raise ValueError(f"not a complete .npy file of plain numbers ({error})") from error
    return MatrixVectors(path, array)
