"""Progress bars for long work."""

import importlib
import importlib.util
import sys
from collections.abc import Iterable, Sequence
from typing import TypeVar

T = TypeVar("T")


def progress(steps: Sequence[T], title: str) -> Iterable[T]:
    """Shows a bar after a second, in a terminal or notebook, if tqdm is installed."""
    watched = (sys.stderr is not None and sys.stderr.isatty()) or "ipykernel" in sys.modules
    if len(steps) < 2 or not watched or importlib.util.find_spec("tqdm") is None:
        return steps
    bar: Iterable[T] = importlib.import_module("tqdm").tqdm(steps, title, delay=1, leave=False)
    return bar
