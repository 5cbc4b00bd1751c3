"""Each format has a module whose `write` takes the projected blocks as they come.

It returns notes for the user.
"""

from collections.abc import Callable
from pathlib import Path

from ..._support.extras import require

FORMATS = {".npy": "npy", ".fvecs": "fvecs", ".parquet": "parquet", ".pq": "parquet"}


def writer_for(path: Path) -> Callable[..., list[str]]:
    if path.suffix.lower() not in FORMATS:
        raise ValueError(f"{path}: the output's name must end in one of {', '.join(FORMATS)}")
    write: Callable[..., list[str]] = require(
        f"{__name__}.{FORMATS[path.suffix.lower()]}", "cli"
    ).write
    return write
