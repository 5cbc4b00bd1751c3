"""`jlsketch project`."""

import contextlib
import dataclasses
from collections.abc import Iterator
from pathlib import Path

import click
import numpy as np

import jlsketch as jl

from ..._support.checks import some
from ...data.types import float_type
from ...io import Block, Reading, Table, open_table
from ...io.writers import Writer, writer_for
from ...io.writers.rounding import rounded
from .. import options
from ..choice import MapChoice
from ..display import facts, note, show, with_progress
from ..inputs import features_of
from ..outputs import require_space, staged


@click.command("project")
@options.sources
@click.option("--output", "-o", type=options.OUTPUT, help="The file to write.")
@click.option(
    "--dtype",
    type=click.Choice(["float16", "float32", "float64"]),
    help="Of the output.  [default: a tuned map's, else the input's]",
)
@options.map_choice
@options.save_map
@options.reading
@options.force
@options.as_json
def command(
    sources: tuple[str, ...],
    output: Path | None,
    dtype: str | None,
    choice: MapChoice,
    save_map: Path | None,
    reading: Reading,
    force: bool,
    as_json: bool,
) -> None:
    """Project the rows of files.

    A SOURCE is a file of vectors, a folder of shards or a glob. The output is .npy, .fvecs or
    .parquet; Parquet also keeps ids and labels. After one source, -o may be left out.

    \b
    Examples:
      jlsketch project in.npy out.npy --components 512 --seed 7 --save-map map.json
      jlsketch project shards/*.parquet -o out.parquet --map map.json --column embedding
    """
    is_named = output is not None
    if output is None:
        if len(sources) != 2:
            raise ValueError("name the output with -o")
        output, sources = Path(sources[1]), sources[:1]
    writer = writer_for(output)
    table, artifact = choice.open(sources, reading)
    p, dtype = artifact.map, _output_type(writer, dtype, artifact, table)
    with staged(output, save_map, inputs=[*table.paths, choice.path], force=force) as drafts:
        if not is_named and _may_be_a_shard(output, table, reading):
            raise ValueError(
                f"{output} has vectors as wide as the input's, so may be an input too: "
                "name the output with -o"
            )
        row_bytes = np.dtype(dtype).itemsize * p.n_components
        require_space(drafts[output], (table.known_rows or 1) * row_bytes)
        if p.n_components > p.n_features:
            note(f"{p.n_components:,} components are more than the {p.n_features:,} features")
        if table.label_names and not writer.holds_labels:
            note(f"rows stay in order, but only Parquet output holds {some(table.label_names)}")
        if save_map:
            artifact.save(drafts[save_map])
        blocks = table.blocks(None if writer.holds_labels else (), p.n_components)
        projected = _projected(with_progress(blocks, table.known_rows), artifact, dtype)
        n_rows = writer.write(drafts[output], projected, table.column, p.spec)
    shape = f"{n_rows:,} x {p.n_components:,} {dtype}, from {p.n_features:,} features"
    head = {"map": p.spec, "features": features_of(artifact)}
    sizes = {"n_rows": n_rows, "n_features": p.n_features, "n_components": p.n_components}
    show(
        as_json,
        head | {"output": str(output), **sizes, "dtype": dtype},
        facts(head | {"wrote": f"{output}: {shape}", "saved map": save_map}),
    )


def _output_type(writer: Writer, asked: str | None, artifact: "jl.Artifact", table: Table) -> str:
    if writer.only_type and asked not in (None, writer.only_type):
        raise ValueError(f"this output holds only {writer.only_type}, not {asked}")
    tuned = artifact.search.dtype if artifact.search else None
    return writer.only_type or asked or tuned or float_type(table.dtype).name


def _may_be_a_shard(output: Path, table: Table, reading: Reading) -> bool:
    """A glob that matches two files looks like a source and an output."""
    if not output.exists():
        return False
    like_input = dataclasses.replace(reading, labels=None, **table.alike)
    for each in (like_input, Reading()):
        with contextlib.suppress(ValueError):
            return open_table(output, each).width == table.width
    return False


def _projected(blocks: Iterator[Block], artifact: "jl.Artifact", dtype: str) -> Iterator[Block]:
    for block in blocks:
        with block.blamed():
            block = block._replace(vectors=artifact.transform(block.vectors))
        yield block._replace(vectors=rounded(block, dtype))
