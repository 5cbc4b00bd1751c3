"""Reads JSON Lines: an object on each line, or a bare list of numbers."""

import bisect
import itertools
import re
from collections.abc import Iterator, Sequence
from json import loads
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import json

from ..._support.threads import can_start_threads
from ..faults import NoRowsError, RowError
from ..reading import Reading
from ..table import Part
from . import text
from .columnar import Columnar
from .columns import SAMPLE_ROWS

# Arrow recurses into nested values, and would overflow its stack.
DEEPEST = 200
_STRING = rb'"(?:[^"\\\n]++|\\.)*+"?'


class JsonLines(Columnar):
    def __init__(self, path: Path, reading: Reading) -> None:
        super().__init__(path)
        head = text.head(path, 1)
        if not (line := re.search(rb"\S[^\r\n]*", head.text)):
            raise NoRowsError("there are no rows")
        if re.match(rb"\[\s*[\[{]|[\[{]\s*$", start := line[0]):
            raise ValueError("it is one JSON value, but JSON Lines has a row on each line")
        self._is_bare = start.startswith(b"[")
        with text.counted_from(path, head.offset):
            first = self._batch(head, {}, "infer")
        self._types = {field.name: field.type for field in first.schema}
        for name in reading.keep:  # which may first appear further on
            if name.casefold() not in map(str.casefold, self._types):
                first, self._types[name] = (
                    first.append_column(name, pa.nulls(len(first))),
                    pa.null(),
                )
        self._choose_typed(first[:SAMPLE_ROWS], reading)
        self.dtype = np.dtype(np.float64)

    def _parts(self, labels: Sequence[str]) -> Iterator[Part]:
        features = [self._names[i] for i in self._features]
        # Later lines may have fractions where the first have whole numbers.
        types = {name: _retyped(self._types[name], _as_float) for name in features}
        wanted = [self._names[self._labels[name]] for name in labels]

        def parse(piece: text.Piece) -> Part:
            batch = self._batch(piece, types, "infer" if labels else "ignore")
            found = dict(zip(batch.schema.names, batch.columns, strict=True))
            try:
                for name in found.keys() - self._types if len(labels) == len(self._labels) else ():
                    row = max(0, pc.index(found[name].is_valid(), True).as_py())
                    raise RowError(row, f" has the new field {name!r}: keep={name!r} reads it")
                vectors = self._matrix(batch.select(features))
                for row in np.flatnonzero(~np.isfinite(vectors.sum(axis=1) * 0)):
                    if not np.isfinite(vectors[row]).all():
                        raise RowError(row, " holds NaN or infinity, not finite numbers")
            except RowError as error:
                raise RowError(
                    text.filled_lines(piece.text)[1][error.row], error.complaint
                ) from None
            columns = [found.get(name, pa.nulls(len(batch))) for name in wanted]
            return vectors, dict(zip(labels, columns, strict=True))

        pieces = (piece for piece in text.pieces(self.paths[0]) if not piece.text.isspace())
        return text.parsed(self.paths[0], parse, pieces)

    def _batch(self, piece: text.Piece, types: dict[str, Any], others: str) -> Any:
        data = piece.text
        if self._is_bare:
            data = re.sub(rb"[^\r\n]*\]", rb'{"embedding":\g<0>}', data)
        _refuse_depth(data)
        batch = _parse(data, types, others)
        # Arrow takes text that looks like a date for one, and large ids for floats.
        exact = {
            name: kind
            for name, column in zip(batch.schema.names, batch.columns, strict=True)
            if name not in types and (kind := _exact_type(column)) != column.type
        }
        return _parse(data, types | exact, others) if exact else batch


def _parse(data: bytes, types: dict[str, Any], others: str) -> Any:
    schema = pa.schema(types) if types else None
    options = json.ParseOptions(explicit_schema=schema, unexpected_field_behavior=others)

    def attempt(lines: bytes) -> Any:
        try:
            if can_start_threads():
                whole = json.ReadOptions(use_threads=False, block_size=len(lines) + 1)
                table = json.read_json(pa.BufferReader(lines), whole, options)
            else:  # Arrow's parser needs one
                rows = pa.array([loads(line) for line in lines.splitlines() if line.strip()])
                table = pa.Table.from_struct_array(rows)
            table.validate(full=True)
        except ValueError as error:
            return re.sub(r"(JSON parse error: |\.? in row \d+)", "", str(error))[:100]
        return table

    if not isinstance(table := attempt(data), str):
        return table.combine_chunks().to_batches()[0]
    # Arrow's errors do not always say where they are.
    lines = [line.encode() for line in text.lines_in(data)]

    def fails_by(last: int) -> bool:
        start = b"".join(lines[: last + 1])
        return not start.isspace() and isinstance(attempt(start), str)

    line = bisect.bisect_left(range(len(lines)), True, key=fails_by)
    raise RowError(line, f": {attempt(b''.join(lines[: line + 1]))}")


def _refuse_depth(data: bytes) -> None:
    # Setting this bit turns square brackets into braces.
    opens = np.flatnonzero(np.frombuffer(data, np.uint8) | 0x20 == ord("{"))[:: DEEPEST // 2]
    if any(data.find(b"\n", start, end) < 0 for start, end in itertools.pairwise(opens.tolist())):
        chars = np.frombuffer(re.sub(_STRING, b"", data), np.uint8) | 0x20
        steps = np.where(chars[np.isin(chars, [*b"{}"])] == ord("{"), 1, -1)
        if np.cumsum(steps).max(initial=0) > DEEPEST:
            raise ValueError(f"values are nested more than {DEEPEST} deep")


def _retyped(kind: Any, change: Any) -> Any:
    if pa.types.is_list(kind):
        return pa.list_(_retyped(kind.value_type, change))
    if pa.types.is_struct(kind):
        return pa.struct([(field.name, _retyped(field.type, change)) for field in kind])
    return change(kind)


def _as_float(kind: Any) -> Any:
    return pa.float64() if pa.types.is_integer(kind) else kind


def _exact_type(column: Any) -> Any:
    if column.type == pa.float64() and 2**63 <= (pc.max(column).as_py() or 0) < 2**64:
        return pa.uint64()
    return _retyped(column.type, lambda kind: pa.string() if pa.types.is_timestamp(kind) else kind)
