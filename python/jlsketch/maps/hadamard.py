"""The fast Walsh-Hadamard transform."""

import functools
from typing import Any, Literal

import numpy as np
from numpy import ndarray
from numpy.typing import ArrayLike, NDArray

from .. import _core
from ..data import as_array, lazy
from ..data.types import OBJECT, is_dask, refuse_masked
from .lazy import refuse_out, task_threads

Norm = Literal["backward", "ortho", "forward"]
Order = Literal["natural", "sequency", "dyadic"]


def fwht(
    x: ArrayLike,
    n: int | None = None,
    axis: int = -1,
    norm: Norm | None = "backward",
    *,
    order: Order = "natural",
    out: NDArray[Any] | None = None,
    threads: int | None = None,
) -> NDArray[Any]:
    """The Walsh-Hadamard transform along `axis`: by default, `scipy.linalg.hadamard(n) @ x`.

    Parameters
    ----------
    x
        Real or complex numbers. The result has type `np.result_type(x.dtype, np.float32)`. A Dask
        array gives a lazy Dask array.
    n
        The length to zero-pad or cut `x` to. The length must be a power of two.
    norm
        As in `scipy.fft`: "backward" leaves the result unscaled, "ortho" divides it by sqrt(n)
        and "forward" by n.
    order
        "natural" (Sylvester's), "sequency" (by number of sign changes) or "dyadic" (Paley's).
    out
        An array of the result's shape and type to write to. `out=x` works in place.
    threads
        The most threads to use; by default `info()["threads"]`.

    Examples
    --------
    >>> jl.fwht([1.0, 2.0, 3.0, 4.0])
    array([10., -2., -4.,  0.])
    """
    if type(x) is ndarray and x.dtype is not OBJECT and (out is None or type(out) is ndarray):
        return _core.fwht(x, n, axis, norm, order, out, threads)
    result: NDArray[Any] = _on_any("fwht", x, n, axis, norm, order, out, threads)
    return result


def ifwht(
    x: ArrayLike,
    n: int | None = None,
    axis: int = -1,
    norm: Norm | None = "backward",
    *,
    order: Order = "natural",
    out: NDArray[Any] | None = None,
    threads: int | None = None,
) -> NDArray[Any]:
    """The inverse of `fwht` with the same `norm` and `order`. It takes the same arguments.

    Examples
    --------
    >>> jl.ifwht([10.0, -2.0, -4.0, 0.0])
    array([1., 2., 3., 4.])
    """
    if type(x) is ndarray and x.dtype is not OBJECT and (out is None or type(out) is ndarray):
        return _core.ifwht(x, n, axis, norm, order, out, threads)
    result: NDArray[Any] = _on_any("ifwht", x, n, axis, norm, order, out, threads)
    return result


def _on_any(
    name: str,
    x: Any,
    n: int | None,
    axis: int,
    norm: Any,
    order: str,
    out: Any,
    threads: int | None,
) -> Any:
    if not is_dask(x):
        refuse_masked(out)
        return getattr(_core, name)(as_array(x), n, axis, norm, order, out, threads)
    refuse_out(out)
    axis = lazy.known_axis(x, axis)
    # A try on no vectors refuses a wrong length or type now, not on a worker.
    empty = _on_any(name, np.empty((0, x.shape[axis]), x.dtype), n, 1, norm, order, None, threads)
    options = n, axis, norm, order, None, task_threads(threads)
    return lazy.map_vectors(functools.partial(_on_chunk, name, options), x, axis, empty)


def _on_chunk(name: str, options: tuple[Any, ...], chunk: Any, start: int) -> Any:
    return _on_any(name, chunk, *options)
