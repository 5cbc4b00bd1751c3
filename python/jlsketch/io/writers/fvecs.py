"""Writes .fvecs: each row is its length as int32, then its values as float32."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ...data import Array
from ..table import Block
from .raw import append_all


def write(path: Path, blocks: Iterator[Block], column: str, spec: str) -> int:
    with path.open("wb") as file:
        return append_all(file, map(_records, blocks))


def _records(block: Block) -> Array:
    rows, width = block.vectors.shape
    records = np.empty((rows, 1 + width), "<f4")
    records[:, 1:] = block.vectors
    records.view("<i4")[:, 0] = width
    return records
