"""`Index` and `pairs`: check what is asked for, and choose the store that finds it."""

import itertools
import numbers
from typing import Any

import numpy as np

from .. import _core
from .._support.checks import flag, integer
from .._support.progress import progress
from ..data import Array, Rows, blocks
from ..maps import Projection, SparseJL
from ..pipeline import Artifact, Preprocessing, SearchSettings, as_artifact
from .corpus import Corpus
from .metrics import EUCLIDEAN, INNER_PRODUCT, metric_named
from .requests import Found, Request
from .stores.base import ExactStore, Store
from .stores.codes import CodeStore
from .stores.faiss import FaissStore
from .stores.floats import FloatStore

# Sparse rows with more entries than this take longer to scan than projections of this size.
SPARSE_COMPONENTS = 256
# The queries of one step of `pairs`, and so of its progress bar.
PAIRS_STEP = 8192


class Index:
    """Nearest-neighbour search over the rows of X, at a stated recall.

    It scans short codes of the rows, and reranks against X itself all that they cannot rule out. X
    is not copied, so must not change. Any number of threads may search at once.

    Parameters
    ----------
    p
        A map or an `Artifact`, to scan float projections in place of codes.
    metric
        "euclidean", "cosine" or "inner_product"; by default the artifact's, else Euclidean.
    recall
        The least chance that each true neighbour is found; by default 0.99. 1 is exact search.
    bits, n_components, seed
        Of the codes, as for `Quantizer`.
    rerank
        With False the index does not keep X. It then takes 4 bits (the default) or 8, returns
        estimates, and promises no recall.
    projected, faiss_index
        With a map: the saved `projected` of an earlier index, or a FAISS index to do the scan.
    """

    def __init__(
        self,
        X: Any,
        p: Projection | Artifact | None = None,
        *,
        metric: str | None = None,
        recall: float | None = None,
        bits: int | None = None,
        n_components: int | None = None,
        seed: int = 0,
        rerank: bool = True,
        projected: Any = None,
        faiss_index: Any = None,
        threads: int | None = None,
    ) -> None:
        self._tuned: SearchSettings | None = None
        self.map: Projection | None = None
        if p is None:
            _refuse_unused("without a map", projected=projected, faiss_index=faiss_index)
            self._steps, rows = Preprocessing.fitted(X)
        else:
            _refuse_code_settings("with a map", rerank, bits=bits, n_components=n_components)
            artifact = as_artifact(p, X)
            self._steps, self._tuned, self.map = (
                artifact.preprocessing,
                artifact.search,
                artifact.map,
            )
            rows = artifact.rows(X)
        if metric is None:
            metric = self._tuned.metric if self._tuned else EUCLIDEAN.name
        self.metric, self._length, self._dtype = metric, len(rows), rows.dtype
        corpus = Corpus(rows, metric_named(metric))
        if not len(rows):
            raise ValueError("X has no rows to search")
        if rows.dtype == np.float64 or (rows.sparse and p is None):  # else reducing checks enough
            corpus.metric.prepare(rows).require_measurable()

        self._store: Store
        dtype = self._tuned.dtype if self._tuned else None
        if self.map is not None and faiss_index is not None:
            self._store = FaissStore(corpus, self.map, faiss_index, dtype, projected)
        elif self.map is not None:
            self._store = FloatStore(corpus, self.map, dtype, projected, threads)
        elif rows.sparse:
            _refuse_code_settings("for sparse rows", rerank, bits=bits)
            self._store = _sparse_store(corpus, n_components, seed, threads)
        else:
            rerank = flag("rerank", rerank)
            self._store = CodeStore(corpus, seed, bits, n_components, rerank, threads)
        self._recall = self._checked_recall(recall)

    def search(
        self,
        queries: Any,
        top: int = _core.DEFAULT_TOP,
        candidates: int | None = None,
        *,
        recall: float | None = None,
        threads: int | None = None,
    ) -> tuple[Array, Array]:
        """The best rows and their exact values, each of shape (queries, top), or (top,) for one.

        Distances rise and inner products fall. Equal ones come in row order. `candidates` reranks a
        fixed number of rows, in place of `recall`. Where a FAISS index finds too few, the row is -1
        and the value infinite.
        """
        top = integer("top", top)
        candidates = self._shortlist_length(top, candidates, recall)
        top = min(top, len(self))
        request = Request(top, recall=self._wanted(recall), candidates=candidates, threads=threads)
        batch, found = self._run(queries, request)
        rows, values = found.table(top, -np.inf if self.metric == INNER_PRODUCT.name else np.inf)
        values = values.astype(np.promote_types(self._dtype, batch.dtype), copy=False)
        return (rows[0], values[0]) if batch.is_vector else (rows, values)

    def within(
        self,
        queries: Any,
        radius: float,
        *,
        recall: float | None = None,
        max_pairs: int = _core.MOST_RESULTS,
        threads: int | None = None,
    ) -> tuple[Array, Array] | list[tuple[Array, Array]]:
        """For each query, (rows, values) of all rows at most `radius` away, best first.

        For inner products, `radius` is the least product. One vector gives one pair, not a list.
        More than `max_pairs` results in all are refused.
        """
        batch, found = self._run(queries, self._range_request(radius, recall, max_pairs, threads))
        values = found.values.astype(np.promote_types(self._dtype, batch.dtype), copy=False)
        spans = itertools.starmap(slice, itertools.pairwise(found.starts.tolist()))
        results = [(found.rows[span], values[span]) for span in spans]
        return results[0] if batch.is_vector else results

    @property
    def projected(self) -> Array | None:
        """With a map, the projections of X. None for a FAISS index that was given full."""
        return getattr(self._store, "projected", None) if self.map else None

    @property
    def nbytes(self) -> int:
        """The memory of the codes or projections. It counts neither X nor a FAISS index."""
        return self._store.nbytes

    def __len__(self) -> int:
        return self._length

    def __repr__(self) -> str:
        if isinstance(self._store, CodeStore):
            kept = f"{self._store.n_components:,} x {self._store.bits}-bit codes"
        else:
            p = self.map or getattr(self._store, "map", None)
            kept = repr(p.spec) if p else "exact"
        return f"<Index of {len(self):,} rows, {self.metric}, {kept}>"

    def _checked_recall(self, recall: Any) -> float | None:
        if recall is None:
            return None
        if isinstance(recall, bool) or not isinstance(recall, numbers.Real):
            raise TypeError(f"recall must be a number, not {recall!r}")
        if not 0 < float(recall) <= 1:
            raise ValueError(f"recall must lie in (0, 1], not {recall}")
        if self._store.obstacle and (recall != 1 or not hasattr(self._store, "corpus")):
            raise ValueError(f"no recall can be promised, since {self._store.obstacle}")
        return float(recall)

    def _wanted(self, recall: float | None) -> float:
        return self._checked_recall(recall) or self._recall or _core.DEFAULT_RECALL

    def _shortlist_length(
        self, top: int, candidates: int | None, recall: float | None
    ) -> int | None:
        """The rows to rerank, or None to let the recall decide."""
        if candidates is not None:
            if recall is not None:
                raise ValueError(
                    "give candidates or recall, not both: each decides what is reranked"
                )
            if not hasattr(self._store, "corpus"):
                raise ValueError("with rerank=False there are no rows to rerank candidates against")
            return integer(f"candidates for top={top}", candidates, top)
        if self.map is None or recall is not None or self._recall is not None:
            return None
        if self._tuned or self._store.obstacle:
            return default_candidates(self._tuned, top)
        return None

    def _range_request(
        self, radius: float, recall: float | None, max_pairs: int, threads: int | None
    ) -> Request:
        if isinstance(radius, bool) or not isinstance(radius, numbers.Real):
            raise TypeError(f"radius must be a number, not {radius!r}")
        if np.isnan(radius) or (radius < 0 and self.metric != INNER_PRODUCT.name):
            raise ValueError(f"radius must be a {self.metric} distance or product, not {radius}")
        most = integer("max_pairs", max_pairs, 0)
        return Request(1, float(radius), self._wanted(recall), most, threads=threads)

    def _run(self, queries: Any, request: Request) -> tuple[Rows, Found]:
        batch = self._steps.rows(queries, "queries")
        if batch.matrix.dtype.kind in "iu" and batch.dtype == np.float64:
            batch.require_measurable()
        try:
            return batch, self._store.search(batch, request)
        except _core.TooManyResults:
            raise _too_many(request.most_results) from None


def pairs(
    X: Any,
    radius: float,
    *,
    metric: str = "euclidean",
    recall: float = _core.DEFAULT_RECALL,
    seed: int = 0,
    max_pairs: int = _core.MOST_RESULTS,
    threads: int | None = None,
) -> tuple[Array, Array, Array]:
    """Rows i < j that are at most `radius` apart, and their exact distances, in order of (i, j).

    Each such pair is found with a chance of at least `recall`. For cosine, a radius of 0.1 means a
    cosine of 0.9 or more; for inner products it is the least product. More than `max_pairs` pairs
    are refused: m identical rows alone make m (m - 1) / 2.
    """
    index = Index(X, metric=metric, recall=recall, seed=seed, threads=threads)
    request = index._range_request(radius, recall, max_pairs, threads)._replace(pairs_from=0)
    rows, parts = index._store.corpus.rows, []
    step = min(PAIRS_STEP, blocks.rows_in_block(rows.row_size, blocks.LARGE))
    try:
        for span in progress(blocks.spans(0, len(rows), step), "pairs"):
            parts.append(index._store.search(rows.select(span), request))
            request = request.after(span.stop - span.start, parts[-1])
    except _core.TooManyResults:
        raise _too_many(max_pairs) from None
    found = Found.joined(parts)
    first = found.owners()
    order = np.lexsort((found.rows, first))
    return first, found.rows[order], found.values[order].astype(rows.dtype, copy=False)


def default_candidates(tuned: SearchSettings | None, top: int) -> int:
    """A tuned shortlist or, for a longer list of results, as many candidates a neighbour."""
    if tuned is None:
        return SearchSettings(top=top).candidates
    return max(tuned.candidates, top * tuned.candidates // tuned.top)


def _sparse_store(
    corpus: Corpus, n_components: int | None, seed: int, threads: int | None
) -> Store:
    if n_components is None and corpus.rows.row_size <= SPARSE_COMPONENTS:
        return ExactStore(corpus)
    k = SPARSE_COMPONENTS if n_components is None else n_components
    return FloatStore(corpus, SparseJL(corpus.rows.width, k, seed=seed), threads=threads)


def _refuse_unused(where: str, **given: object) -> None:
    if unused := [name for name, value in given.items() if value is not None]:
        raise ValueError(f"{unused[0]} has no use {where}")


def _refuse_code_settings(where: str, rerank: bool, **given: object) -> None:
    _refuse_unused(where, **given)
    if not flag("rerank", rerank):
        raise ValueError(f"rerank=False needs codes, which are not used {where}")


def _too_many(limit: int) -> ValueError:
    return ValueError(
        f"more than max_pairs={limit:,} pairs lie within the radius: lower the radius, remove "
        "identical rows first, or raise max_pairs"
    )
