"""The groups of settings that an artifact holds."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from .. import _core
from .._support.checks import flag, integer, number, one_of, some
from .statistics import Statistics
from .version2 import METRICS


@dataclass(frozen=True)
class Hashing:
    """The settings of `hash_tokens`."""

    n_features: int = _core.HASHED_FEATURES
    seed: int = _core.HASH_SEED
    signed: bool = _core.HASH_SIGNED

    def __post_init__(self) -> None:
        vars(self).update(
            n_features=integer("hashing's n_features", self.n_features),
            seed=integer("hashing's seed", self.seed, 0, 2**32 - 1),
            signed=flag("hashing's signed", self.signed),
        )


@dataclass(frozen=True)
class SearchSettings:
    """How a map is to be searched, and the recall that it was chosen to reach in `n_rows` rows."""

    metric: str = "euclidean"
    top: int = 10
    candidates: int = None  # type: ignore[assignment]  # None stands for 10 x top
    dtype: str = "float32"
    recall: float | None = None
    slice_recall: float | None = None
    n_rows: int | None = None

    def __post_init__(self) -> None:
        one_of("metric", self.metric, METRICS)
        one_of("dtype", self.dtype, ("float16", "float32", "float64"))
        top = integer("top", self.top)
        candidates = 10 * top if self.candidates is None else self.candidates
        vars(self).update(top=top, candidates=integer(f"candidates for top={top}", candidates, top))
        for name in ("recall", "slice_recall"):
            if (target := getattr(self, name)) is not None:
                vars(self)[name] = number(name, target, below=1)
        if self.n_rows is not None:
            vars(self)["n_rows"] = integer("n_rows", self.n_rows)

    @property
    def fixes_shortlist(self) -> bool:
        """A map that was tuned for distortion alone has shown nothing about its shortlist."""
        return self.recall is not None or self.n_rows is None


@dataclass(frozen=True)
class Baseline:
    """The figures of an audit that `monitor` holds new data against."""

    n_points: int
    n_pairs: int
    rms_distortion: float
    p99_distortion: float
    max_distortion: float
    min_ratio: float
    spikiness: float
    statistics: Statistics | None = None

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if name == "statistics":
                vars(self)[name] = record(name, Statistics, value)
            elif name.startswith("n_"):
                vars(self)[name] = integer(name, value)
            else:
                vars(self)[name] = number(name, value, zero=True)


def record(name: str, kind: type, value: Any) -> Any:
    if value is None or isinstance(value, kind):
        return value
    if not isinstance(value, Mapping):
        raise TypeError(f"{name} must be a dict, not {type(value).__name__}")
    known = [field.name for field in dataclasses.fields(kind)]
    if unknown := [key for key in value if key not in known]:
        raise ValueError(f"{name} has no setting {some(unknown)}; it has {', '.join(known)}")
    return kind(**value)
