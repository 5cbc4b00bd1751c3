"""Reads a command's input files, and passes the readers' notes on."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from .._support.checks import some
from .._support.sealed import checksum
from ..io import Reading, Table, open_table
from .display import notes_of, with_progress

if TYPE_CHECKING:
    from ..pipeline import Artifact


def read(sources: Sequence[str], reading: Reading) -> Table:
    table = open_table(sources, reading)
    notes_of(table)
    table.watch = functools.partial(with_progress, rows=table.known_rows)
    return table


def checked(table: Table) -> Table:
    """So that a bad number is named in the file's terms, not the tool's."""
    table.require_finite()
    return table


def read_queries(
    source: str, column: str | None, reading: Reading, slices: str | None
) -> tuple[Table, Any]:
    """The queries, read as the corpus was, and each one's slice."""
    columns = reading.column if column is None else (column,)
    reading = dataclasses.replace(reading, column=columns, labels=None, split="test")
    queries = checked(read([source], reading.keeping(slices)))
    return queries, queries.label(slices)


def meeting(reading: Reading, artifact: "Artifact") -> Reading:
    return reading.meeting(artifact.map.n_features, artifact.feature_names, artifact.first_index)


def features_of(artifact: "Artifact") -> str | None:
    """Tells maps apart that share a spec, but feed it other columns."""
    if artifact.feature_names is None:
        return None if artifact.first_index is None else f"counted from {artifact.first_index}"
    digest = checksum({"features": list(artifact.feature_names)})
    return f"{some(artifact.feature_names)} (order {digest[:12]})"
