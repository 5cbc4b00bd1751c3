"""Maps applied lazily to Dask arrays. A task carries the spec line, never a matrix."""

import functools
from typing import Any

import numpy as np

from .. import _core
from ..data import lazy
from ..data.sparse import as_csr
from .apply import Call

# Tasks in one process share a map, and with it the tables that it builds on first use.
_load = functools.lru_cache(maxsize=4)(_core.from_spec)


def task_threads(threads: int | None) -> int:
    return 1 if threads is None else threads  # Dask already runs a task on every core


def refuse_out(out: object) -> None:
    if out is not None:
        raise TypeError("the result of a Dask array is lazy, and takes no out: store it instead")


def apply_lazily(call: Call, X: Any, out: object) -> Any:
    refuse_out(out)
    axis = lazy.known_axis(X, call.axis)
    sparse_result = not call.dense_output and lazy.has_sparse_chunks(X)
    call = call._replace(axis=axis, threads=task_threads(call.threads))
    # A try on no vectors refuses a wrong width or type now, not on a worker.
    nothing = np.empty((0, X.shape[axis]), X.dtype)
    empty = call._replace(axis=1).on(as_csr(nothing) if sparse_result else nothing)

    task = call.map.spec, call[1:]
    costly_shares = _core.family_named(call.map.family).mixes_all_features
    if X.numblocks[axis] == 1 or call.adjoint or costly_shares or sparse_result:
        return lazy.map_vectors(functools.partial(_on_vectors, *task), X, axis, empty)
    return lazy.sum_shares(functools.partial(_on_share, *task), X, axis, empty)


def _on_vectors(spec: str, options: tuple[Any, ...], chunk: Any, start: int) -> Any:
    return Call(_load(spec), *options).on(chunk)


def _on_share(spec: str, options: tuple[Any, ...], chunk: Any, start: int) -> Any:
    call = Call(_load(spec), *options)
    return call._replace(start=(call.start or 0) + start).on(chunk)
