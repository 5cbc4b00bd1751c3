"""`Sketch`: a map's result for features that come in pieces."""

import bisect
import math
import threading
from typing import Any

import numpy as np

from .. import _core
from .._support.checks import integer
from ..data import Array, Matrix, as_input, sparse
from ..data.errors import NotFiniteError, renumbered
from ..data.sources import Source
from ..data.types import float_type, is_sparse
from .projection import Projection, SparseProjection, from_spec

_FORMAT = 1
# Every share costs a pass over the whole result. So short blocks wait until they have this many
# times its features, or fill this many values; but at least until they are twice its size.
_BATCH, _BATCH_VALUES, _SHORTEST_BATCH = 8, 2**21, 4096


class Sketch:
    """The sum of the shares of blocks of features, which may come in any order.

    `update(X[a:b], a)` for all pieces of X gives `p.transform(X, axis=0)`, within rounding. For a
    stream of unknown length, take a map with more features than it can have: those that never come
    count as zeros. `threads` and `check_finite` are as for `transform`.

    Examples
    --------
    >>> p, X = jl.CountSketch(1000, 8, seed=7), np.ones((1000, 3))
    >>> sketch = jl.Sketch(p)
    >>> sketch.update(X[:400])
    >>> sketch.update(X[400:])
    >>> np.allclose(sketch.result, p.transform(X, axis=0))
    True
    """

    def __init__(
        self, p: Projection, axis: int = 0, *, threads: int | None = None, check_finite: bool = True
    ) -> None:
        if not isinstance(p, Projection):
            raise TypeError(f"expected a map such as jlsketch.SparseJL, not {type(p).__name__}")
        self.map, self.axis = p, integer("axis", axis, -64, 63)
        self._threads, self._check_finite, self._lock = threads, check_finite, threading.Lock()
        self._edges: list[int] = []  # where the ranges of features seen start and stop, rising
        self._next = 0  # the feature after the latest block
        self._total: Array | None = None  # with the features' axis first
        self._buffer: Array | None = None  # likewise, for the dense blocks that wait
        self._waiting: list[list[int]] = []  # their ranges of features, or the sparse blocks'
        self._sparse_blocks: list[Matrix] = []
        self._used = 0

    def update(self, block: Any, start: int | None = None) -> None:
        """Adds the share of the features from `start` on; by default, those after the last block.

        A block that overlaps an earlier one, or has another shape, is refused and changes nothing.
        """
        with self._lock:
            start = self._next if start is None else integer("start", start, 0, 2**62)
            if not self._continue(block, start):
                self._add(block, start)

    def merge(self, other: "Sketch") -> None:
        """Adds the features of another sketch, which stays as it is."""
        if not isinstance(other, Sketch):
            raise TypeError(f"expected a Sketch, not {type(other).__name__}")
        if (other.map, other.axis) != (self.map, self.axis):
            raise ValueError(
                f"cannot merge a sketch by {other.map!r} along axis {other.axis} into one by "
                f"{self.map!r} along axis {self.axis}"
            )
        edges, _, total = other._settled()
        if total is None:
            return
        with self._lock:
            ranges = list(zip(edges[::2], edges[1::2], strict=True))
            for start, stop in ranges:
                self._require_unseen(start, stop)
            self._make_room(total.shape[1:], total.dtype)
            self._total += total
            for start, stop in ranges:
                self._mark(start, stop)
            self._next = max([self._next, *edges[-1:]])

    @property
    def result(self) -> Array:
        """A copy of the sum so far, with `n_components` along the axis."""
        if (total := self._settled()[2]) is None:
            raise ValueError("the sketch has had no block yet, so its shape is unknown")
        if self._check_finite and not np.isfinite(total).all():
            raise ValueError(f"the sketch overflows {total.dtype}: scale the blocks down")
        return np.ascontiguousarray(np.moveaxis(total, 0, self.axis))

    @property
    def n_seen(self) -> int:
        """The number of features that it has had."""
        with self._lock:
            return sum(self._edges[1::2]) - sum(self._edges[::2])

    def _continue(self, block: Any, start: int) -> bool:
        """The quick way for the next rows of a stream. The other way names any mistake."""
        buffer, edges, used = self._buffer, self._edges, self._used
        if buffer is None or type(block) is not np.ndarray or self.axis or self._sparse_blocks:
            return False
        if not (used and block.ndim and self._waiting[-1][1] == start == edges[-1]):
            return False
        room, stop = buffer[used : used + len(block)], start + len(block)
        if room.shape != block.shape or room.dtype != block.dtype or stop > self.map.n_features:
            return False
        room[...] = block
        if not math.isfinite(np.vdot(room, room)):
            return False
        self._used += len(block)
        self._next = edges[-1] = self._waiting[-1][1] = stop
        return True

    def _add(self, block: Any, start: int) -> None:
        block = as_input(block, "block")
        block = block[:] if isinstance(block, Source) else block
        dtype, axis = float_type(block.dtype, "block"), _core.axis_number(self.axis, block.ndim)
        if is_sparse(block):
            if block.ndim != 2:
                raise ValueError(f"a sparse block needs two dimensions, not {block.ndim}")
            block = sparse.canonical(block)
            block = sparse.as_csr(block.T) if axis else block
        else:
            block = np.moveaxis(block, axis, 0)
        count, others = block.shape[0], block.shape[1:]
        if start + count > self.map.n_features:
            raise ValueError(
                f"the block has the features {start:,} to {start + count - 1:,}, but the map only "
                f"{self.map.n_features:,}: make it wider than the stream can be long"
            )
        self._require_unseen(start, start + count)
        capacity = self._capacity(math.prod(others))
        # A block that may overflow is transformed now, so that it alone is refused.
        waits = 4 * count <= capacity and block.dtype.kind != "V" and self._is_tame(block)
        share = None if waits or not count else self._share(block, start)
        self._make_room(others, dtype)
        if share is not None:
            self._total += share
        elif count:
            self._keep(block, start, capacity)
        self._mark(start, start + count)
        self._next = start + count

    def _capacity(self, vectors: int) -> int:
        k = self.map.n_components
        wanted = min(max(_BATCH * k, _SHORTEST_BATCH), _BATCH_VALUES // max(1, vectors))
        return max(2 * k, wanted)

    def _is_tame(self, block: Matrix) -> bool:
        values = block.data if is_sparse(block) else block
        if not self._check_finite or not values.size or values.dtype.kind != "f":
            return True
        return bool(np.abs(values).max() < np.sqrt(np.finfo(float_type(values.dtype)).max))

    def _share(self, block: Matrix, start: int) -> Array:
        options = {"threads": self._threads, "check_finite": self._check_finite}
        try:
            return self.map.transform(block, axis=0, start=start, **options)  # type: ignore[arg-type]
        except NotFiniteError as error:
            raise renumbered(error, error.vector, start + error.position) from None

    def _make_room(self, others: tuple[int, ...], dtype: np.dtype[Any]) -> None:
        if self._total is None:
            self._total = np.zeros((self.map.n_components, *others), dtype)
        elif self._total.shape[1:] != others:
            raise ValueError(
                f"beside its features, the block has the shape {others}, but earlier ones had "
                f"{self._total.shape[1:]}"
            )
        elif dtype.itemsize > self._total.itemsize:
            self._flush()
            self._total, self._buffer = self._total.astype(dtype), None

    def _keep(self, block: Matrix, start: int, capacity: int) -> None:
        assert self._total is not None
        count = block.shape[0]
        if self._used + count > capacity or is_sparse(block) != bool(self._sparse_blocks):
            self._flush()
        if is_sparse(block):
            self._sparse_blocks.append(block.astype(self._total.dtype))
        else:
            if self._buffer is None:
                self._buffer = np.empty_like(
                    block, self._total.dtype, shape=(capacity, *block.shape[1:])
                )
            self._buffer[self._used : self._used + count] = block
        self._used += count
        if self._waiting and self._waiting[-1][1] == start:
            self._waiting[-1][1] += count
        else:
            self._waiting.append([start, start + count])

    def _flush(self) -> None:
        if not self._used or self._total is None:
            return
        held = self._sparse_blocks
        rows = sparse.stack_rows(held) if held else self._buffer[: self._used]  # type: ignore[index]
        if len(self._waiting) > 1 and isinstance(self.map, SparseProjection):
            features = np.concatenate([np.arange(*each) for each in self._waiting])
            units = sparse.one_hots(features, self.map.n_features, self._total.dtype)
            columns = self.map.transform(units, dense_output=False, threads=self._threads)
            product = columns.T @ (rows if held else rows.reshape(self._used, -1))
            share = product.toarray() if held else product.reshape(self._total.shape)
        else:
            share, used = 0, 0
            for start, stop in self._waiting:
                own = self._share(rows[used : (used := used + stop - start)], start)
                share = own if start == self._waiting[0][0] else share + own
        self._total += share
        self._waiting, self._sparse_blocks, self._used = [], [], 0

    def _require_unseen(self, start: int, stop: int) -> None:
        place = bisect.bisect_right(self._edges, start)
        seen = [start] if place % 2 else self._edges[place : place + 1]
        if seen and seen[0] < stop:
            raise ValueError(f"the sketch has had feature {seen[0]:,} already")

    def _mark(self, start: int, stop: int) -> None:
        """The range is unseen, so where it touches another, their edges cancel."""
        for edge in start, stop:
            place = bisect.bisect_left(self._edges, edge)
            if self._edges[place : place + 1] == [edge]:
                del self._edges[place]
            else:
                self._edges.insert(place, edge)

    def _settled(self) -> tuple[list[int], int, Array | None]:
        with self._lock, np.errstate(over="ignore"):
            self._flush()
            return (
                list(self._edges),
                self._next,
                None if self._total is None else self._total.copy(),
            )

    def __getstate__(self) -> dict[str, Any]:
        """Plain values, which every later release reads alike."""
        edges, following, total = self._settled()
        return {
            "format": _FORMAT,
            "map": self.map.spec,
            "axis": self.axis,
            "threads": self._threads,
            "check_finite": self._check_finite,
            "edges": edges,
            "next": following,
            "total": None if total is None else (total.dtype.str, total.shape, total.tobytes()),
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        if state["format"] != _FORMAT:
            raise ValueError(
                f"this Sketch was pickled in format {state['format']}: upgrade jlsketch"
            )
        options = {name: state[name] for name in ("threads", "check_finite")}
        Sketch.__init__(self, from_spec(state["map"]), state["axis"], **options)
        self._edges, self._next = list(state["edges"]), state["next"]
        if state["total"] is not None:
            dtype, shape, data = state["total"]
            self._total = np.frombuffer(data, dtype).reshape(shape).copy()

    def __repr__(self) -> str:
        return f"<Sketch of {self.n_seen:,} features along axis {self.axis}, by {self.map!r}>"


# Pickles name this class, so they get its public path, which no later layout can move.
Sketch.__module__ = "jlsketch"
