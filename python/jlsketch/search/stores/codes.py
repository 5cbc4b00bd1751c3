"""Rows as quantised codes."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ... import _core
from ...data import Array, Rows
from ..corpus import Corpus
from ..requests import Request
from .base import Allowed, Scope, Store, search_scopes


class CodeStore(Store):
    """Without `rerank` it lets go of the corpus, and its results are estimates."""

    kind = "codes"

    def __init__(self, corpus: Corpus, codes: _core.Index, seed: int, rerank: bool) -> None:
        self.corpus = corpus if rerank else shape_only(corpus, len(corpus))
        self.codes, self._seed, self.has_originals = codes, seed, rerank
        self.nbytes = codes.table.nbytes

    @classmethod
    def encode(
        cls,
        corpus: Corpus,
        seed: int,
        bits: int | None,
        n_components: int | None,
        rerank: bool,
        center: Array | None = None,
        threads: int | None = None,
    ) -> "CodeStore":
        with corpus.rows.numbered_from(0, "has a distance from the rows' mean beyond"):
            codes = _core.Index(
                corpus.native, seed, bits, n_components, rerank, center, None, threads
            )
        return cls(corpus, codes, seed, rerank)

    @classmethod
    def joined(cls, stores: Sequence["CodeStore"]) -> "CodeStore":
        """Of stores that have one centre, and no originals."""
        corpus = shape_only(stores[0].corpus, sum(len(store.corpus) for store in stores))
        chosen = [(store.codes, np.arange(len(store.corpus))) for store in stores]
        return cls(corpus, _core.Index.select(corpus.native, chosen), stores[0]._seed, False)

    def __reduce__(self) -> tuple[Any, ...]:
        if not self.has_originals:
            raise TypeError("an index is pickled as its rows, and with rerank=False it has none")
        settings = self._seed, self.codes.bits, self.codes.n_components, True
        return CodeStore.encode, (self.corpus, *settings, np.array(self.codes.center))

    def native(self, queries: Rows | None, request: Request) -> object:
        return self.codes

    def shortlist(
        self, queries: Rows, count: int, threads: int | None = None, allowed: Allowed | None = None
    ) -> Array:
        scope = Scope(self, allowed, estimates=True)
        return search_scopes([scope], queries, Request(count, threads=threads)).table(count)[0]

    def placed(self, bits: Array) -> Array:
        return self.codes.placed(bits)

    def select(self, rows: Array, copy: bool) -> "CodeStore":
        corpus = self.corpus.select(rows, copy and self.has_originals)
        codes = _core.Index.select(corpus.native, [(self.codes, rows)])
        return CodeStore(corpus, codes, self._seed, self.has_originals)

    def contents(self) -> dict[str, Any]:
        return {"center": self.codes.center, "table": self.codes.table}


def shape_only(corpus: Corpus, count: int) -> Corpus:
    """A corpus like this one, of so many rows of zeros that take no memory."""
    zeros = np.broadcast_to(np.zeros(1, corpus.rows.dtype), (count, corpus.rows.width))
    return Corpus(corpus.rows.on(zeros), corpus.metric)
