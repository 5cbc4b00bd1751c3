"""The kinds of array, told apart without importing the libraries that they come from."""

import sys
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

from .. import _core

Array: TypeAlias = NDArray[Any]
Matrix: TypeAlias = Any  # a 2-d ndarray, or a csr_array in canonical form
RowChoice: TypeAlias = slice | Array  # consecutive rows, or any row numbers

# How the core is told that 16-bit words are bfloat16, a type that NumPy lacks.
BFLOAT16 = np.dtype([("bfloat16", np.uint16)])
# An array of objects may hold a list in each row, so it cannot go straight to the core.
OBJECT = np.dtype(object)


def is_instance(value: object, module: str, *names: str) -> bool:
    """Nothing can be an instance of a class whose module has not been imported."""
    if (loaded := sys.modules.get(module)) is not None:
        for name in names:  # any() would take longer than a small projection
            if isinstance(value, getattr(loaded, name, ())):
                return True
    return False


def is_sparse(value: object) -> bool:
    return type(value) is not np.ndarray and is_instance(
        value, "scipy.sparse", "sparray", "spmatrix"
    )


def is_dask(value: object) -> bool:
    return is_instance(value, "dask.array", "Array")


def is_tensor(value: object) -> bool:
    return is_instance(value, "torch", "Tensor")


def is_table(value: object) -> bool:
    return (
        is_instance(value, "pandas", "DataFrame")
        or is_instance(value, "polars", "DataFrame")
        or is_instance(value, "pyarrow", "Table", "RecordBatch")
    )


def is_column(value: object) -> bool:
    return (
        is_instance(value, "pandas", "Series")
        or is_instance(value, "polars", "Series")
        or is_instance(value, "pyarrow", "Array", "ChunkedArray")
    )


def refuse_masked(value: object) -> None:
    if is_instance(value, "numpy.ma", "MaskedArray"):
        raise TypeError("masked arrays are not supported: fill in or drop the masked values first")


def float_type(dtype: np.dtype[Any], name: str = "the input") -> np.dtype[Any]:
    """The type that a map computes in for this one: float32 or float64."""
    try:
        return _core.result_type(dtype)
    except TypeError:
        raise TypeError(f"{name} must hold real numbers of up to 64 bits, not {dtype}") from None


def result_type(dtype: DTypeLike) -> np.dtype[Any]:
    dtype = np.dtype(dtype)
    if dtype not in (np.float32, np.float64):
        raise TypeError(f"dtype must be float32 or float64, got {dtype}")
    return dtype
