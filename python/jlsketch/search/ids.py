"""The ids of rows: checking them, and finding their rows."""

import functools
import hashlib
import itertools
import numbers
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from .. import _core
from .._support.checks import some
from ..data import Array, as_list

ROW_NUMBERS, INTEGERS, STRINGS = "row numbers", "integers", "strings"
# Among this many ids, comparing with each is as quick as keeping them sorted.
_FEW = 4096
_NOWHERE = np.empty(0, np.int64), np.empty(0, np.int64)


class Ids:
    """`keys` are the integers themselves, or the hashes of the strings in `texts`."""

    def __init__(self, keys: Array | range, texts: Any = None) -> None:
        self.keys, self.texts = keys, texts

    @classmethod
    def of(cls, given: Any, name: str = "ids") -> "Ids":
        """One id, or any number."""
        if type(given) is np.ndarray and given.ndim == 1 and given.dtype.kind == "i":
            return cls(given.astype(np.int64))
        if type(given) is int and abs(given) < 2**63:
            return cls(np.array([given], np.int64))
        if isinstance(given, str | numbers.Integral):
            given = [given]
        elif isinstance(given, Mapping | bytes) or not isinstance(given, Iterable):
            raise TypeError(f"{name} must be integers or strings, not {given!r}")
        values = given if type(given) is list else as_list(given)
        kinds = set(map(type, values))
        if kinds and all(issubclass(kind, str) for kind in kinds):
            texts = np.array([*map(str, values)], object)
            return cls(np.frombuffer(b"".join(map(_hash, texts)), "<i8"), texts)
        if odd := [k for k in kinds if k is bool or not issubclass(k, int | np.integer)]:
            example = next(value for value in values if type(value) is odd[0])
            raise TypeError(f"{name} must be all integers or all strings, but one is {example!r}")
        try:
            return cls(np.array(values if kinds == {int} else [*map(int, values)], np.int64))
        except OverflowError:
            raise ValueError(f"{name} must fit int64: give larger ones as strings") from None

    @classmethod
    def joined(cls, parts: Sequence["Ids"]) -> "Ids":
        keys = np.concatenate([part.numbers for part in parts])
        return cls(keys, None if parts[0].texts is None else np.concatenate([p[:] for p in parts]))

    def __len__(self) -> int:
        return len(self.keys)

    def __getitem__(self, rows: Array | slice) -> Array:
        """The ids themselves."""
        if self.texts is not None:
            return np.asarray(self.texts[rows])
        if isinstance(self.keys, range) and not isinstance(rows, slice):
            return self.keys.start + rows
        return self.numbers[rows]

    @property
    def numbers(self) -> Array:
        keys = self.keys
        return np.arange(keys.start, keys.stop) if isinstance(keys, range) else keys

    @property
    def nbytes(self) -> int:
        arrays = self.keys, vars(self).get("order"), self.texts
        return sum(getattr(array, "nbytes", 0) for array in arrays)

    def select(self, rows: Array) -> "Ids":
        return Ids(self[rows]) if self.texts is None else Ids(self.numbers[rows], self[rows])

    @functools.cached_property
    def order(self) -> Array | None:
        """The rows in the order of their keys, unless that is their own."""
        if isinstance(self.keys, range) or (self.keys[1:] > self.keys[:-1]).all():
            return None
        return np.argsort(self.keys, kind="stable")

    def require_distinct(self) -> None:
        if len(self) > 1 and self.order is not None:
            rows = np.flatnonzero(self.find(self)[1] != np.arange(len(self)))
            if len(rows):
                raise ValueError(f"ids repeats {some([*dict.fromkeys(self[rows].tolist())])}")

    def find(self, wanted: "Ids") -> tuple[Array, Array]:
        """The places of those wanted that are here, and the last row that has each."""
        keys, sought = self.keys, wanted.numbers
        if isinstance(keys, range):
            which = ((sought >= keys.start) & (sought < keys.stop)).nonzero()[0]
            return which, sought[which] - keys.start
        is_sorted = len(sought) > 1 or len(keys) > _FEW
        found = _core.find_keys(keys, self.order if is_sorted else None, is_sorted, sought)
        if found is None or self.texts is None:
            return found or _NOWHERE
        which, rows = found
        for i in np.flatnonzero(self[rows] != wanted[which]):  # two strings share a hash
            same = np.flatnonzero(keys == sought[which[i]])
            rows[i] = next(iter(same[self[same] == wanted[which[i : i + 1]]][::-1]), -1)
        return which[rows >= 0], rows[rows >= 0]


class PackedTexts:
    """Strings as their UTF-8 bytes, end to end."""

    def __init__(self, data: Array, ends: Array) -> None:
        self.data, self.ends = data, ends

    @classmethod
    def of(cls, texts: Iterable[str]) -> "PackedTexts":
        encoded = [_encoded(text) for text in texts]
        ends = np.fromiter(itertools.accumulate(map(len, encoded), initial=0), np.int64)
        return cls(np.frombuffer(b"".join(encoded), np.uint8), ends)

    def __getitem__(self, rows: Array | slice) -> Array:
        spans = zip(self.ends[:-1][rows].tolist(), self.ends[1:][rows].tolist(), strict=True)
        data = self.data.data
        return np.array([str(data[a:b], "utf-8", "surrogatepass") for a, b in spans], object)


def _encoded(text: str) -> bytes:
    return text.encode(errors="surrogatepass")


def _hash(text: str) -> bytes:
    return hashlib.blake2b(_encoded(text), digest_size=8).digest()
