"""Labels that split rows or queries into groups."""

import math
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._rows import Array


@dataclass(frozen=True, eq=False)
class Slices:
    labels: list[Hashable]
    codes: Array  # for each row, its label's place in `labels`


def as_slices(slices: Any, count: int, what: str) -> Slices | None:
    """Labels in sorted order. Missing ones, None or NaN, form the slice None."""
    if slices is None:
        return None
    if isinstance(slices, str | Mapping) or getattr(slices, "ndim", 1) != 1:
        raise TypeError(f"slices must be a flat sequence with a label for each of the {what}")
    values = [_label(value) for value in slices]
    if len(values) != count:
        raise ValueError(f"slices needs one label for each of {count} {what}, not {len(values)}")
    try:
        labels = sorted(set(values))
    except TypeError:
        labels = sorted(set(values), key=repr)
    places = {label: place for place, label in enumerate(labels)}
    return Slices(labels, np.array([places[value] for value in values], np.int32))


def _label(value: Any) -> Any:
    value = value.item() if isinstance(value, np.generic) else value
    return None if isinstance(value, float) and math.isnan(value) else value
