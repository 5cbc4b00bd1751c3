"""The self-contained HTML pages of `audit` and `tune`."""

import base64
import dataclasses
import functools
import io
import itertools
import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from .._extras import require
from .._files import FilePath, write_atomically
from ..maps import Projection
from ..planning import Plan, plan
from . import plots
from .limits import check

if TYPE_CHECKING:
    from .distortion import Audit
    from .tuning import Tuning

MONITORED_ROWS = 1000


def write_audit(audit: "Audit", path: FilePath) -> None:
    histogram = _chart(functools.partial(plots.histogram, audit))
    _write("audit.html", path, audit=audit, histogram=histogram)


def write_tuning(tuning: "Tuning", path: FilePath) -> None:
    sizes = sorted({trial.n_components for trial in tuning.trials})
    families = list(dict.fromkeys(trial.family for trial in tuning.trials))
    choice, baseline = tuning.choice, tuning.audit.baseline
    assert choice.map is not None
    # All histograms share an axis, so that the slider shows them narrowing.
    widest = max(trial.audit.quantiles[0.99] for trial in tuning.trials if trial.audit)
    reach = min(max(1.5 * widest, 1e-3), 1.5)
    panels = []
    for key in itertools.product(families, sizes):
        trials = [trial for trial in tuning.trials if (trial.family, trial.n_components) == key]
        shown = next(trial for trial in trials if trial.map and trial.map.seed == choice.map.seed)
        assert shown.audit is not None
        chart = _chart(functools.partial(plots.histogram, shown.audit, reach=reach))
        panels.append({"trials": trials, "shown": shown, "chart": chart})
    batch = dataclasses.replace(baseline, n_points=MONITORED_ROWS)
    _write(
        "tuning.html",
        path,
        tuning=tuning,
        sizes=sizes,
        families=families,
        panels=panels,
        curve=_chart(functools.partial(plots.recall_by_dimension, tuning)),
        limits=check(choice.map, baseline, batch),
        monitored_rows=MONITORED_ROWS,
    )


def _proof(p: Projection, n_points: int) -> Plan:
    """What is proven for this very map."""
    shape = {"n_features": p.n_features, "n_components": p.n_components}
    params: dict[str, Any] = {**shape, **p.params}
    return plan(n_points=n_points, family=p.family, **params)


def _components_to_prove(audit: "Audit") -> int | None:
    if audit.map is None or not 0 < audit.max_distortion < 1:
        return None
    goal: dict[str, Any] = {"n_points": audit.n_rows, "eps": audit.max_distortion}
    return plan(family=audit.map.family, n_features=audit.n_features, **goal).n_components


def _chart(draw: Callable[[Any], object]) -> str:
    """A data URL. The figure bypasses pyplot, so the caller's backend and figures are untouched."""
    figure = require("matplotlib.figure", "report").Figure(figsize=(8.6, 3))
    figure.subplots_adjust(left=0.08, right=0.98, bottom=0.16, top=0.97)
    ax = figure.subplots()
    ax.spines[["top", "right"]].set_visible(False)
    draw(ax)
    svg = io.BytesIO()
    with require("matplotlib", "report").rc_context({"svg.fonttype": "none"}):
        figure.savefig(svg, format="svg", metadata=dict.fromkeys(["Date", "Creator"]))
    return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()


def _write(template: str, path: FilePath, **values: Any) -> None:
    jinja2 = require("jinja2", "report")
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(proof=_proof, components_to_prove=_components_to_prove)
    environment.filters.update(
        count=_formatted("{:,}".format),
        figure=_formatted("{:.3g}".format),
        percent=_formatted("{:.2%}".format),
        percent_down=_formatted(lambda bound: f"{math.floor(1e4 * bound) / 1e4:.2%}"),
        percent_up=_formatted(lambda bound: f"{math.ceil(1e4 * bound) / 1e4:.2%}"),
        duration=_formatted(lambda s: _in_units(1e6 * s, ["µs", "ms", "s"])),
        size=_formatted(lambda size: _in_units(size, ["B", "kB", "MB", "GB", "TB"])),
    )
    write_atomically(path, environment.get_template(template).render(values))


def _formatted(text: Callable[[Any], str]) -> Callable[[Any], str]:
    return lambda value: "\N{EN DASH}" if value is None or math.isnan(value) else text(value)


def _in_units(value: float, units: list[str]) -> str:
    if value >= 999.5 and len(units) > 1:
        return _in_units(value / 1000, units[1:])
    return f"{value:.3g} {units[0]}"
