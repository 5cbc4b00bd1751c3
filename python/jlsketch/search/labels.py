"""The labels of rows, and the conditions that filter by them."""

import datetime
import functools
import json
import operator
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from .._support.checks import some
from ..data import Array, as_list
from ..data.labels import plain_label

# For each label's name, the values that pass.
Where: TypeAlias = frozenset[tuple[str, frozenset[Any]]]
_PLAIN = {str, int, bool, type(None)}


@dataclass(frozen=True, eq=False)
class Column:
    """One label of some rows. `codes` are places in `values`."""

    values: Sequence[Any]
    codes: Array

    @classmethod
    def of(cls, labels: Sequence[Any]) -> "Column":
        places = {label: place for place, label in enumerate(dict.fromkeys(labels))}
        codes = np.fromiter(map(places.get, labels), np.min_scalar_type(len(places)), len(labels))
        return cls(list(places), codes)

    @classmethod
    def missing(cls, count: int) -> "Column":
        return cls([None], np.zeros(count, np.uint8))

    @classmethod
    def joined(cls, parts: Sequence["Column"]) -> "Column":
        values = cls.of([value for part in parts for value in part.values])
        starts = np.cumsum([0, *(len(part.values) for part in parts)])
        codes = [values.codes[start:][p.codes] for start, p in zip(starts, parts, strict=False)]
        return cls(values.values, np.concatenate(codes))

    def __getitem__(self, rows: Array) -> list[Any]:
        return [self.values[code] for code in self.codes[rows].tolist()]

    def select(self, rows: Array) -> "Column":
        codes = self.codes[rows]
        used = np.bincount(codes, minlength=len(self.values)) > 0
        values = [self.values[place] for place in np.flatnonzero(used).tolist()]
        return Column(values, (np.cumsum(used) - 1).astype(codes.dtype)[codes])

    def matches(self, wanted: frozenset[Any]) -> Array:
        passes = np.fromiter(map(wanted.__contains__, self.values), bool, len(self.values))
        if 0 < len(places := np.flatnonzero(passes).tolist()) <= 8:  # far quicker than a look-up
            return np.asarray(functools.reduce(operator.ior, (self.codes == at for at in places)))
        return passes[self.codes]

    def to_json(self) -> bytes:
        return json.dumps(self.values, default=_tagged).encode()

    @staticmethod
    def values_from_json(text: bytes) -> list[Any]:
        if not isinstance(values := json.loads(text, object_hook=_untagged), list):
            raise ValueError(f"a label's values must be a list, not {values!r:.200}")
        return values


def checked_labels(labels: Any, count: int, is_vector: bool) -> dict[str, list[Any]]:
    """A mapping or a data frame, as lists. One vector's labels need not be in lists."""
    if labels is None:
        return {}
    names = labels if isinstance(labels, Mapping) else getattr(labels, "column_names", None)
    if (names := getattr(labels, "columns", None) if names is None else names) is None:
        raise TypeError(f"labels must map names to their values, not be a {type(labels).__name__}")
    found = {}
    for name in names:
        if not isinstance(name, str):
            raise TypeError(f"a label's name must be a string, not {name!r}")
        values = labels[name]
        if _is_one(values) and not is_vector:
            raise TypeError(f"the label {name!r} needs a value for each row, not just {values!r}")
        found[name] = _values(name, values)
        if len(found[name]) != count:
            raise ValueError(f"the label {name!r} has {len(found[name])} values for {count} rows")
    return found


def checked_where(where: Any, names: Collection[str]) -> Where:
    if not isinstance(where, Mapping):
        raise TypeError(f"where must map labels to their values, not be {where!r}")
    if unknown := [name for name in where if name not in names]:
        raise ValueError(f"there is no label {some(unknown)}, among {some([*names]) or 'none'}")
    return frozenset((name, frozenset(_values(name, where[name]))) for name in where)


def _is_one(values: Any) -> bool:
    return isinstance(values, str | bytes | Mapping) or not isinstance(values, Iterable)


def _values(name: str, given: Any) -> list[Any]:
    values = [given] if _is_one(given) else as_list(given)
    return values if set(map(type, values)) <= _PLAIN else [_value(name, each) for each in values]


def _value(name: str, given: Any) -> Any:
    value = plain_label(given) if _is_one(given) or getattr(given, "ndim", 1) == 0 else given
    if isinstance(value, np.datetime64):
        value = value.astype(np.promote_types(value.dtype, "M8[D]")).item()
        value = given.astype("M8[us]").item() if isinstance(value, int) else value
    if value is None or isinstance(value, str | int | float | datetime.date):
        return value
    raise TypeError(f"the label {name!r} must hold text, numbers, dates or None, not {given!r}")


def _tagged(moment: datetime.date) -> dict[str, str]:
    return {"datetime" if isinstance(moment, datetime.datetime) else "date": moment.isoformat()}


def _untagged(tagged: dict[str, str]) -> datetime.date:
    if "date" in tagged:
        return datetime.date.fromisoformat(tagged["date"])
    return datetime.datetime.fromisoformat(tagged["datetime"])
