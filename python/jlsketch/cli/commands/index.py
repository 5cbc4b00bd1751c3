"""`jlsketch index`."""

from pathlib import Path
from typing import Any

import click

import jlsketch as jl

from ...io import Reading
from .. import options
from ..display import facts, show
from ..inputs import checked, meeting, read
from ..rows import id_column, labels_of, meeting_index

only_labels = click.option(
    "--label", "kept", metavar="COLUMN", multiple=True, help="Keep only these labels."
)


@click.group("index")
def command() -> None:
    """Build and update a saved index.

    \b
    Examples:
      jlsketch index build docs.parquet -o docs.index --metric cosine
      jlsketch index add docs.index more.parquet
      jlsketch index remove docs.index 17 42
    """


@command.command()
@options.sources
@click.option(
    "--output",
    "-o",
    "folder",
    type=click.Path(file_okay=False, path_type=Path),
    required=True,
    help="The folder to write.",
)
@options.ids
@only_labels
@options.metric
@options.recall
@click.option("--bits", type=options.COUNT, help="For each feature.  [default: 1]")
@click.option("--components", "-k", "n_components", type=options.COUNT, help="Keep only this many.")
@click.option("--seed", type=click.IntRange(0, 2**64 - 1), help="[default: 0]")
@click.option("--rerank/--no-rerank", default=True, help="Whether to keep the vectors themselves.")
@click.option("--map", "path", type=options.INPUT, help="Scan this map's projections, not codes.")
@click.option("--link", is_flag=True, help="Name the source's file, and do not copy its vectors.")
@options.reading
@click.option("--force", is_flag=True, help="Replace an index that the folder holds.")
@options.as_json
def build(
    sources: tuple[str, ...],
    folder: Path,
    ids: str | None,
    kept: tuple[str, ...],
    path: Path | None,
    link: bool,
    reading: Reading,
    force: bool,
    as_json: bool,
    **settings: Any,
) -> None:
    """Index the rows of files, with their ids and labels."""
    if (folder / "index.json").exists() and not force:
        raise ValueError(f"{folder} holds an index: --force replaces it")
    artifact = jl.Artifact.load(path) if path else None
    reading = reading.keeping(ids, *kept)
    table = checked(read(sources, meeting(reading, artifact) if artifact else reading))
    ids = id_column(table, ids)
    labels = labels_of(table, kept, ids)
    index = jl.Index(
        table, artifact, ids=table.label(ids), labels=labels, **options.given(**settings)
    )
    index.save(folder, "link" if link else "copy", replace=force)
    _report(index, folder, as_json, added=len(index))


@command.command()
@options.folder
@options.sources
@options.ids
@only_labels
@options.reading
@options.as_json
def add(
    folder: Path,
    sources: tuple[str, ...],
    ids: str | None,
    kept: tuple[str, ...],
    reading: Reading,
    as_json: bool,
) -> None:
    """Add the rows of files. A row replaces any that has its id."""
    index = jl.Index.load(folder)
    table = checked(read(sources, meeting_index(reading.keeping(ids, *kept), index)))
    before, settings = len(index), index.settings()
    ids = ids if settings["ids"] == "row numbers" else id_column(table, ids)
    own = table.label(ids)
    if own is not None and settings["ids"] == "strings" and own.dtype.kind in "iu":
        own = own.astype(str)  # text whose ids all happen to be integers is read as those
    index.add(table, own, labels_of(table, kept, ids))
    index.save(folder, originals="link")  # which leaves a linked file as it is
    _report(
        index, folder, as_json, added=len(index) - before, replaced=before + len(table) - len(index)
    )


@command.command()
@options.folder
@click.argument("ids", nargs=-1)
@click.option("--from", "file", type=click.File(encoding="utf-8-sig"), help="An id on each line.")
@options.as_json
def remove(folder: Path, ids: tuple[str, ...], file: Any, as_json: bool) -> None:
    """Remove rows. If any id is unknown, none is removed."""
    index = jl.Index.load(folder)
    given: list[Any] = [*ids, *filter(None, map(str.strip, file or ()))]
    if not given:
        raise ValueError("give the ids to remove, or --from")
    if index.settings()["ids"] != "strings":
        given = [click.INT.convert(each, None, None) for each in given]
    index.remove(distinct := list(dict.fromkeys(given)))
    index.save(folder, originals="link")
    _report(index, folder, as_json, removed=len(distinct))


@command.command()
@options.folder
@options.as_json
def verify(folder: Path, as_json: bool) -> None:
    """Check every byte of an index, and of a file that it links to."""
    index = jl.Index.load(folder)
    index.verify()
    _report(index, folder, as_json, verified=len(index))


def _report(index: "jl.Index", folder: Path, as_json: bool, **counts: int) -> None:
    content = {"index": str(folder), **counts, "n_rows": len(index)}
    show(as_json, content, facts(content))
