"""`Quantizer`: short codes for vectors. docs/format.md defines them, and the saved file."""

import functools
import hashlib
from typing import Any, Literal, NoReturn

import numpy as np
from numpy.typing import DTypeLike

from .. import _core
from .._support import sealed
from .._support.files import FilePath
from ..data import Array, Rows, as_array, as_rows, lazy
from ..data.types import is_dask, result_type
from .lazy import task_threads

FORMAT = "jlsketch-quantizer"
VERSION = 1
FIELDS = ("n_features", "n_components", "bits", "seed", "center", "fingerprint")


class Quantizer:
    """Rotates each row about `center`, and rounds every coordinate to `bits` bits: 1, 2, 4 or 8.

    Distances and inner products are then estimated from the codes without bias, as in RaBitQ (Gao
    and Long, 2024). Nothing is trained: any centre is valid, and the rows' mean gives the least
    error. `n_components` keeps only that many coordinates.

    It is an immutable value, and any number of threads may use it at once.

    Examples
    --------
    >>> jl.Quantizer(768, seed=7).encode(np.ones((5, 768))).shape
    (5, 112)
    """

    __slots__ = ("__weakref__", "_center", "_made")
    _center: Array | None
    _made: _core.Quantizer

    def __init__(
        self,
        n_features: int,
        *,
        seed: int,
        bits: int | None = None,
        n_components: int | None = None,
        center: Any = None,
    ) -> None:
        if hasattr(self, "_made"):
            raise AttributeError("cannot make this quantizer again: a quantizer is immutable")
        values = [] if center is None else _one_vector(center).tolist()
        made = _core.Quantizer(n_features, seed, bits, n_components, values)
        kept = np.array(values) + 0.0 if any(values) else None  # the origin has one form, and no -0
        if kept is not None:
            kept.flags.writeable = False
        object.__setattr__(self, "_made", made)
        object.__setattr__(self, "_center", kept)

    @property
    def n_features(self) -> int:
        return self._made.n_features

    @property
    def n_components(self) -> int:
        return self._made.n_components

    @property
    def bits(self) -> int:
        return self._made.bits

    @property
    def seed(self) -> int:
        return self._made.seed

    @property
    def center(self) -> Array | None:
        """In float64, or None for the origin."""
        return self._center

    @property
    def code_size(self) -> int:
        """The bytes of a row's code: its bits, and 16 more."""
        return self._made.code_size

    @property
    def fingerprint(self) -> str:
        """A hash that is equal for two quantizers only if their codes mean the same."""
        probe = np.arange(self.n_features) % 7 - 2.5
        about_origin = _core.Quantizer(self.n_features, self.seed, self.bits, self.n_components, [])
        code = np.empty((1, self.code_size), np.uint8)
        about_origin.encode(probe[None], code, 1)
        return hashlib.sha256(sealed.encode(self._settings()) + code.tobytes()).hexdigest()

    def encode(self, X: Any, *, threads: int | None = None) -> Array:
        """The codes, as uint8 of shape (rows, code_size). A Dask array gives a lazy Dask array.

        Equal values give the same bytes, whatever their type, the CPU, the threads and the batch.
        """
        if is_dask(X) and X.ndim in (1, 2):
            axis = lazy.known_axis(X, -1)
            empty = self.encode(np.empty((0, X.shape[axis]), X.dtype))
            codes: Array = lazy.map_vectors(
                functools.partial(_encode_chunk, self, threads), X, axis, empty
            )
            return codes
        rows = self._rows(X, "X")
        codes = np.empty((len(rows), self.code_size), np.uint8)
        for span in rows.dense_spans():
            with rows.numbered_from(span.start, "has a distance from the centre beyond"):
                self._made.encode(rows.for_core(span), codes[span], threads)
        return codes[0] if rows.is_vector else codes

    def decode(
        self, codes: Any, dtype: DTypeLike = np.float32, *, threads: int | None = None
    ) -> Array:
        """The nearest that each code comes to its row, in float32 or float64."""
        matrix, is_vector = self._codes(codes)
        X = np.empty((len(matrix), self.n_features), result_type(dtype))
        self._made.decode(matrix, X, threads)
        return X[0] if is_vector else X

    def estimate(
        self,
        queries: Any,
        codes: Any,
        metric: Literal["sqeuclidean", "inner_product"] = "sqeuclidean",
        *,
        threads: int | None = None,
    ) -> tuple[Array, Array]:
        """Estimates for each query and code, and their standard errors, of shape (queries, rows).

        One query, or one code, has no axis. Being unbiased, a squared distance can be negative.
        """
        rows, (matrix, is_vector) = self._rows(queries, "queries"), self._codes(codes)
        values, errors = (np.empty((len(rows), len(matrix)), rows.dtype) for _ in range(2))
        for span in rows.dense_spans():
            with rows.numbered_from(span.start, "has an estimate that overflows"):
                block = rows.for_core(span)
                self._made.estimate(block, matrix, metric, values[span], errors[span], threads)
        axes = 0 if rows.is_vector else slice(None), 0 if is_vector else slice(None)
        return values[axes], errors[axes]

    def to_dict(self) -> dict[str, Any]:
        """The contents of the file that `save` writes."""
        head = {"format": FORMAT, "version": VERSION}
        return sealed.seal(head | self._settings() | {"fingerprint": self.fingerprint})

    @classmethod
    def from_dict(cls, content: Any) -> "Quantizer":
        """The inverse of `to_dict`. Whatever that cannot have given is a ValueError."""
        try:
            saved = sealed.unseal(content, FORMAT, {VERSION: FIELDS})
            keywords = {name: saved[name] for name in ("bits", "n_components", "center")}
            quantizer = cls(saved["n_features"], seed=int(saved["seed"]), **keywords)
        except (TypeError, OverflowError, RecursionError) as error:
            raise ValueError(f"invalid quantizer: {error}") from error
        for name, value in quantizer._settings().items():
            if sealed.encode(value) != sealed.encode(saved[name]):
                raise ValueError(f"{name} is not in its canonical form")
        if saved["fingerprint"] != quantizer.fingerprint:
            raise ValueError(
                "the fingerprint does not match: this quantizer gives other codes here than "
                "where it was saved"
            )
        return quantizer

    def save(self, path: FilePath) -> None:
        """Write JSON. If that fails, a file already at `path` is left as it was."""
        sealed.save(path, self.to_dict())

    @classmethod
    def load(cls, path: FilePath) -> "Quantizer":
        """Read a saved quantizer, checking its version, checksum, fields and fingerprint."""
        return sealed.load(path, "quantizer", cls.from_dict)

    def _settings(self) -> dict[str, Any]:
        return {
            "n_features": self.n_features,
            "n_components": self.n_components,
            "bits": self.bits,
            "seed": str(self.seed),  # many JSON readers would round a 64-bit number
            "center": None if self.center is None else self.center.tolist(),
        }

    def _rows(self, X: Any, name: str) -> Rows:
        rows = as_rows(X, name)
        if rows.width != self.n_features:
            raise ValueError(f"{name} has {rows.width} features; expected {self.n_features}")
        return rows

    def _codes(self, codes: Any) -> tuple[Array, bool]:
        given = as_array(codes, "codes")
        if given.dtype != np.uint8:
            raise TypeError(f"codes must be uint8, as encode gives them, not {given.dtype}")
        if given.ndim not in (1, 2) or given.shape[-1] != self.code_size:
            raise ValueError(
                f"codes have shape {given.shape}, but this quantizer's have {self.code_size} bytes"
            )
        return np.ascontiguousarray(given.reshape(-1, self.code_size)), given.ndim == 1

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Quantizer) and self._settings() == other._settings()

    def __hash__(self) -> int:
        return hash((self.n_features, self.n_components, self.bits, self.seed))

    def __reduce__(self) -> tuple[Any, ...]:
        return Quantizer.from_dict, (self.to_dict(),)

    def __setattr__(self, name: str, value: object = None) -> NoReturn:
        raise AttributeError(f"cannot change {name!r}: a quantizer is immutable")

    __delattr__ = __setattr__

    def __repr__(self) -> str:
        return (
            f"Quantizer({self.n_features}, seed={self.seed}, bits={self.bits}, "
            f"n_components={self.n_components}, center={'None' if self.center is None else '...'})"
        )


# Pickles name this class, so they get its public path, which no later layout can move.
Quantizer.__module__ = "jlsketch"


def _encode_chunk(quantizer: Quantizer, threads: int | None, chunk: Any, start: int) -> Array:
    return quantizer.encode(chunk, threads=task_threads(threads))


def _one_vector(center: Any) -> Array:
    rows = as_rows(center, "center")
    if len(rows) != 1:
        raise ValueError(f"center must be one vector, not of shape {rows.shape}")
    return np.asarray(Rows(rows.for_core()).take(dtype=np.float64)[0])
