"""Writes self-contained HTML pages from the templates."""

import base64
import datetime
import io
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from .._support.extras import require
from .._support.files import FilePath, write_atomically
from .._support.runtime import info
from ..maps import Projection
from ..planning import Plan, plan


def _proof(p: Projection, n_points: int) -> Plan:
    """What is proven for this very map."""
    shape = {"n_features": p.n_features, "n_components": p.n_components}
    params: dict[str, Any] = {**shape, **p.params}
    return plan(n_points=n_points, family=p.family, **params)


def _components_to_prove(p: Projection, n_points: int, eps: float) -> int | None:
    if not 0 < eps < 1:
        return None
    return plan(family=p.family, n_features=p.n_features, n_points=n_points, eps=eps).n_components


def chart(draw: Callable[[Any], object]) -> str:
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


def write(template: str, path: FilePath, **values: Any) -> None:
    jinja2 = require("jinja2", "report")
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(proof=_proof, components_to_prove=_components_to_prove)
    environment.globals.update(version=info()["version"], today=datetime.date.today())
    environment.filters.update(
        count=_formatted("{:,}".format),
        figure=_formatted("{:.3g}".format),
        percent=_formatted("{:.2%}".format),
        percent_down=_formatted(lambda bound: f"{np.floor(1e4 * bound) / 1e4:.2%}"),
        percent_up=_formatted(lambda bound: f"{np.ceil(1e4 * bound) / 1e4:.2%}"),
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
