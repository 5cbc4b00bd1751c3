"""Labels that split rows or queries into groups."""

import math
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..artifact import Array


@dataclass(frozen=True, eq=False)
class Slices:
    labels: list[Hashable]
    codes: Array  # for each row, its label's place in `labels`


def as_slices(slices: Any, count: int, what: str) -> Slices | None:
    """Labels in sorted order. Missing ones, None or NaN, form the slice None."""
    if slices is None:
        return None
    given = np.asarray(slices, dtype=object)
    if given.shape != (count,):
        raise ValueError(f"slices needs one label for each of {count} {what}, not {given.shape}")
    values = [_label(value) for value in given]
    try:
        labels = sorted(set(values))
    except TypeError:
        labels = sorted(set(values), key=repr)
    places = {label: place for place, label in enumerate(labels)}
    return Slices(labels, np.array([places[value] for value in values], np.int32))


def _label(value: Any) -> Any:
    value = value.item() if isinstance(value, np.generic) else value
    return None if isinstance(value, float) and math.isnan(value) else value
