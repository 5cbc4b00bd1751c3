"""`jlsketch info`."""

from pathlib import Path
from typing import Any

import click

import jlsketch as jl

from ..._support.checks import some
from ...io.readers import Reading
from .. import options
from ..display import facts, show
from ..inputs import read


@click.command("info")
@click.argument("file", type=options.INPUT, required=False)
@options.reading
@options.as_json
def command(file: Path | None, reading: Reading, as_json: bool) -> None:
    """Describe this installation, a map, or a file of vectors.

    \b
    Examples:
      jlsketch info
      jlsketch info map.json
      jlsketch info table.csv --json
    """
    content: dict[str, Any]
    if file is None:
        content = dict(jl.info())
    elif file.suffix.lower() == ".json":
        content = jl.Artifact.load(file).settings()
    else:
        vectors = read(file, reading)
        content = {
            "n_rows": vectors.n_rows,
            "n_features": vectors.width,
            "sparse": vectors.sparse,
            "feature_names": vectors.names and list(vectors.names),
            "labels": vectors.label_names,
            "map": vectors.spec,
        }
    show(as_json, content, facts(_flat(content)))


def _flat(content: dict[str, Any]) -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, value in content.items():
        if isinstance(value, dict):
            flat |= {f"{name}.{key}": item for key, item in value.items()}
        else:
            flat[name] = (some(value) or None) if isinstance(value, list) else value
    return flat
