"""`jlsketch audit`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

import jlsketch as jl

from ...io import Reading
from .. import options
from ..choice import MapChoice
from ..display import facts, show, table
from ..inputs import checked, features_of
from ..outputs import staged
from ..statuses import MISSED_TARGET

if TYPE_CHECKING:
    from ...evaluation.distortion import Audit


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
    audit with the map, as the baseline for monitor, unless --eps is missed.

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
        labels = X.label(slices)
        audit = jl.audit(
            checked(X).vectors, artifact, slices=labels, **options.given(max_pairs=max_pairs)
        )
        measured = audit.max_distortion if quantile is None else audit.quantile(quantile)
        ok = eps is None or measured <= eps
        if report:
            audit.to_html(drafts[report])
        if save_map and ok:
            artifact.with_baseline(audit).save(drafts[save_map])
    verdict = "The worst distortion" if quantile is None else f"The {quantile:g} quantile"
    verdict += f" is {measured:.6g}"
    verdict += "." if eps is None else f", {'within' if ok else 'above'} --eps {eps:g}."
    target = {
        "features": features_of(artifact),
        "ok": ok,
        "eps": eps,
        "quantile": quantile,
        "measured": measured,
    }
    show(as_json, audit.to_dict() | target, *_tables(audit, artifact), verdict)
    return 0 if ok else MISSED_TARGET


def _tables(audit: "Audit", artifact: "jl.Artifact") -> list[str]:
    worst = audit.worst_pairs[0]
    figures = {
        "map": artifact.map.spec,
        "features": features_of(artifact),
        "measured": audit.coverage,
        "duplicate pairs": audit.n_duplicates,
        "RMS distortion": audit.rms_distortion,
        **{f"{q:g} quantile": value for q, value in audit.quantiles.items()},
        "worst": f"{worst.distortion:.4g}, for rows {worst.i} and {worst.j}",
    }
    groups = [
        (str(label), group.n_pairs, group.rms_distortion, group.max_distortion)
        for label, group in audit.by_slice.items()
    ]
    return [facts(figures), table(groups, ["slice", "pairs", "RMS", "worst"])]
