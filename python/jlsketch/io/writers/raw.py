"""What the formats that hold only numbers share."""

import functools
import os
from collections.abc import Iterable
from typing import BinaryIO

from ..._support.threads import in_parallel
from ...data import Array


def append_all(file: BinaryIO, arrays: Iterable[Array]) -> int:
    """Each array is written while the next is being made. Returns the number of rows."""
    return sum(in_parallel(functools.partial(_append, file), arrays, threads=1))


def _append(file: BinaryIO, array: Array) -> int:
    start = file.tell()
    file.write(array.data)
    if hasattr(os, "posix_fadvise"):  # starts the disk now, so that the final fsync is short
        os.posix_fadvise(file.fileno(), start, array.nbytes, os.POSIX_FADV_DONTNEED)
    return len(array)
