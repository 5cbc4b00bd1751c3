"""Reads word2vec, fastText, node2vec and GloVe text: a word on each line, and then its values.

All but GloVe start with a line of the counts of words and values. A word may hold any character,
spaces and quote marks too, so a line is split from its end.
"""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pyarrow.compute as pc

from ..faults import NoRowsError, RowError, rows_numbered
from ..labels import typed
from ..reading import Reading
from ..table import Part, Table
from . import text
from .numerals import parse

_COUNTS = re.compile(rb"\s*([0-9]+) ([0-9]+)[ \t]*(\r\n?|\n|$)")


class Words(Table):
    dtype = np.dtype(np.float64)

    def __init__(self, path: Path, reading: Reading) -> None:
        super().__init__(path)
        reading.refuse_columns()
        head = text.head(path)
        self._offset = head.offset
        if counts := _COUNTS.match(head.text):
            self.known_rows, self.width = int(counts[1]), int(counts[2])
            self._offset += counts.end()
        else:
            lines = head.text[: 2**20].strip().splitlines()[:4] if head.text.strip() else []
            self.width = min((len(line.split()) - 1 for line in lines[:1]), default=0)
        if self.width < 1:
            raise NoRowsError("there are no rows of numbers")
        # As in any other file without a header, GloVe's first column is called 1.
        self.label_names = ["word" if counts else "1"]

    def _parts(self, labels: Sequence[str]) -> Iterator[Part]:
        path = self.paths[0]
        for vectors, words in text.parsed(path, self._parse, text.pieces(path, self._offset)):
            yield vectors, dict.fromkeys(labels, typed(words) if labels else None)

    def _parse(self, piece: text.Piece) -> Part:
        lines, numbers = text.filled_lines(piece.text)
        cells = pc.split_pattern(
            pc.ascii_rtrim(lines, " \t\r"), " ", max_splits=self.width, reverse=True
        )
        with rows_numbered(numbers):
            counts = np.asarray(pc.list_value_length(cells)) - 1
            for row in np.flatnonzero(counts != self.width):
                raise RowError(row, f" has {counts[row]} values, not {self.width}")
            words = pc.list_element(cells, 0).cast("string")
            for row in np.flatnonzero(pc.match_substring_regex(words, r" [-+]?[0-9]*\.[0-9]\S*$")):
                raise RowError(row, f" has more than {self.width} values")
            items = pc.list_slice(cells, 1).flatten()
            values = parse(items)
            for place in np.flatnonzero(~np.isfinite(values)):
                row, item = divmod(place, self.width)
                fault = f"is {items[place].as_py()[:40]!r}, not a plain finite number"
                raise RowError(row, f": value {item} {fault}")
        return values.reshape(-1, self.width), words
