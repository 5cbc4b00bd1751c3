"""The options that several commands share."""

import dataclasses
import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias

import click

from .._support.extras import require
from ..io import Reading
from ..io.formats import FORMATS
from ..maps import FAMILIES
from .choice import MapChoice

Command: TypeAlias = Callable[..., Any]
Decorator: TypeAlias = Callable[[Command], Command]

INPUT = click.Path(exists=True, dir_okay=False, path_type=Path)
OUTPUT = click.Path(dir_okay=False, readable=False, path_type=Path)
COUNT = click.IntRange(min=1)
FAMILY = click.Choice(list(FAMILIES), case_sensitive=False)


def together(*decorators: Decorator) -> Decorator:
    return lambda command: functools.reduce(lambda f, add: add(f), reversed(decorators), command)


def _bundle(name: str, kind: Any, *options: Decorator) -> Decorator:
    """Options that reach the command as one argument, a dataclass of this `kind`."""

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def bundled(**given: Any) -> Any:
            own = [field.name for field in dataclasses.fields(kind) if field.name in given]
            bundle = kind(**{field: given.pop(field) for field in own})
            return command(**given, **{name: bundle})

        return together(*options)(bundled)

    return decorate


def _fraction(text: str) -> Any:
    from fractions import Fraction  # late, to keep other commands short

    try:
        return Fraction(text) if "/" in text else Fraction(str(float(text)))
    except ZeroDivisionError:
        raise ValueError(f"{text} divides by zero") from None


def _check_report(context: click.Context, option: click.Parameter, path: Any) -> Any:
    if path is not None:  # now, not after minutes of measuring
        require("jinja2", "cli")
        require("matplotlib", "cli")
    return path


sources = click.argument("sources", metavar="SOURCE...", nargs=-1, required=True)
queries_column = click.option(
    "--queries-column", metavar="NAME", help="The queries' column or array, if not --column."
)
folder = click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
ids = click.option(
    "--ids", metavar="COLUMN", help="The rows' ids.  [default: id or word, if there]"
)
metric = click.option(
    "--metric",
    type=click.Choice(["euclidean", "cosine", "inner_product"]),
    help="[default: euclidean]",
)
recall = click.option("--recall", type=float, help="The least recall.  [default: 0.99]")
results = click.option(
    "--output", "-o", type=OUTPUT, help="Write the results to .parquet or .jsonl."
)
as_json = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
force = click.option("--force", is_flag=True, help="Replace output files that exist.")
save_map = click.option("--save-map", type=OUTPUT, help="Write the map to this JSON file.")
report = click.option("--report", type=OUTPUT, callback=_check_report, help="Write an HTML report.")
slices = click.option("--slices", metavar="COLUMN", help="Also measure each group of this label.")
max_pairs = click.option("--max-pairs", type=COUNT, help="Above this many pairs, take a sample.")

family_parameters = together(
    click.option("--nonzeros", type=COUNT, help="Non-zeros in each column of sparsejl."),
    click.option("--density", type=_fraction, metavar="SHARE", help="Of achlioptas or fjlt."),
    click.option("--rounds", type=COUNT, help="Rounds of mixing in srht."),
    click.option("--block-size", type=COUNT, help="Features that srht mixes together."),
)

map_choice = _bundle(
    "choice",
    MapChoice,
    click.option("--map", "path", type=INPUT, help="Use this saved map."),
    click.option("--components", "-k", type=COUNT, help="Or make a map with this many outputs."),
    click.option("--family", type=FAMILY, help="[default: srht; sparsejl for sparse input]"),
    click.option("--seed", type=click.IntRange(0, 2**64 - 1), help="[default: 0]"),
    family_parameters,
)

reading = _bundle(
    "reading",
    Reading,
    click.option(
        "--format",
        type=click.Choice(list(FORMATS), case_sensitive=False),
        help="The input's format, where its extension does not say.",
    ),
    click.option(
        "--column",
        metavar="NAME",
        multiple=True,
        help="Project only this column, or this array. May be repeated.",
    ),
    click.option("--keep", metavar="NAME", multiple=True, help="A column that is an id or label."),
    click.option("--feature", metavar="NAME", multiple=True, help="A column that is no id."),
    click.option("--labels", type=INPUT, help="A second file, with labels for each row."),
    click.option("--header/--no-header", default=None, help="Whether a CSV names its columns."),
    click.option(
        "--delimiter", metavar="CHAR", help="What separates a CSV's cells; \\t for a tab."
    ),
    click.option("--skip-rows", type=click.IntRange(0), help="The lines above a CSV's table."),
    click.option("--skip-empty-rows", is_flag=True, help="Drop a CSV's rows of empty cells."),
    click.option(
        "--quotes/--no-quotes", default=None, help="Whether quotes enclose a CSV's cells."
    ),
    click.option("--decimal", type=click.Choice([".", ","]), help="A CSV's decimal mark."),
    click.option("--first-index", type=click.IntRange(0, 1), help="Where svmlight indices start."),
    click.option("--width", type=COUNT, help="The number of features. svmlight is widened to it."),
)


def given(**options: Any) -> dict[str, Any]:
    """Those that were set, so that the others keep the Python API's defaults."""
    return {name: value for name, value in options.items() if value not in (None, ())}
