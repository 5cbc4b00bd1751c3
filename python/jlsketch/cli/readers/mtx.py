"""Reads Matrix Market."""

from pathlib import Path

from scipy.io import mmread

from . import Reading
from .columns import refuse_column_options
from .vectors import MatrixVectors, Vectors


def read(path: Path, reading: Reading) -> Vectors:
    refuse_column_options(reading)
    return MatrixVectors(path, mmread(path, spmatrix=False))
