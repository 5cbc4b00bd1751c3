"""The limits that `monitor` draws around a baseline's distortion."""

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
ODD_ROWS = 2

TITLES = {
    "rms_distortion": "RMS distortion",
    "p99_distortion": "99th percentile of distortion",
    "spikiness": "spikiness",
    "min_ratio": "smallest ratio of a pair or vector",
}


@dataclass(frozen=True, eq=False)
class Check(Result):
    """A figure against its limit, which is a floor if `at_least` and otherwise a ceiling.

    `meaning` says what has changed, if it fails.
    """

    name: str
    value: float
    limit: float
    at_least: bool = False
    meaning: str = ""

    @property
    def ok(self) -> bool:
        return self.value >= self.limit if self.at_least else self.value <= self.limit

    def __str__(self) -> str:
        side = ("at least", "below") if self.at_least else ("at most", "above")
        text = f"{self.name} is {self.value:.4g}, {side[not self.ok]} the limit {self.limit:.4g}"
        return text if self.ok or not self.meaning else f"{text}: {self.meaning}"


def check(p: Projection, baseline: Baseline, new: Baseline) -> list[Check]:
    room = HEADROOM + sum(SAMPLING_NOISE / math.sqrt(side.n_points) for side in (baseline, new))
    rms = max(baseline.rms_distortion, ROUNDING)
    # A few odd rows are in this share of all pairs, which may be as bad as the baseline's worst.
    odd_share, worst = 2 * ODD_ROWS / new.n_points, baseline.max_distortion
    tail = worst if odd_share > 0.01 else baseline.p99_distortion
    limits = {
        "rms_distortion": room * math.hypot(rms, worst * math.sqrt(odd_share)),
        "p99_distortion": room * max(tail, NORMAL_P99 * rms),
        "spikiness": room * baseline.spikiness,
    }
    # With one non-zero a column, a single collision collapses a pair now and then by chance.
    if p.nonzeros_per_column > 1:
        # The least of n ratios falls as n ** (-2 / k).
        chance = min(1, baseline.n_pairs / new.n_pairs) ** (2 / p.n_components)
        limits["min_ratio"] = COLLAPSE * chance * min(baseline.min_ratio, 1)
    return [
        Check(TITLES[name], getattr(new, name), limit, at_least=name == "min_ratio")
        for name, limit in limits.items()
    ]
