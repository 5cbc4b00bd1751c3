"""Reads CSV, TSV and space-separated text, a row at a time into one matrix."""

import array
import contextlib
import math
import re
import statistics
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ...data import Array
from .columns import choose_features, feature_names, label_places
from .layout import Layout, Record, find_layout, records
from .numerals import decimal_mark, is_meant_as_number, is_missing, is_number, parse
from .reading import Reading
from .vectors import MatrixVectors, Vectors

_UNCLEAR_MARK = "may mark decimals or thousands: give --decimal"
_TOTAL = re.compile(r"(grand )?(totale?s?|sum(me|a)?|somme|gesamt):?", re.IGNORECASE)
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")  # the same text again after a trip through int64


def read(path: Path, reading: Reading, notes: list[str]) -> Vectors:
    layout = find_layout(path, reading.header, notes)
    names, named = _names(layout), layout.header is not None
    columns = list(zip(*(_cells(row, names) for row in layout.sample), strict=True))
    candidates = [i for i, cells in enumerate(columns) if _holds_numbers(cells)]
    mark = reading.decimal or decimal_mark(cell for i in candidates for cell in columns[i])
    numeric = {i: np.array(_numbers(columns[i], mark)) for i in candidates}
    features = choose_features(names, numeric, reading, notes, named=named)
    labels = label_places(names, features)
    if mark is None and layout.dialect["delimiter"] == ";":  # where 1.234 often means 1234
        for cell in (cell for i in features for cell in columns[i] if "." in cell):
            if is_number(cell):
                raise ValueError(f"the point in {cell!r} {_UNCLEAR_MARK}")

    values = array.array("d")
    texts: dict[str, list[str]] = {name: [] for name in labels}
    with records(path, layout.dialect) as rows:
        for row in rows:
            if row.line < layout.sample[0].line:
                continue
            cells = _cells(row, names)
            numbers = _numbers([cells[i] for i in features], mark)
            if not all(map(math.isfinite, numbers)):
                i = features[np.argmin(np.isfinite(numbers))]
                raise ValueError(f"line {row.line}, column {names[i]!r} {_fault(cells[i], mark)}")
            values.extend(numbers)
            for name, i in labels.items():
                texts[name].append(cells[i])
    matrix = np.frombuffer(values).reshape(-1, len(features))
    if _ends_in_totals(matrix, [cells[-1] for cells in texts.values()]):
        notes.append(f"skipped the totals on line {row.line}")
        matrix = matrix[:-1]
    return MatrixVectors(
        path,
        matrix,
        {name: _typed(cells[: len(matrix)]) for name, cells in texts.items()},
        feature_names(names, features, notes) if named else None,
    )


def _names(layout: Layout) -> list[str]:
    """Without a header, columns are numbered from 1. Empty columns at the end do not count."""
    rows = [row.cells for row in layout.sample]
    if layout.header is None:
        return [str(i + 1) for i in range(statistics.mode(map(_used, rows)))]
    header = layout.header[: _used(layout.header)]
    # R leaves out the name of its column of row names.
    lacks_first = all(_used(row) == len(header) + 1 and not is_number(row[0]) for row in rows)
    return ["", *header] if header[0] and lacks_first else header


def _used(cells: list[str]) -> int:
    return next(count for count in range(len(cells), 0, -1) if cells[count - 1])


def _cells(row: Record, names: list[str]) -> list[str]:
    width, cells = len(names), row.cells
    if len(cells) < width:
        fault = f"column {names[len(cells)]!r} is missing"
    elif any(cells[width:]):
        fault = f"there is more after column {names[-1]!r}"
    else:
        return cells[:width]
    raise ValueError(f"line {row.line} has {len(cells)} fields, not {width}: {fault}")


def _holds_numbers(cells: Sequence[str]) -> bool:
    if is_number(cells[0]) and is_number(cells[-1]):  # spares wide files the count
        return True
    present = [cell for cell in cells if not is_missing(cell)]
    return 2 * sum(map(is_meant_as_number, present)) >= len(present)


def _numbers(cells: Sequence[str], mark: str | None) -> list[float]:
    if mark != "," and "_" not in "".join(cells):  # Python would read 1_2 as 12
        with contextlib.suppress(ValueError):
            return list(map(float, cells))
    return [parse(cell, mark) for cell in cells]


def _fault(cell: str, mark: str | None) -> str:
    if not cell:
        return "is empty: fill it in, or leave the column out with --keep"
    if mark is None and math.isfinite(parse(cell, ",")):
        return f"holds {cell!r}, whose comma {_UNCLEAR_MARK}"
    return f"holds {cell[:40]!r}, not a plain finite number; --keep leaves a column out"


def _ends_in_totals(matrix: Array, last_labels: list[str]) -> bool:
    if len(matrix) < 2 or not any(map(_TOTAL.fullmatch, last_labels)):
        return False
    with np.errstate(all="ignore"):  # the tolerance allows for cells that were rounded
        return np.allclose(matrix[:-1].sum(axis=0), matrix[-1], rtol=0.01)


def _typed(cells: list[str]) -> Array | list[str]:
    """Ids stay text unless nothing is lost: 007 is not 7."""
    return np.array(cells, np.int64) if all(map(_INTEGER.fullmatch, cells)) else cells
