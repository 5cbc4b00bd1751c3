"""Reads Parquet a batch at a time: one column of lists, or many columns of numbers."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ..._support.checks import some
from ...data import Array, Matrix
from .columns import SAMPLE_ROWS, choose_features, feature_names, label_places, places
from .reading import Reading
from .vectors import SPEC_KEY, Block, Vectors, blamed_on, block_rows

_LISTS = (pa.ListType, pa.LargeListType, pa.FixedSizeListType)


def read(path: Path, reading: Reading, notes: list[str]) -> Vectors:
    return _Parquet(path, reading, notes)


class _Parquet(Vectors):
    def __init__(self, path: Path, reading: Reading, notes: list[str]) -> None:
        self.path = path
        with self._open() as file:
            schema, self.n_rows = file.schema_arrow, file.metadata.num_rows
            sample = next(file.iter_batches(SAMPLE_ROWS, use_threads=False), None)
        if sample is None:
            raise ValueError("there are no rows")
        self._columns = names = schema.names
        self.spec = (schema.metadata or {}).get(SPEC_KEY, b"").decode() or None
        self._list = _list_column(sample, reading)
        if self._list is None:
            self._features = _numeric_columns(sample, reading, notes)
            self.width, self.names = (
                len(self._features),
                feature_names(names, self._features, notes),
            )
        else:
            self._features, self.column = [self._list], names[self._list]
            self.width = len(sample[self._list][0].as_py() or ())
            if not self.width:
                raise ValueError(f"row 0, column {self.column!r} is empty")
        self._labels = label_places(names, self._features)
        self.label_names = list(self._labels)

    def _open(self) -> Any:
        # By default a whole row group is read at once, and one may be the whole file.
        return pq.ParquetFile(self.path, buffer_size=2**16, pre_buffer=False)

    def blocks(self, n_components: int = 1) -> Iterator[Block]:
        # Decoding takes several times the size of the values.
        start, rows = 0, block_rows(max(4 * self.width, n_components))
        with blamed_on(self.path), self._open() as file:
            for batch in file.iter_batches(rows):
                labels = {name: batch[i] for name, i in self._labels.items()}
                yield Block(start, self._values(batch, start), labels)
                start += len(batch)
            if start != self.n_rows:
                raise ValueError(f"there are {start} rows, but the footer says {self.n_rows}")

    def _values(self, batch: Any, start: int) -> Array:
        for i in self._features:
            if batch[i].null_count:
                row = start + pc.index(batch[i].is_null(), True).as_py()
                raise ValueError(f"row {row}, column {self._columns[i]!r} is empty")
        if self._list is None:
            return np.stack([_as_numpy(batch[i]) for i in self._features]).T
        lists = _stored(batch[self._list])
        lengths = pc.list_value_length(lists).to_numpy()
        if (odd := lengths != self.width).any():
            row = odd.argmax()
            where = f"row {start + row}, column {self.column!r}"
            raise ValueError(f"{where} has {lengths[row]} values, not {self.width}")
        values = lists.flatten()
        if values.null_count:
            row, item = divmod(pc.index(values.is_null(), True).as_py(), self.width)
            raise ValueError(f"row {start + row}, column {self.column!r}: value {item} is empty")
        return _as_numpy(values).reshape(-1, self.width)

    def _matrix(self) -> Matrix:
        matrix = None
        for start, values, _ in self.blocks():
            if matrix is None:
                matrix = np.empty((self.n_rows, self.width), values.dtype)
            matrix[start : start + len(values)] = values
        return matrix

    def _label(self, name: str) -> Any:
        return [value for block in self.blocks() for value in block.labels[name].to_pylist()]


def _list_column(sample: Any, reading: Reading) -> int | None:
    names = sample.schema.names
    types = [_stored(column).type for column in sample.columns]
    lists = [i for i, t in enumerate(types) if isinstance(t, _LISTS) and _is_number(t.value_type)]
    if reading.columns:
        chosen = places(names, reading.columns)
        return chosen[0] if len(chosen) == 1 and chosen[0] in lists else None
    if reading.names and set(reading.names) <= set(names):
        return None
    lists = [i for i in lists if names[i] not in reading.keep]
    if len(lists) > 1:
        raise ValueError(f"choose the vectors with --column: {some([names[i] for i in lists])}")
    return lists[0] if lists else None


def _numeric_columns(sample: Any, reading: Reading, notes: list[str]) -> list[int]:
    names = sample.schema.names
    index = (sample.schema.pandas_metadata or {}).get("index_columns", [])
    numeric = {
        i: _as_numpy(column.drop_null()).astype(np.float64)
        for i, column in enumerate(sample.columns)
        if _is_number(column.type) and names[i] not in index
    }
    features = choose_features(names, numeric, reading, notes)
    for i in features:
        if not _is_number(sample[i].type):
            raise ValueError(f"column {names[i]!r} holds {sample[i].type}, not numbers")
    return features


def _is_number(kind: Any) -> bool:
    tests = pa.types.is_floating, pa.types.is_integer, pa.types.is_decimal, pa.types.is_boolean
    return any(test(kind) for test in tests)


def _stored(column: Any) -> Any:
    """A tensor column is a list column underneath."""
    return column.storage if isinstance(column, pa.ExtensionArray) else column


def _as_numpy(column: Any) -> Array:
    if pa.types.is_decimal(column.type):
        column = column.cast(pa.float64())
    values: Array = column.to_numpy(zero_copy_only=False)
    return values
