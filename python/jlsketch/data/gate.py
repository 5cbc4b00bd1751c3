"""The gate that all input passes: whatever one tool accepts, all do."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from .lazy import DaskRows
from .lists import holds_lists, list_rows
from .sources import Indexable, Source
from .tables import NamedRows, table_rows
from .tensors import from_tensor
from .types import OBJECT, Array, is_column, is_dask, is_sparse, is_table, is_tensor, refuse_masked


def as_input(X: Any, name: str = "the input") -> Any:
    """X as a NumPy array, a SciPy sparse array, or a `Source` that is read in blocks.

    Nothing large is copied or computed. Types and shapes are left for the caller to check.
    """
    if (type(X) is np.ndarray and X.dtype is not OBJECT) or is_sparse(X) or isinstance(X, Source):
        return X
    if isinstance(X, NamedRows):
        return X.vectors
    if is_tensor(X):
        return from_tensor(X, name)
    if is_table(X):
        return table_rows(X, name)
    if is_dask(X) and X.ndim == 2:
        return DaskRows(X)
    refuse_masked(X)
    if (is_column(X) or isinstance(X, np.ndarray)) and holds_lists(X):
        return list_rows(X, name)
    if _is_indexable(X):
        return Indexable(X)
    return np.asarray(X)


def _is_indexable(X: Any) -> bool:
    in_memory = isinstance(X, np.ndarray) or hasattr(X, "__array_namespace__") or hasattr(X, "dims")
    has_rows = len(getattr(X, "shape", ())) == 2 and hasattr(X, "__getitem__")
    return has_rows and isinstance(getattr(X, "dtype", None), np.dtype) and not in_memory


def as_array(X: Any, name: str = "the input") -> Array:
    """All of dense X as one array, on the same memory wherever the container allows it."""
    X = as_input(X, name)
    X = X[:] if isinstance(X, Source) else X
    if is_sparse(X):
        raise TypeError(f"{name} must be dense; toarray() makes that from a sparse array")
    return np.asarray(X)


def as_list(values: Iterable[Any]) -> list[Any]:
    """The items of any one-dimensional container, as plain Python objects where they have one."""
    if is_dask(values):
        values = np.asarray(values)
    if isinstance(values, np.ndarray) and values.dtype.kind in "mM":
        return list(values)  # tolist() would turn nanoseconds into integers
    for method in ("to_pylist", "to_list", "tolist"):
        if hasattr(values, method):
            return list(getattr(values, method)())
    return list(values)
