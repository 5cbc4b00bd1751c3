"""The families. Below, d is `n_features` and k is `n_components`; docs/format.md has every entry.

Their defaults and checks live in the C++ core, so that both languages make the same maps.
"""

from typing import TYPE_CHECKING, Any, Generic, TypeVar

from ..data import Array
from .projection import Projection, SparseProjection

if TYPE_CHECKING:
    from fractions import Fraction

T = TypeVar("T")


class _Parameter(Generic[T]):
    """A read-only attribute for the entry of `params` with the same name."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, projection: Projection | None, owner: type) -> T:
        value: Any = self if projection is None else projection.params[self._name]
        return value  # type: ignore[no-any-return]


class Gaussian(Projection, family="gaussian"):
    """Independent N(0, 1/k) entries: the map with the tightest bounds.

    Examples
    --------
    >>> jl.Gaussian(1000, 64, seed=7).transform(np.ones((5, 1000))).shape
    (5, 64)
    """

    __slots__ = ()

    def __init__(self, n_features: int, n_components: int, *, seed: int) -> None:
        super().__init__(n_features, n_components, seed)


class Rademacher(Projection, family="rademacher"):
    """Independent entries of +-1/sqrt(k) (Achlioptas, 2003).

    Examples
    --------
    >>> jl.Rademacher(1000, 64, seed=7).transform(np.ones((5, 1000))).shape
    (5, 64)
    """

    __slots__ = ()

    def __init__(self, n_features: int, n_components: int, *, seed: int) -> None:
        super().__init__(n_features, n_components, seed)


class Achlioptas(SparseProjection, family="achlioptas"):
    """Independent entries of +-1/sqrt(k q) with probability q = `density`, else 0.

    The default q of 1/3 keeps the bounds of `Rademacher`. Lower densities give the very sparse maps
    of Li, Hastie and Church (2006), which suit only data without dominant coordinates.

    Examples
    --------
    >>> jl.Achlioptas(1000, 64, seed=7).transform(np.ones((5, 1000))).shape
    (5, 64)
    """

    __slots__ = ()
    density: "_Parameter[Fraction]" = _Parameter()

    def __init__(
        self,
        n_features: int,
        n_components: int,
        *,
        seed: int,
        density: "float | Fraction | None" = None,
    ) -> None:
        super().__init__(n_features, n_components, seed, density=density)


class SparseJL(SparseProjection, family="sparsejl"):
    """s = `nonzeros` stacked blocks of rows, with one +-1/sqrt(s) a column in each.

    This is Kane and Nelson's (2014) block construction. By default s is ceil(sqrt(k)).

    Examples
    --------
    >>> jl.SparseJL(1000, 64, seed=7).to_sparse().nnz  # eight in each column
    8000
    """

    __slots__ = ()
    nonzeros: _Parameter[int] = _Parameter()

    def __init__(
        self, n_features: int, n_components: int, *, seed: int, nonzeros: int | None = None
    ) -> None:
        super().__init__(n_features, n_components, seed, nonzeros=nonzeros)


class CountSketch(SparseProjection, family="countsketch"):
    """One +-1 in each column: the matrix of `SparseJL` with `nonzeros=1`.

    Examples
    --------
    >>> jl.CountSketch(1000, 64, seed=7).transform(np.ones((1000, 3)), axis=0).shape
    (64, 3)
    """

    __slots__ = ()
    nonzeros = 1

    def __init__(self, n_features: int, n_components: int, *, seed: int) -> None:
        super().__init__(n_features, n_components, seed)


class SRHT(Projection, family="srht"):
    """The subsampled randomised Hadamard transform: the fastest map for dense vectors.

    Each block of `block_size` features goes through `rounds` rounds (1 to 8, by default 2) of
    random signs and a Hadamard transform. The same k coordinates of every block are kept, given
    signs and summed.
    `block_size` is a power of two, at least k; by default it covers d, up to max(4096, 4 k).

    Examples
    --------
    >>> jl.SRHT(1000, 64, seed=7).transform(np.ones((5, 1000))).shape
    (5, 64)
    """

    __slots__ = ()
    rounds: _Parameter[int] = _Parameter()
    block_size: _Parameter[int] = _Parameter()

    def __init__(
        self,
        n_features: int,
        n_components: int,
        *,
        seed: int,
        rounds: int | None = None,
        block_size: int | None = None,
    ) -> None:
        super().__init__(n_features, n_components, seed, rounds=rounds, block_size=block_size)


class FJLT(Projection, family="fjlt"):
    """Random signs, one Hadamard transform, then a sparse sign map (Ailon and Chazelle, 2009).

    d is padded to a power of two, at least 256. By default each row has about 32 non-zeros.

    Examples
    --------
    >>> jl.FJLT(1000, 64, seed=7).transform(np.ones((5, 1000))).shape
    (5, 64)
    """

    __slots__ = ()
    density: "_Parameter[Fraction]" = _Parameter()

    def __init__(
        self,
        n_features: int,
        n_components: int,
        *,
        seed: int,
        density: "float | Fraction | None" = None,
    ) -> None:
        super().__init__(n_features, n_components, seed, density=density)


class Rotation(Projection, family="rotation"):
    """A random orthogonal d x d map of any width, in O(d log d). `out=X` works in place.

    Examples
    --------
    >>> p, x = jl.Rotation(100, seed=7), np.arange(100.0)
    >>> np.allclose(p.inverse(p.transform(x)), x)
    True
    """

    __slots__ = ()

    def __init__(self, n_features: int, *, seed: int) -> None:
        super().__init__(n_features, n_features, seed)

    def inverse(
        self,
        Y: Any,
        *,
        axis: int = -1,
        out: Array | None = None,
        threads: int | None = None,
        check_finite: bool = True,
    ) -> Array:
        """Undoes `transform`. It is the same as `adjoint`."""
        return self.adjoint(Y, axis=axis, out=out, threads=threads, check_finite=check_finite)
