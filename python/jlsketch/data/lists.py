"""A column with a list of numbers in each row, from pandas, polars or Arrow, as a matrix."""

import sys
from collections.abc import Sized
from typing import Any

import numpy as np

from .sources import Source, Stacked
from .types import Array, RowChoice, is_instance

_MISSING = -1  # the length of a row that holds no list


def holds_lists(column: Any) -> bool:
    if is_instance(column, "polars", "Series"):
        polars = sys.modules["polars"]
        return isinstance(column.dtype, polars.List | polars.Array)
    if (arrow_type := _arrow_type(column)) is not None:
        stored = getattr(arrow_type, "storage_type", arrow_type)  # a tensor is a list underneath
        return hasattr(stored, "value_field")
    return column.dtype == object and column.ndim == 1 and any(map(_is_list, column))


def list_rows(column: Any, name: str) -> Array | Source:
    """The rows of a column that `holds_lists`, on its own memory where that is possible."""
    if is_instance(column, "polars", "Series"):
        chunks = _polars_chunks(column, name)
    elif _arrow_type(column) is not None:
        chunks = _arrow_chunks(column, name)
    else:
        return _ObjectRows(np.asarray(column), name)
    return chunks[0] if len(chunks) == 1 else Stacked(chunks)


def _arrow_type(column: Any) -> Any:
    if is_instance(column, "pyarrow", "Array", "ChunkedArray"):
        return column.type
    return getattr(column.dtype, "pyarrow_dtype", None)  # pandas on Arrow's memory


def _is_list(value: object) -> bool:
    return isinstance(value, Sized) and not isinstance(value, str | bytes)


def _common_length(lengths: Array, name: str) -> int:
    width = int(lengths[0]) if len(lengths) else 0
    if (odd := (lengths != width) | (lengths == _MISSING)).any():
        row = int(odd.argmax())
        if lengths[row] == _MISSING:
            raise ValueError(f"row {row} of {name} is missing: it holds no list")
        raise ValueError(f"row {row} of {name} has {lengths[row]} values, but row 0 has {width}")
    return width


def _refuse_items(name: str, kind: object) -> TypeError:
    return TypeError(f"the lists in {name} must hold numbers, not {kind}")


def _arrow_chunks(column: Any, name: str) -> list[Array]:
    import pyarrow as pa
    import pyarrow.compute as pc

    if is_instance(column, "pandas", "Series"):
        column = pa.array(column)
    chunks = getattr(column, "chunks", [column]) or [pa.array([], column.type)]
    chunks = [getattr(chunk, "storage", chunk) for chunk in chunks]
    kind = chunks[0].type.value_type
    if not (pa.types.is_floating(kind) or pa.types.is_integer(kind) or pa.types.is_boolean(kind)):
        raise _refuse_items(name, kind)
    lengths = [pc.list_value_length(chunk).fill_null(_MISSING).to_numpy() for chunk in chunks]
    width = _common_length(np.concatenate(lengths), name)
    return [numbers_of(chunk.flatten()).reshape(len(chunk), width) for chunk in chunks]


def _polars_chunks(column: Any, name: str) -> list[Array]:
    kind = column.dtype.inner
    if not (kind.is_float() or kind.is_integer() or kind == sys.modules["polars"].Boolean):
        raise _refuse_items(name, kind)
    fixed = hasattr(column.dtype, "size")
    lengths = (column.arr if fixed else column.list).len()
    width = _common_length(lengths.cast(int).fill_null(_MISSING).to_numpy(), name)
    chunks = column.get_chunks()
    return [numbers_of(chunk if fixed else chunk.list.to_array(width)) for chunk in chunks]


def numbers_of(column: Any) -> Array:
    """A polars or Arrow column of numbers as an array, with NaN for missing values."""
    values = np.asarray(column)
    return values.astype(np.float32) if values.dtype == object else values  # booleans with gaps


class _ObjectRows(Source):
    """A NumPy array of Python objects, each a list or an array."""

    def __init__(self, lists: Array, name: str) -> None:
        self._lists, self._name = lists, name
        lengths = np.array([len(row) if _is_list(row) else _MISSING for row in lists])
        first = np.asarray(lists[lengths.argmax()])
        if first.dtype.kind not in "biuf" or first.ndim != 1:
            raise _refuse_items(name, first.dtype if first.ndim == 1 else "further lists")
        self.shape = len(lists), _common_length(lengths, name)
        # A list that starts with whole numbers may go on with fractions.
        types = {row.dtype if isinstance(row, np.ndarray) else np.dtype(float) for row in lists}
        self.dtype = np.result_type(*types)

    def __getitem__(self, rows: RowChoice) -> Array:
        block = np.array(self._lists[rows].tolist()).reshape(-1, self.shape[1])
        if block.dtype.kind not in "biufO":
            raise _refuse_items(self._name, block.dtype)
        return block.astype(self.dtype, copy=False)
