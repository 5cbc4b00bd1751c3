"""Reads svmlight, whose files say neither how wide they are nor whether indices start at 0 or 1.

scikit-learn's loader refuses indices that are out of order, and several labels beside one.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...data import Array
from ...data.sparse import canonical, csr
from ..faults import NoRowsError, RowError, blamed_on, rows_numbered
from ..reading import Reading
from ..table import MatrixTable, Table
from . import text
from .numerals import parse

_LINE = (
    r"^(?P<label>[^\s:#]*)(?:\s+qid:(?P<qid>[-+]?[0-9]{1,18}))?(?P<entries>(?:\s[^#]*)?)(?:#.*)?$"
)
_ENTRY = r"^(?P<index>[0-9]{1,18}):(?P<value>.*)$"


class _Rows(NamedTuple):
    labels: Array
    qids: Array
    counts: Array
    indices: Array
    values: Array


def read(paths: Sequence[Path], reading: Reading) -> Table:
    parts: list[_Rows] = []
    for path in paths:
        with blamed_on(path):
            reading.refuse_columns()
            parts += text.parsed(path, _parse, text.pieces(path))
    labels, qids, counts, indices, values = map(np.concatenate, zip(*parts, strict=True))
    with blamed_on(paths[0] if len(paths) == 1 else f"{paths[0]} and {len(paths) - 1:,} more"):
        if not len(counts):
            raise NoRowsError("there are no rows")
        if len(qids) not in (0, len(counts)):
            raise ValueError(f"only {len(qids)} of {len(counts)} rows have a qid")
        first, width = _extent(reading, indices)
        matrix = csr(values, indices - first, np.cumsum([0, *counts]), (len(counts), width))
        numbers = parse(pa.array(labels, pa.string()))
        found = {"label": labels if np.isnan(numbers).any() else numbers}
        table = MatrixTable(
            paths[0], canonical(matrix), found | ({"qid": qids} if len(qids) else {})
        )
    table.paths, table.first_index = list(paths), first
    return table


def _parse(piece: text.Piece) -> _Rows:
    lines, numbers = text.filled_lines(piece.text, blank=r"^\s*(#|$)")
    with rows_numbered(numbers):
        # A row without labels may start with its first entry.
        lines = pc.replace_substring_regex(pc.ascii_trim_whitespace(lines), r"^([^\s:]+:)", r" \1")
        fields = pc.extract_regex(lines, _LINE)
        for row in np.flatnonzero(fields.is_null()):
            raise RowError(row, " is not a label followed by index:value")
        labels, qids, entries = fields.flatten()
        entries = pc.ascii_split_whitespace(pc.ascii_trim_whitespace(entries))
        items, rows = entries.flatten(), np.asarray(pc.list_parent_indices(entries))
        present = np.asarray(pc.binary_length(items)) > 0
        items, rows = items.filter(present), rows[present]
        indices, texts = pc.extract_regex(items, _ENTRY).flatten()
        values = parse(texts.fill_null(""))
        for place in np.flatnonzero(~np.isfinite(values)):
            fault = f" holds {items[place].as_py()[:40]!r}, not index:value with a finite value"
            raise RowError(rows[place], fault)
        indices = np.asarray(indices.cast(pa.int64()))
        _refuse_repeats(rows, indices)
    qids = _integers(qids.filter(pc.not_equal(qids, "")))
    return _Rows(np.asarray(labels), qids, np.bincount(rows, minlength=len(lines)), indices, values)


def _integers(texts: Any) -> Array:
    return np.asarray(pc.ascii_ltrim(texts, "+").cast(pa.int64()))


def _refuse_repeats(rows: Array, indices: Array) -> None:
    if ((np.diff(indices) <= 0) & (np.diff(rows) == 0)).any():
        indices = indices[np.lexsort((indices, rows))]
        for place in np.flatnonzero((np.diff(indices) == 0) & (np.diff(rows) == 0)):
            raise RowError(rows[place], f" has the index {indices[place]} twice")


def _extent(reading: Reading, indices: Array) -> tuple[int, int]:
    """The first index, and the width."""
    lowest, highest = (int(indices.min()), int(indices.max())) if len(indices) else (1, 0)
    if reading.first_index is not None:
        first = reading.first_index
    elif reading.names and reading.names[0] in ("0", "1"):
        first = int(reading.names[0])  # version 1 artifacts say it by their features' names
    elif lowest == 0 or reading.width is None or highest >= reading.width:
        first = min(lowest, 1)
    else:
        raise ValueError(
            f"indices {lowest} to {highest} fit {reading.width} features counted from 0 or from 1: "
            "give first_index="
        )
    width = reading.width or highest + 1 - first
    if lowest < first or highest >= first + width:
        raise ValueError(
            f"index {lowest if lowest < first else highest} is outside the features {first} to "
            f"{first + width - 1}; make the map with first_index= and width= to cover it"
        )
    return first, width
