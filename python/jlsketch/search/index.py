"""`Index`: checks what is asked for, and hands it to the latest snapshot."""

import copy
import itertools
import threading
from pathlib import Path
from typing import Any

import numpy as np

from .. import _core
from .._support.checks import flag, integer, one_of
from .._support.files import FilePath
from ..data import Array, Matrix, Rows, as_rows
from ..maps import Projection
from ..pipeline import Artifact, as_artifact
from .contents import Contents, gathered
from .corpus import Corpus
from .filters import scope_of
from .labels import Column, checked_labels, checked_where
from .metrics import EUCLIDEAN, INNER_PRODUCT, metric_named
from .requests import Found, Request, checked_recall, default_candidates, range_request, too_many
from .saving import folder as saving
from .scheme import Scheme
from .segments import Held, Segment
from .snapshot import Snapshot
from .stores.base import Scope, search_scopes
from .stores.faiss import FaissStore
from .stores.remote import cluster_of, shard

# Up to these many, the general checks of a call would be a large part of its time.
FEW_QUERIES = 64


class Index:
    """Nearest-neighbour search at a stated recall, over rows that can be added and removed.

    It scans short codes of the rows, and reranks against the originals all that they cannot rule
    out. Any number of threads may search and update it: a search sees all of an update or none.

    Parameters
    ----------
    X
        The first rows, if any. X is not copied, so must not change. With a `distributed` client
        open, a Dask array is sharded over its workers.
    p
        A map or an `Artifact`, to scan float projections in place of codes.
    metric
        "euclidean", "cosine" or "inner_product"; by default the artifact's, else Euclidean.
    ids
        Integers or strings. Without them, rows are numbered, and no number is used twice.
    labels
        For each name, a value for each row, by which searches can be filtered.
    recall
        The least chance that each true neighbour is found; by default 0.99. 1 is exact search.
    bits, n_components, seed
        Of the codes, as for `Quantizer`.
    rerank
        With False the index does not keep X. It then takes 4 bits (the default) or 8, returns
        estimates, and promises no recall.
    projected, faiss_index
        With a map: the saved `projected` of an earlier index, or a FAISS index to do the scan.

    Examples
    --------
    >>> index = jl.Index(np.eye(3), ids=["x", "y", "z"])
    >>> ids, distances = index.search([0.0, 2.0, 0.0], top=1)
    >>> ids.tolist(), distances.tolist()
    (['y'], [1.0])
    """

    _now: Snapshot

    def __init__(
        self,
        X: Any = None,
        p: Projection | Artifact | None = None,
        *,
        metric: str | None = None,
        ids: Any = None,
        labels: Any = None,
        recall: float | None = None,
        bits: int | None = None,
        n_components: int | None = None,
        seed: int = 0,
        rerank: bool = True,
        projected: Any = None,
        faiss_index: Any = None,
        threads: int | None = None,
    ) -> None:
        if p is None:
            _refuse_unused("without a map", projected=projected, faiss_index=faiss_index)
        else:
            _refuse_unused("with a map", bits=bits, n_components=n_components)
            if not flag("rerank", rerank):
                raise ValueError("rerank=False needs codes, which are not used with a map")
        artifact = None if p is None else as_artifact(p, X)
        if metric is None:
            metric = artifact.search.metric if artifact and artifact.search else EUCLIDEAN.name
        scheme = Scheme(
            metric_named(metric),
            artifact,
            None if bits is None else integer("bits", bits),
            None if n_components is None else integer("n_components", n_components),
            integer("seed", seed, 0, 2**64 - 1),
            flag("rerank", rerank),
            None if recall is None else checked_recall(recall),
            artifact.preprocessing if artifact else None,
        )
        self._begin(Snapshot(scheme), uses_faiss=faiss_index is not None)
        self._wanted(recall)
        if X is None:
            given = {"ids": ids, "labels": labels, "projected": projected}
            _refuse_unused("without X", **given, faiss_index=faiss_index)
            return
        scheme, rows = scheme.rows(X)
        kind, numbers = self._now.new_ids(ids, len(rows))
        values = checked_labels(labels, len(rows), rows.is_vector)
        if not len(rows):
            self._now = Snapshot(scheme, label_names=tuple(values))
            return
        stores = _first_stores(scheme, rows, projected, faiss_index, threads)
        held, start = [], 0
        for store in stores:
            own = slice(start, start := start + len(store.corpus))
            columns = {name: Column.of(column[own]) for name, column in values.items()}
            some = numbers if len(stores) == 1 else numbers.select(np.arange(len(rows))[own])
            held.append(Held.whole(Segment.of(store, some, columns, owns_rows=False)))
        self._now = Snapshot(scheme).with_segments(kind, values, held, len(rows))

    def _begin(self, snapshot: Snapshot, uses_faiss: bool = False) -> None:
        self._now, self._uses_faiss = snapshot, uses_faiss
        self._obstacle = FaissStore.obstacle if uses_faiss else snapshot.scheme.obstacle
        self._updating, self._saving = threading.Lock(), threading.Lock()
        self._revisions: set[str] = set()
        self._unfiltered: tuple[Snapshot, list[Scope]] | None = None

    def search(
        self,
        queries: Any,
        top: int = _core.DEFAULT_TOP,
        candidates: int | None = None,
        *,
        recall: float | None = None,
        where: Any = None,
        among: Any = None,
        threads: int | None = None,
    ) -> tuple[Array, Array]:
        """The best rows' ids and exact values, each of shape (queries, top), or (top,) for one.

        Distances rise and inner products fall. Equal ones come in row order. Only rows pass whose
        labels have the values in `where`, such as {"lang": ["fr", "de"]}, and whose ids are `among`
        those given; if fewer than `top` do, there are that many columns. `candidates` reranks a
        fixed number of rows, in place of `recall`. Where a FAISS index finds too few, the id is -1
        and the value infinite.
        """
        now, top = self._now, integer("top", top)
        candidates = self._shortlist_length(top, candidates, recall)
        is_plain = candidates is None and where is None and among is None
        if is_plain and (found := self._search_few(now, queries, top, recall, threads)):
            return found
        batch = _as_queries(now.scheme, queries)
        scopes = self._scopes(now, where, among, len(batch))
        top = min(top, sum(map(len, scopes)))
        request = Request(top, recall=self._wanted(recall), candidates=candidates, threads=threads)
        missing = -np.inf if now.scheme.metric is INNER_PRODUCT else np.inf
        rows, values = _run(scopes, batch, request).table(top, missing)
        ids, values = now.ids_of(rows), values.astype(_result_type(now.scheme, batch), copy=False)
        return (ids[0], values[0]) if batch.is_vector else (ids, values)

    def _search_few(
        self, now: Snapshot, queries: Any, top: int, recall: Any, threads: int | None
    ) -> tuple[Array, Array] | None:
        """The quick way for a service's few float32 queries. The other way names any mistake."""
        scheme = now.scheme
        if not (type(queries) is np.ndarray and queries.dtype == np.float32 and scheme.uses_codes):
            return None
        if not (queries.ndim == 1 or (queries.ndim == 2 and 0 < len(queries) <= FEW_QUERIES)):
            return None
        scopes, request = (
            self._scopes(now, None, None, 1),
            Request(top, recall=self._wanted(recall)),
        )
        if not (scopes and scopes[0].store.is_local) or scheme.dtype is None:
            return None
        parts = tuple([scope.part(None, request) for scope in scopes])
        try:
            _, rows, values, _ = _core.search(
                parts, np.atleast_2d(queries), request.for_core(), threads
            )
        except ValueError:
            return None
        ids, values = now.ids_of(rows), values.astype(np.promote_types(scheme.dtype, np.float32))
        shape = *queries.shape[:-1], -1
        return ids.reshape(shape), values.reshape(shape)

    def within(
        self,
        queries: Any,
        radius: float,
        *,
        recall: float | None = None,
        where: Any = None,
        among: Any = None,
        max_pairs: int = _core.MOST_RESULTS,
        threads: int | None = None,
    ) -> tuple[Array, Array] | list[tuple[Array, Array]]:
        """For each query, (ids, values) of all rows at most `radius` away, best first.

        For inner products, `radius` is the least product. One vector gives one pair, not a list.
        More than `max_pairs` results in all are refused.
        """
        now = self._now
        request = range_request(now.scheme.metric, radius, self._wanted(recall), max_pairs, threads)
        batch = _as_queries(now.scheme, queries)
        found = _run(self._scopes(now, where, among, len(batch)), batch, request)
        ids = now.ids_of(found.rows)
        values = found.values.astype(_result_type(now.scheme, batch), copy=False)
        spans = itertools.starmap(slice, itertools.pairwise(found.starts.tolist()))
        results = [(ids[span], values[span]) for span in spans]
        return results[0] if batch.is_vector else results

    def add(self, X: Any, ids: Any = None, labels: Any = None) -> Array:
        """Copies rows in, and returns their ids. A row replaces any that has its id.

        The first rows fix the width and the type, which must hold all later ones exactly. A label
        that a row is not given is None.
        """
        with self._updating:
            now = self._now
            scheme, rows = now.scheme.rows(X)
            kind, numbers = now.new_ids(ids, len(rows))
            values = checked_labels(labels, len(rows), rows.is_vector)
            if len(rows):
                now = now if scheme is now.scheme else now._replace(scheme=scheme)
                self._publish(now.added(_block_to_add(scheme, rows), kind, numbers, values))
        return numbers[:].copy()

    def remove(self, ids: Any) -> None:
        """Removes one row or several. If any id is unknown, none is removed."""
        with self._updating:
            numbers = self._now.own_ids(ids)
            numbers.require_distinct()
            self._publish(self._now.without(numbers, required=True))

    def get(self, ids: Any) -> Matrix:
        """The rows as they were given. One id gives one vector."""
        now = self._now
        if not now.scheme.rerank:
            raise ValueError("with rerank=False the index keeps no rows")
        stacked = gathered(now, now.locate(now.own_ids(ids), required=True))
        return stacked[0] if _is_one(ids) else stacked

    def labels(self, ids: Any) -> dict[str, Any]:
        """For each label's name, an array of these rows' values. One id gives the values alone."""
        now = self._now
        numbers = now.own_ids(ids)
        found = {name: np.empty(len(numbers), object) for name in now.label_names}
        for place, which, rows in now.locate(numbers, required=True):
            for name, values in found.items():
                values[which] = now.held[place].segment.label(name)[rows]
        return {name: values[0] for name, values in found.items()} if _is_one(ids) else found

    def save(self, folder: FilePath, originals: str = "copy", *, replace: bool = False) -> None:
        """Writes what the folder lacks. If that fails or is killed, what it held stays whole.

        With `originals="link"`, the file that X is mapped from is named, and not copied. A folder
        with other files is refused. So is one that holds another index, or that another writer has
        saved to, unless `replace`.
        """
        link = one_of("originals", originals, ("copy", "link")) == "link"
        replace = flag("replace", replace)
        if self._uses_faiss:
            raise ValueError("an index with a faiss_index cannot be saved: use faiss.write_index")
        with self._saving:
            with self._updating:
                self._publish(now := self._now.sealed())
            saving.save(now, Path(folder), link, self._revisions, replace)

    @classmethod
    def load(cls, folder: FilePath) -> "Index":
        """Maps a saved index into memory. Each part is checked when it is first read."""
        snapshot, revision = saving.load(Path(folder))
        index = cls.__new__(cls)
        index._begin(snapshot)
        index._revisions.add(revision)
        return index

    def verify(self) -> None:
        """Checks every byte that was loaded from files, linked originals included."""
        for held in self._now.held:
            held.segment.require_unchanged()
            held.segment.verify()

    @property
    def metric(self) -> str:
        return self._now.scheme.metric.name

    @property
    def map(self) -> Projection | None:
        return artifact.map if (artifact := self._now.scheme.artifact) else None

    @property
    def n_features(self) -> int | None:
        """None until the first rows are added."""
        return steps.n_features if (steps := self._now.scheme.steps) else None

    @property
    def projected(self) -> Array | None:
        """With a map, the rows' projections. None for a FAISS index that was given full."""
        if self.map is None:
            return None
        parts = []
        for held in self._now.held:
            held.segment.require_unchanged()
            store = held.segment.store
            if not hasattr(store, "projected"):
                store = self._now.scheme.store(store.corpus.rows)
            if (projected := getattr(store, "projected", None)) is None:
                return None
            parts.append(projected if held.live is None else projected[held.live_rows()])
        empty = np.empty((0, self.map.n_components), np.float16)
        return parts[0] if len(parts) == 1 else np.concatenate([empty, *parts])

    @property
    def nbytes(self) -> int:
        """The memory of the codes or projections, ids, labels and added rows; not of X."""
        return sum(held.segment.nbytes for held in self._now.held)

    def settings(self) -> dict[str, Any]:
        """What the index is, as JSON values."""
        now, scheme = self._now, self._now.scheme
        names = scheme.steps and scheme.steps.feature_names
        return {
            "n_rows": now.rows,
            "n_features": self.n_features,
            "feature_names": list(names) if names else None,
            "first_index": scheme.steps and scheme.steps.first_index,
            "dtype": None if scheme.dtype is None else scheme.dtype.name,
            "metric": self.metric,
            "recall": None if self._obstacle else self._wanted(None),
            "map": self.map and self.map.spec,
            "bits": scheme.bits,
            "n_components": scheme.n_components,
            "rerank": scheme.rerank,
            "ids": now.id_kind,
            "labels": list(now.label_names),
            "segments": len(now.held),
        }

    def __len__(self) -> int:
        return self._now.rows

    def __contains__(self, id: object) -> bool:
        now = self._now
        try:
            numbers = now.own_ids([id])
        except (TypeError, ValueError):
            return False
        return bool(list(now.locate(numbers, required=False)))

    def __getstate__(self) -> tuple[Snapshot, bool]:
        return self._now, self._uses_faiss

    def __setstate__(self, state: tuple[Snapshot, bool]) -> None:
        self._begin(*state)

    def __repr__(self) -> str:
        scheme, kept = self._now.scheme, "sparse" if self._now.scheme.sparse else "codes"
        if self.map:
            kept = repr(self.map.spec)
        elif scheme.dtype is not None and scheme.uses_codes:
            kept = f"{scheme.n_components:,} x {scheme.bits}-bit codes"
        return f"<Index of {len(self):,} rows, {self.metric}, {kept}>"

    def _publish(self, snapshot: Snapshot) -> None:
        self._now, self._unfiltered = snapshot, None

    def _scopes(self, now: Snapshot, where: Any, among: Any, queries: int) -> list[Scope]:
        for held in now.held:
            held.segment.require_unchanged()
        is_plain, known = where is None and among is None, self._unfiltered
        if is_plain and known and known[0] is now:
            return known[1]
        condition = frozenset() if where is None else checked_where(where, now.label_names)
        ids = None if among is None else now.own_ids(among, "among")
        scopes = [
            scope
            for held, first in zip(now.held, now.firsts(), strict=False)
            if len(scope := scope_of(held, first, condition, ids, queries))
        ]
        if is_plain:
            self._unfiltered = now, scopes
        return scopes

    def _wanted(self, recall: Any) -> float:
        if recall is None:
            return self._now.scheme.recall or _core.DEFAULT_RECALL
        recall = checked_recall(recall)
        if self._obstacle and (recall != 1 or not self._now.scheme.rerank):
            raise ValueError(f"no recall can be promised, since {self._obstacle}")
        return float(recall)

    def _shortlist_length(self, top: int, candidates: Any, recall: Any) -> int | None:
        """The rows to rerank, or None to let the recall decide."""
        scheme = self._now.scheme
        if candidates is not None:
            if recall is not None:
                raise ValueError(
                    "give candidates or recall, not both: each decides what is reranked"
                )
            if not scheme.rerank:
                raise ValueError("with rerank=False there are no rows to rerank candidates against")
            return integer(f"candidates for top={top}", candidates, top)
        if scheme.artifact is None or recall is not None or scheme.recall is not None:
            return None
        tuned = scheme.artifact.search
        if (tuned and tuned.fixes_shortlist) or self._obstacle:
            return default_candidates(tuned, top, len(self))
        return None


def frozen(index: Index) -> tuple[Index, Contents]:
    """A copy that later updates leave as it is, and its rows."""
    same = copy.copy(index)
    return same, Contents(same._now)


def _first_stores(
    scheme: Scheme, rows: Rows, projected: Any, faiss_index: Any, threads: int | None
) -> list[Any]:
    if scheme.artifact and faiss_index is not None:
        tuned = scheme.artifact.search
        if rows.dtype == np.float64:
            scheme.metric.prepare(rows).require_measurable()
        corpus, dtype = Corpus(rows, scheme.metric), tuned.dtype if tuned else None
        return [FaissStore(corpus, scheme.artifact.map, faiss_index, dtype, projected)]
    if projected is None and (client := cluster_of(rows)):
        return shard(Corpus(rows, scheme.metric), client, scheme.store)
    return [scheme.store(rows, threads, projected)]


def _as_queries(scheme: Scheme, queries: Any) -> Rows:
    if isinstance(queries, str):
        raise TypeError(
            f"queries must be vectors, or lists of tokens for a hashing artifact, not the text "
            f"{queries[:40]!r}: to search by an id, pass index.get(id)"
        )
    batch = scheme.steps.rows(queries, "queries") if scheme.steps else as_rows(queries, "queries")
    if batch.matrix.dtype.kind in "iu" and batch.dtype == np.float64:
        batch.require_measurable()
    return batch


def _run(scopes: list[Scope], queries: Rows, request: Request) -> Found:
    if not scopes:
        queries.require_finite()
        return Found(np.zeros(len(queries) + 1, np.int64), np.empty(0, np.int64), np.empty(0), 0)
    try:
        return search_scopes(scopes, queries, request)
    except _core.TooManyResults:
        raise too_many(request.most_results) from None


def _result_type(scheme: Scheme, queries: Rows) -> np.dtype[Any]:
    return queries.dtype if scheme.dtype is None else np.promote_types(scheme.dtype, queries.dtype)


def _block_to_add(scheme: Scheme, rows: Rows) -> Matrix:
    """Checked as the constructor's rows are, since they are encoded only later."""
    block = rows.stored()
    is_simple = type(block) is np.ndarray and block.dtype == np.float32 and rows.scale is None
    if not (is_simple and np.isfinite(block).all()):
        scheme.metric.prepare(rows.on(block)).require_measurable()
    if rows.sparse != scheme.sparse:
        block = rows.for_core(sparse=True) if scheme.sparse else block.toarray()
    return scheme.cast(block)


def _is_one(ids: Any) -> bool:
    return isinstance(ids, str | int | np.integer)


def _refuse_unused(where: str, **given: object) -> None:
    if unused := [name for name, value in given.items() if value is not None]:
        raise ValueError(f"{unused[0]} has no use {where}")
