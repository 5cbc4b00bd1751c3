"""Reads Parquet a batch at a time."""

import functools
import itertools
import tempfile
import threading
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ..._support.threads import in_parallel, one_ahead
from ...data import blocks
from ..faults import NoRowsError, rows_numbered
from ..reading import Reading
from ..table import MOST_IN_MEMORY, Part, block_rows
from .columnar import Batched
from .columns import SAMPLE_ROWS

# While a column is read, it holds a page and a dictionary, each usually of up to a megabyte.
_COLUMN_BYTES = 2**21
_BAND_BYTES = 2**24


def opened(path: Path, metadata: Any = None) -> Any:
    # By default a whole row group is read at once, and one may be the whole file. Spark's INT96
    # dates overflow the default nanoseconds.
    return pq.ParquetFile(
        path,
        metadata=metadata,
        buffer_size=2**16,
        pre_buffer=False,
        coerce_int96_timestamp_unit="us",
        page_checksum_verification=True,
    )


class Parquet(Batched):
    def __init__(self, path: Path, reading: Reading) -> None:
        super().__init__(path)
        self._file = opened(path)
        schema, metadata = self._file.schema_arrow, self._file.metadata
        self.known_rows, self._leaves = metadata.num_rows, _leaves(schema)
        self._groups = [metadata.row_group(i) for i in range(metadata.num_row_groups)]
        self._filled = [i for i, group in enumerate(self._groups) if group.num_rows]
        if not self._filled:
            raise NoRowsError("there are no rows")
        bands = self._bands(self._filled[0], range(len(schema)))
        firsts = in_parallel(
            lambda band: next(self._read(self._filled[0], band, SAMPLE_ROWS)), bands
        )
        columns = [column for batch in firsts for column in batch.columns]
        self._row_bytes = [column.get_total_buffer_size() / len(column) for column in columns]
        self._settle(pa.record_batch(columns, schema), reading)

    def _read(self, group: int, places: Sequence[int], step: int) -> Iterator[Any]:
        order = {place: i for i, place in enumerate(sorted(places))}
        leaves = [leaf for place in order for leaf in self._leaves[place]]
        for batch in self._file.reader.iter_batches(step, [group], leaves, False):
            yield batch if list(order) == places else batch.select([order[i] for i in places])

    def _step(self, group: int, places: Sequence[int]) -> int:
        """The rows of a batch. Repeated text is stored once, so only the first rows show it."""
        chunks = self._groups[group]
        lists = (leaf for i in places if self._row_bytes[i] > 16 for leaf in self._leaves[i])
        stored = sum(chunks.column(leaf).total_uncompressed_size for leaf in lists)
        return block_rows(
            int(max(stored / chunks.num_rows, sum(self._row_bytes[i] for i in places)))
        )

    def _stored_batches(self, places: list[int]) -> Iterator[Any]:
        streams = (self._read(group, places, self._step(group, places)) for group in self._filled)
        row_bytes = sum(self._row_bytes[i] for i in places)
        if row_bytes * max(group.num_rows for group in self._groups) <= MOST_IN_MEMORY:
            return itertools.chain.from_iterable(in_parallel(list, streams))
        return one_ahead(itertools.chain.from_iterable(streams))

    def _bands(self, group: int, places: Sequence[int]) -> list[Sequence[int]]:
        """As many columns at a time as have room for their pages."""
        usual = self._groups[group].total_byte_size // len(self._leaves)
        count = _BAND_BYTES // min(_COLUMN_BYTES, 2 * usual + 2**14)
        return [places[span] for span in blocks.spans(0, len(places), count)]

    def _parts(self, labels: Sequence[str]) -> Iterator[Part]:
        if all(len(self._bands(group, self._features)) == 1 for group in self._filled):
            return super()._parts(labels)
        return one_ahead(self._parts_by_bands(labels))

    def _parts_by_bands(self, labels: Sequence[str]) -> Iterator[Part]:
        """Turns each row group from columns into blocks of rows, on disk if it is large."""
        start, places = 0, [self._labels[name] for name in labels]
        stored = [place for place in places if place != self._range_place]
        for group in self._filled:
            step = min(self._step(group, stored), block_rows(self.width))
            spans = blocks.spans(0, self._groups[group].num_rows, step)
            others: Iterable[Any] = (
                self._read(group, stored, step) if stored else [None] * len(spans)
            )
            with tempfile.SpooledTemporaryFile(2 * MOST_IN_MEMORY) as file:
                store = functools.partial(self._store, file, threading.Lock(), group, spans, start)
                list(in_parallel(store, self._bands(group, range(self.width))))
                file.seek(0)
                for rows, batch in zip(spans, others, strict=True):
                    block = np.empty((self.width, rows.stop - rows.start), self.dtype)
                    file.readinto(block.view(np.uint8).data)
                    found = dict(zip(stored, batch.columns if stored else (), strict=True))
                    if len(stored) < len(places):
                        found[self._range_place] = self._range_ids(start + rows.start, len(block.T))
                    yield block.T, {name: found[self._labels[name]] for name in labels}
            start += spans[-1].stop

    def _store(
        self, file: Any, lock: Any, group: int, spans: list[slice], start: int, band: range
    ) -> None:
        """Each block lies in the file by columns, so a band's part of it is one run of bytes."""
        batches = self._read(group, self._features[band.start : band.stop], spans[0].stop)
        for rows, batch in zip(spans, batches, strict=True):
            with rows_numbered(range(start + rows.start, start + rows.stop)):
                tile = np.ascontiguousarray(self._matrix(batch).T)
            with lock:
                file.seek((rows.start * self.width + band.start * len(batch)) * tile.itemsize)
                file.write(tile.view(np.uint8))


def _leaves(schema: Any) -> list[range]:
    """Parquet's own numbers for each column. Names would not do: they may repeat, or hold dots."""
    found = [range(0)]
    for kind in schema.types:
        found.append(range(found[-1].stop, found[-1].stop + _leaf_count(kind)))
    return found[1:]


def _leaf_count(kind: Any) -> int:
    kind = kind.storage_type if isinstance(kind, pa.BaseExtensionType) else kind
    return sum(_leaf_count(kind.field(i).type) for i in range(kind.num_fields)) or 1
