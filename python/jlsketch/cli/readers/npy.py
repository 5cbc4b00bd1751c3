"""Reads .npy through a memory map, which cannot unpickle."""

from pathlib import Path

from numpy.lib.format import open_memmap

from . import Reading
from .columns import refuse_column_options
from .vectors import MatrixVectors, Vectors


def read(path: Path, reading: Reading) -> Vectors:
    refuse_column_options(reading)
    try:
        array = open_memmap(path, "r")
    except ValueError as error:
        raise ValueError(f"not a complete .npy file of plain numbers ({error})") from error
    return MatrixVectors(path, array)
