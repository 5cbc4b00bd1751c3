"""One way of searching, measured and held against the targets."""

import dataclasses
import math
import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .._support.progress import progress
from .._support.results import Result
from ..data import Array, Rows
from ..maps import Projection
from ..pipeline import SearchSettings
from ..search.requests import Request
from ..search.stores.base import Store
from ..search.stores.floats import FloatStore
from .confidence import quantile_upper_bound, samples_needed
from .distortion import Audit, audit_rows
from .gauges import DistortionGauge
from .scores import Recall, measure_recall
from .searches import shortlist_of
from .targets import Targets
from .truth import GroundTruth

TIMED_BATCH = 256
TIMED_SINGLY = 500
NAMES = {"exact": "exact search", "codes": "one-bit codes"}


@dataclass(frozen=True, eq=False, repr=False)
class Trial(Result):
    """A map, or the reference "exact", "pca" or "codes". `misses` lists the targets not met.

    `storage` is the bytes searched over those of X. `batch_seconds` is a query's share of a
    batch, and `single_seconds` the median for one alone. `p99_seconds` and its upper bound are
    measured only for what might be chosen. `distortion` is the quantile that `eps` limits.
    `audit` covers a small sample of rows.
    """

    family: str
    n_components: int
    storage: float
    recall: Recall | None = None
    build_seconds: float = math.nan
    batch_seconds: float = math.nan
    single_seconds: float = math.nan
    map: Projection | None = None
    audit: Audit | None = None
    distortion: float | None = None
    distortion_upper_bound: float | None = None
    p99_seconds: float | None = None
    p99_upper_bound: float | None = None
    misses: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        seed = "" if self.map is None else f", seed {self.map.seed}"
        return NAMES.get(self.family, f"{self.family}, k={self.n_components}{seed}")

    def missing(self, *misses: str) -> "Trial":
        return dataclasses.replace(self, misses=(*self.misses, *misses))

    def __repr__(self) -> str:
        figures = [f"storage {self.storage:.1%}", *self.misses[:1]]
        if self.distortion is not None:
            figures.insert(0, f"distortion {self.distortion:.4f}")
        if found := self.recall:
            figures.insert(0, f"recall {found.recall:.4f}, at least {found.lower_bound:.4f}")
        return f"<Trial {self.name}: {'; '.join(figures)}>"


@dataclass(frozen=True, eq=False)
class Testbed:
    """What all trials share. `alpha` is the chance of error allowed to each list of them."""

    rows: Rows
    audited: Rows
    truth: GroundTruth | None
    gauge: DistortionGauge | None
    settings: SearchSettings
    targets: Targets
    alpha: float
    growth: float  # the real corpus's rows over those measured

    def storage(self, k: int) -> float:
        return len(self.rows) * k * np.dtype(self.settings.dtype).itemsize / self.rows.nbytes

    def storage_misses(self, storage: float) -> list[str]:
        # Sparse rows are often smaller than any projection, which is then wanted for being dense.
        return list(self.targets.storage_misses(storage, must_shrink=not self.rows.sparse))

    def try_map(self, p: Projection) -> Trial:
        """Its misses are those of recall and distortion."""
        k = p.n_components
        trial = Trial(p.family, k, self.storage(k))
        if self.truth:
            trial = self.try_shortlist(trial, lambda: self.store_of(p))
        if self.gauge:
            measured, bound = self.gauge.measure(p, self.settings.dtype, self.alpha)
            trial = dataclasses.replace(trial, distortion=measured, distortion_upper_bound=bound)
            trial = trial.missing(*self.targets.distortion_misses(measured, bound))
        return dataclasses.replace(trial, map=p, audit=audit_rows(self.audited, p))

    def store_of(self, p: Projection) -> Store:
        assert self.truth
        return FloatStore.project(self.truth.corpus, p, self.settings.dtype)

    @property
    def request(self) -> Request:
        return Request(self.settings.top, candidates=self.settings.candidates)

    def try_shortlist(self, trial: Trial, build: Callable[[], Store]) -> Trial:
        assert self.truth
        start, count = time.perf_counter(), self.settings.candidates
        store = build()
        trial = dataclasses.replace(trial, build_seconds=time.perf_counter() - start)
        found = measure_recall(
            self.truth, shortlist_of(store, self.truth, count), count, self.alpha
        )
        trial = dataclasses.replace(self.timed(trial, store, self.request), recall=found)
        return trial.missing(*self.targets.recall_misses(found))

    def timed(self, trial: Trial, store: Store, request: Request) -> Trial:
        assert self.truth
        batch = self.truth.queries.select(slice(TIMED_BATCH))
        single = float(np.median(self._singly(store, request, 9)))
        seconds = _seconds(store, batch, request) / len(batch)
        return dataclasses.replace(trial, batch_seconds=seconds, single_seconds=single)

    def with_p99(self, trial: Trial, store: Store, request: Request) -> Trial:
        alpha = 1 - self.targets.confidence
        seconds = self._singly(store, request, max(TIMED_SINGLY, samples_needed(0.99, alpha) + 1))
        p99, bound = float(np.quantile(seconds, 0.99)), quantile_upper_bound(seconds, 0.99, alpha)
        trial = dataclasses.replace(trial, p99_seconds=p99, p99_upper_bound=bound)
        return trial.missing(*self.targets.latency_misses(bound * self.growth))

    def _singly(self, store: Store, request: Request, count: int) -> Array:
        assert self.truth
        queries, steps = self.truth.queries, progress(range(count + 1), "latency")
        singles = (queries.select(np.array([step % len(queries)])) for step in steps)
        return np.array([_seconds(store, one, request) for one in singles])[1:]  # warm


def _seconds(store: Store, queries: Rows, request: Request) -> float:
    start = time.perf_counter()
    store.search(queries, request)
    return time.perf_counter() - start
