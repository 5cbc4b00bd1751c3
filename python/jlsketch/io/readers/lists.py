"""A whole vector in each cell of a column: as a list, inside a struct, or written as text."""

import re
import statistics
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...data import Array, Matrix
from ...data.sparse import canonical, csr
from ..faults import RowError
from .numerals import is_missing, is_number, parse

_BRACKETED = re.compile(r"(?:\w+\()?[\[({]++(.*?)(?:[\])}][^\])}]*)?", re.DOTALL)
_SEPARATOR = re.compile(r"[\s,;|\[\]]+")
_NUMPY_SCALAR = r"np\.\w+\(|\)"  # NumPy 2 prints a list of its numbers as [np.float32(0.5), ...]
_SPARK_FIELDS = ["type", "size", "indices", "values"]
_CELLS_JUDGED = 9


class Lists(NamedTuple):
    width: int
    dtype: np.dtype[Any]
    is_whole: bool
    is_plain: bool = False  # a list type, which is nothing else's natural form
    sparse: bool = False


def holds_numbers(cell: str) -> bool:
    """Whether text is a number, or starts like a list of them."""
    return bool(is_number(cell) or _items(cell if len(cell) < 200 else cell[:200].rstrip("+-eE.")))


def _items(cell: str) -> list[str]:
    """The numbers of a list that is written as text. Other text has none."""
    cell = cell.strip()
    if bracketed := _BRACKETED.fullmatch(cell):
        cell = re.sub(_NUMPY_SCALAR + r"|np?\.?\w*$", "", bracketed[1])
    items = [item for item in _SEPARATOR.split(cell) if item]
    is_list = bracketed or (len(items) > 1 and not is_number(cell))
    # Gaps, and NumPy's "...", do not make it other text. They are refused later.
    is_numeric = all(is_number(item) or is_missing(item) for item in items)
    return items if is_list and is_numeric and any(map(is_number, items)) else []


def peek(column: Any) -> Lists | None:
    """What the first cells of a column say of its vectors, if it holds any."""
    column = _unwrapped(column).drop_null()
    if _is_list(column.type) and _is_text(column.type.value_type):  # numbers in quotes
        column = pa.array(
            [f"[{' '.join(map(str, row))}]" for row in column[:_CELLS_JUDGED].to_pylist()],
            pa.string(),
        )
    if _is_text(column.type):
        cells = [cell for cell in column[: 10 * _CELLS_JUDGED].to_pylist() if cell][:_CELLS_JUDGED]
        found = [items for items in map(_items, cells) if items]
        if 2 * len(found) <= len(cells):
            return None
        is_whole = all(item.lstrip("-").isdigit() for items in found for item in items)
        return Lists(statistics.mode(map(len, found)), np.dtype(np.float64), is_whole)
    if _is_spark_vector(column.type) and len(column):
        first = column[0].as_py()
        width = len(first["values"]) if first["type"] else first["size"]
        sparse = not pc.all(column.field("type").cast(pa.bool_())).as_py()
        return Lists(width, np.dtype(np.float64), False, True, sparse)
    if not _holds_number_lists(column.type):
        return None
    values = _inner_lists(column)[:1]
    while _is_list(values.type):
        values = values.flatten()
    is_plain = _is_list(column.type) and is_number_type(column.type.value_type)
    dtype = as_numpy(values[:0]).dtype
    return Lists(len(values), dtype, dtype.kind != "f", is_plain)


def as_matrix(column: Any, lists: Lists, name: str) -> Matrix:
    where, column = f", column {name!r}", _unwrapped(column)
    refuse_gaps(column, where)
    if _is_spark_vector(column.type):
        matrix = _spark_rows(column, lists.width, where)
        return matrix if lists.sparse else matrix.toarray()
    column = _split(column, where) if _is_text(column.type) else _inner_lists(column)
    while _is_list(column.type.value_type):  # as a model gives one vector: of shape (1, width)
        _require_lengths(column, 1, where, "lists")
        column = column.flatten()
    refuse_gaps(column, where)
    _require_lengths(column, lists.width, where, "values")
    values = column.flatten()
    if _is_text(values.type):
        numbers = parse(values)
        if not (finite := np.isfinite(numbers)).all():
            row, item = divmod(int(finite.argmin()), lists.width)
            text = str(values[row * lists.width + item].as_py())[:40]
            raise RowError(row, f"{where}: value {item} is {text!r}, not a plain finite number")
        return numbers.reshape(-1, lists.width)
    if values.null_count:
        row, item = divmod(pc.index(values.is_null(), True).as_py(), lists.width)
        raise RowError(row, f"{where}: value {item} is empty")
    return as_numpy(values).reshape(-1, lists.width)


def refuse_gaps(column: Any, where: str) -> None:
    if column.null_count:
        raise RowError(pc.index(column.is_null(), True).as_py(), f"{where} is empty")


def is_number_type(kind: Any) -> bool:
    tests = pa.types.is_floating, pa.types.is_integer, pa.types.is_decimal, pa.types.is_boolean
    return any(test(kind) for test in tests)


def as_numpy(column: Any) -> Array:
    if pa.types.is_decimal(column.type):
        column = column.cast(pa.float64())
    return np.asarray(column)


def _is_text(kind: Any) -> bool:
    return kind in (pa.string(), pa.large_string())


def _is_list(kind: Any) -> bool:
    return hasattr(kind, "value_field") and not pa.types.is_map(kind)


def _is_spark_vector(kind: Any) -> bool:
    return pa.types.is_struct(kind) and [field.name for field in kind] == _SPARK_FIELDS


def _holds_number_lists(kind: Any) -> bool:
    if pa.types.is_struct(kind):
        return sum(_holds_number_lists(field.type) for field in kind) == 1
    return _is_list(kind) and (
        is_number_type(kind.value_type)
        or (_is_list(kind.value_type) and _holds_number_lists(kind.value_type))
    )


def _unwrapped(column: Any) -> Any:
    if isinstance(column, pa.ExtensionArray):  # a tensor is a list underneath
        return column.storage
    if pa.types.is_dictionary(column.type):
        return column.dictionary_decode()
    return column.cast(pa.large_string()) if column.type == pa.string_view() else column


def _inner_lists(column: Any) -> Any:
    while pa.types.is_struct(column.type):
        column = next(field for field in column.flatten() if _holds_number_lists(field.type))
    return column


def _require_lengths(column: Any, length: int, where: str, what: str) -> None:
    lengths = np.asarray(pc.list_value_length(column))
    if (odd := lengths != length).any():
        row = int(odd.argmax())
        raise RowError(row, f"{where} has {lengths[row]} {what}, not {length}")


def _split(column: Any, where: str) -> Any:
    first = column[0].as_py() if len(column) else ""
    if "np." in first:
        column = pc.replace_substring_regex(column, _NUMPY_SCALAR, "")
    column = pc.ascii_trim_whitespace(column)
    if (cut := np.asarray(pc.xor(pc.starts_with(column, "["), pc.ends_with(column, "]")))).any():
        raise RowError(int(cut.argmax()), f"{where} is not a whole list in square brackets")
    column = pc.ascii_trim(column, "[](){},; \t\r\n")
    if not (mark := next((mark for mark in ";|," if mark in first), None)):
        return pc.ascii_split_whitespace(column)
    items = pc.split_pattern(column, mark)
    return pa.LargeListArray.from_arrays(items.offsets, pc.ascii_trim_whitespace(items.values))


def _spark_rows(column: Any, width: int, where: str) -> Matrix:
    """A dense row has type 1 and only values. A sparse one has type 0, a size and indices."""
    kinds, sizes, indices, values = column.flatten()
    refuse_gaps(values, where)
    dense, counts = np.asarray(kinds) == 1, np.asarray(pc.list_value_length(values))
    widths = np.where(dense, counts, sizes.fill_null(0))
    listed = np.asarray(pc.list_value_length(indices).fill_null(0))
    if (odd := (widths != width) | (listed != np.where(dense, 0, counts))).any():
        raise RowError(int(odd.argmax()), f"{where} is not a vector of {width} values")
    places, in_dense = np.empty(counts.sum(), np.int64), np.repeat(dense, counts)
    places[in_dense] = np.arange(in_dense.sum()) % width
    places[~in_dense] = indices.flatten()
    starts = np.concatenate([[0], np.cumsum(counts)])
    return canonical(csr(as_numpy(values.flatten()), places, starts, (len(column), width)))
