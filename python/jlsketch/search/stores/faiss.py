"""The projected search, done by a FAISS index."""

from typing import Any

import numpy as np

from ..._support.extras import require
from ...data import Array, Rows, blocks
from ...maps import Projection
from ...pipeline import project
from ..metrics import Cosine, Metric

TRAINING_ROWS = 2**17


class FaissStore:
    """Wraps an index that is empty, or that already holds the `size` projections in row order."""

    def __init__(self, index: Any, size: int, p: Projection, metric: Metric) -> None:
        width, self._map, self._metric = p.n_components, p, metric
        faiss = require("faiss", "faiss")
        if not isinstance(index, faiss.Index):
            raise TypeError(f"faiss_index must be a faiss.Index, not {type(index).__name__}")
        if index.d != width:
            raise ValueError(f"faiss_index holds vectors of {index.d}; the map gives {width}")
        if index.ntotal not in (0, size):
            raise ValueError(f"faiss_index holds {index.ntotal} vectors, but X has {size} rows")
        by_angle = isinstance(metric, Cosine) and index.metric_type == faiss.METRIC_INNER_PRODUCT
        if index.metric_type != faiss.METRIC_L2 and not by_angle:
            raise ValueError("faiss_index must use METRIC_L2, or METRIC_INNER_PRODUCT for cosine")
        self._index = index

    def fill(self, projected: Rows) -> None:
        projected.require_finite()  # first, so that an error leaves the index empty
        if not self._index.is_trained:
            sample = np.random.default_rng(0).permutation(len(projected))[:TRAINING_ROWS]
            self._index.train(projected.take(np.sort(sample), np.float32))
        for span in projected.spans(blocks.LARGE):
            self._index.add(projected.take(span, np.float32))

    def shortlist(self, queries: Rows, count: int) -> Array:
        reduced = self._metric.prepare(Rows(project(queries, self._map))).take(dtype=np.float32)
        return np.asarray(self._index.search(reduced, count)[1])
