"""What `Index` needs of the place where it keeps reduced rows."""

from abc import ABC, abstractmethod

from ...data import Array, Rows
from ..corpus import Corpus
from ..requests import Found, Request


class Store(ABC):
    corpus: Corpus
    # Why it cannot search to a stated recall, if it cannot.
    obstacle: str | None = None
    nbytes: int = 0

    def search(self, queries: Rows, request: Request) -> Found:
        if request.candidates is None:
            return self.search_to_recall(queries, request)
        count = min(request.candidates, len(self.corpus))
        return self.corpus.rerank(queries, self.shortlist(queries, count, request.threads), request)

    def search_to_recall(self, queries: Rows, request: Request) -> Found:
        """Unless a store knows better, that takes exact search."""
        return self.corpus.search(queries, request)

    @abstractmethod
    def shortlist(self, queries: Rows, count: int, threads: int | None = None) -> Array:
        """The `count` rows that seem nearest to each query, nearest first; -1 for too few."""


class ExactStore(Store):
    """Keeps nothing, and compares each query with every row."""

    def __init__(self, corpus: Corpus) -> None:
        self.corpus = corpus

    def search(self, queries: Rows, request: Request) -> Found:
        return self.corpus.search(queries, request)

    def shortlist(self, queries: Rows, count: int, threads: int | None = None) -> Array:
        return self.search(queries, Request(count, threads=threads)).table(count)[0]
