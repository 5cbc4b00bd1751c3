"""Writes Parquet: the source's ids and labels, one list column, and the spec as metadata."""

import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from ...maps import Projection
from ..readers.vectors import SPEC_KEY, Block, Vectors


def write(path: Path, blocks: Iterator[Block], source: Vectors, p: Projection) -> list[str]:
    column = source.column
    while column in source.label_names:
        column += "_projected"
    tables = (_table(block, column) for block in blocks)
    first = next(tables)
    schema = first.schema.with_metadata({SPEC_KEY: p.spec})
    # Random values neither repeat nor compress, so only the labels are worth the time.
    labels = source.label_names
    codecs = dict.fromkeys(labels, "snappy") or "none"
    with (
        path.open("wb") as file,
        pq.ParquetWriter(file, schema, use_dictionary=labels, compression=codecs) as writer,
    ):
        for table in itertools.chain([first], tables):
            writer.write_table(table)
    return []


def _table(block: Block, column: str) -> Any:
    vectors = pa.FixedSizeListArray.from_arrays(block.values.ravel(), block.values.shape[1])
    return pa.table({**block.labels, column: vectors})
