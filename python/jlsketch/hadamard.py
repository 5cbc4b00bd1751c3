"""The fast Walsh-Hadamard transform."""

from typing import Any, Literal

from numpy import ndarray
from numpy.typing import ArrayLike, NDArray

from . import _core
from ._inputs import as_array, refuse_masked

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
        Real or complex numbers. The result has type `np.result_type(x.dtype, np.float32)`.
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
    """
    if type(x) is not ndarray or (out is not None and type(out) is not ndarray):
        refuse_masked(out)
        x = as_array(x)
    return _core.fwht(x, n, axis, norm, order, out, threads)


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
    """The inverse of `fwht` with the same `norm` and `order`. It takes the same arguments."""
    if type(x) is not ndarray or (out is not None and type(out) is not ndarray):
        refuse_masked(out)
        x = as_array(x)
    return _core.ifwht(x, n, axis, norm, order, out, threads)
