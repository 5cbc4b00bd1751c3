"""`jlsketch monitor`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import jlsketch as jl

from ...io import Reading
from .. import options
from ..display import facts, show, table
from ..inputs import checked, meeting, read, read_queries
from ..outputs import staged
from ..rows import meeting_index
from ..statuses import INCONCLUSIVE, MISSED_TARGET

if TYPE_CHECKING:
    from ...evaluation import Verdict

STATUSES = {"ok": 0, "alarm": MISSED_TARGET, "inconclusive": INCONCLUSIVE}


@click.command("monitor")
@options.sources
@click.option("--map", "path", type=options.INPUT, help="From tune or audit.")
@click.option("--index", "folder", type=click.Path(path_type=Path), help="Or a saved index.")
@click.option("--queries", metavar="SOURCE", help="Also check these queries' recall.")
@options.queries_column
@click.option("--corpus", metavar="SOURCE", help="The rows that the queries search.")
@click.option("--recall", type=float, help="The least recall.  [default: the map's target]")
@options.slices
@options.max_pairs
@options.report
@options.reading
@options.force
@options.as_json
def command(
    sources: tuple[str, ...],
    path: Path | None,
    folder: Path | None,
    queries: str | None,
    queries_column: str | None,
    corpus: str | None,
    slices: str | None,
    report: Path | None,
    reading: Reading,
    force: bool,
    as_json: bool,
    **settings: Any,
) -> int:
    """Check that new data is like the old, and that a map or an index still holds on it.

    The exit status is 1 for an alarm, and 3 if the evidence is inconclusive.

    \b
    Examples:
      jlsketch monitor new.npy --map map.json --report verdict.html
      jlsketch monitor new.npy --map map.json --queries q.npy --corpus corpus.npy --json
      jlsketch monitor new.parquet --index docs.index
    """
    if queries is None and (slices is not None or settings["recall"] is not None):
        raise ValueError("--slices and --recall need --queries")
    subject: Any
    if path and not folder:
        subject = _artifact(path, needs_target=bool(queries) and settings["recall"] is None)
        reading = meeting(reading, subject)
    elif folder and not path:
        subject = jl.Index.load(folder)
        reading = meeting_index(reading, subject)
    else:
        raise ValueError("give one of --map and --index")
    tables = [checked(read(sources, reading))]
    if corpus:
        tables.append(settings.setdefault("corpus", checked(read([corpus], reading))))
    if queries:
        found, settings["slices"] = read_queries(queries, queries_column, reading, slices)
        tables.append(settings.setdefault("queries", found))
    inputs = [path, *(each for source in tables for each in source.paths)]
    with staged(report, inputs=inputs, force=force) as drafts:
        given = {name: value for name, value in settings.items() if value is not None}
        verdict = jl.monitor(subject, tables[0], **given)
        if report:
            verdict.to_html(drafts[report])
    spec = subject.map and subject.map.spec
    about = facts({"map": spec, "measured": verdict.audit and verdict.audit.coverage})
    show(as_json, {"map": spec} | verdict.to_dict(), about, *_paragraphs(verdict))
    return STATUSES[verdict.status]


def _artifact(path: Path, needs_target: bool) -> "jl.Artifact":
    artifact = jl.Artifact.load(path)
    if artifact.baseline is None:
        raise ValueError(
            f"{path} has no baseline: add one with "
            "jlsketch audit DATA --map MAP --save-map NEW_MAP, or take a map from tune"
        )
    if needs_target and not (artifact.search and artifact.search.recall):
        raise ValueError(f"{path} has no recall target for the queries to meet: give --recall")
    return artifact


def _paragraphs(verdict: "Verdict") -> list[str]:
    checks = [
        (it.name, it.value, f"at {'least' if it.at_least else 'most'} {it.limit:.4g}", it.ok)
        for it in verdict.checks
    ]
    reasons = "".join(f"\n- {reason}" for reason in verdict.reasons)
    return [
        table(checks, ["check", "value", "limit", "ok"]),
        "All checks pass." if verdict.ok else f"{verdict.status.capitalize()}:{reasons}",
    ]
