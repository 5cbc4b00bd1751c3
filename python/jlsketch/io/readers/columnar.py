"""What the formats with named columns share: which columns are the vectors, and how they join."""

from abc import abstractmethod
from collections.abc import Collection, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from ...data import Array, Matrix
from ..faults import NoRowsError, blamed_on, rows_numbered
from ..reading import Reading
from ..shards import PANDAS_INDEX
from ..table import SPEC_KEY, Part, Table
from .columns import Sample, choose_features, choose_list, feature_names, label_places
from .lists import Lists, as_matrix, as_numpy, is_number_type, peek, refuse_gaps


class Columnar(Table):
    _lists: Lists | None  # None where each feature has a column

    def _choose(self, sample: Sample, reading: Reading) -> None:
        self._names = names = sample.names
        if (place := choose_list(sample, reading)) is not None:
            self._features, self._lists = [place], sample.lists[place]
            self.width, self.dtype, _, _, self.sparse = self._lists
            self.column = names[place] if sample.has_header and names[place] else self.column
            if not self.width:
                raise ValueError(f"row 0, column {names[place]!r} is empty")
        else:
            self._features, self._lists = choose_features(sample, reading, self.notes), None
            self.width, self.dtype = len(self._features), np.dtype(np.float64)
            if sample.has_header:
                self.feature_names = feature_names(names, self._features, self.notes)
        self._labels = label_places(names, self._features)
        self.label_names = list(self._labels)
        if len(set(names)) == len(names):
            self.alike = {"column": tuple(names[i] for i in self._features)}

    def _choose_typed(self, first: Any, reading: Reading, index: Collection[str] = ()) -> None:
        """`first` is a batch of the first rows. The columns in `index` are labels."""
        names, types, columns = first.schema.names, first.schema.types, first.columns
        is_numeric = {kind: is_number_type(kind) for kind in set(types)}
        unsettled = {i for i, name in enumerate(names) if name not in index}
        places = sorted(i for i in unsettled if is_numeric[types[i]])
        values: Any = _tensor(first.select(places), np.float64).T if places else ()
        numeric = dict(zip(places, values, strict=True))
        lists = {i: found for i in unsettled - {*places} if (found := peek(columns[i]))}
        if not reading.column and any(found.is_plain for found in lists.values()):
            lists = {i: found for i, found in lists.items() if found.is_plain}
        self._choose(Sample(names, numeric, lists), reading)
        self.spec = (first.schema.metadata or {}).get(SPEC_KEY, b"").decode() or None
        if self._lists is None:
            if odd := [i for i in self._features if not is_numeric[types[i]]]:
                raise ValueError(f"column {names[odd[0]]!r} holds {types[odd[0]]}, not numbers")
            examples = {types[i]: columns[i] for i in self._features}.values()
            self.dtype = np.result_type(*(as_numpy(column[:0]) for column in examples))

    def _matrix(self, batch: Any) -> Matrix:
        """The vectors in a batch of the features' columns."""
        if self._lists:
            return as_matrix(batch[0], self._lists, self._names[self._features[0]])
        try:
            return np.asarray(batch.to_tensor(row_major=False), self.dtype)
        except pa.ArrowException:
            for name, column in zip(batch.schema.names, batch.columns, strict=True):
                refuse_gaps(column, f", column {name!r}")
        return _tensor(batch, self.dtype)


class Batched(Columnar):
    """A binary format, whose library gives the columns that are asked for."""

    known_rows: int

    @abstractmethod
    def _stored_batches(self, places: list[int]) -> Iterator[Any]:
        """These columns, in batches of a few megabytes."""

    def _settle(self, first: Any, reading: Reading) -> None:
        if first is None:
            raise NoRowsError("there are no rows")
        index, self._range = _pandas_index(first.schema, self.known_rows, reading)
        self._range_place = first.num_columns
        if self._range:
            first = first.append_column(index[0], pa.array(self._range[: len(first)]))
        self._choose_typed(first, reading, index)

    def _range_ids(self, start: int, count: int) -> Any:
        ids = self._range[start : start + count]
        return pa.array(np.arange(ids.start, ids.stop, ids.step))

    def _batches(self, features: list[int], labels: Sequence[str]) -> Iterator[tuple[Any, Any]]:
        stored = [name for name in labels if self._labels[name] != self._range_place]
        start, places = 0, [*features, *(self._labels[name] for name in stored)]
        for batch in self._stored_batches(places or self._features[:1]):
            found = {name: batch[len(features) + i] for i, name in enumerate(stored)}
            if len(stored) < len(labels):
                found = dict.fromkeys(labels, self._range_ids(start, len(batch))) | found
            yield batch.select(range(len(features))), found
            start += len(batch)

    def _parts(self, labels: Sequence[str]) -> Iterator[Part]:
        start = 0
        for batch, found in self._batches(self._features, labels):
            with rows_numbered(range(start, start + len(batch))):
                vectors = self._matrix(batch)
            yield vectors, found
            start += len(batch)

    def label_parts(self, name: str) -> list[Any]:
        with blamed_on(self.source):
            return [found[name] for _, found in self._batches([], [name])]


def _tensor(batch: Any, dtype: Any) -> Array:
    """With NaN for gaps. Arrow's own way is quicker, but takes only floats and integers."""
    try:
        return np.asarray(batch.to_tensor(null_to_nan=True, row_major=False), dtype)
    except pa.ArrowException:
        return np.array([as_numpy(column) for column in batch.columns], dtype).T


def _pandas_index(schema: pa.Schema, n_rows: int, reading: Reading) -> tuple[list[str], Any]:
    """The names of pandas' index, and its numbers if it is a range that only the metadata holds."""
    described = (schema.pandas_metadata or {}).get("index_columns", [])
    for each in described:
        if isinstance(each, dict) and each.get("kind") == "range":
            name = PANDAS_INDEX if each["name"] is None else str(each["name"])
            numbers = range(each["start"], each["stop"], each["step"])
            is_telling = numbers != range(n_rows) or each["name"] is not None
            # Other programs keep the metadata when they drop rows.
            fits = len(numbers) == n_rows and name not in schema.names
            return (
                ([name], numbers) if fits and (is_telling or name in reading.keep) else ([], None)
            )
    return described, None
