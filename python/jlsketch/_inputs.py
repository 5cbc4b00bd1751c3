"""Recognises other libraries' containers, without importing those libraries."""

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

# How the binding is told that 16-bit words are bfloat16, a type that NumPy lacks.
_BFLOAT16 = np.dtype([("bfloat16", np.uint16)])


def _is(value: object, module: str, name: str) -> bool:
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def is_sparse(value: object) -> bool:
    return _is(value, "scipy.sparse", "sparray") or _is(value, "scipy.sparse", "spmatrix")


def is_frame(value: object) -> bool:
    return _is(value, "pandas", "DataFrame")


def is_dask(value: object) -> bool:
    return _is(value, "dask.array", "Array")


def refuse_masked(value: object) -> None:
    if _is(value, "numpy.ma", "MaskedArray"):
        raise TypeError("masked arrays are not supported: fill in or drop the masked values first")


def frame_dtype(frame: Any) -> np.dtype[Any]:
    """The type that holds all of a DataFrame's columns, with NaN for missing values."""
    dtypes: set[np.dtype[Any]] = set()
    for declared in set(frame.dtypes):
        dtype = getattr(declared, "numpy_dtype", getattr(declared, "subtype", declared))
        if not isinstance(dtype, np.dtype) or dtype.kind not in "biufc":
            name = next(name for name, other in frame.dtypes.items() if other == declared)
            raise TypeError(f"column {name!r} has dtype {declared}, but must hold numbers")
        dtypes.add(dtype if dtype is declared else np.result_type(dtype, np.float32))
    return np.result_type(*dtypes or [np.float32])


def frame_values(frame: Any, dtype: np.dtype[Any]) -> NDArray[Any]:
    values: NDArray[Any] = frame.to_numpy(dtype)
    return values


def as_array(value: Any) -> NDArray[Any]:
    """Dense input as an array, on the same memory wherever the container allows it."""
    refuse_masked(value)
    if is_sparse(value):
        raise TypeError("this takes dense input; toarray() makes it from a sparse array")
    if is_frame(value):
        return frame_values(value, frame_dtype(value))
    if _is(value, "torch", "Tensor"):
        torch = sys.modules["torch"]
        value = value.detach().resolve_conj().resolve_neg()
        if value.dtype == torch.bfloat16:
            return np.asarray(value.view(torch.int16)).view(_BFLOAT16)
    return np.asarray(value)
