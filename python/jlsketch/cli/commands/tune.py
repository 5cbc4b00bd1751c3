"""`jlsketch tune`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import jlsketch as jl

from ...io import Reading
from .. import options
from ..display import facts, show, table
from ..inputs import checked, read, read_queries
from ..outputs import staged
from ..statuses import MISSED_TARGET

if TYPE_CHECKING:
    from ...evaluation.tuning import Tuning


@click.command("tune")
@options.sources
@click.option("--queries", metavar="SOURCE", help="A file of real queries.")
@options.queries_column
@click.option("--holdout", type=options.COUNT, help="Or take this many rows of SOURCE as queries.")
@click.option("--recall", type=float, help="The least recall, such as 0.98.")
@click.option("--eps", type=float, help="The most distortion, for --quantile of the pairs.")
@click.option("--quantile", type=float, help="[default: 0.99]")
@click.option("--top", type=options.COUNT, help="Neighbours to find.  [default: 10]")
@click.option("--candidates", type=options.COUNT, help="Rows to rerank.  [default: 10 x top]")
@options.metric
@options.slices
@click.option("--slice-recall", type=float, help="The least recall in each slice.")
@click.option("--storage", type=float, help="The most bytes, as a share of the original's.")
@click.option("--latency", type=float, help="The most seconds for one query's 99th percentile.")
@click.option("--at-rows", type=options.COUNT, help="Extrapolate to a corpus of this size.")
@click.option("--confidence", type=float, help="That the targets are met.  [default: 0.95]")
@click.option(
    "--dtype",
    type=click.Choice(["float16", "float32", "float64"]),
    help="Of the projections.  [default: the narrowest that will do]",
)
@click.option("--family", "families", type=options.FAMILY, multiple=True, help="A family to try.")
@click.option(
    "--components", "-k", "dimensions", type=options.COUNT, multiple=True, help="A size to try."
)
@click.option("--seed", "seeds", type=int, multiple=True, help="A seed to try.  [default: 0, 1, 2]")
@options.report
@options.save_map
@options.reading
@options.force
@options.as_json
def command(
    sources: tuple[str, ...],
    queries: str | None,
    queries_column: str | None,
    holdout: int | None,
    slices: str | None,
    report: Path | None,
    save_map: Path | None,
    reading: Reading,
    force: bool,
    as_json: bool,
    **settings: Any,
) -> int:
    """Find the smallest map that meets a target for recall or distortion, and say what to use.

    If none does, the exit status is 1 and no map is saved; the report is still written.

    \b
    Examples:
      jlsketch tune corpus.npy --queries q.npy --recall 0.98 --report memo.html --save-map map.json
      jlsketch tune corpus.parquet --holdout 1000 --recall 0.95 --metric cosine -k 64 -k 128
      jlsketch tune corpus.npy --eps 0.3
    """
    if settings["recall"] is None and settings["eps"] is None:
        raise ValueError("give a target: --recall, --eps or both")
    if queries and holdout:
        raise ValueError("give --queries or --holdout, not both")
    corpus = read(sources, reading if queries else reading.keeping(slices))
    Q: Any = holdout
    inputs = corpus.paths
    if queries:
        like_corpus = reading.meeting(corpus.width, corpus.feature_names, corpus.first_index)
        found, labels = read_queries(queries, queries_column, like_corpus, slices)
        Q, inputs = found.vectors, inputs + found.paths
    else:
        labels = corpus.label(slices)
    with staged(report, save_map, inputs=inputs, force=force) as drafts:
        tuning = jl.tune(checked(corpus), Q, slices=labels, **options.given(**settings))
        best = tuning.best
        if report:
            tuning.to_html(drafts[report])
        if save_map and best:
            best.save(drafts[save_map])
    content = {"ok": bool(best), "map": best and best.map.spec}
    show(as_json, content | tuning.to_dict(), *_paragraphs(tuning))
    return 0 if best else MISSED_TARGET


def _paragraphs(tuning: "Tuning") -> list[str]:
    choice = tuning.choice
    assert choice.map is not None
    headers = ["tried", "storage", "recall", "lower bound", "distortion", "why it failed"]
    rows = [
        [
            trial.name,
            f"{trial.storage:.1%}",
            trial.recall and trial.recall.recall,
            trial.recall and trial.recall.lower_bound,
            trial.distortion,
            next(iter(trial.misses), ""),
        ]
        for trial in (*tuning.trials, *tuning.references)
    ]
    shown = [place for place, cell in enumerate(rows[0]) if cell is not None]
    cells = [["" if row[place] is None else row[place] for place in shown] for row in rows]
    figures = {
        "smallest map" if tuning.best else "nearest map": choice.map.spec,
        "stored as": tuning.search.dtype,
        "recall": choice.recall and str(choice.recall),
    }
    return [
        table(cells, [headers[place] for place in shown]),
        facts(figures),
        "" if tuning.best else f"No map meets the targets: {'; '.join(tuning.reasons)}.",
        *tuning.notes,
        tuning.recommendation,
    ]
