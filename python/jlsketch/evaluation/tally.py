"""Sums up any number of pairs' distortions in bounded memory."""

import math
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .._support.results import Result
from ..data import Array
from ..data.labels import Slices

WORST_PAIRS = 10
KEPT_EXACTLY = 2**21
# Beyond that many, a value's bin is its float32 without these last bits: under 0.1% wide.
DROPPED_BITS = 13


class Pair(NamedTuple):
    """Two rows, i < j, and their squared distance after projection over that before."""

    i: int
    j: int
    ratio: float
    distortion: float

    def to_dict(self) -> dict[str, Any]:
        return self._asdict()


@dataclass(frozen=True, eq=False)
class Group(Result):
    """The distortion of some of the pairs. It is NaN where there are none."""

    n_pairs: int
    max_distortion: float
    rms_distortion: float


def group(count: int, worst: float, squares: float) -> Group:
    if not count:
        return Group(0, math.nan, math.nan)
    return Group(int(count), float(worst), math.sqrt(squares / count))


class Tally:
    """Takes tiles of ratios, and keeps their deviations, ratio - 1."""

    def __init__(self, slices: Slices | None = None) -> None:
        self.count = self.duplicates = 0
        self.min_ratio, self.max_ratio = math.inf, 0.0
        self.worst: list[Pair] = []
        self._squares = 0.0
        self._exact: list[Array] = []
        self._bins: Array | None = None
        self._slices = slices
        self._by_slice = np.zeros((3, len(slices.labels) if slices else 0))  # as `group` takes

    def add(self, i: Array, j: Array, ratios: Array) -> None:
        if not ratios.size:
            return
        if np.isnan(low := float(ratios.min())):
            distinct = ~np.isnan(ratios)
            self.duplicates += int(distinct.size - np.count_nonzero(distinct))
            self.add(*(np.broadcast_to(a, ratios.shape)[distinct] for a in (i, j, ratios)))
            return
        high, deviations = float(ratios.max()), ratios - 1
        self.count += ratios.size
        self.min_ratio, self.max_ratio = min(self.min_ratio, low), max(self.max_ratio, high)
        self._squares += float(np.einsum("i,i", deviations.ravel(), deviations.ravel()))
        self._store(deviations.ravel())
        to_beat = self.worst[-1].distortion if len(self.worst) == WORST_PAIRS else -1
        if max(high - 1, 1 - low) > to_beat:
            self._rank(i, j, ratios, np.abs(deviations.ravel()), to_beat)
        if self._slices:
            self._add_to_slices(self._slices.codes[i], self._slices.codes[j], deviations)

    def overall(self) -> Group:
        return group(self.count, max(self.max_ratio - 1, 1 - self.min_ratio), self._squares)

    def by_slice(self) -> dict[Hashable, Group]:
        labels = self._slices.labels if self._slices else []
        return {label: group(*sums) for label, sums in zip(labels, self._by_slice.T, strict=True)}

    def deviations(self) -> tuple[Array, Array]:
        """The deviations by rising size, and their counts. A bin stands at its outer edge."""
        if self._bins is None:
            values, counts = np.concatenate(self._exact), np.ones(self.count, np.int8)
        else:
            used = np.flatnonzero(self._bins).astype(np.uint32)
            edges = ((used + 1) << DROPPED_BITS).view(np.float32)
            edges[np.isnan(edges)] = np.inf  # the edge of infinity's bin
            values = edges.astype(np.float64).clip(self.min_ratio - 1, self.max_ratio - 1)
            counts = self._bins[used]
        order = np.argsort(np.abs(values))
        return values[order], counts[order]

    def _store(self, deviations: Array) -> None:
        self._exact.append(deviations)
        if self.count > KEPT_EXACTLY:
            if self._bins is None:
                self._bins = np.zeros(2 ** (32 - DROPPED_BITS), np.int64)
            while self._exact:
                with np.errstate(over="ignore"):  # infinity has a bin too
                    bits = self._exact.pop().astype(np.float32).view(np.uint32)
                np.add.at(self._bins, np.right_shift(bits, DROPPED_BITS, dtype=np.intp), 1)

    def _rank(self, i: Array, j: Array, ratios: Array, distortions: Array, to_beat: float) -> None:
        found = np.flatnonzero(distortions > to_beat)
        if len(found) > WORST_PAIRS:
            found = found[np.argpartition(distortions[found], -WORST_PAIRS)[-WORST_PAIRS:]]
        parts = [np.broadcast_to(a, ratios.shape).flat[found].tolist() for a in (i, j, ratios)]
        self.worst += map(Pair, *parts, distortions[found].tolist())
        self.worst = sorted(self.worst, key=lambda pair: -pair.distortion)[:WORST_PAIRS]

    def _add_to_slices(self, first: Array, second: Array, deviations: Array) -> None:
        inside = first == second
        codes, values = np.broadcast_to(first, inside.shape)[inside], np.abs(deviations[inside])
        counts, worst, squares = self._by_slice
        counts += np.bincount(codes, minlength=len(counts))
        squares += np.bincount(codes, values**2, len(counts))
        np.maximum.at(worst, codes, values)
