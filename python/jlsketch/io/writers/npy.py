"""Writes .npy."""

import itertools
from collections.abc import Iterator
from pathlib import Path

from numpy.lib import format as npy

from ...maps import Projection
from ..readers.vectors import Block, Vectors
from .raw import append_all, labels_left_out


def write(path: Path, blocks: Iterator[Block], source: Vectors, p: Projection) -> list[str]:
    arrays = (block.values for block in blocks)
    first = next(arrays)
    header = npy.header_data_from_array_1_0(first) | {"shape": (source.n_rows, p.n_components)}
    # Not through a memory map, for which a full disk is a crash, not an error.
    with path.open("wb") as file:
        npy.write_array_header_1_0(file, header)
        append_all(file, itertools.chain([first], arrays))
    return labels_left_out(source)
