"""What the core's tally of some pairs comes to."""

import math
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .. import _core
from .._support.results import Result
from ..data import Array


class Pair(NamedTuple):
    """Two rows, i < j, and their squared distance after projection over that before."""

    i: int
    j: int
    ratio: float
    distortion: float

    def to_dict(self) -> dict[str, Any]:
        return {name: x if math.isfinite(x) else None for name, x in self._asdict().items()}


@dataclass(frozen=True, eq=False)
class Group(Result):
    """The distortion of some of the pairs. It is NaN where there are none."""

    n_pairs: int
    max_distortion: float
    rms_distortion: float


def group(count: float, worst: float, squares: float) -> Group:
    if not count:
        return Group(0, math.nan, math.nan)
    return Group(int(count), float(worst), math.sqrt(squares / count))


class Tally:
    """`points` are the row numbers that the core counted from 0."""

    def __init__(self, native: _core.Tally, points: Array) -> None:
        self._sums, self._points = native.summary(), points
        self.count: int = self._sums["pairs"]
        self.duplicates: int = self._sums["duplicates"]
        self.stretched, self.shrunk = self._pairs("stretched"), self._pairs("shrunk")

    def _pairs(self, name: str) -> list[Pair]:
        rows = self._sums[name].reshape(-1, 3).tolist()
        return [
            Pair(int(self._points[int(i)]), int(self._points[int(j)]), ratio, abs(ratio - 1))
            for i, j, ratio in rows
        ]

    @property
    def mean_ratio(self) -> float:
        return float(1 + self._sums["sum"] / self.count)

    def overall(self) -> Group:
        worst = max((pair.distortion for pair in self.stretched + self.shrunk), default=0)
        return group(self.count, worst, self._sums["squares"])

    def inner_products(self) -> Group:
        return group(*self._sums["products"])

    def nearest(self) -> Group:
        """The pairs of each point with its nearest others, each pair once."""
        i, j, ratios = self._sums["nearest"].reshape(-1, 3).T
        known = ~np.isnan(ratios)
        once = np.unique((i * len(self._points) + j)[known], return_index=True)[1]
        distortions = np.abs(ratios[known][once] - 1)
        return group(len(once), distortions.max(initial=0), np.einsum("i,i", *[distortions] * 2))

    def by_slice(self, labels: list[Hashable]) -> dict[Hashable, Group]:
        sums = np.zeros((len(labels), 3))
        sums.flat[: len(self._sums["by_slice"])] = self._sums["by_slice"]
        return {label: group(*own) for label, own in zip(labels, sums.tolist(), strict=True)}

    def deviations(self) -> tuple[Array, Array]:
        """Ratios less 1, by rising size, and their counts. A bin stands at its outer edge."""
        if not len(bins := self._sums["bins"]):
            values, counts = self._sums["deviations"], np.ones(self.count, np.int8)
        else:
            used = np.flatnonzero(bins).astype(np.uint32)
            edges = ((used + 1) << _core.Tally.DROPPED_BITS).view(np.float32).astype(np.float64)
            values = edges.clip(self.shrunk[0].ratio - 1, self.stretched[0].ratio - 1)
            counts = bins[used]
        order = np.argsort(np.abs(values))
        return values[order], counts[order]
