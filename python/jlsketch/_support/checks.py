"""Checks of single settings, which the tools share."""

import math
import numbers
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

NAMES_SHOWN = 5


def integer(name: str, value: Any, least: int = 1, most: int = 2**53) -> int:
    if type(value) is int and least <= value <= most:  # far quicker than the test below
        return value
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise TypeError(f"{name} must be an integer, not {value!r}")
    if not least <= int(value) <= most:
        bound = f"at least {least}" if int(value) < least else f"at most {most}"
        raise ValueError(f"{name} must be {bound}, not {value}")
    return int(value)


def number(name: str, value: Any, *, below: float = math.inf, zero: bool = False) -> float:
    is_real = type(value) is float or isinstance(value, numbers.Real)  # the second test is slow
    if isinstance(value, bool) or not is_real:
        raise TypeError(f"{name} must be a number, not {value!r}")
    if not (0 < float(value) < below or (zero and value == 0)):
        raise ValueError(f"{name} must lie in {'[' if zero else '('}0, {below}), not {value}")
    return float(value)


def one_of(name: str, value: Any, choices: Iterable[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(choices)}, not {value!r}")
    return value


def flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def repeats(names: Iterable[str]) -> list[str]:
    return [name for name, count in Counter(names).items() if count > 1]


def some(names: Sequence[Any]) -> str:
    """The first few names, for a message."""
    shown, more = ", ".join(map(repr, names[:NAMES_SHOWN])), len(names) - NAMES_SHOWN
    return f"{shown} and {more:,} more" if more > 0 else shown
