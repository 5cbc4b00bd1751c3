"""Numbers as programs and spreadsheets spell them. The patterns suit both `re` and Arrow."""

import re
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...data import Array

_SPACES = " '\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{RIGHT SINGLE QUOTATION MARK}"
_MINUS = "\N{MINUS SIGN}"


def _notation(mark: str, grouping: str) -> str:
    digits = f"[0-9]+|[1-9][0-9]?[0-9]?(?:[{grouping}][0-9]{{3}})+"
    return f"^[-+{_MINUS}]?(?:(?:{digits})(?:[{mark}][0-9]*)?|[{mark}][0-9]+)(?:[eE][-+]?[0-9]+)?$"


_NOTATIONS = {".": _notation(".", _SPACES + ","), ",": _notation(",", _SPACES + ".")}
is_number = re.compile("|".join(_NOTATIONS.values())).match
is_missing = re.compile(
    r"|[-?]|\.+|#.*[!?]|#?n/?a|null|none|[-+]?(nan|inf(inity)?)", re.I
).fullmatch
# With a currency or percent sign, or a bracket: meant as a number, but not plain. 1.2.24 is a date.
is_decorated = re.compile(
    r"(?!\d+\.\d\d?\.\d+$)[-+(\[<>$€£¥\s]*+\d[\d.,\s]*+(e[-+]?\d+)?[-)\]%$€£¥\s]*"
).fullmatch


def decimal_mark(cells: Any) -> str | None:
    """The mark of the first cell that can be read in only one way."""
    point, comma = (_matches(cells, _NOTATIONS[mark]) for mark in ".,")
    telling = np.flatnonzero(point != comma)
    return None if not len(telling) else "." if point[telling[0]] else ","


def parse(cells: Any, mark: str | None = None, doubted: str = ",") -> Array:
    """Arrow text as float64, with NaN for all but numbers.

    Without a decimal mark, a cell that holds any of the `doubted` marks is not a number.
    """
    if mark != "," and (mark or "." not in doubted):
        try:
            return np.asarray(cells.cast(pa.float64()))
        except pa.ArrowInvalid:
            pass
    good = _matches(cells, _NOTATIONS[mark or "."])
    if mark is None:
        good &= ~_matches(cells, f"[{doubted}]")
    plain = pc.replace_substring_regex(cells, f"[{_SPACES}{'.' if mark == ',' else ','}]", "")
    plain = pc.replace_substring(pc.replace_substring(plain, ",", "."), _MINUS, "-")
    values = np.full(len(cells), np.nan)
    values[good] = plain.filter(good).cast(pa.float64())
    return values


def _matches(cells: Any, pattern: str) -> Array:
    return np.array(pc.match_substring_regex(cells, pattern).fill_null(False), bool)
