"""Dask arrays: read a chunk at a time, or turned into other lazy arrays."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from .._support.extras import require
from .errors import NotFiniteError, renumbered
from .sources import Chunked
from .sparse import canonical
from .types import Matrix, is_sparse, refuse_masked

# Takes a chunk, and the position along the axis that the chunk starts at.
ChunkFunction: TypeAlias = Callable[[Any, int], Any]


def has_sparse_chunks(X: Any) -> bool:
    return is_sparse(require("dask.array.utils", "dask").meta_from_array(X))


def known_axis(X: Any, axis: int) -> int:
    axis = normalize_axis_index(axis, X.ndim)
    if math.isnan(X.shape[axis]):
        raise ValueError(
            f"the array's chunks along axis {axis} have unknown sizes: "
            "call its compute_chunk_sizes() first"
        )
    return axis


class DaskRows(Chunked):
    """Computes a band of chunks when its rows are asked for, and keeps only the latest."""

    def __init__(self, X: Any) -> None:
        known_axis(X, 0)
        self.array = _merge_chunks(X, known_axis(X, 1), X.shape[1])
        super().__init__(self.array.chunks[0], X.shape[1], X.dtype)
        self.sparse = has_sparse_chunks(X)
        self._latest: tuple[int, Matrix] = -1, None

    @functools.cached_property
    def size(self) -> int:
        if not self.sparse or not self.shape[0]:
            return super().size
        sample = self[: max(self.array.chunks[0])]
        return int(sample.size * self.shape[0] // sample.shape[0])

    def _chunk(self, number: int) -> Matrix:
        kept, chunk = self._latest
        if kept != number:
            chunk = self.array.blocks[number].compute()
            refuse_masked(chunk)
            chunk = canonical(chunk) if self.sparse else np.asarray(chunk)
            self._latest = number, chunk
        return chunk


def map_vectors(function: ChunkFunction, X: Any, axis: int, empty: Any) -> Any:
    """Applies `function` lazily to whole vectors. `empty` is its result for no vectors."""
    X = _merge_chunks(X, axis, empty.shape[-1])
    return X.map_blocks(
        functools.partial(_run, function, X.chunks, axis),
        chunks=(*X.chunks[:axis], (empty.shape[-1],), *X.chunks[axis + 1 :]),
        meta=empty[:0, :0] if is_sparse(empty) else np.empty((0,) * X.ndim, empty.dtype),
    )


def sum_shares(function: ChunkFunction, X: Any, axis: int, empty: Any) -> Any:
    """The sum of `function` over the chunks that each vector is split into, taken as a tree."""
    count, width = X.numblocks[axis], empty.shape[-1]
    side_by_side = X.map_blocks(
        functools.partial(_run, function, X.chunks, axis),
        chunks=(*X.chunks[:axis], (width,) * count, *X.chunks[axis + 1 :]),
        meta=np.empty((0,) * X.ndim, empty.dtype),
    )
    stacked = side_by_side.map_blocks(
        functools.partial(np.expand_dims, axis=axis),
        new_axis=axis + 1,
        chunks=(*X.chunks[:axis], (1,) * count, (width,), *X.chunks[axis + 1 :]),
        meta=np.empty((0,) * (X.ndim + 1), empty.dtype),
    )
    return stacked.sum(axis=axis)


def _run(
    function: ChunkFunction,
    chunks: Sequence[Sequence[int]],
    axis: int,
    chunk: Any,
    block_id: Sequence[int] = (),
) -> Any:
    corner = [sum(sizes[:number]) for sizes, number in zip(chunks, block_id, strict=True)]
    start = corner.pop(axis)
    try:
        return function(chunk, start)
    except NotFiniteError as error:
        lengths = [sum(sizes) for other, sizes in enumerate(chunks) if other != axis]
        if math.isnan(sum(corner) + sum(lengths[1:])):
            raise ValueError(f"{error}, counting from the start of chunk {block_id}") from None
        within = np.unravel_index(error.vector, np.delete(chunk.shape, axis).tolist() or (1,))
        vector = 0
        for place, (first, offset) in enumerate(zip(corner, within, strict=False)):
            vector = (vector * lengths[place] if place else 0) + first + int(offset)
        raise renumbered(error, vector, start + error.position) from None


def _merge_chunks(X: Any, axis: int, result_width: int) -> Any:
    """One chunk along the axis. If chunks would grow too large, the other axes are cut finer."""
    merged = X.rechunk({axis: -1})
    dask = require("dask", "dask")
    usual = dask.utils.parse_bytes(dask.config.get("array.chunk-size"))
    limit = max(usual, math.prod(X.chunksize) * X.itemsize)
    growth = max(1, result_width / max(1, X.shape[axis]))
    if math.isnan(X.size) or math.prod(merged.chunksize) * X.itemsize * growth <= limit:
        return merged
    chunks = dict.fromkeys(range(X.ndim), "auto") | {axis: -1}
    return X.rechunk(chunks, block_size_limit=limit / growth)
