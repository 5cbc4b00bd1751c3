"""The value that every family shares."""

from typing import TYPE_CHECKING, Any, ClassVar, Literal, NoReturn, overload

import numpy as np
from numpy import ndarray
from numpy.typing import DTypeLike, NDArray

from .. import _core
from .._apply import Call
from .._inputs import is_dask, is_sparse

if TYPE_CHECKING:
    from scipy.sparse import csr_array
    from scipy.sparse.linalg import LinearOperator

Array = NDArray[Any]

FAMILIES: dict[str, type["Projection"]] = {}
"""Each family's class, by the name that specs use."""

_MOST_STORED = 2**31


class Projection:
    """A random linear map A from `n_features` to `n_components` dimensions, with E|Ax|^2 = |x|^2.

    It is an immutable value. It compares, hashes and pickles by its `spec`, and any number of
    threads may use it at once.
    """

    __slots__ = ("__weakref__", "_map")
    _map: _core.Projection
    family: ClassVar[str]

    def __init_subclass__(cls, family: str | None = None) -> None:
        if family is not None:
            cls.family = family
            FAMILIES[family] = cls

    def __init__(self, map: _core.Projection, /) -> None:
        if hasattr(self, "_map"):
            self.__setattr__("spec", map.spec)
        object.__setattr__(self, "_map", map)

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
        from fractions import Fraction

        fields = (field.split("=") for field in self.spec.split()[5:])
        return {name: Fraction(value) if "/" in value else int(value) for name, value in fields}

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
            An array of any strides, a DataFrame, a CPU tensor or a SciPy sparse array. The result
            has type `np.result_type(X.dtype, np.float32)`. A Dask array gives a lazy Dask array.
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
        if type(X) is ndarray and out is None:  # a microsecond matters here
            return _core.apply_dense(
                self._map, X, False, axis, start, None, threads, check_finite, 0
            )
        return self._apply(Call(self._map, False, axis, start, threads, check_finite), X, out)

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
        if type(Y) is ndarray and out is None:
            return _core.apply_dense(self._map, Y, True, axis, None, None, threads, check_finite, 0)
        return self._apply(Call(self._map, True, axis, None, threads, check_finite), Y, out)

    def _apply(self, call: Call, X: Any, out: Array | None) -> Array:
        if not is_dask(X):
            return call.dense_result(X, out)
        if out is not None:
            raise TypeError(
                "the result of a Dask array is lazy, and takes no out: store it instead"
            )
        from .. import _dask

        options: Any = {
            "axis": call.axis,
            "threads": call.threads,
            "check_finite": call.check_finite,
        }
        lazy: Any = (
            _dask.adjoint(self, X, **options)
            if call.adjoint
            else _dask.transform(self, X, start=call.start, **options)
        )
        return lazy  # type: ignore[no-any-return]

    def to_dense(self, dtype: DTypeLike = np.float64) -> Array:
        """The matrix, of shape (n_components, n_features), in float32 or float64."""
        shape = self.n_components, self.n_features
        matrix = np.empty(shape, _float_type(dtype), "F" if self._map.prefers_column_major else "C")
        _core.to_dense(self._map, matrix)
        return matrix

    def as_linear_operator(self, dtype: DTypeLike = np.float64) -> "LinearOperator[Any]":
        """The map as a SciPy `LinearOperator`, which applies it without forming the matrix."""
        from .operator import MapOperator

        return MapOperator(self, _float_type(dtype))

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
        sizes = [self.n_features] + [self.n_components] * (self.family != "rotation")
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
        if dense_output or not is_sparse(X):
            return Projection.transform(
                self, X, axis=axis, start=start, out=out, threads=threads, check_finite=check_finite
            )
        if out is not None:
            raise ValueError("a sparse result takes no out: drop either it or dense_output=False")
        return Call(self._map, False, axis, start, threads, check_finite).sparse_result(X)

    def to_sparse(self, dtype: DTypeLike = np.float64) -> "csr_array[Any]":
        """The matrix, of shape (n_components, n_features), as a CSR array."""
        from scipy.sparse import eye_array

        params = self.params
        per_column = params.get("nonzeros", params.get("density", 0) * self.n_components)
        if (stored := int(self.n_features * max(1, per_column))) > _MOST_STORED:
            raise ValueError(f"to_sparse holds at most 2**31 entries, but {self!r} needs {stored}")
        identity = eye_array(self.n_features, dtype=_float_type(dtype), format="csr")
        columns: csr_array[Any] = self.transform(identity, dense_output=False)
        return columns.T.tocsr()


def from_spec(line: str) -> Projection:
    """The map whose `spec` is `line`."""
    if not isinstance(line, str):
        raise TypeError(f"a spec is a str, got {type(line).__name__}")
    map_ = _core.from_spec(line.encode(errors="replace"))
    projection = object.__new__(FAMILIES[map_.family])
    Projection.__init__(projection, map_)
    return projection


# Pickles name this function, so they get its public path, which no later layout can move.
from_spec.__module__ = "jlsketch"


def _float_type(dtype: DTypeLike) -> np.dtype[Any]:
    dtype = np.dtype(dtype)
    if dtype not in (np.float32, np.float64):
        raise TypeError(f"dtype must be float32 or float64, got {dtype}")
    return dtype
