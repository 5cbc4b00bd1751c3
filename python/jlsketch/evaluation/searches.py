"""The kinds of search that `recall` can judge."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from .._support.extras import require
from ..data import Array, Rows, as_array
from ..data.rows import squared_norms
from ..data.types import is_instance
from ..maps import Projection
from ..pipeline import Artifact, Preprocessing, as_artifact
from ..search.ids import Ids
from ..search.index import Index, frozen
from ..search.metrics import EUCLIDEAN, INNER_PRODUCT
from ..search.requests import default_candidates
from ..search.stores.floats import FloatStore
from .scores import Recall, measure_recall
from .truth import GroundTruth

COMPARED_ROWS = 64


class Search(ABC):
    steps: Preprocessing | None = None
    metric: str | None = None  # its own, if it has one
    # Whether it has its rows already, so that queries cannot be held out of them.
    is_built = True

    @abstractmethod
    def judge(self, truth: GroundTruth, candidates: int | None, alpha: float) -> Recall: ...


def search_of(p: Any, X: Any, where: Any, among: Any) -> Search:
    if isinstance(p, Projection | Artifact):
        return ThroughMap(as_artifact(p, X))
    if isinstance(p, Index):
        return OwnIndex(p, where, among)
    return FaissIndex(p) if is_instance(p, "faiss", "Index") else RowsFound(p)


class ThroughMap(Search):
    is_built = False

    def __init__(self, artifact: Artifact) -> None:
        self._map, self._tuned, self.steps = artifact.map, artifact.search, artifact.preprocessing
        self.metric = artifact.search.metric if artifact.search else None

    def judge(self, truth: GroundTruth, candidates: int | None, alpha: float) -> Recall:
        count = candidates or default_candidates(self._tuned, truth.top, len(truth.corpus))
        dtype = self._tuned.dtype if self._tuned else None
        store = FloatStore.project(truth.corpus, self._map, dtype)
        return measure_recall(truth, shortlist_of(store, truth, count), count, alpha)


def shortlist_of(store: Any, truth: GroundTruth, count: int) -> Array:
    return np.asarray(store.shortlist(truth.queries, min(count + truth.spare, len(truth.corpus))))


class OwnIndex(Search):
    def __init__(self, index: Index, where: Any, among: Any) -> None:
        self._index, self.contents = frozen(index)
        self._filters, self._ids = {"where": where, "among": among}, self.contents.ids()
        self.steps, self.metric = self.contents.steps, index.metric

    def allowed(self, X: Rows) -> Array | None:
        """The rows of X that it may find."""
        rows = np.sort(self._rows_in(X)[self.contents.passing(**self._filters)])
        return None if len(rows) == len(X) else rows

    def _rows_in(self, X: Rows) -> Array:
        """X has the index's rows in their order, or else under their ids."""
        count, keys = len(self._ids), self._ids.numbers
        readings = [np.arange(count)] if len(X) == count else []
        if self._ids.texts is None and keys.min() >= 0 and keys.max() < len(X):
            readings.append(keys)
        probes = np.linspace(0, count - 1, min(count, COMPARED_ROWS), dtype=np.intp)
        for rows in readings:
            if not self.contents.scheme.rerank:
                return rows
            own = X.like(Rows(self.contents).take(probes, np.float64))
            if not squared_norms(Rows(X.stored(rows[probes])).take(dtype=np.float64) - own).any():
                return rows
        raise ValueError(
            f"X, of {len(X):,} rows, is not the index's {count:,} rows in their order, nor under "
            "their ids: pass X=None to take them from the index"
        )

    def judge(self, truth: GroundTruth, candidates: int | None, alpha: float) -> Recall:
        if truth.metric.name != self.metric:
            raise ValueError(f"the index's metric is {self.metric}, not {truth.metric.name}")
        top, count = truth.top + truth.spare, candidates and candidates + truth.spare
        ids, values = self._index.search(truth.queries.stored(), top, count, **self._filters)
        found, known = np.full(ids.shape, -1), np.isfinite(values)
        found[known] = self._rows_in(truth.rows)[self._ids.find(Ids.of(ids[known]))[1]]
        return measure_recall(truth, truth.in_corpus(found), candidates, alpha, ranked=False)


class FaissIndex(Search):
    def __init__(self, index: Any) -> None:
        faiss = require("faiss", "faiss")
        metrics = {faiss.METRIC_L2: EUCLIDEAN.name, faiss.METRIC_INNER_PRODUCT: INNER_PRODUCT.name}
        if index.metric_type not in metrics:
            raise ValueError("the FAISS index must use METRIC_L2 or METRIC_INNER_PRODUCT")
        self._index, self.metric = index, metrics[index.metric_type]

    def judge(self, truth: GroundTruth, candidates: int | None, alpha: float) -> Recall:
        if (shape := (self._index.ntotal, self._index.d)) != truth.rows.shape:
            raise ValueError(f"the FAISS index has shape {shape}, but X {truth.rows.shape}")
        queries = truth.queries.take(dtype=np.float32)
        queries = queries.toarray() if truth.queries.sparse else queries
        found = self._index.search(queries, (candidates or truth.top) + truth.spare)[1]
        return _judge_rows(truth, found, candidates or truth.top, alpha)


class RowsFound(Search):
    def __init__(self, found: Any) -> None:
        try:
            self._found = as_array(found, "p")
        except TypeError:
            self._found = np.empty(0)
        if self._found.dtype.kind not in "iu" or self._found.ndim not in (1, 2):
            raise TypeError(
                "p must be a map, an artifact, an Index, a FAISS index, or integer row numbers "
                f"with a line for each query, not this {type(found).__name__}"
            )

    def judge(self, truth: GroundTruth, candidates: int | None, alpha: float) -> Recall:
        asked, count = truth.asked, candidates or truth.top
        if asked.drawn is not None:
            raise ValueError("row numbers that were found need their queries, not a number of them")
        found = self._found.reshape((1, -1) if asked.given == 1 else (len(self._found), -1))
        if len(found) != asked.given or found.shape[1] < count:
            raise ValueError(
                f"the row numbers have shape {self._found.shape}, but {asked.given} queries need "
                f"{count} each"
            )
        return _judge_rows(truth, found[asked.places], count, alpha)


def _judge_rows(truth: GroundTruth, found: Array, count: int, alpha: float) -> Recall:
    if len(odd := found[(found < -1) | (found >= len(truth.rows))]):
        raise ValueError(f"the search found row {odd[0]}, but X has {len(truth.rows):,} rows")
    found = found.astype(np.int64)
    order = np.argsort(found, kind="stable")
    is_repeat = np.diff(np.take_along_axis(found, order, 1), prepend=-2) == 0
    found[np.nonzero(is_repeat)[0], order[is_repeat]] = -1
    return measure_recall(truth, truth.in_corpus(found), count, alpha)
