"""`jlsketch pairs`."""

from pathlib import Path
from typing import Any

import click
import numpy as np

import jlsketch as jl

from ...io import Reading
from .. import options, results
from ..inputs import checked, read
from ..outputs import staged
from ..rows import id_column, labels_of


@click.command("pairs")
@options.sources
@click.option("--radius", type=float, required=True, help="For cosine, 0.1 is a cosine of 0.9.")
@options.metric
@options.recall
@click.option("--max-pairs", type=options.COUNT, help="Refuse more pairs than this.")
@options.ids
@options.results
@options.reading
@options.force
@options.as_json
def command(
    sources: tuple[str, ...],
    ids: str | None,
    output: Path | None,
    reading: Reading,
    force: bool,
    as_json: bool,
    **settings: Any,
) -> None:
    """Find the pairs of rows that lie near each other, such as near-duplicates.

    \b
    Examples:
      jlsketch pairs docs.parquet --metric cosine --radius 0.05 -o duplicates.parquet
    """
    results.require_known_format(output)
    table = read(sources, reading.keeping(ids))
    with staged(output, inputs=table.paths, force=force) as drafts:
        i, j, values = jl.pairs(checked(table), **options.given(**settings))
        names = table.label(ids := id_column(table, ids))
        columns = {
            "first": i if names is None else names[i],
            "second": j if names is None else names[j],
            "product" if settings["metric"] == "inner_product" else "distance": values,
        }
        for name, labels in labels_of(table, (), ids).items():
            labels = np.array(labels, object) if isinstance(labels, list) else labels
            results.with_labels(columns, {f"first_{name}": labels[i], f"second_{name}": labels[j]})
        if output:
            results.write(drafts[output], columns)
    results.report(columns, output, as_json)
