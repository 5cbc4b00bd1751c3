"""`jlsketch audit`."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import jlsketch as jl

from ...io import Reading
from .. import options
from ..choice import MapChoice
from ..display import facts, show, table
from ..inputs import checked, features_of
from ..outputs import staged
from ..statuses import INCONCLUSIVE, MISSED_TARGET

if TYPE_CHECKING:
    from ...evaluation.distortion import Audit
    from ...evaluation.tally import Group


@click.command("audit")
@options.sources
@options.map_choice
@click.option("--eps", type=float, help="Exit with status 1 if the worst distortion is above this.")
@click.option("--quantile", type=float, help="Hold this quantile to --eps, not the worst pair.")
@options.slices
@options.max_pairs
@options.report
@options.save_map
@options.reading
@options.force
@options.as_json
def command(
    sources: tuple[str, ...],
    choice: MapChoice,
    eps: float | None,
    quantile: float | None,
    slices: str | None,
    max_pairs: int | None,
    report: Path | None,
    save_map: Path | None,
    reading: Reading,
    force: bool,
    as_json: bool,
) -> int:
    """Measure how far a map moves the distances in a file.

    Distortion is |squared distance after / squared distance before - 1|. --save-map stores this
    audit with the map, as the baseline for monitor, unless --eps is missed or undecided. A sample
    cannot show that no pair is above --eps: the exit status is then 3.

    \b
    Examples:
      jlsketch audit in.npy --map map.json --report audit.html
      jlsketch audit in.npy --components 256 --eps 0.25 --quantile 0.99 --save-map audited.json
    """
    if eps is not None and not eps > 0:
        raise ValueError(f"--eps must be above 0, not {eps}")
    if quantile is not None and not 0 <= quantile <= 1:
        raise ValueError(f"--quantile must lie between 0 and 1, not {quantile}")
    X, artifact = choice.open(sources, reading.keeping(slices))
    with staged(report, save_map, inputs=[*X.paths, choice.path], force=force) as drafts:
        settings = options.given(eps=eps, quantile=quantile, max_pairs=max_pairs)
        audit = jl.audit(checked(X).vectors, artifact, slices=X.label(slices), **settings)
        status = audit.limit.status if audit.limit else "met"
        if report:
            audit.to_html(drafts[report])
        if save_map and status == "met":
            artifact.with_baseline(audit).save(drafts[save_map])
    measured = audit.quantile(1 if quantile is None else quantile)
    figure = "The worst distortion" if quantile is None else f"The {quantile:g} quantile"
    verdict = str(audit.limit or f"{figure} is {measured:.6g}")
    hint = ": raise --max-pairs, or give a --quantile" if status == "undecided" else ""
    target = {
        "features": features_of(artifact),
        "ok": status == "met",
        "eps": eps,
        "quantile": quantile,
        "measured": measured,
    }
    paragraphs = *_tables(audit, artifact), *audit.notes, f"{verdict}{hint}."
    show(as_json, audit.to_dict() | target, *paragraphs)
    return {"met": 0, "missed": MISSED_TARGET, "undecided": INCONCLUSIVE}[status]


def _tables(audit: "Audit", artifact: "jl.Artifact") -> list[str]:
    extremes = {"most stretched": audit.most_stretched[0], "most shrunk": audit.most_shrunk[0]}
    figures = {
        "map": artifact.map.spec,
        "features": features_of(artifact),
        "measured": audit.coverage,
        "duplicate pairs": audit.n_duplicates,
        "mean ratio": audit.mean_ratio,
        "RMS distortion": audit.rms_distortion,
        **{f"{q:g} quantile": value for q, value in audit.quantiles.items()},
        **{name: f"ratio {it.ratio:.4g}, rows {it.i} and {it.j}" for name, it in extremes.items()},
    }
    parts = {"nearest neighbours": audit.neighbours, "inner products": audit.inner_products}
    return [facts(figures), _groups(parts, ""), _groups(audit.by_slice, "slice")]


def _groups(groups: Mapping[Any, "Group"], heading: str) -> str:
    rows = [
        (str(key), it.n_pairs, it.rms_distortion, it.max_distortion) for key, it in groups.items()
    ]
    return table(rows, [heading, "pairs", "RMS", "worst"])
