"""Rows as their projections by a map."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ... import _core
from ...data import Array, Rows, as_rows, blocks, sparse
from ...data.rows import squared_norms
from ...maps import Projection, from_spec
from ...pipeline import project
from ..corpus import Corpus
from ..metrics import COSINE, EUCLIDEAN, INNER_PRODUCT
from ..requests import Request
from .base import Allowed, ExactStore, Store
from .reduction import Reduction

# How far saved projections may be from fresh ones: enough for any 16-bit float.
TOLERANCE = 0.01


class FloatStore(Store):
    kind = "floats"
    projects_queries = True

    def __init__(
        self, corpus: Corpus, reduce: Reduction, stored: Array, squared_norms: Array, error: float
    ) -> None:
        """`error` bounds that of `stored`. Only inner products need the rows' `squared_norms`."""
        self.corpus, self.map, self._reduce = corpus, reduce.map, reduce
        self._stored, self._squared_norms, self._error = stored, squared_norms, error
        self._saved: Array | None = None
        # Angles between projections mean nothing once the origin has moved.
        moved = corpus.metric == COSINE and reduce.centre is not None
        self._scan = ExactStore(Corpus(Rows(stored), EUCLIDEAN if moved else corpus.metric))
        self.nbytes, self.obstacle = stored.nbytes + squared_norms.nbytes, obstacle_of(self.map)

    @classmethod
    def project(
        cls,
        corpus: Corpus,
        p: Projection,
        dtype: DTypeLike | None = None,
        saved: Any = None,
        threads: int | None = None,
    ) -> "FloatStore":
        """Keeps them in `dtype`, or uses the `saved` ones if those are right and precise enough."""
        rows, error = corpus.metric.prepare(corpus.rows), 0.0
        if saved is not None:
            saved = as_saved(saved, rows, p)
            error = check_saved(saved, corpus, p)
            dtype = np.float16 if saved.itemsize == 2 else saved.dtype
        reduce = Reduction.fitted(rows, p, dtype or rows.dtype)
        if saved is not None and reduce.is_plain and error <= TOLERANCE:
            stored = saved
        else:
            stored, error = reduce(rows, dtype, threads), 0.0
        spans = rows.spans() if corpus.metric == INNER_PRODUCT else []
        norms = [squared_norms(rows.take(span, np.float64)) for span in spans]
        store = cls(corpus, reduce, stored, np.concatenate([np.empty(0), *norms]), error)
        store._saved = saved
        return store

    @property
    def projected(self) -> Array:
        if self._saved is not None:
            return self._saved
        if self._reduce.is_plain:
            return self._stored
        self.corpus.verify()
        return project(self.corpus.metric.prepare(self.corpus.rows), self.map)

    def native(self, queries: Rows | None, request: Request) -> object:
        if self.obstacle or request.recall == 1 or queries is None:
            return self.corpus.native
        reduced = self._reduce(self.corpus.metric.prepare(queries), threads=request.threads)
        figures = self._reduce.unit, self._error, self._squared_norms
        return _core.Projections(
            self.corpus.native, self.map.native, self._stored, reduced, *figures
        )

    def shortlist(
        self, queries: Rows, count: int, threads: int | None = None, allowed: Allowed | None = None
    ) -> Array:
        reduced = reduce_queries(self._reduce, self.corpus, queries, threads)
        return self._scan.shortlist(Rows(reduced, queries.name), count, threads, allowed)

    def select(self, rows: Array, copy: bool) -> "FloatStore":
        norms = self._squared_norms[rows] if len(self._squared_norms) else self._squared_norms
        corpus = self.corpus.select(rows, copy)
        return FloatStore(corpus, self._reduce, self._stored[rows], norms, self._error)

    def contents(self) -> dict[str, Any]:
        is_plain = self._stored.dtype.kind == "f"
        found = {
            "map": self.map.spec,
            "unit": float(self._reduce.unit),
            "error": self._error if is_plain else self._error + 2**-8,  # bfloat16's rounding
            "projections": self._stored if is_plain else Rows(self._stored).take(),
            "squared norms": self._squared_norms,
        }
        if (centre := self._reduce.centre) is not None:
            centre = sparse.as_csr(centre)
            found |= {"center": centre.data, "center indices": centre.indices.astype(np.int64)}
        return found

    @classmethod
    def restored(cls, corpus: Corpus, contents: Mapping[str, Any]) -> "FloatStore":
        centre = None
        if (values := contents.get("center")) is not None:
            parts = values, contents["center indices"], np.array([0, len(values)])
            centre = corpus.rows.like(sparse.canonical(sparse.csr(*parts, (1, corpus.rows.width))))
        reduce = Reduction(from_spec(contents["map"]), centre, contents["unit"])
        figures = contents["squared norms"], contents["error"]
        return cls(corpus, reduce, contents["projections"], *figures)


def obstacle_of(p: Projection) -> str | None:
    if _core.follows_chi_square(p.native):
        return None
    return f"the distances of {p!r} do not follow the chi-square law"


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
