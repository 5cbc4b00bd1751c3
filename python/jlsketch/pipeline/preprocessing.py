"""The steps that turn a user's input into the rows that are projected or searched."""

import dataclasses
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._support.checks import flag, integer, repeats, some
from ..data import Array, Rows, as_array, as_input, as_rows, blocks
from ..data.tables import NamedRows, by_name, column_names
from ..data.types import float_type
from ..maps import Projection
from ..maps.tokens import hash_tokens
from .settings import Hashing, record


@dataclass(frozen=True, eq=False, init=False)
class Preprocessing:
    """Picks columns by name or hashes documents, scales, and normalises, in that order."""

    n_features: int
    feature_names: tuple[str, ...] | None
    hashing: Hashing | None
    scale: Array | None
    normalize: bool
    first_index: int | None

    def __init__(
        self,
        n_features: int,
        feature_names: Iterable[str] | None = None,
        hashing: Hashing | Mapping[str, Any] | None = None,
        scale: Any = None,
        normalize: bool = False,
        first_index: int | None = None,
    ) -> None:
        if feature_names is not None and hashing is not None:
            raise ValueError("give feature_names or hashing, not both: hashed features have none")
        if isinstance(hashing, Mapping):
            hashing = {"n_features": n_features, **hashing}
        names = None if feature_names is None else _names(feature_names, n_features)
        if names is not None:
            scale = by_name(scale, names, "scale")
        vars(self).update(
            n_features=n_features,
            feature_names=names,
            hashing=record("hashing", Hashing, hashing),
            scale=None if scale is None else _scale(scale, n_features),
            normalize=flag("normalize", normalize),
            first_index=None if first_index is None else integer("first_index", first_index, 0, 1),
        )
        if self.hashing and self.hashing.n_features != n_features:
            raise ValueError(f"hashing gives {self.hashing.n_features} features, not {n_features}")

    @classmethod
    def fitted(
        cls, X: Any, hashing: Any = None, scale: Any = None, normalize: bool = False
    ) -> tuple["Preprocessing", Rows]:
        """The steps for data like X, whose width and column names they take, and X's rows."""
        if hashing is not None:
            width = record("hashing", Hashing, hashing).n_features
            steps = cls(width, None, hashing, scale, normalize)
            return steps, steps.rows(X)
        rows = as_rows(X)
        steps = cls(rows.width, names_of(X, rows.width), None, scale, normalize, first_index_of(X))
        return steps, steps.applied(rows)

    def rows(self, X: Any, name: str = "X") -> Rows:
        """X as a map sees it. Nothing is scaled or read from disk until it is asked for."""
        if self.first_index is not None and first_index_of(X) not in (None, self.first_index):
            raise ValueError(
                f"{name} counts its features from {X.first_index}, but the map from "
                f"{self.first_index}: read it with first_index={self.first_index}"
            )
        if self.hashing and _is_documents(X):
            X = hash_tokens(X, **dataclasses.asdict(self.hashing))
        elif self.feature_names is not None:
            X = by_name(X, self.feature_names, name)
        rows = as_rows(X, name)
        if rows.width != self.n_features:
            raise ValueError(f"{name} has {rows.width} features; expected {self.n_features}")
        return self.applied(rows)

    def factors(self, dtype: np.dtype[Any]) -> Array | None:
        """`scale` as a vector, for rows that are worked on in `dtype`."""
        if self.scale is None:
            return None
        sizes, limits = np.abs(self.scale[self.scale != 0]), np.finfo(dtype)
        if dtype == np.float32 and len(odd := sizes[(sizes < limits.tiny) | (sizes > limits.max)]):
            raise ValueError(
                f"a scale of {odd[0]:g} does not fit float32: give the data as float64"
            )
        return self.scale.reshape(-1)

    def applied(self, rows: Rows) -> Rows:
        if self.scale is None and not self.normalize:
            return rows
        return dataclasses.replace(rows, scale=self.factors(rows.dtype), normalize=self.normalize)


def names_of(X: Any, width: int) -> list[str] | None:
    """The names of X's features, if it is a table with a column for each."""
    names = column_names(X)
    return names if names is not None and len(names) == width else None


def first_index_of(X: Any) -> int | None:
    return X.first_index if isinstance(X, NamedRows) else None


def project(rows: Rows, p: Projection, threads: int | None = None) -> Array:
    """The projections of all rows."""
    Y = np.empty((len(rows), p.n_components), rows.dtype)
    whole = [slice(0, len(rows))]  # a map converts other types by itself, tile by tile
    for span in whole if rows.is_plain else rows.spans(blocks.LARGE):
        block = rows.stored() if rows.is_plain else rows.take(span)
        with rows.numbered_from(span.start, "has a result that overflows"):
            p.transform(block, out=Y[span], threads=threads)
    return Y


def _is_documents(X: Any) -> bool:
    """A matrix of numbers counts as already hashed."""
    if isinstance(X, NamedRows):
        return False
    if not (hasattr(X, "shape") or hasattr(X, "to_pylist")):
        return True
    try:
        matrix = as_input(X)
        float_type(matrix.dtype)
    except TypeError:
        if hasattr(X, "requires_grad") or column_names(X) is not None:
            raise
        return True
    return bool(matrix.shape[-1] == 0)  # nothing but empty documents


def _names(feature_names: Iterable[str], width: int) -> tuple[str, ...]:
    if isinstance(feature_names, str | set) or not isinstance(feature_names, Iterable):
        raise TypeError(f"feature_names must be a sequence of names, not {feature_names!r}")
    names = tuple(str(name) for name in feature_names)
    if len(names) != width:
        raise ValueError(f"there are {len(names)} feature_names; the map takes {width} features")
    if repeated := repeats(names):
        raise ValueError(f"feature_names repeats {some(repeated)}")
    return names


def _scale(scale: Any, width: int) -> Array:
    given = as_array(scale, "scale")
    float_type(given.dtype, "scale")
    if given.shape not in ((), (width,)):
        raise ValueError(f"scale must be one number or {width}, not of shape {given.shape}")
    factors = np.array(Rows(given.reshape(1, -1)).take(dtype=np.float64)).reshape(given.shape)
    if not np.isfinite(factors).all():
        raise ValueError(f"scale is not finite for feature {np.argmin(np.isfinite(factors))}")
    factors.flags.writeable = False
    return factors
