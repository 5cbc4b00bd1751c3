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
@click.option("--recall", type=float, required=True, help="The least recall, such as 0.98.")
@click.option("--top", type=options.COUNT, help="Neighbours to find.  [default: 10]")
@click.option("--candidates", type=options.COUNT, help="Rows to rerank.  [default: 10 x top]")
@click.option("--metric", type=click.Choice(["euclidean", "cosine"]), help="[default: euclidean]")
@options.slices
@click.option("--slice-recall", type=float, help="The least recall in each slice.")
@click.option("--storage", type=float, help="The most bytes, as a share of the original's.")
@click.option("--latency", type=float, help="The most seconds for one query's 99th percentile.")
@click.option("--confidence", type=float, help="That recall is met.  [default: 0.95]")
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
    """Find the smallest map that meets a recall target.

    If none does, the exit status is 1 and no map is saved; the report is still written.

    \b
    Examples:
      jlsketch tune corpus.npy --queries q.npy --recall 0.98 --report memo.html --save-map map.json
      jlsketch tune corpus.parquet --holdout 1000 --recall 0.95 --metric cosine -k 64 -k 128
    """
    if (queries is None) == (holdout is None):
        raise ValueError("give one of --queries and --holdout")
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
    trials = [
        (t.name, t.recall.recall, t.recall.lower_bound, f"{t.storage:.1%}", not t.misses)
        for t in tuning.trials
        if t.map and t.map.seed == choice.map.seed
    ]
    found = f"{choice.recall.recall:.4f}, with a lower bound of {choice.recall.lower_bound:.4f}"
    return [
        table(trials, ["map", "recall", "lower bound", "storage", "meets targets"]),
        facts({"map" if tuning.best else "nearest map": choice.map.spec, "recall": found}),
        "" if tuning.best else f"No map meets the targets: {'; '.join(tuning.reasons)}.",
        *tuning.notes,
    ]
