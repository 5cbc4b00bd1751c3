"""Text files, in pieces of whole lines that are parsed side by side."""

import codecs
import gzip
import io
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np

from ..._support.extras import require
from ..._support.threads import in_parallel
from ..faults import RowError

T = TypeVar("T")

PIECE_BYTES = 2**22
# Room for two million values.
LONGEST_LINE = 2**26


class Piece(NamedTuple):
    offset: int
    text: bytes
    is_last: bool


def opened(path: Path) -> Any:
    return gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb")


def whole_lines(text: bytes) -> int:
    """How many of the bytes are."""
    return text.rfind(b"\n") + 1 or text.rfind(b"\r", 0, -1) + 1


def pieces(path: Path, offset: int = 0, cut: Callable[[bytes], int] = whole_lines) -> Any:
    """The last piece is never much shorter than the others."""
    with opened(path) as file:
        if not offset and file.read(3) == codecs.BOM_UTF8:
            offset = 3
        file.seek(offset)
        text = file.read(PIECE_BYTES)
        while len(more := file.read(PIECE_BYTES)) == PIECE_BYTES:
            if end := cut(text):
                yield Piece(offset, text[:end], False)
            elif len(text) > LONGEST_LINE:
                line = _lines_before(path, offset) + 1
                raise ValueError(f"line {line} is longer than the limit of {LONGEST_LINE:,} bytes")
            offset, text = offset + end, text[end:] + more
        yield Piece(offset, text + more, True)


def head(path: Path, lines: int = 4, cut: Callable[[bytes], int] = whole_lines) -> Piece:
    """The start of the file, with at least this many lines if it has them."""
    with closing(pieces(path, cut=cut)) as rest:
        first: Piece = next(rest)
        while not first.is_last and max(count(first.text, mark) for mark in "\n\r") < lines:
            more = next(rest)
            first = Piece(first.offset, first.text + more.text, more.is_last)
    return first


def count(text: bytes, mark: str) -> int:
    """Several times as fast as `text.count`, and other threads can run meanwhile."""
    return int(np.count_nonzero(np.frombuffer(text, np.uint8) == ord(mark)))


def lines_in(text: bytes) -> list[str]:
    """With their line breaks."""
    try:
        return io.StringIO(text.decode(), newline="").readlines()
    except UnicodeDecodeError as error:
        line = len((text[: error.start] + b".").splitlines()) - 1
        raise RowError(line, " is not UTF-8: save the file as UTF-8") from None


def filled_lines(text: bytes, blank: str = r"^\s*$") -> tuple[Any, Any]:
    """The lines that are not blank as an Arrow array, and their numbers."""
    pa, pc = require("pyarrow", "files"), require("pyarrow.compute", "files")
    whole = pa.array([text], pa.large_binary())
    try:
        lines = pc.split_pattern(whole.cast(pa.large_string()), "\n" if b"\n" in text else "\r")[0]
    except pa.ArrowInvalid:
        lines_in(text)
        raise
    filled = pc.invert(pc.match_substring_regex(lines.values, blank))
    return lines.values.filter(filled), np.flatnonzero(filled)


def parsed(path: Path, parse: Callable[[Piece], T], some: Iterable[Piece]) -> Iterator[T]:
    """`parse` of each piece, in order. It counts its errors' lines from the piece's first."""

    def parse_one(piece: Piece) -> T:
        with counted_from(path, piece.offset):
            return parse(piece)

    return in_parallel(parse_one, some)


@contextmanager
def counted_from(path: Path, offset: int) -> Iterator[None]:
    try:
        yield
    except RowError as error:
        line = _lines_before(path, offset) + error.row + 1
        raise ValueError(f"line {line}{error.complaint}") from None


def _lines_before(path: Path, offset: int) -> int:
    """Lines are counted only for an error, which spares every other piece a pass."""
    lines, last = 0, b""
    with opened(path) as file:
        while text := file.read(min(PIECE_BYTES, offset - file.tell())):
            lines += text.count(b"\n") + text.count(b"\r") - (last + text).count(b"\r\n")
            last = text[-1:]
    return lines
