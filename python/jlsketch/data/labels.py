"""Labels that split rows or queries into groups."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from .gate import as_list
from .types import Array, is_instance


@dataclass(frozen=True, eq=False)
class Slices:
    labels: list[Hashable]
    codes: Array  # for each row, its label's place in `labels`


def as_slices(slices: Any, count: int, what: str) -> Slices | None:
    """Labels in sorted order. Missing ones, such as None, NaN or `pd.NA`, form the slice None."""
    if slices is None:
        return None
    if isinstance(slices, str | Mapping) or len(getattr(slices, "shape", [count])) != 1:
        raise TypeError(f"slices must be a flat sequence with a label for each of the {what}")
    values = [plain_label(value) for value in as_list(slices)]
    if len(values) != count:
        raise ValueError(f"slices needs one label for each of {count} {what}, not {len(values)}")
    try:
        labels = sorted(set(values))
    except TypeError:
        labels = sorted(set(values), key=repr)
    places = {label: place for place, label in enumerate(labels)}
    return Slices(labels, np.array([places[value] for value in values], np.int32))


def plain_label(value: Any) -> Any:
    if hasattr(value, "item") and not isinstance(value, np.datetime64 | np.timedelta64):
        value = value.item()  # a NumPy scalar, or a tensor of one number
    missing = is_instance(value, "pandas.api.typing", "NAType") or value != value
    return None if missing else value
