"""`jlsketch monitor`."""

from pathlib import Path

import click

import jlsketch as jl

from ...io import Reading
from .. import options
from ..display import facts, show, table
from ..inputs import checked, meeting, read, read_queries
from ..statuses import MISSED_TARGET


@click.command("monitor")
@options.sources
@click.option("--map", "path", type=options.INPUT, required=True, help="From tune or audit.")
@click.option("--queries", metavar="SOURCE", help="Also check these queries' recall in SOURCE.")
@options.queries_column
@click.option("--recall", type=float, help="The least recall.  [default: the map's target]")
@options.slices
@options.max_pairs
@options.reading
@options.as_json
def command(
    sources: tuple[str, ...],
    path: Path,
    queries: str | None,
    queries_column: str | None,
    recall: float | None,
    slices: str | None,
    max_pairs: int | None,
    reading: Reading,
    as_json: bool,
) -> int:
    """Check that a map still holds on new data.

    The exit status is 1 if a check fails.

    \b
    Examples:
      jlsketch monitor new.npy --map map.json
      jlsketch monitor new.npy --map map.json --queries q.npy --json
    """
    artifact = jl.Artifact.load(path)
    if artifact.baseline is None:
        raise ValueError(
            f"{path} has no baseline: add one with "
            "jlsketch audit DATA --map MAP --save-map NEW_MAP, or take a map from tune"
        )
    if queries is None and (slices is not None or recall is not None):
        raise ValueError("--slices and --recall need --queries")
    if queries and recall is None and not (artifact.search and artifact.search.recall):
        raise ValueError(f"{path} has no recall target for the queries to meet: give --recall")
    reading = meeting(reading, artifact)
    X = checked(read(sources, reading)).vectors
    Q, labels = None, None
    if queries:
        found, labels = read_queries(queries, queries_column, reading, slices)
        Q = found.vectors
    verdict = jl.monitor(
        artifact, X, Q, slices=labels, recall=recall, **options.given(max_pairs=max_pairs)
    )
    checks = [
        (
            each.name,
            each.value,
            f"at {'least' if each.at_least else 'most'} {each.limit:.4g}",
            each.ok,
        )
        for each in verdict.checks
    ]
    show(
        as_json,
        {"map": artifact.map.spec} | verdict.to_dict(),
        facts({"map": artifact.map.spec, "measured": verdict.audit.coverage}),
        table(checks, ["check", "value", "limit", "ok"]),
        "The map holds." if verdict.ok else f"Alarm: {'; '.join(verdict.reasons)}.",
    )
    return 0 if verdict.ok else MISSED_TARGET
