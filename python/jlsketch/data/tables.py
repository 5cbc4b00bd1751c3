"""Tables of numbers from pandas, polars and Arrow, and the choice of their columns by name."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from .._support.checks import repeats, some
from .blocks import MEDIUM, rows_in_block, spans
from .lists import holds_lists, list_rows, numbers_of
from .sources import Source
from .types import Array, Matrix, RowChoice, is_instance, is_table


class NamedRows(ABC):
    """Vectors that come with what identifies their features, as those from a file do."""

    feature_names: tuple[str, ...] | None = None
    first_index: int | None = None  # the number by which a sparse file calls its first feature

    @property
    @abstractmethod
    def vectors(self) -> Matrix: ...


def table_rows(table: Any, name: str) -> Array | Source:
    """The table's numbers as a matrix. A table that is one column of lists is that column."""
    if table.shape[1] == 1 and holds_lists(column := column_at(table, 0)):
        return list_rows(column, name)
    source = _Frame(table) if is_instance(table, "pandas", "DataFrame") else _Columns(table)
    return source.whole() if source.size <= MEDIUM or source.is_one_array() else source


def column_names(X: Any) -> list[str] | None:
    if isinstance(X, NamedRows):
        return None if X.feature_names is None else list(X.feature_names)
    return [str(label) for label in _labels(X)] if is_table(X) else None


def by_name(X: Any, names: Sequence[str], name: str) -> Any:
    """These columns of a table, or of one row of a DataFrame. Anything else is left as it is."""
    is_row = is_instance(X, "pandas", "Series") and not holds_lists(X)
    is_named = isinstance(X, NamedRows) and X.feature_names not in (None, tuple(names))
    if not (is_row or is_named or is_table(X)):
        return X
    labels = list(X.index if is_row else X.feature_names if is_named else _labels(X))
    label_of = {str(label): label for label in labels}
    if missing := [feature for feature in names if feature not in label_of]:
        raise ValueError(f"{name} lacks the columns {some(missing)}")
    if repeated := sorted(set(repeats(map(str, labels))).intersection(names)):
        raise ValueError(f"{name} repeats the columns {some(repeated)}")
    if is_named:
        places = {label: place for place, label in enumerate(labels)}
        return _Chosen(X.vectors, [places[feature] for feature in names])
    chosen = [label_of[feature] for feature in names]
    if is_row:
        return X[chosen].infer_objects()
    return X.select(chosen) if _is_arrow(X) else X[chosen]


def _is_arrow(table: Any) -> bool:
    return is_instance(table, "pyarrow", "Table", "RecordBatch")


def _labels(table: Any) -> list[Any]:
    return list(table.column_names if _is_arrow(table) else table.columns)


def column_at(table: Any, place: int) -> Any:
    if is_instance(table, "pandas", "DataFrame"):
        return table.iloc[:, place]
    return table.column(place) if _is_arrow(table) else table.to_series(place)


def _refuse_column(table: Any, place: int, dtype: object) -> TypeError:
    label = _labels(table)[place]
    advice = (
        "; if it holds the vectors, pass it alone" if holds_lists(column_at(table, place)) else ""
    )
    return TypeError(f"column {label!r} has dtype {dtype}, but must hold numbers{advice}")


class _Chosen(Source):
    """Some columns of an array."""

    def __init__(self, array: Array, columns: list[int]) -> None:
        self._array, self._columns = array, columns
        self.shape, self.dtype = (len(array), len(columns)), array.dtype

    def __getitem__(self, rows: RowChoice) -> Array:
        return self._array[rows].take(self._columns, axis=1)


class _Table(Source):
    @abstractmethod
    def _read(self, rows: RowChoice, columns: slice) -> Array: ...

    def is_one_array(self) -> bool:
        return False

    def whole(self) -> Array:
        return self[:]

    def __getitem__(self, rows: RowChoice) -> Array:
        return self._read(rows, slice(None))

    def column_blocks(self) -> Iterator[tuple[slice, Array]]:
        for columns in spans(0, self.shape[1], rows_in_block(self.shape[0])):
            yield columns, self._read(slice(None), columns)


class _Frame(_Table):
    """A pandas DataFrame, with NaN for missing values."""

    def __init__(self, frame: Any) -> None:
        self._frame, self.shape = frame, frame.shape
        dtypes: set[np.dtype[Any]] = set()
        for declared in set(frame.dtypes):
            dtype = getattr(declared, "numpy_dtype", getattr(declared, "subtype", declared))
            if not isinstance(dtype, np.dtype) or dtype.kind not in "biufc":
                raise _refuse_column(frame, list(frame.dtypes).index(declared), declared)
            may_have_gaps = dtype is not declared
            dtypes.add(np.result_type(dtype, np.float32) if may_have_gaps else dtype)
        self.dtype = np.result_type(*dtypes or [np.float32])

    def is_one_array(self) -> bool:
        head = self._frame.iloc[:1]
        return bool(np.may_share_memory(head.to_numpy(), head.iloc[:, 0].to_numpy()))

    def whole(self) -> Array:
        return np.asarray(self._frame.to_numpy(self.dtype))

    def _read(self, rows: RowChoice, columns: slice) -> Array:
        return np.asarray(self._frame.iloc[rows, columns].to_numpy(self.dtype))


class _Columns(_Table):
    """A polars or Arrow table, with NaN for missing values."""

    def __init__(self, table: Any) -> None:
        self._columns = [column_at(table, place) for place in range(table.shape[1])]
        self._arrow, self.shape = _is_arrow(table), table.shape
        dtypes: set[np.dtype[Any]] = set()
        for place, column in enumerate(self._columns):
            empty = np.asarray(column[:0])
            if empty.dtype.kind not in "biuf" or empty.ndim != 1:
                raise _refuse_column(table, place, column.type if self._arrow else column.dtype)
            gaps = column.null_count if self._arrow else column.null_count()
            dtypes.add(np.result_type(empty.dtype, np.float32) if gaps else empty.dtype)
        self.dtype = np.result_type(*dtypes or [np.float32])

    def _read(self, rows: RowChoice, columns: slice) -> Array:
        chosen, is_slice = self._columns[columns], isinstance(rows, slice)
        count = len(range(self.shape[0])[rows] if isinstance(rows, slice) else rows)
        block = np.empty((count, len(chosen)), self.dtype, order="F")
        for place, column in enumerate(chosen):
            part = column.take(rows) if self._arrow and not is_slice else column[rows]
            block[:, place] = numbers_of(part)
        return block
