"""What a search asks for, and what it finds."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .. import _core
from ..data import Array


class Request(NamedTuple):
    """The best `top` rows or, with `radius`, all those within it."""

    top: int = _core.DEFAULT_TOP
    radius: float | None = None
    recall: float = _core.DEFAULT_RECALL
    most_results: int = _core.MOST_RESULTS
    # The queries are the corpus's own rows from this one on, and look only at later rows.
    pairs_from: int | None = None
    # The size of a fixed shortlist, which takes the place of `recall`.
    candidates: int | None = None
    threads: int | None = None

    def for_core(self) -> "_core._Request":
        return self[:5]

    def after(self, count: int, found: "Found") -> "Request":
        """For the queries that follow `count` others, which found this."""
        left = max(0, self.most_results - len(found.rows))
        first = None if self.pairs_from is None else self.pairs_from + count
        return self._replace(most_results=left, pairs_from=first)


class Found(NamedTuple):
    """Query q has the rows and values from starts[q] up to starts[q + 1], best first."""

    starts: Array
    rows: Array
    values: Array
    reranked: int

    @classmethod
    def joined(cls, parts: Sequence["Found"]) -> "Found":
        if len(parts) == 1:
            return parts[0]
        counts = np.concatenate([[0], *(np.diff(part.starts) for part in parts)])
        rows = np.concatenate([part.rows for part in parts])
        values = np.concatenate([part.values for part in parts])
        return cls(np.cumsum(counts), rows, values, sum(part.reranked for part in parts))

    def owners(self) -> Array:
        """The query of each result."""
        return np.repeat(np.arange(len(self.starts) - 1), np.diff(self.starts))

    def table(self, width: int, missing: float = np.inf) -> tuple[Array, Array]:
        """A line of rows and of values for each query, filled up with -1 and `missing`."""
        shape = len(self.starts) - 1, width
        if len(self.rows) == shape[0] * width:
            return self.rows.reshape(shape), self.values.reshape(shape)
        present = np.arange(width) < np.diff(self.starts)[:, None]
        rows, values = np.full(shape, -1), np.full(shape, missing)
        rows[present], values[present] = self.rows, self.values
        return rows, values
