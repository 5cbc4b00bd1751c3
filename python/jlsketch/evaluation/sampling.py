"""The pairs that an audit measures when it cannot measure all."""

import math
from typing import NamedTuple

import numpy as np

from .. import _core
from ..data import Array, Rows
from ..search.corpus import Corpus
from ..search.metrics import EUCLIDEAN
from .truth import exact_neighbours

NEIGHBOURS = _core.Tally.NEIGHBOURS
# Finding a row's neighbours takes a pass over all rows, so it is done for only this many.
SEARCHED_ROWS = 1024
# A slice that the sample leaves thin gets this many rows, within this share of the budget.
SLICE_ROWS, SLICES_SHARE = 64, 0.1


class Sample(NamedTuple):
    points: Array  # rising; all pairs of these are measured
    neighbours: Array  # two lines of rows, i < j
    in_thin_slices: Array

    @property
    def further_pairs(self) -> int:
        listed = np.unique(np.hstack([self.neighbours, self.in_thin_slices]), axis=1)
        return int(np.count_nonzero(~np.isin(listed, self.points).all(axis=0)))


def sample(rows: Rows, order: Array, codes: Array | None, budget: int) -> Sample:
    """`order` has the rows to choose from, shuffled, and `codes` each row's slice."""
    thin = np.empty((2, 0), np.intp)
    if codes is not None:
        thin = _pairs_in_thin_slices(order, codes, budget)
    chosen = order[: _rows_within(budget - thin.shape[1])]
    return Sample(np.sort(chosen), _neighbours(rows, np.sort(order), chosen[:SEARCHED_ROWS]), thin)


def _rows_within(budget: int) -> int:
    return max(2, math.isqrt(2 * max(0, budget)) - NEIGHBOURS)


def _pairs_in_thin_slices(order: Array, codes: Array, budget: int) -> Array:
    sizes = np.bincount(codes[order])
    most = np.clip(math.isqrt(int(2 * SLICES_SHARE * budget / len(sizes))), 2, SLICE_ROWS)
    sampled = order[: _rows_within(int((1 - SLICES_SHARE) * budget))]
    is_thin = np.bincount(codes[sampled], minlength=len(sizes)) < np.minimum(sizes, most)
    by_slice, starts = order[np.argsort(codes[order], kind="stable")], sizes.cumsum() - sizes
    pairs = [np.empty((2, 0), np.intp)]
    for code in np.flatnonzero(is_thin & (sizes > 1)):
        own = np.sort(by_slice[starts[code] :][: min(sizes[code], most)])
        pairs.append(own[np.array(np.triu_indices(len(own), 1))])
    return np.hstack(pairs)


def _neighbours(rows: Rows, population: Array, points: Array) -> Array:
    corpus = Corpus(rows if len(population) == len(rows) else rows.select(population), EUCLIDEAN)
    nearest = population[exact_neighbours(corpus, rows.select(points), NEIGHBOURS + 1)[0]]
    ends = np.column_stack([np.repeat(points, nearest.shape[1]), nearest.ravel()])
    return np.unique(np.sort(ends[ends[:, 0] != ends[:, 1]]), axis=0).T
