"""Writes .npy."""

import itertools
from collections.abc import Iterator
from pathlib import Path

from numpy.lib import format as npy

from ..table import Block
from .raw import append_all


def write(path: Path, blocks: Iterator[Block], column: str, spec: str) -> int:
    arrays = (block.vectors for block in blocks)
    first = next(arrays)
    header = npy.header_data_from_array_1_0(first) | {"fortran_order": False}
    # Not through a memory map, for which a full disk is a crash, not an error.
    with path.open("wb") as file:
        npy.write_array_header_1_0(file, header)
        rows = append_all(file, itertools.chain([first], arrays))
        # NumPy pads a header so that the number of rows can grow.
        file.seek(0)
        npy.write_array_header_1_0(file, header | {"shape": (rows, first.shape[1])})
    return rows
