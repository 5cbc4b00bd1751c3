"""Each family in ordinary tensor operations, as docs/format.md defines it, for any device.

The core makes the draws, a piece at a time, and only those travel to the device.
"""

import contextlib
import functools
import itertools
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from .. import _core
from ..data import Array, sparse
from ..data.blocks import spans
from ..maps import Projection, SparseProjection
from ..maps.hadamard import fwht

# The most values in one piece of a map or in one temporary, and the bytes that a map keeps.
PIECE, KEPT_BYTES = 2**23, 2**28
# A Hadamard transform is a product with a matrix of up to this size for each digit of a place.
RADIX = 64
# Scattering an entry costs about as much as this many multiplications in a product.
SCATTER_COST = 32


@functools.lru_cache(8)
def recipe(p: Projection, device: torch.device, dtype: torch.dtype) -> "Recipe":
    kinds: dict[str, Callable[..., Recipe]] = {"srht": Srht, "fjlt": Fjlt, "rotation": Rotation}
    is_sparse = (
        isinstance(p, SparseProjection) and SCATTER_COST * p.nonzeros_per_column <= p.n_components
    )
    return kinds.get(p.family, SparseColumns if is_sparse else DenseColumns)(p, device, dtype)


def full_precision(device: torch.device) -> Any:
    is_known = torch.amp.is_autocast_available(device.type)
    return torch.autocast(device.type, enabled=False) if is_known else contextlib.nullcontext()


def hadamard(x: Tensor) -> Tensor:
    """Along the last dimension, unscaled."""
    shape, done = x.shape, 1
    while done < shape[-1]:
        size = min(RADIX, shape[-1] // done)
        matrix = _hadamard_matrix(size, x.device, x.dtype)
        x = x.reshape(-1, size) @ matrix if done == 1 else matrix @ x.reshape(-1, size, done)
        done *= size
    return x.reshape(shape)


@functools.lru_cache(64)
def _hadamard_matrix(size: int, device: torch.device, dtype: torch.dtype) -> Tensor:
    return torch.tensor(fwht(np.eye(size)), dtype=dtype).to(device)


class Recipe(ABC):
    """Acts on rows. `forward` takes them as several matrices side by side."""

    def __init__(self, p: Projection, device: torch.device, dtype: torch.dtype) -> None:
        self.p, self.d, self.k = p, p.n_features, p.n_components
        self.device, self.dtype = device, dtype
        self._kept: dict[Hashable, list[Tensor]] = {}
        self._room = KEPT_BYTES

    @abstractmethod
    def forward(self, parts: Sequence[Tensor]) -> Tensor: ...

    @abstractmethod
    def backward(self, y: Tensor) -> Tensor: ...

    def drawn(self, key: Hashable, draw: Callable[[], Sequence[Array]]) -> list[Tensor]:
        """On the device, where it stays for the next call while there is room."""
        if (tensors := self._kept.get(key)) is None:
            on_host = map(torch.from_numpy, draw())
            tensors = [
                (it.to(self.dtype) if it.is_floating_point() else it).to(self.device)
                for it in on_host
            ]
            if (size := sum(tensor.nbytes for tensor in tensors)) <= self._room:
                self._kept[key], self._room = tensors, self._room - size
        return tensors

    def signs(self, purpose: int, count: int, columns: slice = slice(0, 1)) -> Tensor:
        """A row of 1 and -1 for each column."""

        def draw() -> list[Array]:
            first, many = columns.start, columns.stop - columns.start
            bits = _core.sign_bits(self.p.native, purpose, first, many, count)
            return [1 - 2 * np.unpackbits(bits, 1, count, "little").view(np.int8)]

        return self.drawn((purpose, columns.start, columns.stop), draw)[0]

    def features(self, parts: Sequence[Tensor], span: slice) -> Tensor:
        """These columns of the parts, with zeros past the last."""
        starts = itertools.accumulate((part.shape[1] for part in parts), initial=0)
        pieces = [
            part[:, max(0, span.start - start) : span.stop - start].to(self.dtype)
            for part, start in zip(parts, starts, strict=False)
            if span.start < start + part.shape[1] and start < span.stop
        ]
        joined = pieces[0] if len(pieces) == 1 else torch.cat(pieces, 1)
        return pad(joined, (0, span.stop - self.d)) if span.stop > self.d else joined

    def zeros(self, rows: int, width: int) -> Tensor:
        return torch.zeros((rows, width), dtype=self.dtype, device=self.device)

    def units(self, span: slice) -> Any:
        return sparse.one_hots(np.arange(span.start, span.stop), self.d)


class DenseColumns(Recipe):
    def _tiles(self) -> Iterator[tuple[slice, Tensor]]:
        def draw(span: slice) -> list[Array]:
            return [self.p.transform(self.units(span))]

        for span in spans(0, self.d, max(1, PIECE // self.k)):
            yield span, self.drawn(span.start, functools.partial(draw, span))[0]

    def forward(self, parts: Sequence[Tensor]) -> Tensor:
        y = self.zeros(len(parts[0]), self.k)
        for span, tile in self._tiles():
            y.addmm_(self.features(parts, span), tile)
        return y

    def backward(self, y: Tensor) -> Tensor:
        x = self.zeros(len(y), self.d)
        for span, tile in self._tiles():
            x[:, span] = y @ tile.T
        return x


class SparseColumns(Recipe):
    def columns(self, span: slice) -> tuple[Array, Array, Array]:
        assert isinstance(self.p, SparseProjection)
        matrix = self.p.transform(self.units(span), dense_output=False)
        return matrix.indptr, matrix.indices, matrix.data

    def entries(self, width: int, per_column: float) -> Iterator[tuple[slice, list[Tensor]]]:
        """For some columns at a time: each entry's column among those, its row and its value."""

        def draw(span: slice) -> list[Array]:
            starts, rows, values = self.columns(span)
            columns = np.repeat(np.arange(len(starts) - 1, dtype=np.int32), np.diff(starts))
            return [columns, rows.astype(np.int32), values]

        for span in spans(0, width, max(1, int(PIECE / 32 / max(1, per_column)))):
            yield span, self.drawn(span.start, functools.partial(draw, span))

    def forward(self, parts: Sequence[Tensor]) -> Tensor:
        y = self.zeros(len(parts[0]), self.k)
        for span, (columns, rows, values) in self.entries(self.d, self.p.nonzeros_per_column):
            _scatter(self.features(parts, span), columns, values, rows, y)
        return y

    def backward(self, y: Tensor) -> Tensor:
        x = self.zeros(len(y), self.d)
        for span, (columns, rows, values) in self.entries(self.d, self.p.nonzeros_per_column):
            _scatter(y, rows, values, columns, x[:, span])
        return x


def _scatter(source: Tensor, taken: Tensor, values: Tensor, targets: Tensor, sums: Tensor) -> None:
    for some in spans(0, len(source), max(1, PIECE // max(1, len(values)))):
        sums[some].index_add_(1, targets, source[some].index_select(1, taken) * values)


class Fjlt(SparseColumns):
    @property
    def _width(self) -> int:
        return 1 << (max(self.d, 256) - 1).bit_length()

    def columns(self, span: slice) -> tuple[Array, Array, Array]:
        return _core.fjlt_columns(self.p.native, self._width, span.start, span.stop - span.start)

    def _matrix(self) -> Iterator[tuple[slice, list[Tensor]]]:
        return self.entries(self._width, self.k * float(self.p.params["density"]))

    def forward(self, parts: Sequence[Tensor]) -> Tensor:
        mixed = hadamard(self.features(parts, slice(0, self._width)) * self.signs(1, self._width))
        y = self.zeros(len(mixed), self.k)
        for span, (columns, rows, values) in self._matrix():
            _scatter(mixed[:, span], columns, values, rows, y)
        return y

    def backward(self, y: Tensor) -> Tensor:
        mixed = self.zeros(len(y), self._width)
        for span, (columns, rows, values) in self._matrix():
            _scatter(y, rows, values, columns, mixed[:, span])
        return (hadamard(mixed) * self.signs(1, self._width))[:, : self.d]


class Srht(Recipe):
    def __init__(self, p: Projection, device: torch.device, dtype: torch.dtype) -> None:
        super().__init__(p, device, dtype)
        self._size, self._rounds = p.params["block_size"], range(p.params["rounds"])
        self._groups = spans(0, -(-self.d // self._size), max(1, PIECE // 32 // self._size))

    def _mixed(self, x: Tensor) -> Tensor:
        return hadamard(x).div_(math.sqrt(self._size))

    def _places(self) -> Tensor:
        return self.drawn(
            "places", lambda: [_core.places(self.p.native, 9, self._size).astype(np.int64)]
        )[0]

    def _weights(self, blocks: slice) -> Tensor:
        """The samples' signs, of which the first block has none, with the map's scale."""
        weights = self.signs(8, self.k, blocks).to(self.dtype) * math.sqrt(self._size / self.k)
        if blocks.start == 0:
            weights[0].abs_()
        return weights

    def forward(self, parts: Sequence[Tensor]) -> Tensor:
        y = self.zeros(len(parts[0]), self.k)
        for blocks in self._groups:
            span = slice(blocks.start * self._size, blocks.stop * self._size)
            x = self.features(parts, span).unflatten(1, (blocks.stop - blocks.start, self._size))
            for purpose in self._rounds:
                x = self._mixed(x * self.signs(purpose, self._size, blocks))
            y += (x.index_select(2, self._places()) * self._weights(blocks)).sum(1)
        return y

    def backward(self, y: Tensor) -> Tensor:
        result = self.zeros(len(y), self.d)
        for blocks in self._groups:
            x = y.new_zeros((len(y), blocks.stop - blocks.start, self._size))
            x.index_copy_(2, self._places(), y[:, None] * self._weights(blocks))
            for purpose in reversed(self._rounds):
                x = self._mixed(x) * self.signs(purpose, self._size, blocks)
            own = result[:, blocks.start * self._size : blocks.stop * self._size]
            own.copy_(x.flatten(1)[:, : own.shape[1]])
        return result


class Rotation(Recipe):
    def _moves(self) -> list[tuple[Callable[[Tensor], None], slice, int]]:
        """Each gives a window the signs of some purpose, and then applies a symmetric matrix."""
        d, size = self.d, 1 << (self.d.bit_length() - 1)
        moves: list[tuple[Callable[[Tensor], None], slice, int]] = []
        for step in range(3 if size == d else 6):
            if step in (2, 4) and size < d:
                moves.append((self._fold, slice(0, d // 2), 5 + step // 2))
            window = slice(d - size, d) if step % 2 else slice(0, size)
            moves.append((functools.partial(self._mix, window), window, step))
        return moves

    def _mix(self, window: slice, x: Tensor) -> None:
        x[:, window] = hadamard(x[:, window]) / math.sqrt(window.stop - window.start)

    def _fold(self, x: Tensor) -> None:
        a, b = x[:, : self.d // 2], x[:, self.d - self.d // 2 :]
        a[:], b[:] = (a + b) * math.sqrt(0.5), (a - b) * math.sqrt(0.5)

    def forward(self, parts: Sequence[Tensor]) -> Tensor:
        x = self.features(parts, slice(0, self.d)).clone()
        for move, window, purpose in self._moves():
            x[:, window] *= self.signs(purpose, window.stop - window.start)
            move(x)
        return x

    def backward(self, y: Tensor) -> Tensor:
        x = y.clone()
        for move, window, purpose in reversed(self._moves()):
            move(x)
            x[:, window] *= self.signs(purpose, window.stop - window.start)
        return x
