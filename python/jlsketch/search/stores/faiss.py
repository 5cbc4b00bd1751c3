"""Rows as their projections, in a FAISS index."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ..._support.extras import require
from ...data import Array, Rows, blocks
from ...maps import Projection
from ...pipeline import project
from ..corpus import Corpus
from ..metrics import COSINE, EUCLIDEAN, INNER_PRODUCT
from .base import Allowed, ExactStore, Store
from .floats import as_saved, check_saved, reduce_queries
from .reduction import Reduction

TRAINING_ROWS = 2**17
PROBED_ROWS = 64


class FaissStore(Store):
    """Fills an empty index, or checks that a full one holds the projections in row order."""

    kind = "faiss"
    obstacle = "a FAISS index may miss rows"
    is_local = False

    def __init__(
        self, corpus: Corpus, p: Projection, index: Any, dtype: DTypeLike | None, saved: Any
    ) -> None:
        self.corpus, self._index = corpus, index
        rows = corpus.metric.prepare(corpus.rows)
        self._by_products = _check_settings(index, corpus, p)
        self.projected = None if saved is None else as_saved(saved, rows, p)
        if self.projected is not None:
            check_saved(self.projected, corpus, p)
        self._reduce = Reduction.fitted(rows, p, np.float32)
        if self._reduce.centre is not None and corpus.metric == COSINE and self._by_products:
            raise ValueError("the rows point too much alike for float32 products: use METRIC_L2")
        if index.ntotal:
            self._check_contents()
            return
        if self.projected is None:
            self.projected = Reduction(p)(rows, dtype if self._reduce.is_plain else None)
        self._fill(self.projected if self._reduce.is_plain else self._reduce(rows))

    def shortlist(
        self, queries: Rows, count: int, threads: int | None = None, allowed: Allowed | None = None
    ) -> Array:
        if allowed:  # not every kind of FAISS index can leave rows out
            return ExactStore(self.corpus).shortlist(queries, count, threads, allowed)
        if self._index.ntotal != len(self.corpus):
            raise _refuse_count(self._index, self.corpus)
        reduced = reduce_queries(self._reduce, self.corpus, queries, threads)
        return np.asarray(self._index.search(self._as_held(reduced).take(dtype="f4"), count)[1])

    def _as_held(self, reduced: Array) -> Rows:
        rows = Rows(reduced, "projected")
        return self.corpus.metric.prepare(rows) if self._reduce.centre is None else rows

    def _fill(self, reduced: Array) -> None:
        faiss, index, rows = require("faiss", "faiss"), self._index, self._as_held(reduced)
        if isinstance(index, faiss.IndexNSG | faiss.IndexNNDescent):
            raise ValueError(
                f"an empty {type(index).__name__} cannot be filled: add the rows first"
            )
        try:
            if not index.is_trained:
                sample = np.random.default_rng(0).permutation(len(rows))[:TRAINING_ROWS]
                index.train(rows.take(np.sort(sample), np.float32))
            for span in rows.spans(blocks.LARGE):
                block = rows.take(span, np.float32)
                if hasattr(index, "id_map"):
                    index.add_with_ids(block, np.arange(span.start, span.stop))
                else:
                    index.add(block)
        except RuntimeError as error:
            index.reset()
            raise ValueError(f"faiss_index could not be filled: {error}") from error

    def _check_contents(self) -> None:
        ids = _own_ids(self._index)
        if ids is not None and not np.array_equal(ids, np.arange(len(self.corpus))):
            raise ValueError("the ids in faiss_index must be the row numbers of X, from 0")
        # One that the user filled holds plain projections, wherever the rows lie.
        for reduce in (self._reduce, self._reduce.without_centre()):
            self._reduce = reduce
            if self._finds_own_rows():
                return
        raise ValueError(
            f"faiss_index does not hold the rows of X under {self._reduce.map.spec!r}: it was "
            "filled by another map or in another order or, for cosine, without normalising"
        )

    def _finds_own_rows(self) -> bool:
        """Looks some rows up. The index may be approximate, so only most need be found."""
        rows, count = self.corpus.metric.prepare(self.corpus.rows), len(self.corpus)
        probed = np.linspace(0, count - 1, min(count, PROBED_ROWS), dtype=np.intp)
        queries = self._as_held(self._reduce(rows.select(probed))).take(dtype=np.float32)
        reported, found = self._index.search(queries, int(np.clip(count // 100, 1, 20)))
        owners, places = np.nonzero((found >= 0) & (found < count))
        if not len(owners):
            return False
        listed, reported = found[owners, places], reported[owners, places]
        queries, held = queries[owners], self._as_held(self._reduce(rows.select(listed))).take()

        if self.corpus.metric == INNER_PRODUCT:  # a row need not be its own best match
            return bool(self._misfit(reported, queries, held) < np.abs(reported).mean() / 2)
        if self.corpus.metric == COSINE and self._reduce.centre is None:
            raw = project(self.corpus.rows.select(listed), self._reduce.map)
            misfit = self._misfit(reported, queries, held)
            if misfit > 1e-3 + 2 * self._misfit(reported, queries, raw):
                return False
        gaps, lengths = np.linalg.norm(held - queries, axis=1), np.linalg.norm(queries, axis=1)
        return 2 * len(np.unique(owners[gaps <= 1e-4 * lengths])) > len(probed)

    def _misfit(self, reported: Array, queries: Array, rows: Array) -> float:
        """How far the index's own figures are from what these rows would give."""
        gaps = queries - rows
        expected = np.vecdot(queries, rows) if self._by_products else np.vecdot(gaps, gaps)
        return float(np.abs(reported - expected).mean())


def _check_settings(index: Any, corpus: Corpus, p: Projection) -> bool:
    """Whether the index compares by inner products."""
    faiss = require("faiss", "faiss")
    if not isinstance(index, faiss.Index):
        raise TypeError(f"faiss_index must be a faiss.Index, not {type(index).__name__}")
    if index.d != p.n_components:
        raise ValueError(f"faiss_index holds vectors of {index.d}; the map gives {p.n_components}")
    if index.ntotal not in (0, len(corpus)):
        raise _refuse_count(index, corpus)
    fitting = {
        EUCLIDEAN: ["METRIC_L2"],
        COSINE: ["METRIC_L2", "METRIC_INNER_PRODUCT"],
        INNER_PRODUCT: ["METRIC_INNER_PRODUCT"],
    }[corpus.metric]
    if index.metric_type not in [getattr(faiss, name) for name in fitting]:
        raise ValueError(f"for {corpus.metric.name}, faiss_index must use {' or '.join(fitting)}")
    return bool(index.metric_type == faiss.METRIC_INNER_PRODUCT)


def _refuse_count(index: Any, corpus: Corpus) -> ValueError:
    return ValueError(f"faiss_index holds {index.ntotal} vectors, but X has {len(corpus)} rows")


def _own_ids(index: Any) -> Array | None:
    """The sorted ids of an index that keeps them. Others number their vectors from 0."""
    faiss = require("faiss", "faiss")
    if hasattr(index, "id_map"):
        return np.sort(faiss.vector_to_array(index.id_map))
    if (inverted := faiss.try_extract_index_ivf(index)) is None:
        return None
    lists = inverted.invlists
    sizes = {number: lists.list_size(number) for number in range(inverted.nlist)}
    ids = [
        faiss.rev_swig_ptr(lists.get_ids(number), size) for number, size in sizes.items() if size
    ]
    return np.sort(np.concatenate(ids))
