"""Each format has a module whose `write` takes the projected blocks as they come."""

from collections.abc import Callable
from pathlib import Path

from ..._extras import require

FORMATS = {".npy": "npy", ".fvecs": "fvecs", ".parquet": "parquet", ".pq": "parquet"}


def writer_for(path: Path) -> Callable[..., None]:
    if path.suffix.lower() not in FORMATS:
        raise ValueError(f"{path}: the output's name must end in one of {', '.join(FORMATS)}")
    write: Callable[..., None] = require(f"{__name__}.{FORMATS[path.suffix.lower()]}", "cli").write
    return write
