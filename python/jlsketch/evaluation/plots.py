"""Charts, for `.plot()` and for the reports."""

from typing import TYPE_CHECKING, Any, cast

import numpy as np

from .._extras import require

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from .distortion import Audit
    from .neighbours import Recall
    from .tuning import Tuning

BLUE, ORANGE, GREEN, PURPLE, GREY = "#2f6db5", "#d9822b", "#2e8b6b", "#8a5cb8", "#667085"
SLICES_DRAWN = 30


def new_axes() -> "Axes":
    return cast("Axes", require("matplotlib.pyplot", "report").subplots(layout="constrained")[1])


def histogram(audit: "Audit", ax: "Axes", reach: float | None = None) -> "Axes":
    """Ratios within `reach` of 1. Any beyond it are counted in the outermost bins."""
    reach = reach or max(1.05 * audit.max_distortion, 1e-3)
    edges = np.linspace(max(0, 1 - reach), 1 + reach, 121)
    counts, _ = audit.histogram([-np.inf, *edges[1:-1], np.inf])
    ax.stairs(100 * counts / audit.n_pairs, edges, fill=True, color=BLUE)
    ax.axvline(1, color=GREY, linewidth=0.8)
    extremes = [audit.min_ratio, audit.max_ratio]
    style: dict[str, Any] = {"transform": ax.get_xaxis_transform(), "linestyles": "dashed"}
    ax.vlines(extremes, 0, 1, color=ORANGE, label="extreme pairs", **style)
    ax.set(xlim=edges[[0, -1]], xlabel="squared distance after / before", ylabel="% of pairs")
    ax.legend(loc="upper right", framealpha=1)
    return ax


def recall(found: "Recall", ax: "Axes") -> "Axes":
    weakest = sorted(found.by_slice.items(), key=lambda item: item[1].lower_bound)[:SLICES_DRAWN]
    groups = [("all queries", found), *(weakest or found.by_margin.items())]
    places = np.arange(len(groups))
    for field, marker, colour, title in [
        ("before_rerank", "x", GREY, "before reranking"),
        ("lower_bound", "|", ORANGE, "lower bound"),
        ("recall", "o", BLUE, "after reranking"),
    ]:
        ax.plot([getattr(s, field) for _, s in groups], places, marker, color=colour, label=title)
    ax.set_yticks(places, [str(label) for label, _ in groups], parse_math=False)
    ax.set(xlabel=f"recall@{found.top}", ylabel="slice" if weakest else "margin")
    ax.invert_yaxis()
    ax.legend()
    return ax


def recall_by_dimension(tuning: "Tuning", ax: "Axes") -> "Axes":
    """A dot for each seed, and a line through each family's mean."""
    trials = [*tuning.trials, *tuning.references[1:]]
    for place, family in enumerate(dict.fromkeys(trial.family for trial in trials)):
        colour = GREY if family == "pca" else [BLUE, GREEN, PURPLE, "C3", "C5", "C6", "C9"][place]
        own = [(t.n_components, t.recall.recall) for t in trials if t.family == family]
        sizes, recalls = np.array(own).T
        means = [recalls[sizes == k].mean() for k in np.unique(sizes)]
        ax.plot(sizes, recalls, ".", color=colour)
        ax.plot(np.unique(sizes), means, color=colour, label=family)
    ax.axhline(tuning.targets.recall, color=ORANGE, linestyle="dashed", label="target")
    ax.set(xscale="log", xlabel="k", ylabel=f"recall@{tuning.search.top} after reranking")
    ticks = sorted({trial.n_components for trial in trials})
    ax.set_xticks(ticks, [str(k) for k in ticks])
    ax.minorticks_off()
    ax.legend(loc="lower right")
    return ax
