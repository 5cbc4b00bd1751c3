"""What the commands print: results on standard output, notes and progress on standard error."""

import itertools
import json
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import click

from .._support.extras import require
from ..io import Block, Table
from .messages import for_terminal


def show(as_json: bool, content: Mapping[str, Any], *paragraphs: str) -> None:
    """Print `content` for a script, or else `paragraphs` for a person."""
    for text in dict.fromkeys(itertools.chain(*_notes())):
        click.echo(f"note: {for_terminal(text)}", err=True)
    if as_json:
        click.echo(json.dumps(content, indent=1, allow_nan=False))
    else:
        click.echo("\n\n".join(filter(None, paragraphs)))


def table(rows: Iterable[Sequence[Any]], headers: Sequence[str]) -> str:
    cells = [[_cell(value) for value in row] for row in rows]
    if not cells:
        return ""
    return str(require("tabulate", "cli").tabulate(cells, headers, disable_numparse=True))


def facts(values: Mapping[str, Any]) -> str:
    """Not through tabulate, whose import would be a fifth of a short command's time."""
    known = {name: _cell(value) for name, value in values.items() if value is not None}
    width = max(map(len, known), default=0)
    return "\n".join(f"{name:{width}}  {value}" for name, value in known.items())


def _cell(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int | float):
        return format(value, "," if isinstance(value, int) else ".4g")
    text = str(value)
    return text if text.isprintable() else repr(text)  # a label must not steer the terminal


def note(*texts: str) -> None:
    """Say something along with the result. It waits for that, so that an error is one line."""
    _notes().append(list(texts))


def notes_of(table: Table) -> None:
    """A reader may add to them until it has read the last row."""
    _notes().append(table.notes)


def _notes() -> list[list[str]]:
    notes: list[list[str]] = click.get_current_context().meta.setdefault(__name__, [])
    return notes


def with_progress(blocks: Iterable[Block], rows: int | None) -> Iterator[Block]:
    """Shows a bar, on a terminal only."""
    if not sys.stderr.isatty():
        yield from blocks
        return
    with require("tqdm", "cli").tqdm(total=rows, unit=" rows", leave=False) as bar:
        for block in blocks:
            yield block
            bar.update(block.vectors.shape[0])
