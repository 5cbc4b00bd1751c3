"""The value that every family shares."""

from numbers import Rational, Real
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NoReturn, overload

import numpy as np
from numpy import ndarray
from numpy.typing import DTypeLike

from .. import _core
from ..data import Array
from ..data.types import OBJECT, is_dask, result_type
from .apply import Call
from .lazy import apply_lazily

if TYPE_CHECKING:
    from scipy.sparse import csr_array
    from scipy.sparse.linalg import LinearOperator

FAMILIES: dict[str, type["Projection"]] = {}
"""Each family's class, by the name that specs use."""

_MOST_STORED = 2**31


class Projection:
    """A random linear map from `n_features` to `n_components` that keeps mean squared lengths.

    It is an immutable value. It compares, hashes and pickles by its `spec`, and any number of
    threads may use it at once.
    """

    __slots__ = ("__weakref__", "_map")
    _map: _core.Projection
    family: ClassVar[str]
    traits: ClassVar[_core.Family]

    def __init_subclass__(cls, family: str | None = None) -> None:
        if family is not None:
            cls.family, cls.traits = family, _core.family_named(family)
            FAMILIES[family] = cls

    def __init__(self, n_features: int, n_components: int, seed: int, **params: Any) -> None:
        if hasattr(self, "_map"):
            raise AttributeError("cannot make this map again: a map is immutable")
        made = _core_map(self.family, n_features, n_components, seed, params)
        object.__setattr__(self, "_map", made)

    @property
    def n_features(self) -> int:
        return self._map.n_features

    @property
    def n_components(self) -> int:
        return self._map.n_components

    @property
    def seed(self) -> int:
        return self._map.seed

    @property
    def spec(self) -> str:
        """One line that names this matrix on every machine and in every release."""
        return self._map.spec

    @property
    def params(self) -> dict[str, Any]:
        """The family's own constructor arguments, with their defaults worked out."""
        return self._map.parameters

    @property
    def native(self) -> _core.Projection:
        """The map as the C++ core holds it, for the package's own use."""
        return self._map

    @property
    def nonzeros_per_column(self) -> float:
        """The expected number of non-zeros in a column of the matrix."""
        return self._map.nonzeros_per_column

    def transform(
        self,
        X: Any,
        *,
        axis: int = -1,
        start: int | None = None,
        out: Array | None = None,
        threads: int | None = None,
        check_finite: bool = True,
    ) -> Array:
        """Applies the map to every vector of `X` that lies along `axis`.

        Parameters
        ----------
        X
            An array of any strides, a table, a column of lists, a CPU tensor or a SciPy sparse
            array. The result has type `np.result_type(X.dtype, np.float32)`. A Dask array gives a
            lazy Dask array.
        start
            Says that `X` holds only the features from `start` on. The result is their share, and
            the shares of any split add up to the whole.
        out
            An array of the result's shape and type to write to. Only a `Rotation` takes `X` itself.
        threads
            The most threads to use; by default `info()["threads"]`. It never changes the result.
        check_finite
            Raises ValueError if a vector holds NaN or infinity, or if its result overflows.
        """
        if type(X) is ndarray and out is None and X.dtype is not OBJECT:  # the quick way
            return _core.apply_dense(self._map, X, False, axis, start, None, threads, check_finite)
        return _apply(Call(self._map, False, axis, start, threads, check_finite), X, out)

    def adjoint(
        self,
        Y: Any,
        *,
        axis: int = -1,
        out: Array | None = None,
        threads: int | None = None,
        check_finite: bool = True,
    ) -> Array:
        """Applies the transpose of the map. The arguments are those of `transform`."""
        if type(Y) is ndarray and out is None and Y.dtype is not OBJECT:
            return _core.apply_dense(self._map, Y, True, axis, None, None, threads, check_finite)
        return _apply(Call(self._map, True, axis, None, threads, check_finite), Y, out)

    def to_dense(self, dtype: DTypeLike = np.float64) -> Array:
        """The matrix, of shape (n_components, n_features), in float32 or float64."""
        shape = self.n_components, self.n_features
        matrix = np.empty(shape, result_type(dtype), "F" if self._map.prefers_column_major else "C")
        _core.to_dense(self._map, matrix)
        return matrix

    def as_linear_operator(self, dtype: DTypeLike = np.float64) -> "LinearOperator[Any]":
        """The map as a SciPy `LinearOperator`, which applies it without forming the matrix."""
        from .operator import MapOperator

        shape = self.n_components, self.n_features
        return MapOperator(shape, result_type(dtype), self.transform, self.adjoint)

    def __eq__(self, other: object) -> bool:
        return self.spec == other.spec if isinstance(other, Projection) else NotImplemented

    def __hash__(self) -> int:
        return hash(self.spec)

    def __reduce__(self) -> tuple[Any, ...]:
        return from_spec, (self.spec,)

    def __setattr__(self, name: str, value: object = None) -> NoReturn:
        raise AttributeError(f"cannot change {name!r}: a map is immutable")

    __delattr__ = __setattr__

    def __repr__(self) -> str:
        sizes = (
            [self.n_features] if self.traits.orthogonal else [self.n_features, self.n_components]
        )
        options = [
            f"{name}={value!r}" for name, value in {"seed": self.seed, **self.params}.items()
        ]
        return f"{type(self).__name__}({', '.join([*map(str, sizes), *options])})"


class SparseProjection(Projection):
    """A map whose matrix is sparse, so that the result of sparse input can be sparse too."""

    __slots__ = ()

    @overload
    def transform(
        self,
        X: Any,
        *,
        axis: int = -1,
        start: int | None = None,
        out: Array | None = None,
        threads: int | None = None,
        check_finite: bool = True,
        dense_output: Literal[True] = True,
    ) -> Array: ...

    @overload
    def transform(self, X: Any, *, dense_output: bool, **options: Any) -> Any: ...

    def transform(  # type: ignore[misc]
        self,
        X: Any,
        *,
        axis: int = -1,
        start: int | None = None,
        out: Array | None = None,
        threads: int | None = None,
        check_finite: bool = True,
        dense_output: bool = True,
    ) -> Any:
        """As `Projection.transform`. With `dense_output=False`, sparse `X` gives a CSR array."""
        if type(X) is ndarray and out is None and X.dtype is not OBJECT:
            return _core.apply_dense(self._map, X, False, axis, start, None, threads, check_finite)
        call = Call(self._map, False, axis, start, threads, check_finite, dense_output)
        return _apply(call, X, out)

    def to_sparse(self, dtype: DTypeLike = np.float64) -> "csr_array[Any]":
        """The matrix, of shape (n_components, n_features), as a CSR array."""
        from scipy.sparse import eye_array

        if (stored := int(self.n_features * max(1, self.nonzeros_per_column))) > _MOST_STORED:
            raise ValueError(f"to_sparse holds at most 2**31 entries, but {self!r} needs {stored}")
        identity = eye_array(self.n_features, dtype=result_type(dtype), format="csr")
        columns: csr_array[Any] = self.transform(identity, dense_output=False)
        return columns.T.tocsr()


def from_spec(line: str) -> Projection:
    """The map whose `spec` is `line`.

    Examples
    --------
    >>> jl.from_spec("jlsketch/1 gaussian n_features=100 n_components=8 seed=7")
    Gaussian(100, 8, seed=7)
    """
    if not isinstance(line, str):
        raise TypeError(f"a spec is a str, got {type(line).__name__}")
    return _wrapped(_core.from_spec(line.encode(errors="replace")))


def make_map(
    family: str, n_features: int, n_components: int, seed: int, **params: Any
) -> Projection:
    """A map of the family with this name, for tools that take the family as a setting."""
    return _wrapped(_core_map(family, n_features, n_components, seed, params))


# Pickles name this function, so they get its public path, which no later layout can move.
from_spec.__module__ = "jlsketch"


def _wrapped(made: _core.Projection) -> Projection:
    projection = object.__new__(FAMILIES[made.family])
    object.__setattr__(projection, "_map", made)
    return projection


def _core_map(family: str, d: int, k: int, seed: int, params: dict[str, Any]) -> _core.Projection:
    if params.get("density") is not None:
        params = {**params, "density": _density(params["density"])}
    return _core.make(family, d, k, seed, params)


def _density(density: object) -> float | tuple[int, int]:
    if isinstance(density, bool) or not isinstance(density, Real):
        raise TypeError(f"density must be a number in (0, 1], got {density!r}")
    if isinstance(density, Rational):
        numerator, denominator = int(density.numerator), int(density.denominator)
        if 0 < numerator <= denominator < 2**32:
            return numerator, denominator
    return float(density)


def _apply(call: Call, X: Any, out: Array | None) -> Array:
    result: Array = apply_lazily(call, X, out) if is_dask(X) else call.on(X, out)
    return result
