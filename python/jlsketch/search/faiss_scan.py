"""The projected search, done by a FAISS index."""

from typing import Any

import numpy as np

from .._extras import require
from .._rows import Array, Rows

TRAINING_ROWS = 2**17


class FaissScan:
    """Wraps an index that is empty, or that already holds the `size` projections in row order."""

    def __init__(self, index: Any, size: int, width: int, *, cosine: bool) -> None:
        faiss = require("faiss", "faiss")
        if not isinstance(index, faiss.Index):
            raise TypeError(f"faiss_index must be a faiss.Index, not {type(index).__name__}")
        if index.d != width:
            raise ValueError(f"faiss_index holds vectors of {index.d}; the map gives {width}")
        if index.ntotal not in (0, size):
            raise ValueError(f"faiss_index holds {index.ntotal} vectors, but X has {size} rows")
        by_angle = cosine and index.metric_type == faiss.METRIC_INNER_PRODUCT
        if index.metric_type != faiss.METRIC_L2 and not by_angle:
            raise ValueError("faiss_index must use METRIC_L2, or METRIC_INNER_PRODUCT for cosine")
        self._index = index

    def fill(self, projected: Rows) -> None:
        projected.require_finite()  # first, so that an error leaves the index empty
        if not self._index.is_trained:
            sample = np.random.default_rng(0).permutation(len(projected))[:TRAINING_ROWS]
            self._index.train(projected.take(np.sort(sample), np.float32))
        for span in projected.spans(2**24):
            self._index.add(projected.take(span, np.float32))

    def nearest(self, queries: Array, count: int) -> Array:
        """As `Scan.nearest`, with -1 where the index found too few."""
        return np.asarray(self._index.search(queries.astype(np.float32), count)[1])
