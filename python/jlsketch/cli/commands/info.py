"""`jlsketch info`."""

from pathlib import Path
from typing import Any

import click

import jlsketch as jl

from ..._support.checks import some
from ...io import Reading
from .. import options
from ..display import facts, show, with_progress
from ..inputs import read

LONGEST_MAP_LINE = 2**26


@click.command("info")
@click.argument("sources", metavar="[SOURCE]...", nargs=-1)
@options.reading
@options.as_json
def command(sources: tuple[str, ...], reading: Reading, as_json: bool) -> None:
    """Describe this installation, a map, a saved index, or files of vectors.

    \b
    Examples:
      jlsketch info
      jlsketch info map.json
      jlsketch info table.csv --json
    """
    content: dict[str, Any]
    if not sources:
        content = dict(jl.info())
    elif len(sources) == 1 and Path(sources[0], "index.json").is_file():
        content = jl.Index.load(sources[0]).settings()
    elif len(sources) == 1 and _is_map(Path(sources[0]), reading):
        content = jl.Artifact.load(sources[0]).settings()
    else:
        table = read(sources, reading)
        n_rows = table.known_rows or sum(
            block.vectors.shape[0] for block in with_progress(table.blocks(()), None)
        )
        content = {
            "n_rows": n_rows,
            "n_features": table.width,
            "sparse": table.sparse,
            "feature_names": table.feature_names and list(table.feature_names),
            "labels": list(table.label_names),
            "map": table.spec,
        }
    show(as_json, content, facts(_flat(content)))


def _is_map(path: Path, reading: Reading) -> bool:
    """Spark and Ray call their JSON Lines .json too, but give each line a whole object."""
    if path.suffix.lower() != ".json" or reading.format or not path.is_file():
        return False
    with path.open("rb") as file:
        line = file.readline(LONGEST_MAP_LINE).strip()
    return b'"jlsketch-' in line or not line.endswith((b"}", b"]"))


def _flat(content: dict[str, Any]) -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, value in content.items():
        if isinstance(value, dict):
            flat |= _flat({f"{name}.{key}": item for key, item in value.items()})
        else:
            flat[name] = (some(value) or None) if isinstance(value, list) else value
    return flat
