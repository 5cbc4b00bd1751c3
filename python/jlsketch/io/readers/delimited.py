"""Reads CSV, TSV and space-separated text.

Arrow parses each piece. One that it refuses or might misread goes through the standard library's
parser, which knows its lines, and so can name the fault or allow for a spreadsheet's habits.
"""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from ..._support.threads import can_start_threads
from ...data import Array
from ..faults import RowError, rows_numbered
from ..labels import typed
from ..reading import Reading
from ..table import Part
from . import numerals, text
from .columnar import Columnar
from .columns import Sample
from .layout import Record, find_layout, fitted, records
from .lists import holds_numbers, peek

# Arrow spends some microseconds a column on each piece, so wider tables are quicker without it.
_WIDEST_FOR_ARROW = 6000
_TOTAL = re.compile(r"(?i:(grand )?totale?s?):?|(?=[A-Z])(?i:sum(me|a)?|somme|gesamt):?")


class Delimited(Columnar):
    def __init__(self, path: Path, reading: Reading) -> None:
        super().__init__(path)
        self._reading = reading
        self._blank: list[int] = []  # labels only because their first rows are empty
        self._cut = text.whole_lines if reading.quotes is False else _whole_rows
        head = text.head(path, (reading.skip_rows or 0) + 4, self._cut)
        with text.counted_from(path, head.offset):
            lines = text.lines_in(head.text)
            self._layout = layout = find_layout(lines, reading, self.notes)
            self._offset = head.offset + len("".join(lines[: layout.lines_above]).encode())
            whole = [row for row in layout.sample if len(row.lines) == 1] or layout.sample
            self._choose(self._sample([fitted(row, layout.names) for row in whole]), reading)
        self._blank = [i for i in self._blank if i not in self._features and not self._lists]
        self.alike = {**self.alike, "header": layout.has_header}

    def _sample(self, rows: list[list[str]]) -> Sample:
        names, columns = self._layout.names, list(zip(*rows, strict=True))
        is_settled = self._reading.column or self._reading.names
        blank = {i for i, cells in enumerate(columns) if not any(cells)}
        self._blank = [] if is_settled else [i for i in blank if names[i] not in self._reading.keep]
        places = [i for i, cells in enumerate(columns) if i not in blank and _is_numeric(cells)]
        cells = pa.array([cell for i in places for cell in columns[i]], pa.string())
        self._mark = self._reading.decimal or numerals.decimal_mark(cells)
        values = numerals.parse(cells, self._mark or ",").reshape(len(places), len(rows))
        others = {i: peek(pa.array(columns[i])) for i in set(range(len(names))) - set(places)}
        lists = {i: found for i, found in others.items() if found}
        return Sample(names, dict(zip(places, values, strict=True)), lists, self._layout.has_header)

    def _parts(self, labels: Sequence[str]) -> Iterator[Part]:
        may_have_totals = self._layout.has_header and self._layout.delimiter != " "
        sums = np.zeros(self.width)

        def parse(piece: text.Piece) -> tuple[Array, dict[int, Any], bool]:
            wanted = self._labels if piece.is_last else labels
            places = [*dict.fromkeys([*(self._labels[name] for name in wanted), *self._blank])]
            return *(self._quickly(piece, places) or self._carefully(piece, places)), piece.is_last

        pieces = text.pieces(self.paths[0], self._offset, self._cut)
        for matrix, cells, is_last in text.parsed(self.paths[0], parse, pieces):
            with np.errstate(all="ignore"):
                sums += matrix.sum(axis=0)
                if is_last and may_have_totals and _ends_in_totals(matrix, cells, sums):
                    matrix = matrix[:-1]
                    self.notes += {"skipped the last row, of totals"} - set(self.notes)
            yield matrix, {name: typed(cells[self._labels[name]][: len(matrix)]) for name in labels}

    def _quickly(self, piece: text.Piece, labels: list[int]) -> tuple[Array, dict[int, Any]] | None:
        delimiter, quotes, names, *_, sample = self._layout
        quotes = quotes and b'"' in piece.text
        if len(names) > _WIDEST_FOR_ARROW or not can_start_threads():  # Arrow would abort
            return None
        count = max(len(names), len(sample[-1].cells))  # lines may end in separators
        types = dict.fromkeys(self._features, pa.string() if self._lists else pa.float64())
        types |= dict.fromkeys(labels, pa.string()) | dict.fromkeys(
            range(len(names), count), pa.null()
        )
        # While the decimal mark is unknown, only whole numbers are safe between semicolons.
        mark = self._mark or ("\0" if delimiter == ";" else ".")
        try:
            table = csv.read_csv(
                pa.BufferReader(piece.text),
                csv.ReadOptions(
                    use_threads=False,
                    block_size=len(piece.text) + 1,
                    column_names=[*map(str, range(count))],
                ),
                csv.ParseOptions(
                    delimiter=delimiter, quote_char=quotes and '"', ignore_empty_lines=count > 1
                ),
                csv.ConvertOptions(
                    column_types={str(i): kind for i, kind in types.items()},
                    include_columns=[*map(str, types)],
                    null_values=[""],
                    decimal_point=mark,
                ),
            )
            (batch,) = table.combine_chunks().to_batches()
            matrix = self._matrix(batch.select(range(len(self._features))))
        except (pa.ArrowException, ValueError):
            return None
        if quotes and any(pc.any(pc.starts_with(batch[str(i)], ' "')).as_py() for i in labels):
            return None
        cells = {i: pc.utf8_trim_whitespace(batch[str(i)]) for i in labels}
        lines = text.count(piece.text, "\n") + (piece.text[-1:] != b"\n") if quotes else len(matrix)
        is_clean = len(matrix) == lines and np.isfinite(matrix).all()
        is_clean = is_clean and not any(
            np.isfinite(numerals.parse(cells[i])).any() for i in self._blank
        )
        return (matrix, cells) if is_clean else None

    def _carefully(self, piece: text.Piece, labels: list[int]) -> tuple[Array, dict[int, Any]]:
        rows = self._without_empty(self._records(text.lines_in(piece.text)), piece.is_last)
        cells = [fitted(row, self._layout.names) for row in rows]
        columns = {i: pa.array([row[i] for row in cells], pa.string()) for i in labels}
        features = pa.array([row[i] for row in cells for i in self._features], pa.string())
        with rows_numbered([row.lines[0] for row in rows]):
            for i in self._blank:
                for row in np.flatnonzero(np.isfinite(numerals.parse(columns[i]))):
                    raise RowError(row, f", column {self._names[i]!r} {_LATE_NUMBER}")
            return self._matrix([features]) if self._lists else self._numbers(features), columns

    def _records(self, lines: list[str]) -> list[Record]:
        """Word vectors and TSV often hold quote marks that enclose nothing."""
        delimiter, quotes, *_ = self._layout
        may_be_text = quotes and self._reading.quotes is None
        try:
            rows = list(records(lines, delimiter, quotes))
            for row in rows if may_be_text else ():
                if len(row.lines) > 1 and all(self._is_row(lines[row.lines[i]]) for i in (0, -1)):
                    raise RowError(row.lines[0], _SWALLOWS_ROWS)
        except RowError:
            if not may_be_text or delimiter not in "\t ":
                raise
            rows = list(records(lines, delimiter, quotes=False))
        return rows

    def _is_row(self, line: str) -> bool:
        cells = next(records([line], self._layout.delimiter, quotes=False)).cells
        return len(cells) >= len(self._names) and holds_numbers(cells[self._features[0]])

    def _without_empty(self, rows: list[Record], is_last: bool) -> list[Record]:
        """Dropping a row of empty cells would shift the rows below it away from their ids."""
        while is_last and rows and not any(rows[-1].cells):
            if rows.pop().cells:
                self.notes += {"skipped the empty rows at the end"} - set(self.notes)
        for row in [] if self._reading.skip_empty_rows else rows:
            if not any(row.cells) and (row.cells or len(self._names) == 1):
                raise RowError(row.lines[0], " is an empty row: skip_empty_rows=True drops those")
        return [row for row in rows if any(row.cells)]

    def _numbers(self, cells: Any) -> Array:
        mark = self._mark or numerals.decimal_mark(cells)
        values = numerals.parse(cells, mark, ",." if self._layout.delimiter == ";" else ",")
        if (finite := np.isfinite(values)).all():
            return values.reshape(-1, self.width)
        row, feature = divmod(place := int(finite.argmin()), self.width)
        if not (cell := cells[place].as_py()):
            fault = "is empty: fill it in, or leave the column out with keep="
        elif mark is None and numerals.is_number(cell) and {*cell} & {*".,"}:
            fault = f"holds {cell!r}, whose mark may be for decimals or thousands: give decimal="
        else:
            fault = f"holds {cell[:40]!r}, not a plain finite number; keep= leaves a column out"
        raise RowError(row, f", column {self._names[self._features[feature]]!r} {fault}")


_LATE_NUMBER = "is a number, but its first rows are empty: fill them in, or give keep="
_SWALLOWS_ROWS = " opens a quoted cell that holds whole rows: give quotes=True or quotes=False"


def _whole_rows(piece: bytes) -> int:
    """The length of the lines that close all their quotes or, if none do, of all whole lines."""
    cut = end = text.whole_lines(piece)
    quotes = text.count(piece, '"') - piece.count(b'"', end) if b'"' in piece else 0
    line_break = piece[end - 1 : end]
    while quotes % 2:
        start = piece.rfind(line_break, 0, piece.rfind(b'"', 0, cut)) + 1
        quotes, cut = quotes - piece.count(b'"', start, cut), start
    return cut or end


def _is_numeric(cells: Sequence[str]) -> bool:
    if numerals.is_number(cells[0]) and numerals.is_number(cells[-1]):  # spares wide files a count
        return True
    present = [cell for cell in cells if not numerals.is_missing(cell)]
    meant = (
        numerals.is_number(c) or (numerals.is_decorated(c) and not holds_numbers(c))
        for c in present
    )
    return 2 * sum(map(bool, meant)) >= len(present)


def _ends_in_totals(matrix: Array, labels: dict[int, Any], sums: Array) -> bool:
    if len(matrix) < 3 or not any(_TOTAL.fullmatch(cells[-1].as_py()) for cells in labels.values()):
        return False
    return np.allclose(sums - matrix[-1], matrix[-1], rtol=0.01)  # cells may have been rounded
