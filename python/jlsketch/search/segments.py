"""An index is a sequence of segments, none of which ever changes."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..data import Array, Matrix
from ..data.sparse import stack_rows
from .array_files import MappedFile
from .ids import Ids
from .labels import Column
from .scheme import Scheme
from .stores.base import ExactStore, Store
from .stores.codes import CodeStore

_BIT = np.uint8(1) << np.arange(8, dtype=np.uint8)


class Segment:
    """Rows with their ids and labels. A subclass may make those on first use."""

    store: Store
    ids: Ids
    labels: Mapping[str, Column]
    # Whether the originals are its own copy, and not the user's X or a file.
    owns_rows = True
    files: tuple[MappedFile, ...] = ()  # that any of its arrays are mapped from

    def __init__(self, size: int) -> None:
        self.size = size

    @classmethod
    def of(cls, store: Store, ids: Ids, labels: Mapping[str, Column], owns_rows: bool) -> "Segment":
        segment = cls(len(ids))
        segment.store, segment.ids, segment.labels, segment.owns_rows = (
            store,
            ids,
            labels,
            owns_rows,
        )
        return segment

    def __reduce__(self) -> tuple[Any, ...]:
        self.require_unchanged()
        ids = self.ids if self.ids.texts is None else Ids(self.ids.keys, self.ids[:])
        return Segment.of, (self.store, ids, dict(self.labels), True)

    @functools.cached_property
    def cache(self) -> dict[str, Any]:
        """What other modules have worked out about it, which lasts as long as it does."""
        return {}

    @property
    def nbytes(self) -> int:
        rows = self.store.corpus.rows.nbytes if self.owns_rows and self.store.has_originals else 0
        labels = sum(column.codes.nbytes for column in self.labels.values())
        return self.store.nbytes + self.ids.nbytes + labels + rows

    def label(self, name: str) -> Column:
        return self.labels.get(name) or Column.missing(self.size)

    def require_unchanged(self) -> None:
        for file in self.files:
            file.require_unchanged()

    def verify(self) -> None:
        """Checks every byte that has a checksum."""
        self.store.corpus.verify()

    def select(self, rows: Array) -> "Segment":
        self.require_unchanged()
        labels = {name: column.select(rows) for name, column in self.labels.items()}
        store = self.store.select(rows, self.owns_rows)
        segment = Segment.of(store, self.ids.select(rows), labels, self.owns_rows)
        segment.files = self.files
        return segment


class Held(NamedTuple):
    """A segment, and which of its rows have not been removed."""

    segment: Segment
    rows: int
    live: Array | None = None  # packed bits, with ones past the last row

    @classmethod
    def whole(cls, segment: Segment) -> "Held":
        return cls(segment, segment.size)

    def live_rows(self) -> Array:
        if self.live is None:
            return np.arange(self.segment.size)
        return np.flatnonzero(np.unpackbits(self.live, count=self.segment.size, bitorder="little"))

    def find(self, wanted: Ids) -> tuple[Array, Array]:
        which, rows = self.segment.ids.find(wanted)
        if self.live is None or not len(rows):
            return which, rows
        is_live = are_set(self.live, rows)
        return which[is_live], rows[is_live]

    def without(self, rows: Array, capacity: int = 0) -> "Held":
        """The rows must be live and distinct."""
        size = (max(capacity, self.segment.size) + 7) // 8
        live = np.full(size, 255, np.uint8) if self.live is None else self.live.copy()
        np.subtract.at(live, rows >> 3, _BIT[rows & 7])
        return Held(self.segment, self.rows - len(rows), live)

    def compacted(self) -> Segment:
        return self.segment if self.live is None else self.segment.select(self.live_rows())


def are_set(bits: Array, rows: Array) -> Array:
    return np.asarray(bits[rows >> 3] & _BIT[rows & 7], bool)


def exact_segment(
    scheme: Scheme, matrix: Matrix, ids: Ids, labels: Mapping[str, Column]
) -> Segment:
    return Segment.of(ExactStore(scheme.corpus(matrix)), ids, labels, owns_rows=True)


def merged(scheme: Scheme, parts: Sequence[Held]) -> Segment:
    """The live rows of all. If there are originals, it is yet to be encoded."""
    chosen = [(held.segment, held.live_rows()) for held in parts]
    ids = Ids.joined([segment.ids.select(rows) for segment, rows in chosen])
    names = dict.fromkeys(name for segment, _ in chosen for name in segment.labels)
    labels = {
        name: Column.joined([segment.label(name).select(rows) for segment, rows in chosen])
        for name in names
    }
    for segment, _ in chosen:
        segment.require_unchanged()
    if not parts[0].segment.store.has_originals:
        stores: Any = [held.compacted().store for held in parts]
        return Segment.of(CodeStore.joined(stores), ids, labels, owns_rows=True)
    blocks = [
        segment.store.corpus.originals(slice(None) if len(rows) == segment.size else rows)
        for segment, rows in chosen
    ]
    if scheme.sparse:
        return exact_segment(scheme, stack_rows(blocks), ids, labels)
    return exact_segment(scheme, np.concatenate([scheme.cast(b) for b in blocks]), ids, labels)
