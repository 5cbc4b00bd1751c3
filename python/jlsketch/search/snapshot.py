"""The state of an index at one moment. An update makes a new one, so a search sees all or none."""

import contextlib
import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._support.checks import some
from ..data import Array, Matrix
from .ids import INTEGERS, ROW_NUMBERS, STRINGS, Ids
from .labels import Column
from .scheme import Scheme
from .segments import Held, Segment, exact_segment, merged
from .stores.base import ExactStore
from .stores.codes import CodeStore
from .tail import Tail

# Scoring a row exactly takes as long as scanning 30 to 50 codes, so the tail is this small a share.
TAIL_SHARE, SHORTEST_TAIL, LONGEST_TAIL, TAIL_VALUES = 1 / 512, 256, 4096, 2**22
# Fewer rows than this are searched as quickly without codes.
FEWEST_ENCODED = 1024
# Removed rows are scanned too, until they are this share of their segment.
MOST_REMOVED = 0.1
# A merge copies the originals into memory.
MOST_MERGED_BYTES = 2**30


class Snapshot(NamedTuple):
    scheme: Scheme
    held: tuple[Held, ...] = ()
    id_kind: str | None = None
    next_row_number: int = 0
    label_names: tuple[str, ...] = ()

    @property
    def rows(self) -> int:
        return sum(held.rows for held in self.held)

    def own_ids(self, given: Any, name: str = "ids") -> Ids:
        ids = Ids.of(given, name)
        if len(ids) and self.id_kind and (ids.texts is not None) != (self.id_kind == STRINGS):
            raise TypeError(
                f"this index's ids are {self.id_kind}, but {name} has {ids[:1].item()!r}"
            )
        return ids

    def new_ids(self, given: Any, count: int) -> tuple[str, Ids]:
        if self.id_kind and (given is None) != (self.id_kind == ROW_NUMBERS):
            need = "give ids" if given is None else "ids cannot be given"
            raise ValueError(f"this index's ids are {self.id_kind}, so {need}")
        if given is None:
            return ROW_NUMBERS, Ids(range(self.next_row_number, self.next_row_number + count))
        ids = self.own_ids(given)
        if len(ids) != count:
            raise ValueError(f"there are {len(ids)} ids for {count} rows")
        ids.require_distinct()
        return INTEGERS if ids.texts is None else STRINGS, ids

    def locate(self, ids: Ids, required: bool) -> Iterator[tuple[int, Array, Array]]:
        """For each segment that has any: its place, the ids' places, and their rows."""
        found: list[Array] = []
        missing = len(ids)
        for place, held in enumerate(self.held):
            held.segment.require_unchanged()
            which, rows = held.find(ids)
            if len(which):
                yield place, which, rows
                found.append(which)
                if not (missing := missing - len(which)):
                    return
        if required and missing:
            unknown = np.setdiff1d(np.arange(len(ids)), np.concatenate([[], *found]))
            raise UnknownIdError(f"there is no row with the id {some(ids[unknown].tolist())}")

    def without(self, ids: Ids, required: bool) -> "Snapshot":
        """The ids must be distinct."""
        if not (located := list(self.locate(ids, required))):
            return self
        held = list(self.held)
        for place, _, rows in located:
            segment = held[place].segment
            if isinstance(segment, Tail):
                held[place] = held[place].without(rows, segment.capacity)
                continue
            held[place] = left = held[place].without(rows)
            if 0 < left.rows < (1 - MOST_REMOVED) * segment.size and segment.store.is_local:
                held[place] = Held.whole(left.compacted())
        return Snapshot(self.scheme, tuple(each for each in held if each.rows), *self[2:])

    def added(
        self, block: Matrix, kind: str, ids: Ids, labels: Mapping[str, list[Any]]
    ) -> "Snapshot":
        """`block` may be the caller's own memory."""
        now = self if kind == ROW_NUMBERS else self.without(ids, required=False)
        held, count = now.held, len(ids)
        if not _has_room(held, count):
            held = _sealed(held)
            width = block.shape[1]
            capacity = min(LONGEST_TAIL, max(SHORTEST_TAIL, int(TAIL_SHARE * now.rows)))
            capacity = min(capacity, TAIL_VALUES // width)
            if self.scheme.sparse or count >= capacity:
                columns = {name: Column.of(values) for name, values in labels.items()}
                new = exact_segment(self.scheme, block.copy(), ids, columns)
                return now.with_segments(
                    kind, labels, _settled(self.scheme, [*held, Held.whole(new)]), count
                )
            empty = Tail.empty(self.scheme, capacity, width, ids)
            held = (*_settled(self.scheme, held), Held(empty, 0))
        tail, rows, live = held[-1]
        assert isinstance(tail, Tail)
        longer = Held(tail.extended(block, ids, labels), rows + count, live)
        return now.with_segments(kind, labels, (*held[:-1], longer), count)

    def with_segments(
        self, kind: str, labels: Mapping[str, Any], held: Sequence[Held], added: int
    ) -> "Snapshot":
        names = tuple(dict.fromkeys([*self.label_names, *labels])) if labels else self.label_names
        return Snapshot(self.scheme, tuple(held), kind, self.next_row_number + added, names)

    def sealed(self) -> "Snapshot":
        """With the tail as a segment like any other."""
        if (held := _sealed(self.held)) is self.held:
            return self
        return self._replace(held=_settled(self.scheme, held))

    def firsts(self) -> list[int]:
        """Where each segment starts, if all their rows are counted."""
        return list(itertools.accumulate((held.segment.size for held in self.held), initial=0))

    def ids_of(self, results: Array) -> Array:
        """From what `filters.scope_of` has results called. -1 stands for no row."""
        if self.id_kind != STRINGS:
            return results
        ids, firsts = np.empty(results.shape, object), self.firsts()
        for held, first in zip(self.held, firsts, strict=False):
            if (own := (results >= first) & (results < first + held.segment.size)).any():
                ids[own] = held.segment.ids[results[own] - first]
        return ids


class UnknownIdError(KeyError, ValueError):
    __str__ = ValueError.__str__


def _has_room(held: Sequence[Held], count: int) -> bool:
    tail = held[-1].segment if held else None
    return isinstance(tail, Tail) and tail.size + count <= tail.capacity


def _sealed(held: tuple[Held, ...]) -> tuple[Held, ...]:
    if not held or not isinstance(held[-1].segment, Tail):
        return held
    return *held[:-1], Held.whole(held[-1].segment.select(held[-1].live_rows()))


def _settled(scheme: Scheme, held: Sequence[Held]) -> tuple[Held, ...]:
    """Merges the last segments as a binary counter carries, so there are only log n in all."""
    held = _merged_at_end(scheme, held)
    last = held[-1].segment if held else None
    if last and type(last.store) is ExactStore and last.size >= FEWEST_ENCODED and last.owns_rows:
        # Without originals, only codes about one centre can be merged.
        stores = [] if scheme.rerank else [each.segment.store for each in held]
        centres = [store.codes.center for store in stores if isinstance(store, CodeStore)]
        # Rows too extreme for codes or projections are still found, by exact search.
        with contextlib.suppress(ValueError):
            store = scheme.store(last.store.corpus.rows, center=centres[-1] if centres else None)
            encoded = held[-1]._replace(segment=Segment.of(store, last.ids, last.labels, True))
            held = [*held[:-1], encoded]
            held = held if scheme.rerank else _merged_at_end(scheme, held)
    return tuple(held)


def _merged_at_end(scheme: Scheme, held: Sequence[Held]) -> Sequence[Held]:
    start, later = len(held) - 1, 0
    for place in range(len(held) - 1, 0, -1):
        later += held[place].rows
        if not _can_merge(held[place - 1], held[-1], later):
            break
        start = place - 1 if held[place - 1].rows <= later else start
    return (
        held
        if start >= len(held) - 1
        else [*held[:start], Held.whole(merged(scheme, held[start:]))]
    )


def _can_merge(earlier: Held, last: Held, later_rows: int) -> bool:
    if earlier.rows > 8 * later_rows:  # which also leaves a large saved segment unopened
        return False
    first, second = earlier.segment.store, last.segment.store
    if not first.is_local or first.has_originals != second.has_originals:
        return False
    if isinstance(first, CodeStore) and isinstance(second, CodeStore) and not first.has_originals:
        return np.array_equal(first.codes.center, second.codes.center)
    rows = second.corpus.rows
    return (earlier.rows + later_rows) * rows.nbytes / rows.matrix.shape[0] <= MOST_MERGED_BYTES
