"""Rows that repeat others."""

import numpy as np

from .. import _core
from ..data import Array, Rows
from ..maps import SparseJL
from .pairs import squared_gaps


def first_equal(rows: Rows) -> Array:
    """For each row, the first that equals it. If hashes collide, a repeat can pass as a new row."""
    # This map gives a vector the same bits in any batch, be it dense or sparse.
    p, keys = SparseJL(rows.width, 32, seed=0, nonzeros=4), [np.empty(0, np.uint32)]
    for span in rows.spans(result_width=p.n_components):
        keys.append(_core.row_checksums(p.transform(rows.take(span, np.float64))))
    _, firsts, places = np.unique(np.concatenate(keys), return_index=True, return_inverse=True)
    found = firsts[places]
    repeats = np.flatnonzero(found != np.arange(len(found)))
    unequal = repeats[squared_gaps(rows, repeats, found[repeats]) > 0]
    found[unequal] = unequal
    return found


def distinct(*keys: Array) -> Array:
    """The rising places at which a combination of the keys first occurs."""
    combined = keys[0]
    for key in keys[1:]:
        combined = np.unique(combined * (key.max() + np.int64(1)) + key, return_inverse=True)[1]
    return np.sort(np.unique(combined, return_index=True)[1])
