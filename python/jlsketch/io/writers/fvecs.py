"""Writes .fvecs: each row is its length as int32, then its values as float32."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ...data import Array
from ...maps import Projection
from ..readers.vectors import Block, Vectors
from .raw import append_all, labels_left_out


def write(path: Path, blocks: Iterator[Block], source: Vectors, p: Projection) -> list[str]:
    with path.open("wb") as file:
        append_all(file, map(_records, blocks))
    return labels_left_out(source)


def _records(block: Block) -> Array:
    rows, width = block.values.shape
    records = np.empty((rows, 1 + width), "<f4")
    try:
        with np.errstate(over="raise"):
            records[:, 1:] = block.values
    except FloatingPointError:
        row = block.start + np.abs(block.values).max(axis=1).argmax()
        raise ValueError(f"row {row} overflows the float32 of .fvecs: write .npy") from None
    records.view("<i4")[:, 0] = width
    return records
