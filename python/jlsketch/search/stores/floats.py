"""Rows as their projections by a map."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ... import _core
from ...data import Array, Rows, as_rows, blocks
from ...data.rows import squared_norms
from ...maps import Projection
from ...pipeline import project
from ..corpus import Corpus, in_blocks
from ..metrics import COSINE, EUCLIDEAN, INNER_PRODUCT
from ..requests import Found, Request
from .base import ExactStore, Store
from .reduction import Reduction

# How far saved projections may be from fresh ones: enough for any 16-bit float.
TOLERANCE = 0.01


class FloatStore(Store):
    """Keeps them in `dtype`, or uses the `saved` ones if those are right and precise enough."""

    def __init__(
        self,
        corpus: Corpus,
        p: Projection,
        dtype: DTypeLike | None = None,
        saved: Any = None,
        threads: int | None = None,
    ) -> None:
        self.corpus, self.map, self._error = corpus, p, 0.0
        rows = corpus.metric.prepare(corpus.rows)
        self._saved = None if saved is None else as_saved(saved, rows, p)
        if self._saved is not None:
            self._error = check_saved(self._saved, corpus, p)
            dtype = np.float16 if self._saved.itemsize == 2 else self._saved.dtype
        self._reduce = Reduction.fitted(rows, p, dtype or rows.dtype)
        if self._saved is not None and self._reduce.is_plain and self._error <= TOLERANCE:
            self._stored = self._saved
        else:
            self._stored, self._error = self._reduce(rows, dtype, threads), 0.0

        self._squared_norms = np.empty(0)
        if corpus.metric == INNER_PRODUCT:
            parts = [squared_norms(rows.take(span, np.float64)) for span in rows.spans()]
            self._squared_norms = np.concatenate(parts)
        # Angles between projections mean nothing once the origin has moved.
        moved = corpus.metric == COSINE and self._reduce.centre is not None
        self._scan = ExactStore(Corpus(Rows(self._stored), EUCLIDEAN if moved else corpus.metric))
        self.nbytes = self._stored.nbytes + self._squared_norms.nbytes
        if not _core.follows_chi_square(p.native):
            self.obstacle = f"the distances of {p!r} do not follow the chi-square law"

    @property
    def projected(self) -> Array:
        if self._saved is not None:
            return self._saved
        if self._reduce.is_plain:
            return self._stored
        return project(self.corpus.metric.prepare(self.corpus.rows), self.map)

    def search_to_recall(self, queries: Rows, request: Request) -> Found:
        if self.obstacle or request.recall == 1:
            return self.corpus.search(queries, request)
        reduced = self._reduce(self.corpus.metric.prepare(queries), threads=request.threads)

        def search(block: Any, span: slice, asked: Request) -> "_core._Found":
            return _core.search_projections(
                self.corpus.native,
                self.map.native,
                self._stored,
                reduced[span],
                self._reduce.unit,
                self._error,
                self._squared_norms,
                block,
                asked.for_core(),
                asked.threads,
            )

        return in_blocks(queries, request, self.corpus.rows.sparse, search)

    def shortlist(self, queries: Rows, count: int, threads: int | None = None) -> Array:
        reduced = reduce_queries(self._reduce, self.corpus, queries, threads)
        return self._scan.shortlist(Rows(reduced, queries.name), count, threads)


def reduce_queries(reduce: Reduction, corpus: Corpus, queries: Rows, threads: int | None) -> Array:
    """For a shortlist. Moving the rows shifts a query's products alike; moving it would not."""
    if corpus.metric == INNER_PRODUCT:
        reduce = reduce.without_centre()
    return reduce(corpus.metric.prepare(queries), threads=threads)


def as_saved(saved: Any, rows: Rows, p: Projection) -> Array:
    given = as_rows(saved, "projected")
    if given.sparse or given.matrix.dtype.kind in "biu":
        raise TypeError(f"projected must be a dense array of floats, not of {given.matrix.dtype}")
    if given.shape != (shape := (len(rows), p.n_components)):
        raise ValueError(f"projected has shape {given.shape}; X and the map give {shape}")
    return np.asarray(given.stored())


def check_saved(saved: Array, corpus: Corpus, p: Projection) -> float:
    """Projects every row again, since a stale one would be lost silently.

    Returns the largest relative error. For cosine it may be large, since only directions count.
    """
    rows, given, largest = corpus.metric.prepare(corpus.rows), Rows(saved, "projected"), 0.0
    for span in rows.spans(blocks.LARGE // 4, p.n_components):
        fresh = Rows(project(rows.select(span), p))
        errors = _errors(corpus.metric.prepare(given.select(span)), corpus.metric.prepare(fresh))
        if (wrong := ~(errors <= TOLERANCE)).any():
            raise ValueError(
                f"row {span.start + wrong.argmax()} of projected is not that row of X under "
                f"{p.spec!r}: it is stale, or comes from another map or another row order"
            )
        largest = max(largest, _errors(given.select(span), fresh).max())
    return float(largest)


def _errors(saved: Rows, fresh: Rows) -> Array:
    """Relative to each row's length, or to a hundredth of the usual one if the map cancels it."""
    right = fresh.take(dtype=np.float64)
    squares = squared_norms(right)
    scale = np.maximum(squares + 1e-4 * squares.mean(), np.finfo(float).tiny)
    with np.errstate(over="ignore", invalid="ignore"):
        return np.asarray(np.sqrt(squared_norms(saved.take(dtype=np.float64) - right) / scale))
