"""Reads a command's input files, and passes the readers' notes on."""

from pathlib import Path
from typing import Any

from ..io import readers
from ..io.readers import Reading, Vectors
from .display import note


def read(path: Path, reading: Reading) -> Vectors:
    vectors = readers.read(path, reading)
    note(*vectors.notes)
    return vectors


def read_queries(path: Path, reading: Reading, slices: str | None) -> tuple[Any, Any]:
    """The queries, and each one's slice."""
    queries = read(path, reading.keeping(slices))
    return queries.whole(), queries.label(slices)
