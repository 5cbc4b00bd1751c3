"""Which rows of a segment a search may find.

A condition on labels is worked out once for each segment. As it is used again, more is spent on
it: first on bits in the scan's own order, and then, if it keeps few rows, on a copy of their codes.
"""

import functools
import operator
import threading
from dataclasses import dataclass

import numpy as np

from ..data import Array
from .ids import Ids
from .labels import Where
from .segments import Held, Segment, are_set
from .stores.base import Allowed, Scope, Store

# Copying a row's code costs about as much as scanning it for a hundred queries. So a copy of a
# share s of the rows pays after 100 s queries, and it is made after four times as many.
_QUERIES_A_COPY = 400
_MOST_COPIED = 1 / 4
# Below this many rows, a store is searched quickly anyway.
_FEWEST_WORTH_COPYING = 2**14
# Where a filter keeps less than this share, even one query gains from bits in the scan's order.
_SPARSE = 1 / 4
_MOST_CONDITIONS = 128

_lock = threading.Lock()


@dataclass(eq=False)
class _Condition:
    bits: Array
    rows: int
    queries: int = 0
    placed: Array | None = None
    copy: tuple[Store, Array] | None = None  # with its rows in the segment
    last: tuple[tuple[object, ...], Array | None, Scope] | None = None


def scope_of(held: Held, first: int, where: Where, among: Ids | None, queries: int) -> Scope:
    """Results are ids if those are integers, and otherwise rows counted from `first`."""
    segment, size = held.segment, held.segment.size
    live = None if held.live is None else held.live[: (size + 7) // 8]
    if among is not None:
        rows = held.find(among)[1]
        rows = rows[are_set(_condition(segment, where).bits, rows)] if where else rows
        chosen = np.zeros(size, bool)
        chosen[rows] = True
        bits, count = _packed(chosen), int(np.count_nonzero(chosen))
        placed = segment.store.placed(bits) if count < _SPARSE * size or queries > 1 else None
        return _scope(segment, first, Allowed(bits, count, placed))
    if not where:
        return _scope(segment, first, None if live is None else Allowed(live, held.rows))

    condition = _condition(segment, where)
    _invest(segment, condition, queries)
    copy, placed, last = condition.copy, condition.placed, condition.last
    state = first, copy is None, placed is None
    if last and last[0] == state and last[1] is held.live:
        return last[2]
    if copy:
        passes = None if live is None else are_set(live, copy[1])
        allowed = None if passes is None else Allowed(_packed(passes), int(passes.sum()))
        numbers = segment.ids[copy[1]] if segment.ids.texts is None else first + copy[1]
        scope = Scope(copy[0], allowed, numbers)
    else:
        bits = condition.bits if live is None else condition.bits & live
        count = condition.rows if live is None else int(np.bitwise_count(bits).sum())
        scope = _scope(segment, first, Allowed(bits, count, placed))
    condition.last = state, held.live, scope
    return scope


def _scope(segment: Segment, first: int, allowed: Allowed | None) -> Scope:
    keys = segment.ids.keys
    if isinstance(keys, range):
        return Scope(segment.store, allowed, first=keys.start)
    return Scope(segment.store, allowed, keys if segment.ids.texts is None else None, first)


def _packed(passes: Array) -> Array:
    return np.packbits(passes, bitorder="little")


def passing(segment: Segment, where: Where) -> Array:
    return functools.reduce(operator.iand, (segment.label(name).matches(it) for name, it in where))


def _condition(segment: Segment, where: Where) -> _Condition:
    with _lock:
        known: dict[Where, _Condition] = segment.cache.setdefault("conditions", {})
        if where in known:
            known[where] = known.pop(where)  # the most recently used come last
            return known[where]
    passes = passing(segment, where)
    condition = _Condition(_packed(passes), int(np.count_nonzero(passes)))
    with _lock:
        known[where] = condition
        if len(known) > _MOST_CONDITIONS:
            del known[next(iter(known))]
    return condition


def _invest(segment: Segment, condition: _Condition, queries: int) -> None:
    store, share = segment.store, condition.rows / segment.size
    condition.queries += queries
    if condition.copy or not store.is_local or not condition.rows:
        return
    is_worth_copying = segment.size >= _FEWEST_WORTH_COPYING and store.kind != "exact"
    if is_worth_copying and share <= _MOST_COPIED and condition.queries > _QUERIES_A_COPY * share:
        rows = np.flatnonzero(np.unpackbits(condition.bits, bitorder="little"))
        condition.copy = store.select(rows, copy=False), rows
        with _lock:  # the copies together are no larger than the segment's own codes
            room = segment.size
            for each in reversed(segment.cache["conditions"].values()):
                if each.copy and (room := room - each.rows) < 0:
                    each.copy, each.last, each.queries = None, None, 0
    elif condition.placed is None and (share < _SPARSE or condition.queries > 4):
        condition.placed = store.placed(condition.bits)
