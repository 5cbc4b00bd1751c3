"""Queries with their exact neighbours, against which any number of shortlists are scored."""

import dataclasses
import numbers
from typing import Any

import numpy as np

from .._support.checks import integer
from .._support.progress import progress
from ..data import Array, Rows, blocks
from ..data.labels import Slices, as_slices
from ..pipeline import Preprocessing
from ..search.corpus import Corpus
from ..search.metrics import INNER_PRODUCT, Metric
from ..search.requests import Found, Request
from .distances import zero_distance
from .repeats import distinct, first_equal

TIE = 1e-7  # scores this close, relatively, are equal for all that rounding can tell
# The queries of one step of the progress bar.
QUERIES_A_STEP = 1024
NO_ROW = -2  # not -1, which fills up a list that is too short


def exact_neighbours(corpus: Corpus, queries: Rows, count: int) -> tuple[Array, Array]:
    """Each query's nearest rows and their scores, in float64."""
    count = min(count, len(corpus))
    step = min(QUERIES_A_STEP, blocks.rows_in_block(queries.row_size, blocks.LARGE))
    spans = progress(blocks.spans(0, len(queries), step), "exact neighbours")
    found = [corpus.search(_in_float64(queries.select(span)), Request(count)) for span in spans]
    rows, values = Found.joined(found).table(count)
    return rows, corpus.metric.scores(values)


def _in_float64(queries: Rows) -> Rows:
    """Such queries make the core work in float64. It applies their preprocessing itself."""
    return Rows(Rows(queries.stored()).take(dtype=np.float64), queries.name)


@dataclasses.dataclass(frozen=True, eq=False)
class Queries:
    """Distinct queries: a repeat is no further evidence."""

    rows: Rows
    slices: Slices | None
    places: Array  # among the `given` many
    given: int
    drawn: Array | None  # the rows of X that were taken, if they come from X

    @classmethod
    def of(cls, steps: Preprocessing, X: Rows, queries: Any, slices: Any, seed: int) -> "Queries":
        """`queries` is a set of vectors, or a number of rows to draw from X."""
        drawn = None
        if isinstance(queries, numbers.Number):
            if (count := integer("queries", queries)) >= len(X):
                raise ValueError(f"cannot hold out {count} queries from {len(X)} rows")
            drawn = np.random.default_rng(seed).permutation(len(X))[:count]
            rows, labelled = X.select(drawn), as_slices(slices, len(X), "rows of X")
        else:
            rows = steps.rows(queries, "queries")
            labelled = as_slices(slices, len(rows), "queries")
        if not len(rows):
            raise ValueError("there are no queries")
        rows.require_measurable()
        places = distinct(first_equal(rows))
        if labelled:
            codes = labelled.codes[places if drawn is None else drawn[places]]
            labelled = dataclasses.replace(labelled, codes=codes)
        once = rows if len(places) == len(rows) else rows.select(places)
        return cls(once, labelled, places, len(rows), drawn)


class GroundTruth:
    """The corpus is the `allowed` rows of X. With `hold_out`, queries drawn from X leave it."""

    def __init__(
        self,
        X: Rows,
        asked: Queries,
        top: int,
        metric: Metric,
        allowed: Array | None = None,
        hold_out: bool = True,
    ) -> None:
        self.top, self.metric, self.asked = top, metric, asked
        self.rows, self.queries = metric.prepare(X), metric.prepare(asked.rows)
        is_held_out = hold_out and asked.drawn is not None
        if asked.drawn is not None and hold_out:
            allowed = np.setdiff1d(np.arange(len(X)) if allowed is None else allowed, asked.drawn)
        self._allowed = allowed
        self.corpus = Corpus(self.rows if allowed is None else self.rows.select(allowed), metric)
        if len(self.corpus) <= top:
            raise ValueError(f"top={top} needs more rows than that, not {len(self.corpus)}")
        self._find_neighbours(may_be_rows=not is_held_out and metric != INNER_PRODUCT)

    def _find_neighbours(self, may_be_rows: bool) -> None:
        rows, scores = exact_neighbours(self.corpus, self.queries, self.top + 2)
        self.exact, self._zero = rows, zero_distance(self.rows)
        self._own_row = np.where((scores[:, 0] <= self._zero) & may_be_rows, rows[:, 0], NO_ROW)
        others = self._others(rows, self.top + 1)
        rows, scores = np.take_along_axis(rows, others, 1), np.take_along_axis(scores, others, 1)
        self._neighbours, self._last = rows[:, : self.top], scores[:, self.top - 1 : self.top]
        ties = self._ties(scores, self._last)
        self._nearer = ~ties[:, : self.top]  # the neighbours that no other row can stand in for
        self._tied = ties[:, self.top]
        last, runner_up = scores[:, self.top - 1], scores[:, self.top]
        gaps, sizes = np.abs(runner_up - last), np.abs(runner_up) + np.abs(last)
        self.margins = np.divide(gaps, sizes, out=np.zeros(len(last)), where=~self._tied)

    @property
    def spare(self) -> int:
        """How many more rows to ask a search for, since it may find the query's own."""
        return int((self._own_row != NO_ROW).any())

    def in_corpus(self, rows: Array) -> Array:
        """Rows of X by their numbers in the corpus, or -1 for those that it lacks."""
        if self._allowed is None:
            return rows
        places = self._allowed.searchsorted(rows).clip(max=len(self._allowed) - 1)
        return np.where(self._allowed[places] == rows, places, -1)

    def recalls(self, shortlist: Array, count: int) -> Array:
        """Each query's share of its neighbours among the first `count` rows other than its own."""
        listed = np.take_along_axis(shortlist, self._others(shortlist, count), 1)
        is_own = listed == self._own_row[:, None]
        listed[is_own] = -1
        apart = (len(self.corpus) + 1) * np.arange(len(listed))[:, None]  # one set for all queries
        keys, sought = (np.sort(listed) + apart).ravel(), self._neighbours + apart
        found = keys[keys.searchsorted(sought).clip(max=len(keys) - 1)] == sought
        hits = found.sum(axis=1)
        if len(some := np.flatnonzero(self._tied & (hits < self.top))):
            batch, width = _in_float64(self.queries.select(some)), listed.shape[1]
            values = self.corpus.rerank(batch, listed[some], Request(width)).table(width)[1]
            stand_ins = self._ties(self.metric.scores(values), self._last[some]).sum(axis=1)
            nearer = self._nearer[some]
            open_places = self.top - nearer.sum(axis=1)
            hits[some] = (found[some] & nearer).sum(axis=1) + np.minimum(stand_ins, open_places)
        if listed.shape[1] == self.top:  # the own row has then taken the last neighbour's place
            hits += is_own.any(axis=1) & (self._tied | ~found[:, -1])
        return np.asarray(hits / self.top)

    def _others(self, rows: Array, count: int) -> Array:
        """The first `count` places in each list, with the query's own row moved to the end."""
        return np.argsort(rows == self._own_row[:, None], kind="stable")[:, :count]

    def _ties(self, scores: Array, last: Array) -> Array:
        return np.asarray(np.abs(scores - last) <= TIE * np.abs(last) + self._zero)
