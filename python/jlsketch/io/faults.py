"""Errors that say where in which file they are."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import SupportsInt


class FileError(ValueError):
    """Its message starts with the file's name."""


class NoRowsError(ValueError):
    """A mistake in a file on its own, but usual among shards."""


class RowError(ValueError):
    """Something wrong in a block, whose caller knows what the user calls that row."""

    def __init__(self, row: SupportsInt, complaint: str) -> None:
        super().__init__(f"row {row}{complaint}")
        self.row, self.complaint = int(row), complaint


@contextmanager
def rows_numbered(numbers: Sequence[int]) -> Iterator[None]:
    try:
        yield
    except RowError as error:
        raise RowError(numbers[error.row], error.complaint) from None


@contextmanager
def blamed_on(file: object) -> Iterator[None]:
    """Names the file. Each library has exception types of its own for a damaged one."""
    try:
        yield
    except (FileError, ImportError, MemoryError):
        raise
    except Exception as error:
        raise FileError(f"{file}: {str(error) or type(error).__name__}") from error
