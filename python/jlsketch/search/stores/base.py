"""What `Index` needs of the place where it keeps reduced rows."""

from typing import Protocol

from ...data import Array, Rows


class Store(Protocol):
    def shortlist(self, queries: Rows, count: int) -> Array:
        """The `count` rows that seem nearest to each query, nearest first; -1 for too few."""
