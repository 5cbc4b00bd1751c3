"""Rows on a worker of a Dask cluster.

A shard is the result of a task, and never changes. So if its worker is lost, the scheduler makes it
again on another. Ids, labels and removals stay with the client.
"""

import itertools
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from ...data import Array, Rows
from ...data.errors import NotFiniteError, renumbered
from ...data.lazy import DaskRows
from ..corpus import Corpus
from ..requests import Found, Request
from .base import Allowed, Store


class RemoteStore(Store):
    is_local = False

    def __init__(self, corpus: Corpus, client: Any, shard: Any) -> None:
        self.corpus, self._client, self._shard = corpus, client, shard
        self.kind, self.nbytes, self.has_originals = self._ask(_traits)()

    def _ask(self, function: Callable[..., Any], *arguments: Any) -> Any:
        return self._client.submit(function, self._shard, *arguments, pure=False).result

    def start(self, queries: Rows, request: Request, allowed: Allowed | None) -> Any:
        return self._ask(_search, _Sent(queries.on(queries.stored()), request, allowed))

    def shortlist(
        self, queries: Rows, count: int, threads: int | None = None, allowed: Allowed | None = None
    ) -> Array:
        found: Found = self.start(queries, Request(count, candidates=count), allowed)()
        return found.table(count)[0]

    def contents(self) -> dict[str, Any]:
        return dict(self._ask(_contents)())


def cluster_of(rows: Rows) -> Any:
    """The current client, if these are the rows of a dense Dask array and there is one."""
    if not isinstance(rows.matrix, DaskRows) or rows.sparse or "distributed" not in sys.modules:
        return None
    try:
        return sys.modules["distributed"].Client.current()
    except ValueError:
        return None


def shard(corpus: Corpus, client: Any, build: Callable[[Rows], Store]) -> list[RemoteStore]:
    """About equally many rows for each worker."""
    client.wait_for_workers(1)
    rows, workers = corpus.rows, list(client.nthreads())
    assert isinstance(rows.matrix, DaskRows)
    cuts = np.unique(np.linspace(0, len(rows), len(workers) + 1).astype(int)).tolist()
    started = []
    for worker, (start, stop) in zip(workers, itertools.pairwise(cuts), strict=False):
        part = rows.matrix.array[start:stop]
        (block,) = part.rechunk(-1).to_delayed().ravel()
        task = sys.modules["dask"].delayed(_Shard)(block, _Sent(rows.on(None), build, start))
        future = client.compute(task, workers=[worker], allow_other_workers=True)
        started.append((Corpus(rows.on(DaskRows(part)), corpus.metric), client, future))
    return list(itertools.starmap(RemoteStore, started))


class _Sent:
    """Dask would look into tuples and dataclasses, and rebuild them."""

    def __init__(self, *values: Any) -> None:
        self.values = values


class _Shard:
    def __init__(self, block: Any, settings: _Sent) -> None:
        like, build, start = settings.values
        rows = like.on(np.asarray(block))
        try:
            self.store: Store = build(rows)
        except NotFiniteError as error:
            raise ValueError(str(renumbered(error, start + error.vector, error.position))) from None
        self._size = self.store.nbytes + rows.nbytes * self.store.has_originals

    def __sizeof__(self) -> int:
        """By this, the scheduler sends queries to the shard, and not the shard to them."""
        return int(self._size)


def _traits(shard: _Shard) -> tuple[str, int, bool]:
    return shard.store.kind, shard.store.nbytes, shard.store.has_originals


def _search(shard: _Shard, asked: _Sent) -> Found:
    try:
        return shard.store.search(*asked.values)
    except NotFiniteError as error:
        raise ValueError(str(error)) from None


def _contents(shard: _Shard) -> dict[str, Any]:
    return shard.store.contents()
