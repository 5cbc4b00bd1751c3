"""What the formats that hold only numbers share."""

import os
from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import BinaryIO

from ..._support.checks import some
from ...data import Array
from ..readers.vectors import Vectors


def labels_left_out(source: Vectors) -> list[str]:
    if not source.label_names:
        return []
    return [f"rows stay in order, but only Parquet output holds {some(source.label_names)}"]


def append_all(file: BinaryIO, arrays: Iterable[Array]) -> None:
    """Each array is written while the next is being made."""
    with ThreadPoolExecutor(1) as thread:
        pending: Future[None] | None = None
        for array in arrays:
            if pending:
                pending.result()
            pending = thread.submit(_append, file, array)
        if pending:
            pending.result()


def _append(file: BinaryIO, array: Array) -> None:
    start = file.tell()
    file.write(array.data)
    if hasattr(os, "posix_fadvise"):  # starts the disk now, so that the final fsync is short
        os.posix_fadvise(file.fileno(), start, array.nbytes, os.POSIX_FADV_DONTNEED)
