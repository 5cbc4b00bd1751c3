"""What a search asks for, and what it finds."""

import numbers
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .. import _core
from .._support.checks import integer
from ..data import Array
from ..pipeline import SearchSettings
from .metrics import INNER_PRODUCT, Metric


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


def checked_recall(recall: Any) -> float:
    if isinstance(recall, bool) or not isinstance(recall, numbers.Real):
        raise TypeError(f"recall must be a number, not {recall!r}")
    if not 0 < float(recall) <= 1:
        raise ValueError(f"recall must lie in (0, 1], not {recall}")
    return float(recall)


def range_request(
    metric: Metric, radius: Any, recall: float, max_pairs: int, threads: int | None
) -> Request:
    if isinstance(radius, bool) or not isinstance(radius, numbers.Real):
        raise TypeError(f"radius must be a number, not {radius!r}")
    if np.isnan(float(radius)) or (radius < 0 and metric != INNER_PRODUCT):
        raise ValueError(f"radius must be a {metric.name} distance or product, not {radius}")
    return Request(1, float(radius), recall, integer("max_pairs", max_pairs, 0), threads=threads)


def default_candidates(tuned: SearchSettings | None, top: int, n_rows: int) -> int:
    """A tuned shortlist, in proportion for more results or for more rows than it was tuned with."""
    if tuned is None:
        return SearchSettings(top=top).candidates
    count = max(tuned.candidates, top * tuned.candidates // tuned.top)
    return max(count, -(-count * n_rows // tuned.n_rows)) if tuned.n_rows else count


def too_many(limit: int) -> ValueError:
    return ValueError(
        f"more than max_pairs={limit:,} pairs lie within the radius: lower the radius, remove "
        "identical rows first, or raise max_pairs"
    )
