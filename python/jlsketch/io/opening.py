"""`read`: from a source to a table."""

import dataclasses
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from .._support.checks import flag, integer, one_of, some
from .._support.files import FilePath
from .faults import NoRowsError, blamed_on
from .formats import FORMATS, format_of, reader_of
from .label_files import Labelled, read_labels
from .reading import Reading
from .shards import Shard, Shards, find_shards
from .table import Table

# A source of up to this many bytes is read at once, so that `read` itself reports its faults.
SMALL_SOURCE = 2**22


def read(
    source: FilePath | Iterable[FilePath],
    *,
    column: str | Sequence[str] | None = None,
    format: str | None = None,
    labels: FilePath | None = None,
    keep: str | Sequence[str] | None = None,
    feature: str | Sequence[str] | None = None,
    header: bool | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    skip_rows: int | None = None,
    skip_empty_rows: bool = False,
    quotes: bool | None = None,
    first_index: int | None = None,
    width: int | None = None,
) -> Table:
    """The vectors and labels in a file, a folder of shards, a glob, or a list of those.

    Each line and cell is read as docs/files.md says, or a ValueError names the place and the
    option that settles it. A large source is read when it is used, in blocks.

    Parameters
    ----------
    column
        The column or array that holds the vectors, or the columns that are their features.
    format
        Where the extension does not say: "csv", "jsonl", "parquet", "word2vec" and so on.
    labels
        A second file, with a row of labels for each vector.
    keep, feature
        Columns that are labels, or features, whatever they look like.
    header, delimiter, decimal, skip_rows, skip_empty_rows, quotes
        Of delimited text: whether it names its columns, what separates its cells, its decimal
        mark, the lines above the table, whether rows of empty cells are dropped, and whether
        quote marks enclose cells.
    first_index
        Whether svmlight counts features from 0 or from 1.
    width
        The number of features to expect. svmlight is widened to it.

    Examples
    --------
    >>> np.savetxt("rows.csv", np.eye(3, 2) / 2, delimiter=",", header="a,b", comments="")
    >>> table = jl.read("rows.csv")
    >>> table.vectors.shape, list(table.feature_names)
    ((3, 2), ['a', 'b'])
    """
    reading = Reading(
        format and one_of("format", format, FORMATS),
        _names("column", column),
        _names("keep", keep),
        _names("feature", feature),
        None if labels is None else Path(labels),
        None if header is None else flag("header", header),
        delimiter,
        None if decimal is None else one_of("decimal", decimal, (".", ",")),
        None if skip_rows is None else integer("skip_rows", skip_rows, 0),
        flag("skip_empty_rows", skip_empty_rows),
        None if quotes is None else flag("quotes", quotes),
        None if first_index is None else integer("first_index", first_index, 0, 1),
        None if width is None else integer("width", width),
    )
    table = open_table(source, reading)
    are_files = all(path.is_file() for path in table.paths)
    if are_files and sum(path.stat().st_size for path in table.paths) <= SMALL_SOURCE:
        table.require_finite()
    return table


def open_table(source: FilePath | Iterable[FilePath], reading: Reading) -> Table:
    """Reads only as much as shows what the source holds."""
    if path := reading.labels:
        with blamed_on(path):
            labels = read_labels(path)
        keep = tuple(name for name in reading.keep if name not in labels)
        inner = dataclasses.replace(reading, labels=None, keep=keep)
        return Labelled(open_table(source, inner), path, labels)
    notes: list[str] = []
    shards = find_shards(source, reading.format, notes)
    if len(shards) == 1 and not shards[0].partition:
        table = _open_file(shards[0].path, reading)
    elif _is_svmlight(shards[0], reading):
        # Its width and first index are those of all the files together.
        table = reader_of("svmlight")([shard.path for shard in shards], reading)
    else:
        table = Shards(shards, reading, _open_file)
    table.notes += notes
    return table


def _open_file(path: Path, reading: Reading) -> Table:
    with blamed_on(path):
        if not (path.is_file() or path.is_dir()):
            raise ValueError("it is not a regular file")
        format = format_of(path, reading)
        if path.is_file() and not path.stat().st_size:
            # No other format is without even a header.
            raise (NoRowsError if FORMATS[format].is_text else ValueError)("the file is empty")
        reading = dataclasses.replace(reading, format=format)
        table: Table = reader_of(format)([path] if format == "svmlight" else path, reading)
        if table.known_rows == 0:
            raise NoRowsError("there are no rows")
        if reading.width not in (None, table.width):
            aside = f", besides {some(table.label_names)}" if table.label_names else ""
            raise ValueError(f"expected {reading.width} features, found {table.width}{aside}")
    return table


def _is_svmlight(shard: Shard, reading: Reading) -> bool:
    with blamed_on(shard.path):
        return format_of(shard.path, reading) == "svmlight"


def _names(option: str, given: Any) -> tuple[str, ...]:
    names = () if given is None else (given,) if isinstance(given, str) else given
    if not isinstance(names, Iterable) or not all(isinstance(name, str) for name in names):
        raise TypeError(f"{option} must be a name or a list of names, not {given!r}")
    return tuple(names)
