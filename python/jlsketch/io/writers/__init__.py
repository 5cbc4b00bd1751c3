"""Each format has a module whose `write` takes the projected blocks as they come."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from ..._support.extras import require
from ..table import Block


class Writer(NamedTuple):
    module: str
    holds_labels: bool = False
    only_type: str | None = None

    @property
    def write(self) -> Callable[[Path, Iterator[Block], str, str], int]:
        """It takes the path, the blocks, the vectors' name and the spec, and counts the rows."""
        return require(f"{__name__}.{self.module}", "cli").write  # type: ignore[no-any-return]


WRITERS = {
    ".npy": Writer("npy"),
    ".fvecs": Writer("fvecs", only_type="float32"),
    **dict.fromkeys([".parquet", ".pq"], Writer("parquet", holds_labels=True)),
}


def writer_for(path: Path) -> Writer:
    if path.suffix.lower() not in WRITERS:
        raise ValueError(f"{path}: the output's name must end in one of {', '.join(WRITERS)}")
    return WRITERS[path.suffix.lower()]
