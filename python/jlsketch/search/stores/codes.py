"""Rows as quantised codes."""

from typing import Any

from ... import _core
from ...data import Array, Rows
from ..corpus import Corpus, in_blocks
from ..requests import Found, Request
from .base import Store


class CodeStore(Store):
    """Without `rerank` it lets go of the corpus, and its results are estimates."""

    def __init__(
        self,
        corpus: Corpus,
        seed: int,
        bits: int | None,
        n_components: int | None,
        rerank: bool,
        threads: int | None = None,
    ) -> None:
        with corpus.rows.numbered_from(0, "has a distance from the rows' mean beyond"):
            self._codes = _core.Index(corpus.native, seed, bits, n_components, rerank, threads)
        self.bits, self.n_components = self._codes.bits, self._codes.n_components
        self.nbytes, self._seed, self.reranks = self._codes.nbytes, seed, rerank
        if rerank:
            self.corpus = corpus
        else:
            self.obstacle = "with rerank=False the results are estimates"

    def __reduce__(self) -> tuple[Any, ...]:
        if not self.reranks:
            raise TypeError("an index is pickled as its rows, and with rerank=False it has none")
        return CodeStore, (self.corpus, self._seed, self.bits, self.n_components, True)

    def search_to_recall(self, queries: Rows, request: Request) -> Found:
        return self._run(self._codes.search, queries, request)

    def shortlist(self, queries: Rows, count: int, threads: int | None = None) -> Array:
        found = self._run(self._codes.shortlist, queries, Request(count, threads=threads))
        return found.table(count)[0]

    @staticmethod
    def _run(method: Any, queries: Rows, request: Request) -> Found:
        return in_blocks(
            queries,
            request,
            is_sparse=False,
            search=lambda block, _, asked: method(block, asked.for_core(), asked.threads),
        )
