"""Queries with their exact neighbours, against which any number of shortlists are scored."""

import dataclasses
import numbers
from typing import Any

import numpy as np

from .._support.checks import integer
from .._support.progress import progress
from ..data import Array, Rows, blocks
from ..data.labels import as_slices
from ..pipeline import Preprocessing, SearchSettings
from ..search.corpus import Corpus
from ..search.metrics import metric_named
from ..search.requests import Found, Request
from .distances import SAME_DIRECTION

TIE = 1e-7  # squared distances this close, relatively, are equal for all that rounding can tell


# The queries of one step of the progress bar.
QUERIES_A_STEP = 1024


def exact_neighbours(corpus: Corpus, queries: Rows, count: int) -> tuple[Array, Array]:
    """Each query's nearest rows and their squared distances, in float64."""
    count = min(count, len(corpus))
    step = min(QUERIES_A_STEP, blocks.rows_in_block(queries.row_size, blocks.LARGE))
    spans = progress(blocks.spans(0, len(queries), step), "exact neighbours")
    found = [corpus.search(_in_float64(queries.select(span)), Request(count)) for span in spans]
    rows, distances = Found.joined(found).table(count)
    return rows, corpus.metric.squares(distances)


def _in_float64(queries: Rows) -> Rows:
    """Such queries make the core work in float64. It applies their preprocessing itself."""
    return Rows(Rows(queries.stored()).take(dtype=np.float64), queries.name)


class GroundTruth:
    """`queries` is a set of vectors, or a number of rows to hold out of X."""

    def __init__(
        self,
        steps: Preprocessing,
        rows: Rows,
        queries: Any,
        settings: SearchSettings,
        slices: Any,
        seed: int,
    ) -> None:
        self.top, self.metric = settings.top, metric_named(settings.metric)
        self.rows = self.metric.prepare(rows)
        held_out = isinstance(queries, numbers.Number)
        if held_out:
            searched = self._hold_out(integer("queries", queries), slices, seed)
        else:
            searched = self.rows
            self.queries = self.metric.prepare(steps.rows(queries, "queries"))
            self.slices = as_slices(slices, len(self.queries), "queries")
        self.corpus = Corpus(searched, self.metric)
        if not len(self.queries):
            raise ValueError("there are no queries")
        if len(self.corpus) <= self.top:
            raise ValueError(f"top={self.top} needs more rows than that, not {len(self.corpus)}")
        self.rows.require_measurable()
        self.queries.require_measurable()

        self._find_neighbours(held_out)

    def _find_neighbours(self, held_out: bool) -> None:
        rows, squares = exact_neighbours(self.corpus, self.queries, self.top + 2)
        self._zero = SAME_DIRECTION if self.rows.normalize else 0
        self._own_row = np.where((squares[:, 0] <= self._zero) & (not held_out), rows[:, 0], -2)
        others = self._others(rows, self.top + 1)
        rows, squares = np.take_along_axis(rows, others, 1), np.take_along_axis(squares, others, 1)
        self._neighbours, self._last = rows[:, : self.top], squares[:, self.top - 1 : self.top]
        ties = self._ties(squares, self._last)
        self._nearer = ~ties[:, : self.top]  # the neighbours that no other row can stand in for
        self._tied = ties[:, self.top]
        last, runner_up = squares[:, self.top - 1], squares[:, self.top]
        self.margins = np.divide(
            np.abs(runner_up - last), runner_up + last, out=np.zeros(len(last)), where=~self._tied
        )

    def recalls(self, shortlist: Array, count: int) -> Array:
        """Each query's share of its neighbours among the first `count` rows other than its own."""
        count = min(count, shortlist.shape[1])
        listed = np.take_along_axis(shortlist, self._others(shortlist, count), 1)
        listed[listed == self._own_row[:, None]] = -1
        apart = (len(self.corpus) + 1) * np.arange(len(listed))[:, None]  # one set for all queries
        found = np.isin(self._neighbours + apart, listed + apart)
        hits = found.sum(axis=1)
        if len(some := np.flatnonzero(self._tied & (hits < self.top))):
            batch = _in_float64(self.queries.select(some))
            distances = self.corpus.rerank(batch, listed[some], Request(count)).table(count)[1]
            stand_ins = self._ties(self.metric.squares(distances), self._last[some]).sum(axis=1)
            nearer = self._nearer[some]
            open_places = self.top - nearer.sum(axis=1)
            hits[some] = (found[some] & nearer).sum(axis=1) + np.minimum(stand_ins, open_places)
        return np.asarray(hits / self.top)

    def _hold_out(self, count: int, slices: Any, seed: int) -> Rows:
        """Sets the queries and their slices, and returns the other rows."""
        n = len(self.rows)
        if count >= n:
            raise ValueError(f"cannot hold out {count} queries from {n} rows")
        order = np.random.default_rng(seed).permutation(n)
        self.queries = self.rows.select(order[:count])
        labelled = as_slices(slices, n, "rows of X")
        self.slices = labelled and dataclasses.replace(
            labelled, codes=labelled.codes[order[:count]]
        )
        return self.rows.select(np.sort(order[count:]))

    def _others(self, rows: Array, count: int) -> Array:
        """The first `count` places in each list, with the query's own row moved to the end."""
        return np.argsort(rows == self._own_row[:, None], kind="stable")[:, :count]

    def _ties(self, squares: Array, last: Array) -> Array:
        return np.asarray(np.abs(squares - last) <= TIE * last + self._zero)
