"""Charts, for `.plot()` and for the reports."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from .._support.extras import require
from ..data import Array

if TYPE_CHECKING:
    from matplotlib.axes import Axes

BLUE, ORANGE, GREEN, PURPLE, GREY = "#2f6db5", "#d9822b", "#2e8b6b", "#8a5cb8", "#667085"


def new_axes() -> "Axes":
    return cast("Axes", require("matplotlib.pyplot", "report").subplots(layout="constrained")[1])


def histogram(ax: "Axes", edges: Array, counts: Array, extremes: tuple[float, float]) -> "Axes":
    ax.stairs(100 * counts / counts.sum(), edges, fill=True, color=BLUE)
    ax.axvline(1, color=GREY, linewidth=0.8)
    style: dict[str, Any] = {"transform": ax.get_xaxis_transform(), "linestyles": "dashed"}
    ax.vlines(
        [ratio for ratio in extremes if np.isfinite(ratio)],
        0,
        1,
        color=ORANGE,
        label="extreme pairs",
        **style,
    )
    ax.set(xlim=edges[[0, -1]], xlabel="squared distance after / before", ylabel="% of pairs")
    ax.legend(loc="upper right", framealpha=1)
    return ax


def recall(
    ax: "Axes", groups: Sequence[tuple[object, Mapping[str, float]]], top: int, kind: str
) -> "Axes":
    """Each group has a label, and the fields of its score."""
    places = np.arange(len(groups))
    for field, marker, colour, title in [
        ("before_rerank", "x", GREY, "before reranking"),
        ("lower_bound", "|", ORANGE, "lower bound"),
        ("recall", "o", BLUE, "after reranking"),
    ]:
        ax.plot([score[field] for _, score in groups], places, marker, color=colour, label=title)
    ax.set_yticks(places, [str(label) for label, _ in groups], parse_math=False)
    ax.set(xlabel=f"recall@{top}", ylabel=kind)
    ax.invert_yaxis()
    ax.legend()
    return ax


def by_dimension(
    ax: "Axes", points: Sequence[tuple[str, int, float]], target: float, title: str
) -> "Axes":
    """A dot for each (family, k, figure), and a line through each family's means."""
    for place, family in enumerate(dict.fromkeys(family for family, _, _ in points)):
        colour = GREY if family == "pca" else [BLUE, GREEN, PURPLE, "C3", "C5", "C6", "C9"][place]
        own = [(k, found) for name, k, found in points if name == family]
        sizes, figures = np.array(own).T
        means = [figures[sizes == k].mean() for k in np.unique(sizes)]
        ax.plot(sizes, figures, ".", color=colour)
        ax.plot(np.unique(sizes), means, color=colour, label=family)
    ax.axhline(target, color=ORANGE, linestyle="dashed", label="target")
    ax.set(xscale="log", xlabel="k", ylabel=title)
    ticks = sorted({k for _, k, _ in points})
    ax.set_xticks(ticks, [str(k) for k in ticks])
    ax.minorticks_off()
    ax.legend()
    return ax
