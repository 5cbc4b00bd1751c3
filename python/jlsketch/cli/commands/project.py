"""`jlsketch project`."""

from collections.abc import Iterator
from pathlib import Path

import click

import jlsketch as jl

from ...io.readers import Reading
from ...io.readers.vectors import Block, Vectors
from ...io.writers import writer_for
from .. import options
from ..choice import MapChoice
from ..display import facts, note, progress_bar, show
from ..outputs import require_space, staged


@click.command("project")
@click.argument("source", type=options.INPUT)
@click.argument("output", type=options.OUTPUT)
@options.map_choice
@options.save_map
@options.reading
@options.force
@options.as_json
def command(
    source: Path,
    output: Path,
    choice: MapChoice,
    save_map: Path | None,
    reading: Reading,
    force: bool,
    as_json: bool,
) -> None:
    """Project the rows of a file.

    SOURCE is .npy, .npz, .fvecs, .bvecs, Parquet, CSV, TSV, svmlight or Matrix Market.
    OUTPUT is .npy, .fvecs or .parquet; Parquet also keeps ids and labels.

    \b
    Examples:
      jlsketch project in.npy out.npy --components 512 --seed 7 --save-map map.json
      jlsketch project more.parquet out.parquet --map map.json --column embedding
    """
    write = writer_for(output)
    with staged(output, save_map, inputs=[source, choice.path], force=force) as drafts:
        vectors, artifact = choice.open(source, reading)
        p = artifact.map
        require_space(drafts[output], 4 * vectors.n_rows * p.n_components)
        if p.n_components > p.n_features:
            note(f"{p.n_components:,} components are more than the {p.n_features:,} features")
        if save_map:
            artifact.save(drafts[save_map])
        note(*write(drafts[output], _projected(vectors, artifact), vectors, p))
    shape = f"{vectors.n_rows:,} x {p.n_components:,}, from {p.n_features:,} features"
    show(
        as_json,
        {
            "map": p.spec,
            "output": str(output),
            "n_rows": vectors.n_rows,
            "n_features": p.n_features,
            "n_components": p.n_components,
        },
        facts({"map": p.spec, "wrote": f"{output}: {shape}", "saved map": save_map}),
    )


def _projected(vectors: Vectors, artifact: "jl.Artifact") -> Iterator[Block]:
    with progress_bar(vectors.n_rows) as bar:
        for block in vectors.blocks(artifact.map.n_components):
            with vectors.numbered_from(block.start):
                values = artifact.transform(block.values)
            yield block._replace(values=values)
            bar.update(len(values))
