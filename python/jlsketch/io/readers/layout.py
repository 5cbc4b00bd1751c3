"""Finds the separator, titles and header of delimited text. docs/files.md states the rules."""

import csv
import itertools
import re
import statistics
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from ..faults import NoRowsError, RowError
from ..reading import Reading
from .columns import SAMPLE_ROWS
from .lists import holds_numbers
from .numerals import is_missing, is_number, parse
from .text import LONGEST_LINE

# Each with whether quote marks enclose cells. Other things being equal, the first is taken.
_DIALECTS = [("\t", True), ("\t", False), *((mark, True) for mark in ";|, "), (" ", False)]
_LIST_START = re.compile(r"[\"\[({]+[-+0-9.eE]*,?")
_CELLS_JUDGED = 50  # of each row: enough to tell separators apart, however wide the file is
_SURELY_ORDERED = 8  # one row of random values in 20,000 is this long and in order


class Record(NamedTuple):
    lines: range
    cells: list[str]


class Layout(NamedTuple):
    delimiter: str
    quotes: bool
    names: list[str]  # without a header, numbers from 1
    has_header: bool
    lines_above: int
    sample: list[Record]  # the first rows of data


class _Fit(NamedTuple):
    mark: str
    quotes: bool
    share: float  # of the rows, that have the usual number of cells
    is_named: bool  # the first of those has no numbers
    stray_digits: int  # in cells that are not numbers


def records(
    lines: Sequence[str], delimiter: str, quotes: bool = True, strict: bool = True
) -> Iterator[Record]:
    """The cells have no spaces around them, and a blank line has no cells."""
    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_LINE))
    quoting: Any = csv.QUOTE_MINIMAL if quotes else csv.QUOTE_NONE
    rows = csv.reader(
        lines, delimiter=delimiter, quoting=quoting, skipinitialspace=True, strict=strict
    )
    first = 0
    try:
        for cells in rows:
            is_blank = (len(cells) < 2 or delimiter == " ") and not lines[first].strip()
            yield Record(range(first, rows.line_num), [] if is_blank else [*map(str.strip, cells)])
            first = rows.line_num
    except csv.Error:
        raise RowError(first, " has unbalanced quotes: quotes=False makes them text") from None


def fitted(row: Record, names: Sequence[str]) -> list[str]:
    width, cells = len(names), row.cells
    if len(cells) < width:
        fault = f"column {names[len(cells)]!r} is missing"
    elif any(cells[width:]):
        fault = f"there is more after column {names[-1]!r}"
    else:
        return cells[:width]
    raise RowError(row.lines[0], f" has {len(cells)} fields, not {width}: {fault}")


def find_layout(lines: list[str], reading: Reading, notes: list[str]) -> Layout:
    skipped = min(reading.skip_rows or 0, len(lines))
    lines = ["\n"] * skipped + lines[skipped:]
    delimiter, quotes = _dialect(lines, reading)
    rows = _sample(lines, delimiter, quotes)
    counts = [sum(map(holds_numbers, row.cells[:_CELLS_JUDGED])) for row in rows]
    if not any(counts):
        raise (ValueError if len(rows) > 1 else NoRowsError)("there are no rows of numbers")
    usual = statistics.median_high(filter(None, counts))
    first = next(i for i, row in enumerate(rows) if _is_data(row, usual))
    # Above the first row of numbers, a line that spans the table is its header. Others are titles.
    width = statistics.mode(len(row.cells) for row in rows[first:])
    spanning = [i for i in range(first) if 2 * sum(map(bool, rows[i].cells)) >= max(width, 3)]
    spanning = spanning or [i for i in range(first) if width <= 2][-1:]
    exact = [i for i in spanning if len(rows[i].cells) == width]
    start = (exact or spanning[-1:] or [first])[0] if reading.skip_rows is None else 0
    if start:
        skipped = rows[start].lines[0]
        notes.append(f"skipped the title above line {skipped + 1}")
    rows, has_header = rows[start:], reading.header
    if has_header is None:
        has_header = _is_header(rows, notes, has_names=start < first)
    if not has_header:
        names = [str(i + 1) for i in range(statistics.mode(_used(row.cells) for row in rows))]
        return Layout(delimiter, quotes, names, False, skipped, rows)
    if len(rows) < 2:
        raise NoRowsError("there are no rows below the header")
    return Layout(delimiter, quotes, _names(rows, delimiter), True, rows[0].lines.stop, rows[1:])


def _sample(lines: list[str], delimiter: str, quotes: bool) -> list[Record]:
    rows = (row for row in records(lines, delimiter, quotes, strict=False) if any(row.cells))
    return list(itertools.islice(rows, SAMPLE_ROWS))


def _dialect(lines: list[str], reading: Reading) -> tuple[str, bool]:
    if reading.delimiter:
        if len(mark := reading.delimiter.replace("\\t", "\t")) != 1 or mark in '"\r\n':
            raise ValueError(f"the delimiter must be one character, not {reading.delimiter!r}")
        return mark, reading.quotes is not False
    start = "".join(itertools.islice(filter(str.strip, lines), SAMPLE_ROWS))
    tried = dict.fromkeys(
        (mark, quotes if reading.quotes is None else reading.quotes)
        for mark, quotes in _DIALECTS
        if mark in start and (quotes or '"' in start)
    )
    if not (fits := [fit for dialect in tried if (fit := _fit(lines, *dialect))]):
        return "\t", reading.quotes is not False  # one column
    best = max(fits, key=lambda fit: fit.share)
    for other in [] if best.is_named else fits:
        # 0,5 1,5 may be two numbers, or three cells.
        ties = (best.mark, other.mark, other.stray_digits) == (",", " ", best.stray_digits)
        if ties or (other.mark != best.mark and other.stray_digits < best.stray_digits):
            raise ValueError(f"{best.mark!r} or {other.mark!r} may separate cells: give delimiter=")
    return best.mark, best.quotes


def _fit(lines: list[str], mark: str, quotes: bool) -> _Fit | None:
    widths, texts, cut_lists = [], [], 0
    for row in (rows := _sample(lines, mark, quotes)):
        judged = {cell: holds_numbers(cell) for cell in row.cells[:_CELLS_JUDGED]}
        cut_lists += any(map(_LIST_START.fullmatch, judged))
        widths.append((len(row.cells), any(judged.values())))
        # Between semicolons or bars, 1,2,3 may well be three cells.
        doubtful = [c for c in judged if mark in ";|" and c.count(",") > 1 and "[" not in c]
        texts += [cell for cell, is_numeric in judged.items() if not is_numeric] + doubtful
    width = statistics.mode([count for count, has_numbers in widths if has_numbers] or [0])
    full = [has_numbers for count, has_numbers in widths if count == width]
    digits = sum(map("".join(texts).count, "0123456789"))
    is_fit = width > 1 and 2 * cut_lists < len(full)
    is_fit = is_fit and 2 * len(full) >= len(rows) - [has for _, has in widths].index(True)
    return _Fit(mark, quotes, len(full) / len(rows), not full[0], digits) if is_fit else None


def _is_data(row: Record, usual_numbers: int) -> bool:
    cells = [cell for cell in row.cells[:_CELLS_JUDGED] if cell]
    values = sum(holds_numbers(cell) or bool(is_missing(cell)) for cell in cells)
    return 2 * values > min(usual_numbers, len(cells))


def _is_header(rows: list[Record], notes: list[str], *, has_names: bool) -> bool:
    """Columns may be named by numbers: 0, 1, 2 from pandas, or years, or wavelengths."""
    top, *below = ([*filter(is_number, row.cells[:_CELLS_JUDGED])] for row in rows[:4])
    line, cells = rows[0].lines[0] + 1, rows[0].cells
    if not has_names and sum(map(holds_numbers, cells[:_CELLS_JUDGED])) > len(top):
        return False  # it holds a list
    if has_names:
        if all(map(str.isdigit, top)) and not 0 < len(top) == sum(map(bool, cells)) - 1:
            return True
    else:
        is_whole = all(map(str.isdigit, top))
        unlike_rest = (is_whole and not all(c.lstrip("-").isdigit() for r in below for c in r)) or (
            len(top) >= _SURELY_ORDERED and not all(map(_is_ordered, below))
        )
        counts_up = is_whole and set(np.diff([*map(int, top)])) == {1}
        from_pandas = top == [str(i) for i in range(len(top))] != []
        if (counts_up and unlike_rest) or (from_pandas and not cells[0]):
            notes.append(f"line {line} counts upwards, so it is taken as the header")
            return True
        if not (from_pandas or (unlike_rest and len(top) > 1 and _is_ordered(top))):
            return False
    raise ValueError(f"line {line} may be names or data: give header=True or header=False")


def _is_ordered(cells: list[str]) -> bool:
    steps = np.diff(parse(pa.array([cell.replace(",", ".") for cell in cells], pa.string())))
    return bool((steps > 0).all() or (steps < 0).all())


def _names(rows: list[Record], delimiter: str) -> list[str]:
    first, *others = rows[0].cells[: _used(rows[0].cells)]
    # np.savetxt starts its header with "# ".
    is_comment = first == "#" and delimiter == " " and len(others) == _used(rows[1].cells)
    names = others if is_comment else [first.removeprefix("# "), *others]
    # R leaves out the name of its column of row names.
    lacks_first = all(
        _used(r.cells) == len(names) + 1 and not is_number(r.cells[0]) for r in rows[1:]
    )
    return ["", *names] if names[0] and lacks_first else names


def _used(cells: list[str]) -> int:
    """Empty cells at the end do not count."""
    return next(count for count in range(len(cells), 0, -1) if cells[count - 1])
