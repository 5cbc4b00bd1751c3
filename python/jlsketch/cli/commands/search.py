"""`jlsketch search`."""

import contextlib
import datetime
import json
from pathlib import Path
from typing import Any

import click
import numpy as np

import jlsketch as jl

from ...io import Block, Reading
from .. import options, results
from ..display import with_progress
from ..inputs import read
from ..outputs import staged
from ..rows import id_column, meeting_index

# Enough for batches to pay, and few enough for the progress bar to move.
_RESULT_WIDTH = 4096


@click.command("search")
@options.folder
@options.sources
@click.option("--top", type=options.COUNT, help="Neighbours to find.  [default: 10]")
@click.option("--radius", type=float, help="Or find all rows within this.")
@options.recall
@click.option("--where", metavar="LABEL=VALUE", multiple=True, help="Find only such rows.")
@options.ids
@options.results
@options.reading
@options.force
@options.as_json
def command(
    folder: Path,
    sources: tuple[str, ...],
    top: int | None,
    radius: float | None,
    recall: float | None,
    where: tuple[str, ...],
    ids: str | None,
    output: Path | None,
    reading: Reading,
    force: bool,
    as_json: bool,
) -> None:
    """Find the nearest rows of a saved index to the queries in files.

    Several values for one label are alternatives. Conditions on different labels must all hold.

    \b
    Examples:
      jlsketch search docs.index queries.npy --top 5
      jlsketch search docs.index queries.parquet --where lang=fr -o found.parquet
    """
    if top is not None and radius is not None:
        raise ValueError("give --top or --radius, not both")
    results.require_known_format(output)
    index = jl.Index.load(folder)
    settings: dict[str, Any] = {"recall": recall, "where": _conditions(where)}
    table = read(sources, meeting_index(reading.keeping(ids), index, split="test"))

    def answers(block: Block) -> Any:
        block.require_finite()
        if radius is not None:
            return index.within(block.vectors, radius, **settings)
        return zip(*index.search(block.vectors, **settings, **options.given(top=top)), strict=True)

    with staged(output, inputs=table.paths, force=force) as drafts:
        blocks = with_progress(table.blocks((), _RESULT_WIDTH), table.known_rows)
        found, values = zip(*(each for block in blocks for each in answers(block)), strict=True)
        counts = [*map(len, found)]
        queries, names = (
            np.repeat(np.arange(len(counts)), counts),
            table.label(id_column(table, ids)),
        )
        columns = {
            "query": queries if names is None else names[queries],
            "rank": np.concatenate([np.arange(1, count + 1) for count in counts]),
            "id": np.concatenate(found),
            "product" if index.metric == "inner_product" else "distance": np.concatenate(values),
        }
        columns = results.with_labels(columns, index.labels(columns["id"]))
        if output:
            results.write(drafts[output], columns)
    results.report(columns, output, as_json)


def _conditions(where: tuple[str, ...]) -> dict[str, list[Any]]:
    """A value stands for its text, and for the number, truth value or date that it spells."""
    conditions: dict[str, list[Any]] = {}
    for each in where:
        name, is_split, text = each.partition("=")
        if not is_split:
            raise ValueError(f"--where needs LABEL=VALUE, not {each!r}")
        conditions.setdefault(name, []).append(text)
        for parse in (json.loads, datetime.date.fromisoformat, datetime.datetime.fromisoformat):
            with contextlib.suppress(ValueError):
                if not isinstance(value := parse(text), list | dict):
                    conditions[name].append(value)
    return conditions
