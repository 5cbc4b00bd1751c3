"""Rounds results to the type that is written."""

import numpy as np
from numpy.typing import DTypeLike

from ...data import Array
from ..table import Block


def rounded(block: Block, dtype: DTypeLike) -> Array:
    """Refuses a row that the type cannot hold, or of which it would keep under two digits."""
    if block.vectors.itemsize > np.dtype(dtype).itemsize:
        limits = np.finfo(dtype)
        peaks = np.maximum(block.vectors.max(axis=1), -block.vectors.min(axis=1))
        vanishes = (peaks > 0) & (peaks < 100 * float(limits.smallest_subnormal))
        if (odd := (peaks > limits.max) | vanishes).any():
            row = int(odd.argmax())
            raise ValueError(
                f"{block.file.source}: row {block.start_in_file + row} "
                f"{'vanishes in' if vanishes[row] else 'overflows'} {limits.dtype}, since its "
                f"largest result is {peaks[row]:.3g}: write a wider type"
            )
    return np.asarray(block.vectors, dtype)
