"""Maps applied lazily to Dask arrays. A task carries the spec line, never a matrix."""

import functools
import math
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index
from numpy.typing import NDArray

from ._extras import require
from .maps import Projection, from_spec

# A share of these costs as much as the whole transform.
_UNSPLITTABLE = ("fjlt", "rotation")

# Tasks in one process share a map, and with it the tables that it builds on first use.
_load = functools.lru_cache(maxsize=4)(from_spec)


def transform(
    p: Projection, X: Any, *, axis: int, start: int | None, threads: int | None, check_finite: bool
) -> Any:
    """`p.transform(X)`, as a lazy array."""
    axis, options = _feature_axis(X, axis), _options(threads, check_finite)
    if X.numblocks[axis] == 1 or p.family in _UNSPLITTABLE:
        return _on_whole_vectors(p, "transform", X, axis, {**options, "start": start})

    da = require("dask.array", "dask")
    dtype = _try_out(p, "transform", X, axis, {**options, "start": start}).dtype
    starts = (start or 0) + np.cumsum((0, *X.chunks[axis][:-1]))
    # Each chunk along the axis becomes one slice of a stack of shares, which Dask sums as a tree.
    axes, components = tuple(range(X.ndim)), X.ndim
    shares = da.blockwise(
        _share,
        (*axes[: axis + 1], components, *axes[axis + 1 :]),
        *(X, axes),
        *(da.from_array(starts, chunks=1), (axis,)),
        new_axes={components: p.n_components},
        adjust_chunks={axis: 1},
        align_arrays=False,
        meta=np.empty((0,) * (X.ndim + 1), dtype),
        spec=p.spec,
        axis=axis,
        **options,
    )
    return shares.sum(axis=axis)


def adjoint(p: Projection, Y: Any, *, axis: int, threads: int | None, check_finite: bool) -> Any:
    """`p.adjoint(Y)`, as a lazy array."""
    return _on_whole_vectors(
        p, "adjoint", Y, _feature_axis(Y, axis), _options(threads, check_finite)
    )


def _feature_axis(X: Any, axis: int) -> int:
    axis = normalize_axis_index(axis, X.ndim)
    if math.isnan(X.shape[axis]):
        raise ValueError(
            f"the array's chunks along axis {axis} have unknown sizes: "
            "call its compute_chunk_sizes() first"
        )
    return axis


def _options(threads: int | None, check_finite: bool) -> dict[str, Any]:
    # Dask already runs a task on every core.
    return {"threads": 1 if threads is None else threads, "check_finite": check_finite}


def _try_out(p: Projection, method: str, X: Any, axis: int, options: dict[str, Any]) -> Any:
    """The result for no vectors: the map refuses a wrong width or type now, not on a worker."""
    return getattr(p, method)(np.empty((0, X.shape[axis]), X.dtype), **options)


def _on_whole_vectors(
    p: Projection, method: str, X: Any, axis: int, options: dict[str, Any]
) -> Any:
    empty = _try_out(p, method, X, axis, options)
    width = empty.shape[1]
    X = _merge_chunks(X, axis, width)
    return X.map_blocks(
        functools.partial(_apply, spec=p.spec, method=method, axis=axis, **options),
        chunks=(*X.chunks[:axis], (width,), *X.chunks[axis + 1 :]),
        meta=np.empty((0,) * X.ndim, empty.dtype),
    )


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


def _apply(block: Any, *, spec: str, method: str, **options: Any) -> Any:
    return getattr(_load(spec), method)(block, **options)


def _share(block: Any, start: NDArray[Any], *, spec: str, axis: int, **options: Any) -> Any:
    share = _load(spec).transform(block, axis=axis, start=int(start[0]), **options)
    return np.expand_dims(share, axis)
