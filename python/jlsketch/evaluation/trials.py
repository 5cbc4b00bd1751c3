"""One way of searching, measured and held against the targets."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from .._support.progress import progress
from .._support.results import Result
from ..data import Array, Rows
from ..maps import Projection
from ..pipeline import SearchSettings
from ..search.requests import Request
from ..search.stores.base import Store
from .confidence import quantile_upper_bound, samples_needed
from .distortion import Audit
from .neighbours import Recall, Score, measure_recall
from .truth import GroundTruth

TIMED_BATCH = 256
TIMED_SINGLY = 500


@dataclass(frozen=True, eq=False)
class Targets(Result):
    """`storage` is a share of X's bytes, and `latency` the seconds of one query's p99."""

    recall: float
    slice_recall: float | None
    storage: float | None
    latency: float | None
    confidence: float

    def for_recall(self, found: Recall) -> Iterator[tuple[str, Score, float]]:
        yield "recall", found, self.recall
        if self.slice_recall is not None:
            for label, score in found.by_slice.items():
                yield f"recall of slice {label!r}", score, self.slice_recall

    def recall_misses(self, found: Recall) -> list[str]:
        misses = []
        for name, score, target in self.for_recall(found):
            needed = samples_needed(target, 1 - found.confidence)
            if score.n_queries < needed:
                misses.append(
                    f"too few queries to show a {name} of {target:g}: "
                    f"there are {score.n_queries}, and it takes at least {needed}"
                )
            elif score.lower_bound < target:
                hint = " (more queries may close the gap)" * (score.recall > target)
                misses.append(
                    f"{name} is {score.recall:.4f}, with a lower bound of "
                    f"{score.lower_bound:.4f}, under {target:g}{hint}"
                )
        return misses

    def storage_misses(self, storage: float) -> list[str]:
        if self.storage is None or storage <= self.storage:
            return []
        return [f"storage is {storage:.1%} of X, over {self.storage:.1%}"]


@dataclass(frozen=True, eq=False, repr=False)
class Trial(Result):
    """A map, or the reference "exact" or "pca". `misses` lists the targets that it did not meet.

    `storage` is the bytes searched over those of X. `batch_seconds` is a query's share of a
    batch, and `single_seconds` the median for one alone. `p99_seconds` and its upper bound are
    measured only for maps that might be chosen. `audit` covers a small sample of rows.
    """

    family: str
    n_components: int
    recall: Recall
    storage: float
    build_seconds: float
    batch_seconds: float
    single_seconds: float
    map: Projection | None = None
    audit: Audit | None = None
    p99_seconds: float | None = None
    p99_upper_bound: float | None = None
    recall_shown: bool = False
    misses: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        seed = "" if self.map is None else f", seed {self.map.seed}"
        return f"{self.family}, k={self.n_components}{seed}"

    def __repr__(self) -> str:
        return (
            f"<Trial {self.name}: recall {self.recall.recall:.4f}, at least "
            f"{self.recall.lower_bound:.4f}; storage {self.storage:.1%}>"
        )


@dataclass(frozen=True, eq=False)
class Testbed:
    """What all trials share. `alpha` is the chance of error allowed to each list of them."""

    truth: GroundTruth
    settings: SearchSettings
    alpha: float

    def storage(self, k: int) -> float:
        return len(self.truth.rows) * k * np.dtype(self.settings.dtype).itemsize / self.bytes

    @property
    def bytes(self) -> int:
        return self.truth.rows.nbytes

    def run(self, family: str, k: int, build: Callable[[], Store]) -> Trial:
        start = time.perf_counter()
        store = build()
        build_seconds = time.perf_counter() - start
        found = measure_recall(self.truth, store, self.settings, self.alpha)
        times = self.times(store, self.settings.candidates)
        return Trial(family, k, found, self.storage(k), build_seconds, *times)

    def times(self, store: Store, candidates: int) -> tuple[float, float]:
        """Seconds a query in a batch, and alone."""
        queries = self.truth.queries
        batch = queries.select(np.arange(min(len(queries), TIMED_BATCH)))
        single = float(np.median(self._singly(store, candidates, 5)))
        return self._seconds(store, batch, candidates) / len(batch), single

    def p99(self, store: Store, alpha: float) -> tuple[float, float]:
        """One query's 99th percentile in seconds, and its upper confidence bound."""
        count = max(TIMED_SINGLY, samples_needed(0.99, alpha) + 1)
        seconds = self._singly(store, self.settings.candidates, count)
        return float(np.quantile(seconds, 0.99)), quantile_upper_bound(seconds, 0.99, alpha)

    def _singly(self, store: Store, candidates: int, count: int) -> Array:
        queries = self.truth.queries
        steps = progress(range(count + 1), "latency")
        singles = (queries.select(np.array([step % len(queries)])) for step in steps)
        return np.array([self._seconds(store, one, candidates) for one in singles])[1:]  # warm

    def _seconds(self, store: Store, queries: Rows, candidates: int) -> float:
        start = time.perf_counter()
        store.search(queries, Request(self.settings.top, candidates=candidates))
        return time.perf_counter() - start
