"""What a baseline keeps of the data itself. docs/format.md defines each figure."""

import math
from dataclasses import dataclass
from typing import Any

from .._support.checks import integer, number
from .version2 import LEVELS, SKETCH_SIZE

_LENGTHS = {
    "lengths": len(LEVELS),
    "distances": len(LEVELS),
    "center": SKETCH_SIZE,
    "mean": SKETCH_SIZE,
    "moments": math.comb(SKETCH_SIZE + 1, 2),
    "mean_noise": 2,
    "moment_noise": 2,
}


@dataclass(frozen=True, repr=False)
class Statistics:
    """Of `n_rows` rows. All but the two shares leave out rows of zeros.

    `lengths` are quantiles. Of a small sketch of the rows there are the `center`, quantiles of the
    `distances` from it, and the `mean` and second `moments` of the directions from it, each with
    the size of its sampling noise.
    """

    n_rows: int
    zero_share: float
    repeat_share: float
    lengths: tuple[float, ...]
    distances: tuple[float, ...]
    center: tuple[float, ...]
    mean: tuple[float, ...]
    moments: tuple[float, ...]
    mean_noise: tuple[float, ...]
    moment_noise: tuple[float, ...]

    def __post_init__(self) -> None:
        vars(self).update(
            n_rows=integer("the statistics' n_rows", self.n_rows),
            zero_share=number("zero_share", self.zero_share, below=1, zero=True),
            repeat_share=number("repeat_share", self.repeat_share, below=1, zero=True),
        )
        for name, length in _LENGTHS.items():
            vars(self)[name] = _numbers(name, getattr(self, name), length)

    @property
    def n_nonzero(self) -> int:
        return max(1, round(self.n_rows * (1 - self.zero_share)))

    def __repr__(self) -> str:
        return f"<Statistics of {self.n_rows:,} rows>"


def _numbers(name: str, values: Any, length: int) -> tuple[float, ...]:
    is_list = isinstance(values, list | tuple) and len(values) == length
    if not (is_list and all(type(x) in (int, float) and math.isfinite(x) for x in values)):
        raise ValueError(f"the statistics' {name} must be {length} finite numbers")
    return tuple(map(float, values))
