"""Finds the separator, titles and header of a delimited text file from its first lines.

DuckDB's sniffer would do this, but takes a short first row for a title and a ragged file for a
single column, and needs tens of kilobytes for each column.
"""

import csv
import itertools
import statistics
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from .columns import SAMPLE_ROWS
from .numerals import is_missing, is_number, parse
from .vectors import opened

_DIALECTS: list[dict[str, Any]] = [
    *({"delimiter": separator} for separator in ",\t;| "),
    {"delimiter": " ", "quoting": csv.QUOTE_NONE},  # word vectors, where " is a word
]
_CELLS_JUDGED = 200  # of each row: enough to tell separators apart, however wide the file is
_FEWEST_SAMPLED, _CELLS_SAMPLED = 20, 10**6  # cells as text take far more room than as numbers
_LONGEST_CELL = 2**31 - 1
_SURELY_ORDERED = 8  # one row of random values in 20,000 is this long and in order


class Record(NamedTuple):
    line: int
    cells: list[str]


@dataclass(frozen=True)
class Layout:
    """`sample` holds the first rows of data."""

    dialect: dict[str, Any]
    header: list[str] | None
    sample: list[Record]


def records(path: Path, dialect: dict[str, Any], *, strict: bool = True) -> Any:
    """The rows that are not blank, without the spaces around their cells."""
    csv.field_size_limit(_LONGEST_CELL)
    return closing(_records(path, {"skipinitialspace": True, "strict": strict, **dialect}))


def _records(path: Path, dialect: dict[str, Any]) -> Iterator[Record]:
    with opened(path, "rt", encoding="utf-8-sig", newline="") as file:
        rows, line = csv.reader(file, **dialect), 1
        try:
            for row in rows:
                if any(cells := list(map(str.strip, row))):
                    yield Record(line, cells)
                line = rows.line_num + 1
        except csv.Error as error:
            raise ValueError(f"line {line} has unbalanced quotes: {error}") from error
        except UnicodeDecodeError as error:
            raise ValueError("the text is not UTF-8: save it as CSV UTF-8") from error


def find_layout(path: Path, has_header: bool | None, notes: list[str]) -> Layout:
    dialect = max(_DIALECTS, key=lambda dialect: _fitness(path, dialect))
    with records(path, dialect) as rows:
        sample = _sample(rows)
    numbers = [sum(map(is_number, row.cells[:_CELLS_JUDGED])) for row in sample]
    if not any(numbers):
        raise ValueError("there are no rows of numbers")
    usual = statistics.median_high(count for count in numbers if count)
    width = statistics.mode(
        len(r.cells) for r, n in zip(sample, numbers, strict=True) if n >= usual
    )
    first = next(i for i, row in enumerate(sample) if _is_data(row, usual))
    # Above the first row of numbers, a line that spans the table is its header. Others are titles.
    spanning = [i for i in range(first) if 2 * _filled(sample[i].cells) >= max(width, 3)]
    spanning = spanning or [i for i in range(first) if width <= 2][-1:]
    exact = [i for i in spanning if len(sample[i].cells) == width]
    start = (exact or spanning[-1:] or [first])[0]
    if start:
        notes.append(f"skipped the title above line {sample[start].line}")
    sample = sample[start:]
    if has_header is None:
        has_header = _is_header(sample, notes, has_names=start < first)
    if has_header and len(sample) < 2:
        raise ValueError("there are no rows below the header")
    return Layout(dialect, sample[0].cells if has_header else None, sample[has_header:])


def _sample(rows: Iterator[Record]) -> list[Record]:
    sample = list(itertools.islice(rows, _FEWEST_SAMPLED))
    width = max((len(row.cells) for row in sample), default=1)
    more = min(SAMPLE_ROWS - _FEWEST_SAMPLED, _CELLS_SAMPLED // width)
    return sample + list(itertools.islice(rows, more))


def _fitness(path: Path, dialect: dict[str, Any]) -> tuple[int, int]:
    """The right separator gives the most numbers and then the fewest other cells."""
    with records(path, dialect, strict=False) as rows:
        cells = [cell for row in _sample(rows) for cell in row.cells[:_CELLS_JUDGED]]
    numbers = sum(map(is_number, cells))
    return numbers, numbers - len(cells)


def _is_data(row: Record, usual_numbers: int) -> bool:
    cells = [cell for cell in row.cells[:_CELLS_JUDGED] if cell]
    values = sum(is_number(cell) or is_missing(cell) for cell in cells)
    return 2 * values > min(usual_numbers, len(cells))


def _filled(cells: list[str]) -> int:
    return sum(map(bool, cells))


def _is_header(sample: list[Record], notes: list[str], *, has_names: bool) -> bool:
    """Columns may be named by numbers: 0, 1, 2 from pandas, or years, or wavelengths."""
    line, cells = sample[0]
    top, *below = (_numbers(row.cells) for row in sample[:4])
    steps = np.diff(top)
    if has_names:
        is_whole = (top == np.round(top)).all()
        unclear = not is_whole or (len(top) > 0 and len(top) == _filled(cells) - 1)
    elif not below or len(top) < 2 or not _is_ordered(top):
        return False
    else:
        rows = np.concatenate(below)
        only_whole = (top == np.round(top)).all() and (rows != np.round(rows)).any()
        only_ordered = len(top) >= _SURELY_ORDERED and not all(map(_is_ordered, below))
        if not (only_whole or only_ordered):
            return False
        unclear = not (steps == 1).all()
    if unclear:
        raise ValueError(f"line {line} may be names or data: give --header or --no-header")
    if not has_names:
        notes.append(f"line {line} counts upwards, so it is taken as the header")
    return True


def _numbers(cells: list[str]) -> Any:
    values = np.array([parse(cell.replace(",", "."), ".") for cell in cells[:_CELLS_JUDGED]])
    return values[np.isfinite(values)]


def _is_ordered(values: Any) -> bool:
    return bool((np.diff(values) > 0).all() or (np.diff(values) < 0).all())
