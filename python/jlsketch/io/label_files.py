"""Labels from a second file, which are matched to the vectors by position."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from .._support.checks import repeats, some
from .._support.extras import require
from ..data import Matrix
from .faults import FileError, blamed_on
from .formats import named_format
from .labels import typed
from .table import Block, Part, Table


def read_labels(path: Path) -> dict[str, Any]:
    format = named_format(path)
    if format == "npy":
        labels = np.load(path, allow_pickle=False)
        if labels.ndim != 1:
            raise ValueError(f"labels need one dimension, but these have shape {labels.shape}")
        return {"label": labels}
    pa = require("pyarrow", "files")
    if format == "parquet":
        with require(f"{__package__}.readers.parquet", "files").opened(path) as file:
            table = file.read()
    elif format == "csv":
        return {name: typed(pa.array(cells, pa.string())) for name, cells in _text_columns(path)}
    else:
        raise ValueError("labels must be in a .txt, .csv, .tsv, .npy or .parquet file")
    return {name: table[name].combine_chunks() for name in table.column_names}


def _text_columns(path: Path) -> list[tuple[str, Sequence[str]]]:
    """A .txt file has a label on each line. The others have a header."""
    text = require(f"{__package__}.readers.text", "files")
    layout = require(f"{__package__}.readers.layout", "files")
    lines = text.lines_in(b"".join(piece.text for piece in text.pieces(path)).rstrip(b"\r\n"))
    if ".txt" in path.name.lower() or not lines:
        return [("label", [line.strip() for line in lines])]
    first = next((line for line in lines if line.strip()), "")
    delimiter = next(
        (mark for mark in "\t;,|" if mark in first), "\t" if ".tsv" in path.name else ","
    )
    with text.counted_from(path, 0):
        header, *rows = (row for row in layout.records(lines, delimiter) if row.cells)
        names = [name or "index" for name in header.cells]
        cells = [layout.fitted(row, names) for row in rows]
    if repeated := repeats(names):
        raise ValueError(f"the header repeats {some(repeated)}")
    return [(name, [row[i] for row in cells]) for i, name in enumerate(names)]


class Labelled(Table):
    def __init__(self, table: Table, path: Path, labels: Mapping[str, Any]) -> None:
        vars(self).update({name: getattr(table, name) for name in _INHERITED})
        self._table, self._path, self._added = table, path, labels
        self.paths, self.label_names = [*table.paths, path], [*table.label_names, *labels]
        self.known_rows = len(next(iter(labels.values())))
        with blamed_on(path):
            if both := [name for name in labels if name in table.label_names]:
                raise ValueError(f"{table.source} has the labels {some(both)} too")
        if table.known_rows is not None:
            self._require_rows(table.known_rows)

    def _require_rows(self, count: int) -> None:
        if count != self.known_rows:
            raise FileError(
                f"{self._path}: there are {self.known_rows:,} labels, but {self.source} has "
                f"{count:,} rows. A .txt file of labels has no header, and a .csv or .tsv has one"
            )

    def _load(self) -> Matrix:
        self._table.watch = self.watch
        self._require_rows(len(self._table))
        return self._table.vectors

    def require_finite(self) -> None:
        self._table.require_finite()
        self._require_rows(len(self._table))

    def _parts(self, labels: Sequence[str]) -> Iterator[Part]:
        return ((block.vectors, block.labels) for block in self._blocks(labels))

    def _blocks(self, labels: Sequence[str]) -> Iterator[Block]:
        end = 0
        for block in self._table.blocks([name for name in labels if name not in self._added]):
            if (end := end + block.vectors.shape[0]) <= len(self):
                added = {name: values[block.start : end] for name, values in self._added.items()}
                found = {**block.labels, **added}
                yield block._replace(labels={name: found[name] for name in labels})
        self._require_rows(end)

    def label_parts(self, name: str) -> Iterable[Any]:
        if name not in self._added:
            return self._table.label_parts(name)
        self._require_rows(len(self._table))
        return [self._added[name]]


_INHERITED = (
    "source",
    "notes",
    "watch",
    "width",
    "dtype",
    "sparse",
    "feature_names",
    "first_index",
    "column",
    "spec",
)
