"""The limits that `monitor` draws around a baseline."""

import math
from dataclasses import dataclass

from .._support.results import Result
from ..maps import Projection
from ..pipeline import Baseline

HEADROOM = 1.25
SAMPLING_NOISE = 3.0  # further headroom, over the square root of each side's number of rows
ROUNDING = 1e-6  # so that the distortion of an isometry, which is only rounding, raises no alarm
NORMAL_P99 = 2.58  # in RMS: a floor for baselines with too few or too regular pairs to show a tail
COLLAPSE = 1e-3

TITLES = {
    "rms_distortion": "RMS distortion",
    "p99_distortion": "99th percentile of distortion",
    "spikiness": "spikiness",
    "min_ratio": "smallest ratio of a pair or vector",
}


@dataclass(frozen=True, eq=False)
class Check(Result):
    """A figure against its limit, which is a floor if `at_least` and otherwise a ceiling."""

    name: str
    value: float
    limit: float
    at_least: bool

    @property
    def ok(self) -> bool:
        return self.value >= self.limit if self.at_least else self.value <= self.limit

    def __str__(self) -> str:
        side = ("at least", "below") if self.at_least else ("at most", "above")
        return f"{self.name} is {self.value:.4g}, {side[not self.ok]} the limit {self.limit:.4g}"


def check(p: Projection, baseline: Baseline, new: Baseline) -> list[Check]:
    room = HEADROOM + sum(SAMPLING_NOISE / math.sqrt(side.n_points) for side in (baseline, new))
    rms = max(baseline.rms_distortion, ROUNDING)
    limits = {
        "rms_distortion": room * rms,
        "p99_distortion": room * max(baseline.p99_distortion, NORMAL_P99 * rms),
        "spikiness": room * baseline.spikiness,
    }
    # With one non-zero a column, a single collision collapses a pair now and then by chance.
    if p.nonzeros_per_column > 1:
        limits["min_ratio"] = COLLAPSE * min(baseline.min_ratio, 1)
    return [
        Check(TITLES[name], getattr(new, name), limit, at_least=name == "min_ratio")
        for name, limit in limits.items()
    ]
