"""What `Index` needs of the place where it keeps reduced rows."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ... import _core
from ...data import Array, Rows
from ..corpus import Corpus, in_blocks
from ..metrics import INNER_PRODUCT
from ..requests import Found, Request


class Allowed(NamedTuple):
    """The rows that a search may find, as packed bits. `placed` speeds up a scan of codes."""

    bits: Array
    rows: int
    placed: Array | None = None


class Store(ABC):
    corpus: Corpus
    kind = "exact"
    nbytes: int = 0
    # Why it cannot search to a stated recall, if it cannot.
    obstacle: str | None = None
    # Otherwise `corpus` has only the shape of the rows.
    has_originals = True
    # Whether its rows are in this process, where the core can search them and they can be copied.
    is_local = True
    # Whether `native` depends on the queries.
    projects_queries = False

    def native(self, queries: Rows | None, request: Request) -> object:
        """What the core searches to a recall. Unless a store knows better, that is exact."""
        return self.corpus.native

    @abstractmethod
    def shortlist(
        self, queries: Rows, count: int, threads: int | None = None, allowed: Allowed | None = None
    ) -> Array:
        """The `count` rows that seem nearest to each query, nearest first; -1 for too few."""

    def search(self, queries: Rows, request: Request, allowed: Allowed | None = None) -> Found:
        if request.candidates is None:
            return _search_together([Scope(self, allowed)], queries, request)
        count = min(request.candidates, allowed.rows if allowed else len(self.corpus))
        listed = self.shortlist(queries, count, request.threads, allowed)
        return self.corpus.rerank(queries, listed, request)

    def start(
        self, queries: Rows, request: Request, allowed: Allowed | None
    ) -> Callable[[], Found]:
        """Begins `search`, and returns what finishes it."""
        return functools.partial(self.search, queries, request, allowed)

    def placed(self, bits: Array) -> Array | None:
        return None

    def select(self, rows: Array, copy: bool) -> "Store":
        """A store of just these rows. With `copy`, it lets go of the other originals."""
        return ExactStore(self.corpus.select(rows, copy))

    def contents(self) -> dict[str, Any]:
        """What a saved index holds of it, beside the originals: arrays, and JSON values."""
        return {}


class ExactStore(Store):
    """Keeps nothing, and compares each query with every row."""

    def __init__(self, corpus: Corpus) -> None:
        self.corpus = corpus

    def search(self, queries: Rows, request: Request, allowed: Allowed | None = None) -> Found:
        return super().search(queries, request._replace(candidates=None), allowed)

    def shortlist(
        self, queries: Rows, count: int, threads: int | None = None, allowed: Allowed | None = None
    ) -> Array:
        return self.search(queries, Request(count, threads=threads), allowed).table(count)[0]


@dataclass(eq=False)
class Scope:
    """Some rows of a store. Results call row i `numbers[i]` or, without those, `first + i`."""

    store: Store
    allowed: Allowed | None = None
    numbers: Array | None = None
    first: int = 0
    estimates: bool = False
    _part: "_core.Part | None" = None

    def __len__(self) -> int:
        return self.allowed.rows if self.allowed else len(self.store.corpus)

    def part(self, queries: Rows | None, request: Request) -> "_core.Part":
        if self._part is not None:
            return self._part
        bits, count, placed = self.allowed or (None, 0, None)
        native = self.store.native(queries, request)
        part = _core.Part(native, bits, count, placed, self.numbers, self.first, self.estimates)
        if not self.store.projects_queries:
            self._part = part
        return part


def search_scopes(scopes: Sequence[Scope], queries: Rows, request: Request) -> Found:
    """Searches them as one corpus."""
    if request.candidates is None and all(scope.store.is_local for scope in scopes):
        return _search_together(scopes, queries, request)
    pending = [scope.store.start(queries, request, scope.allowed) for scope in scopes]
    parts = []
    for scope, finish in zip(scopes, pending, strict=True):
        found = finish()
        rows = scope.first + found.rows if scope.numbers is None else scope.numbers[found.rows]
        parts.append(found._replace(rows=rows))
    return _best_of(parts, request, scopes[0].store.corpus.metric == INNER_PRODUCT)


def _search_together(scopes: Sequence[Scope], queries: Rows, request: Request) -> Found:
    """In the core, where each store starts from the threshold that those before it reached."""

    def search(block: Any, span: slice, asked: Request) -> "_core._Found":
        some = queries if span.stop - span.start == len(queries) else queries.select(span)
        parts = tuple(scope.part(some, asked) for scope in scopes)
        return _core.search(parts, block, asked.for_core(), asked.threads)

    return in_blocks(queries, request, scopes[0].store.corpus.rows.sparse, search)


def _best_of(parts: Sequence[Found], request: Request, largest_first: bool) -> Found:
    if len(parts) == 1:
        return parts[0]
    owners = np.concatenate([part.owners() for part in parts])
    if request.radius is not None and len(owners) > request.most_results:
        raise _core.TooManyResults
    values = np.concatenate([part.values for part in parts])
    order = np.lexsort((-values if largest_first else values, owners))  # stable, so in row order
    counts = np.bincount(owners, minlength=len(parts[0].starts) - 1)
    if request.radius is None:
        order = order[
            np.arange(len(order)) - (counts.cumsum() - counts).repeat(counts) < request.top
        ]
        counts = np.minimum(counts, request.top)
    rows = np.concatenate([part.rows for part in parts])[order]
    return Found(np.cumsum([0, *counts]), rows, values[order], sum(p.reranked for p in parts))
