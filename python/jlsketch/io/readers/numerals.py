"""Numbers as spreadsheets spell them."""

import math
import re
from collections.abc import Iterable

_GROUPING = " '\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{RIGHT SINGLE QUOTATION MARK}"
_MISSING = re.compile(r"|-|\?|\.+|#.*[!?]|#?n/?a|null|none|[-+]?(nan|inf|infinity)", re.IGNORECASE)
# A number with a currency or percent sign, or in brackets: meant as a feature, but not plain.
_DECORATED = re.compile(r"[-+(<>$€£¥\s]*\d[\d.,\s]*[-)%$€£¥\s]*")
_DOTTED_DATE = re.compile(r"\d+\.\d\d?\.\d+")


class _Notation:
    def __init__(self, mark: str, grouping: str) -> None:
        point, group = re.escape(mark), f"[{re.escape(grouping)}]"
        digits = rf"\d+|[1-9]\d{{0,2}}(?:{group}\d{{3}})+"
        number = (
            rf"[-+\N{{MINUS SIGN}}]?(?:(?:{digits})(?:{point}\d*)?|{point}\d+)(?:[eE][-+]?\d+)?"
        )
        self.matches = re.compile(number).fullmatch
        self.plain = str.maketrans(dict.fromkeys(grouping) | {mark: ".", "\N{MINUS SIGN}": "-"})


# By decimal mark. While that is unknown, a comma may be either, so it is refused.
_NOTATIONS = {
    None: _Notation(".", _GROUPING),
    ".": _Notation(".", _GROUPING + ","),
    ",": _Notation(",", _GROUPING + "."),
}


def is_number(cell: str) -> bool:
    return bool(_NOTATIONS["."].matches(cell) or _NOTATIONS[","].matches(cell))


def is_missing(cell: str) -> bool:
    return bool(_MISSING.fullmatch(cell))


def is_meant_as_number(cell: str) -> bool:
    return is_number(cell) or bool(_DECORATED.fullmatch(cell) and not _DOTTED_DATE.fullmatch(cell))


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The mark of the first cell that can be read in only one way."""
    for cell in cells:
        if len(marks := [mark for mark in ".," if _NOTATIONS[mark].matches(cell)]) == 1:
            return marks[0]
    return None


def parse(cell: str, mark: str | None) -> float:
    """NaN stands for anything but a number."""
    notation = _NOTATIONS[mark]
    return float(cell.translate(notation.plain)) if notation.matches(cell) else math.nan
