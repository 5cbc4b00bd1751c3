"""What the commands print: results on standard output, notes and progress on standard error."""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import click

from .._support.extras import require


def show(as_json: bool, content: Mapping[str, Any], *paragraphs: str) -> None:
    """Print `content` for a script, or else `paragraphs` for a person."""
    for text in dict.fromkeys(_notes()):
        click.echo(f"note: {text}", err=True)
    if as_json:
        click.echo(json.dumps(content, indent=1, allow_nan=False))
    else:
        click.echo("\n\n".join(filter(None, paragraphs)))


def table(rows: Iterable[Sequence[Any]], headers: Sequence[str] = ()) -> str:
    cells = [[_cell(value) for value in row] for row in rows]
    if not cells:
        return ""
    style = "simple" if headers else "plain"
    return str(require("tabulate", "cli").tabulate(cells, headers, style, disable_numparse=True))


def facts(values: Mapping[str, Any]) -> str:
    return table(item for item in values.items() if item[1] is not None)


def _cell(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int | float):
        return format(value, "," if isinstance(value, int) else ".4g")
    text = str(value)
    return text if text.isprintable() else repr(text)  # a label must not steer the terminal


def note(*texts: str) -> None:
    """Say something along with the result. It waits for that, so that an error is one line."""
    _notes().extend(texts)


def _notes() -> list[str]:
    notes: list[str] = click.get_current_context().meta.setdefault(__name__, [])
    return notes


def progress_bar(rows: int) -> Any:
    """It shows only on a terminal."""
    return require("tqdm", "cli").tqdm(total=rows, unit=" rows", disable=None, leave=False)
