"""Writes Parquet: the source's ids and labels, one list column, and the spec as metadata."""

import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from ..labels import common_type
from ..readers.parquet import opened
from ..table import SPEC_KEY, Block

# Readers are slow on many small row groups, and the writer holds each one's metadata to the end.
ROW_GROUP_BYTES = 2**24


def write(path: Path, blocks: Iterator[Block], column: str, spec: str) -> int:
    tables = (_table(block, column) for block in blocks)
    first = next(tables)
    schema, earlier = first.schema.with_metadata({SPEC_KEY: spec}), path.with_name(path.name + "~")
    misfit = _write_while_fitting(path, schema, itertools.chain([first], tables))
    # A label's type may widen, as when ids turn out not all to be numbers.
    while misfit is not None:
        for i, field in enumerate(misfit.schema):
            kind = common_type(field.name, schema.field(i).type, field.type)
            schema = schema.set(i, schema.field(i).with_type(kind))
        with opened(path.replace(earlier)) as file:
            written = map(file.read_row_group, range(file.num_row_groups))
            again = (table.cast(schema) for table in itertools.chain(written, [misfit]))
            misfit = _write_while_fitting(path, schema, itertools.chain(again, tables))
        earlier.unlink()
    with opened(path) as file:
        return int(file.metadata.num_rows)


def _write_while_fitting(path: Path, schema: Any, tables: Iterator[Any]) -> Any:
    """Returns the first table that needs a wider schema, if any does."""
    # Random values neither repeat nor compress, so only the labels are worth the time.
    labels = schema.names[:-1]
    codecs = dict.fromkeys(labels, "snappy") or "none"
    waiting, misfit = [], None
    with (
        path.open("wb") as file,
        pq.ParquetWriter(file, schema, use_dictionary=labels, compression=codecs) as writer,
    ):
        for table in tables:
            pairs = zip(schema, table.schema.types, strict=True)
            if any(k != f.type and common_type(f.name, f.type, k) != f.type for f, k in pairs):
                misfit = table
                break
            waiting.append(table.cast(schema))
            if sum(each.nbytes for each in waiting) >= ROW_GROUP_BYTES:
                writer.write_table(pa.concat_tables(waiting))
                waiting.clear()
        if waiting:
            writer.write_table(pa.concat_tables(waiting))
    return misfit


def _table(block: Block, column: str) -> Any:
    while column in block.labels:
        column += "_projected"
    vectors = pa.FixedSizeListArray.from_arrays(block.vectors.ravel(), block.vectors.shape[1])
    return pa.table({**block.labels, column: vectors})
