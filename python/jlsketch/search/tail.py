"""The newest dense rows, which are searched exactly until there are enough to encode."""

import functools
from collections.abc import Mapping
from typing import Any

import numpy as np

from ..data import Array
from .ids import Ids
from .labels import Column
from .scheme import Scheme
from .segments import Segment
from .stores.base import ExactStore, Store


class Tail(Segment):
    """The first `size` rows of buffers that later tails share. Those write only past its end."""

    def __init__(self, scheme: Scheme, size: int, buffers: dict[Any, Array]) -> None:
        self.size, self._scheme, self._buffers = size, scheme, buffers
        texts = buffers.get(_TEXTS)
        self.ids = Ids(buffers[_KEYS][:size], None if texts is None else texts[:size])

    @classmethod
    def empty(cls, scheme: Scheme, capacity: int, width: int, like: Ids) -> "Tail":
        buffers = {
            _ROWS: np.empty((capacity, width), scheme.dtype),
            _KEYS: np.empty(capacity, "i8"),
        }
        if like.texts is not None:
            buffers[_TEXTS] = np.empty(capacity, object)
        return cls(scheme, 0, buffers)

    @property
    def capacity(self) -> int:
        return len(self._buffers[_KEYS])

    def extended(self, block: Array, ids: Ids, labels: Mapping[str, list[Any]]) -> "Tail":
        buffers, new = self._buffers, slice(self.size, self.size + len(block))
        if names := [name for name in labels if name not in buffers]:
            buffers = buffers | {name: np.empty(self.capacity, object) for name in names}
        given: dict[Any, Any] = {_ROWS: block, _KEYS: ids.keys, _TEXTS: ids.texts}
        given.update(labels)
        for name, buffer in buffers.items():
            buffer[new] = given.get(name)
        return Tail(self._scheme, new.stop, buffers)

    @functools.cached_property
    def store(self) -> Store:  # type: ignore[override]
        return ExactStore(self._scheme.corpus(self._buffers[_ROWS][: self.size]))

    @functools.cached_property
    def labels(self) -> Mapping[str, Column]:  # type: ignore[override]
        names = (name for name in self._buffers if isinstance(name, str))
        return {name: Column.of(self._buffers[name][: self.size].tolist()) for name in names}


# The other buffers go by their labels' names.
_ROWS, _KEYS, _TEXTS = range(3)
