"""The results of `search` and `pairs`: printed, or written to a file."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .._support.extras import require
from ..data import as_list
from .display import facts, show, table

_PRINTED = 200


def require_known_format(output: Path | None) -> None:
    if output and output.suffix.lower() not in (".parquet", ".pq", ".jsonl"):
        raise ValueError(f"{output}: the output's name must end in .parquet or .jsonl")


def write(path: Path, columns: Mapping[str, Any]) -> None:
    if path.suffix.lower() == ".jsonl":
        with path.open("w", encoding="utf-8") as file:
            file.writelines(json.dumps(row, default=str) + "\n" for row in _records(columns))
        return
    pa, arrays = require("pyarrow", "cli"), {}
    for name, values in columns.items():
        try:
            arrays[name] = pa.array(values)
        except pa.ArrowException:  # a label that holds both text and numbers
            arrays[name] = pa.array([None if each is None else str(each) for each in values])
    require("pyarrow.parquet", "cli").write_table(pa.table(arrays), path)


def report(columns: Mapping[str, Any], output: Path | None, as_json: bool) -> None:
    count = len(next(iter(columns.values())))
    if output:
        show(
            as_json,
            {"output": str(output), "n_results": count},
            facts({"wrote": f"{output}: {count:,} results"}),
        )
    elif as_json:
        show(True, json.loads(json.dumps({"results": _records(columns)}, default=str)))
    else:
        first = _records({name: values[:_PRINTED] for name, values in columns.items()})
        # Ids are not quantities, so get no thousands separators.
        cells = [[v if isinstance(v, float) else str(v) for v in row.values()] for row in first]
        more = f"These are the first {_PRINTED} of {count:,}: -o or --json gives all."
        show(
            False,
            {},
            table(cells, [*map(_heading, columns)]) or "Nothing was found.",
            more if count > _PRINTED else "",
        )


def _heading(name: str) -> str:
    return name if name.isprintable() else repr(name)


def _records(columns: Mapping[str, Any]) -> list[dict[str, Any]]:
    rows = zip(*map(as_list, columns.values()), strict=True)
    return [dict(zip(columns, row, strict=True)) for row in rows]


def with_labels(columns: dict[str, Any], labels: Mapping[str, Any]) -> dict[str, Any]:
    """A label that is named as one of the results' own columns gets another name."""
    for name, values in labels.items():
        while name in columns:
            name += "_label"
        columns[name] = values
    return columns
